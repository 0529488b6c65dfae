package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/plan"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/status"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const retryAfter = 200 * time.Millisecond

// firstObjects returns the set and its server as an API server would first store them.
func firstObjects(given *v1alpha1.GameServerSet) (*v1alpha1.GameServerSet, *v1alpha1.GameServer) {
	set, now := given.DeepCopy(), metav1.Now()
	set.UID, set.Generation, set.CreationTimestamp = "set", 1, now
	set.Status = v1alpha1.GameServerSetStatus{TargetReplicas: 1}
	return set, &v1alpha1.GameServer{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Name: set.Name + "-0", UID: "server", Generation: 1, CreationTimestamp: now,
			Labels:          map[string]string{v1alpha1.LabelSet: set.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind("GameServerSet"))},
		},
		Spec:   v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsNone},
		Status: v1alpha1.GameServerStatus{State: v1alpha1.Pending},
	}
}

// Launch leases the server's next run, and returns its pod for the node to run. The last pod must have left the node.
func (c *Coordinator) Launch(ctx context.Context) (*corev1.Pod, error) {
	select {
	case <-c.live:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	agent, err := c.view.Client(c.cfg.Node)
	if err != nil {
		return nil, err
	}
	last, spec := c.facts(), &c.cfg.Set.Spec.ServerSpec
	reply, err := agent.Lease(ctx, &agentpb.LeaseRequest{Items: []*agentpb.LeaseRequest_Item{{
		Spec:       podspec.RunSpec(kubecache.Key(last.Set), spec, last.GS.Name, strings.ToLower(rand.Text()[:16])),
		Directives: status.Directives(classify.Server{GS: last.GS, Set: last.Set}, c.desired()),
	}}})
	if err != nil {
		return nil, fmt.Errorf("leasing the game's ports: %w", err)
	}
	result := reply.GetResults()[0]
	if refused := result.GetRefusal(); refused != nil {
		return nil, fmt.Errorf("the game cannot have its ports: %s", refused.GetMessage())
	}
	record := result.GetServer()
	c.view.Observe(c.cfg.Node, record)
	pod := podspec.Pod(podspec.Input{
		Spec: spec, Run: record.GetSpec(), Revision: c.revision, Node: c.cfg.Node, Address: record.GetAddress(),
		Owner: *metav1.NewControllerRef(last.GS, v1alpha1.GroupVersion.WithKind("GameServer")),
	})
	pod.UID, pod.CreationTimestamp, pod.Spec.NodeName = types.UID(record.GetSpec().GetRun()), metav1.Now(), c.cfg.Node
	c.mu.Lock()
	c.pod = pod.DeepCopy()
	c.mu.Unlock()
	c.observe()
	return pod, nil
}

func (c *Coordinator) desired() status.Desired {
	return status.Desired{Spec: &c.cfg.Set.Spec.ServerSpec, Revision: c.revision}
}

func (c *Coordinator) facts() classify.Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.join()
}

// join needs the lock.
func (c *Coordinator) join() classify.Server {
	s := classify.Server{GS: c.server, Set: c.set, Pod: c.pod}
	if s.Pod != nil {
		record, node, _ := c.view.Server(c.cfg.Node, s.Run())
		s.Record, s.Node, s.NodeState, s.Live = record, node.Name, node.State, node.Live
	}
	return s
}

// observe brings the statuses up to date. Between two runs the server's stays as the last one left it.
func (c *Coordinator) observe() {
	c.mu.Lock()
	s, now := c.join(), time.Now()
	snapshot := plan.Snapshot{Set: c.set, Revision: c.revision, Target: 1, Specs: map[string]*v1alpha1.ServerSpec{c.revision: c.desired().Spec}}
	if s.Record != nil {
		c.server = status.GameServer(s, c.desired(), now)
		c.server.Status.Failures = 0 // nothing here backs off
		s.GS = c.server
		snapshot.Servers, snapshot.Pods = []classify.Server{s}, []*corev1.Pod{s.Pod}
	}
	c.set = c.set.DeepCopy()
	c.set.Status = plan.Decide(snapshot, plan.Memory{}, now).Status
	c.mu.Unlock()
	c.room.SetChanged(kubecache.Key(s.Set), func(types.NamespacedName) *v1alpha1.GameServerSet { return c.facts().Set })
}

func (c *Coordinator) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// direct keeps the agent's directives in line until ctx ends.
func (c *Coordinator) direct(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.changed:
		}
		s := c.facts()
		want := status.Directives(s, c.desired())
		if s.Record == nil || want == nil {
			continue
		}
		if proto.Equal(want, s.Record.GetDirectives()) {
			continue
		}
		agent, err := c.view.Client(c.cfg.Node)
		if err == nil {
			_, err = agent.Direct(ctx, &agentpb.DirectRequest{Run: s.Run(), Directives: want})
		}
		if err != nil { // the connection is replaced after the machine has slept
			time.AfterFunc(retryAfter, c.wake)
		}
	}
}
