package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/status"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// seat is one id of a set.
type seat struct {
	set      *v1alpha1.GameServerSet
	id       int
	revision string
}

func (s seat) desired() status.Desired {
	return status.Desired{Spec: &s.set.Spec.ServerSpec, Revision: podspec.Revision(&s.set.Spec.ServerSpec)}
}

func seed(ctx context.Context, api *api, p plan, config *tls.Config) error {
	seats, dealt := make([][]seat, len(p.Agents)), 0
	for _, set := range p.Sets {
		set.Finalizers = []string{v1alpha1.FinalizerDrain}
		if err := api.add("gameserversets", set); err != nil {
			return err
		}
		revision := podspec.Revision(&set.Spec.ServerSpec)
		for id := range int(*set.Spec.Replicas) {
			seats[dealt%len(seats)] = append(seats[dealt%len(seats)], seat{set, id, revision})
			dealt++
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, at := range p.Agents {
		group.Go(func() error {
			if err := seedNode(ctx, api, at, config, seats[i]); err != nil {
				return fmt.Errorf("filling the node at %s: %w", at, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func seedNode(ctx context.Context, api *api, at netip.AddrPort, config *tls.Config, seats []seat) error {
	conn, err := grpc.NewClient("passthrough:///"+at.String(), grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	agent, request := agentpb.NewAgentClient(conn), &agentpb.LeaseRequest{}
	seatOf, serverOf := map[string]seat{}, map[string]*v1alpha1.GameServer{} // by run
	for _, s := range seats {
		gs := &v1alpha1.GameServer{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: s.set.Namespace, Name: fmt.Sprintf("%s-%d", s.set.Name, s.id), UID: uuid.NewUUID(), Generation: 1,
				Labels: map[string]string{v1alpha1.LabelSet: s.set.Name}, OwnerReferences: []metav1.OwnerReference{owner(s.set, "GameServerSet")},
			},
			Spec: v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsNone},
		}
		run := strings.ToLower(rand.Text()[:16])
		seatOf[run], serverOf[run] = s, gs
		request.Items = append(request.Items, &agentpb.LeaseRequest_Item{
			Spec: podspec.RunSpec(kubecache.Key(s.set), &s.set.Spec.ServerSpec, gs.Name, run), Directives: status.Directives(classify.Server{Set: s.set, GS: gs}, s.desired()),
		})
	}
	reply, err := agent.Lease(ctx, request)
	if err != nil {
		return err
	}
	for _, result := range reply.GetResults() {
		if refusal := result.GetRefusal(); refusal != nil {
			return errors.New(refusal.GetMessage())
		}
	}
	var look *agentpb.Inspection
	for look == nil || int(look.GetCounts().GetReady()) < len(seats) {
		time.Sleep(25 * time.Millisecond)
		if look, err = agent.Inspect(ctx, &agentpb.InspectRequest{}); err != nil {
			return err
		}
	}
	node := look.GetNode()
	for _, server := range look.GetServers() {
		s, gs := seatOf[server.GetSpec().GetRun()], serverOf[server.GetSpec().GetRun()]
		m := classify.Server{Set: s.set, GS: gs, Pod: runningPod(s, gs, server, node), Record: server, Node: node.GetName(), NodeState: node, Live: true}
		gs = status.GameServer(m, s.desired(), time.Now())

		if err := errors.Join(api.add("gameservers", gs), api.add("pods", m.Pod)); err != nil {
			return err
		}
	}
	return api.add("nodes", &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.GetName()},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(len(seats)), resource.DecimalSI)},
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: at.Addr().String()}},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
}

func owner(o metav1.Object, kind string) metav1.OwnerReference {
	return *metav1.NewControllerRef(o, v1alpha1.GroupVersion.WithKind(kind))
}

// runningPod is the pod that Berth builds, with what an API server, a scheduler and a kubelet add to it.
func runningPod(s seat, gs *v1alpha1.GameServer, server *agentpb.Server, node *agentpb.NodeState) *corev1.Pod {
	pod := podspec.Pod(podspec.Input{
		Spec: &s.set.Spec.ServerSpec, Run: server.GetSpec(), ID: s.id, Revision: s.revision, Owner: owner(gs, "GameServer"),
		Node: node.GetName(), Address: server.GetAddress(),
	})
	pod.UID = types.UID(server.GetPod().GetUid()) // or the coordinator tells the agent that its pod has gone
	_, annotations := status.PodMetadata(server, false, &s.set.Spec.ServerSpec)
	for key, value := range annotations {
		if value != "" {
			pod.Annotations[key] = value
		}
	}
	now, spec, ip := metav1.Now(), &pod.Spec, node.GetAddress()
	spec.NodeName, spec.SchedulerName, spec.DNSPolicy, spec.SecurityContext = node.GetName(), corev1.DefaultSchedulerName, corev1.DNSClusterFirst, &corev1.PodSecurityContext{}
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = "default", "default"
	spec.TerminationGracePeriodSeconds, spec.Priority, spec.PreemptionPolicy = new(int64(30)), new(int32(0)), new(corev1.PreemptLowerPriority)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable, StartTime: &now,
		HostIP: ip, HostIPs: []corev1.HostIP{{IP: ip}}, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}},
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	const digest = 64
	for i, c := range slices.Clone(spec.Containers) {
		own := &spec.Containers[i]
		own.ImagePullPolicy, own.TerminationMessagePath, own.TerminationMessagePolicy = corev1.PullIfNotPresent, corev1.TerminationMessagePathDefault, corev1.TerminationMessageReadFile
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ImageID: c.Image + "@sha256:" + strings.Repeat("0", digest), Ready: true, Started: new(true),
			ContainerID:        "containerd://" + strings.Repeat(server.GetSpec().GetRun(), 4),
			State:              corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
			AllocatedResources: c.Resources.Requests, Resources: &c.Resources,
			User: &corev1.ContainerUser{Linux: &corev1.LinuxContainerUser{SupplementalGroups: []int64{0}}},
		})
	}
	return pod
}
