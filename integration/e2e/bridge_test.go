//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/client"
	"berth.dev/berth/integration/internal/rig"
)

// backend uses Berth as one written for Agones does.
type backend struct {
	*rig.Env
	agones *client.Agones
}

// Turning the bridge on and off takes two rollouts, which its tests share.
func TestBridge(t *testing.T) {
	e := rig.Exclusive(t)
	var left *agonesv1.Fleet
	var agones *client.Agones
	t.Cleanup(func() { // after the bridge has been turned off
		if left != nil {
			backend{e, agones}.nothingIsLeft(left)
		}
	})
	agones = e.UseBridge(rig.Values{"allocator.plain.enabled": true})
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(backend){
			"a Fleet's life": backend.fleetsLife, "edits": backend.edits, "autoscaler": backend.autoscaler,
			"webhook": backend.webhook, "lone servers": backend.loneServers, "refusals": backend.refusals,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				own := e.For(t)
				own.Namespace = own.NewNamespace()
				test(backend{own, agones})
			})
		}
	})
	t.Run("a deletion while nobody leads", func(t *testing.T) {
		own := e.For(t)
		own.Namespace = own.NewNamespace()
		backend{own, agones}.deletionWithoutLeader()
	})
	t.Run("beside Agones", func(t *testing.T) { left = backend{e.For(t), agones}.standsBy() })
}

func (b backend) fleetsLife() {
	const name = "arena-1.0" // which no set can be called
	fleet := rig.DemoFleet(b.Namespace, name, 2)
	fleet.Spec.Template.Spec.Ports[0].Name = "Game Port"
	fleet.Spec.Template.Metadata.Labels = map[string]string{"build": "one"}
	fleet.Spec.AllocationOverflow = &agonesv1.Metadata{Labels: map[string]string{"build": "old"}}
	if fleet = b.create(fleet); fleet.Spec.Scheduling != "Packed" || fleet.Spec.Strategy.RollingUpdate.MaxSurge.String() != "25%" {
		b.T.Errorf("the Fleet's defaults are %+v", fleet.Spec)
	}
	b.waitFleet(name, 2, 0)

	req := b.Request(name)
	req.Metadata = &allocation.MetaPatch{Annotations: map[string]string{"map": "dunes"}}
	reply, err := rig.ByResource(b.Kube)(b.Ctx, req, "")
	b.Must(err)
	gs := b.server(reply.GetGameServerName())
	if gs.Status.State != agonesv1.Allocated || gs.Annotations["map"] != "dunes" || gs.Spec.Ports[1].Name != "Game Port-udp" || gs.Spec.Ports[1].HostPort != reply.GetPorts()[0].GetPort() {
		b.Fatalf("straight after the reply %v, the GameServer is %+v", reply, gs)
	}
	match := b.Play("udp", addressOf(gs), "hello").Instance
	if labels := b.Pod(gs.Name).Labels; labels[agonesv1.LabelRole] != agonesv1.RoleServer || labels[agonesv1.LabelServer] != gs.Name {
		b.T.Errorf("the pod's labels are %v", labels)
	}

	b.patch(name, `{"spec": {"template": {"metadata": {"labels": {"build": "two"}}}}}`)
	b.sees(gs, `"build":"old"`)
	b.Eventually("a GameServerSet for each version", func(ctx context.Context) error {
		sets, err := b.agones.Sets(b.Namespace).List(ctx, metav1.ListOptions{LabelSelector: agonesv1.LabelFleet + "=" + name})
		got := map[string][2]int32{}
		for _, set := range sets.Items {
			got[set.Spec.Template.Metadata.Labels["build"]] = [2]int32{set.Status.ReadyReplicas, set.Status.AllocatedReplicas}
		}
		if err == nil && (got["one"] != [2]int32{0, 1} || got["two"] != [2]int32{1, 0}) {
			err = fmt.Errorf("their Ready and Allocated servers are %v", got)
		}
		return err
	})
	b.Kubectl("scale", "fleet", name, "--replicas=1")
	if fleet = b.waitFleet(name, 0, 1); fleet.Status.Allocations != 1 {
		b.T.Errorf("the Fleet counts %d allocations", fleet.Status.Allocations)
	}

	b.Kubectl("delete", "fleet", name, "--cascade=foreground", "--wait=false")
	b.Consistently("the match to outlast its Fleet's deletion", 3*time.Second, func(context.Context) error {
		if now := b.server(gs.Name); now.DeletionTimestamp != nil || b.Play("udp", addressOf(gs), "hello").Instance != match {
			return fmt.Errorf("its GameServer is %+v", now)
		}
		return nil
	})
	b.Must(b.agones.Servers(b.Namespace).Delete(b.Ctx, gs.Name, metav1.DeleteOptions{}))
	b.waitGone("gameservers", gs.Name)
	b.waitGone("fleets", name)
}

// warnings gathers those of the API server.
type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func (b backend) refusals() {
	var heard warnings
	config := rest.CopyConfig(b.Config)
	config.WarningHandler = &heard
	agones, err := client.NewAgones(config)
	b.Must(err)
	try := func(edit func(*agonesv1.FleetSpec)) error {
		fleet := rig.DemoFleet(b.Namespace, "odd", 0)
		edit(&fleet.Spec)
		_, err := agones.Fleets(b.Namespace).Create(b.Ctx, fleet, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	for field, edit := range map[string]func(*agonesv1.FleetSpec){
		"spec.template.spec.ports[0].hostPort": func(s *agonesv1.FleetSpec) { s.Template.Spec.Ports[0].HostPort = 7000 },
		"nodeName":                             func(s *agonesv1.FleetSpec) { s.Template.Spec.Template.Spec.NodeName = "node-1" },
	} {
		if err := try(edit); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), field) {
			b.T.Errorf("a bad %s got %v", field, err)
		}
	}
	b.Must(try(func(s *agonesv1.FleetSpec) { s.Template.Spec.SDKServer.GRPCPort = 1234 }))
	if !strings.Contains(strings.Join(heard, "\n"), "spec.template.spec.sdkServer.grpcPort") {
		b.T.Errorf("the warnings are %q", heard)
	}

	pod, err := b.CoordinatorPod(b.Ctx, b.Replicas()[0])
	b.Must(err)
	post, err := http.NewRequestWithContext(b.Ctx, http.MethodPost, "http://"+net.JoinHostPort(pod.Status.PodIP, "8480")+"/gameserverallocation", strings.NewReader(`{"namespace": "`+b.Namespace+`"}`))
	b.Must(err)
	reply, err := rig.HTTP(b.Cluster.Hub()).Do(post)
	b.Must(err)
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusTooManyRequests {
		b.T.Errorf("without TLS, a request in a namespace with no server got %s", reply.Status)
	}

	b.Kubectl("create", "role", "allocate", "--verb=create", "--resource=gameserverallocations.allocation.agones.dev")
	b.Kubectl("create", "rolebinding", "allocate", "--role=allocate", "--user=matchmaker")
	config.Impersonate.UserName = "matchmaker"
	kube, err := kubernetes.NewForConfig(config)
	b.Must(err)
	b.Eventually("the matchmaker to be let in", func(ctx context.Context) error {
		if _, err := rig.ByResource(kube)(ctx, b.Request("absent"), ""); status.Code(err) != codes.ResourceExhausted {
			return fmt.Errorf("it got %w", err)
		}
		return nil
	})
	if _, err := rig.ByResource(kube)(b.Ctx, rig.Request("default", "absent"), ""); err == nil || !strings.Contains(err.Error(), "forbidden") {
		b.T.Errorf("in another namespace it got %v", err)
	}
}
