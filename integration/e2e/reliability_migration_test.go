//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func relWaitAdvertised(e *rig.Env, node, want string) {
	e.T.Helper()
	e.Eventually(node+" to advertise "+want, func(ctx context.Context) error {
		var page struct {
			Node struct{ Address, Paused string }
		}
		if err := e.AgentDebug(ctx, node, "/debug/", &page); err != nil {
			return err
		}
		if page.Node.Address != want || page.Node.Paused != "" {
			return fmt.Errorf("its agent says %+v", page.Node)
		}
		return nil
	})
}

// relWantAddressInEnv asks the game that answers at an address for its BERTH_ADDRESS.
func relWantAddressInEnv(e *rig.Env, at, want string) {
	e.T.Helper()
	if got := e.Play("udp", at, "ENV "+v1alpha1.EnvAddress); got.Text != want {
		e.T.Errorf("%s has %s=%s, want %s", got.Name, v1alpha1.EnvAddress, got.Text, want)
	}
}

// relCloud stands in for a cloud's controller, which the local cluster lacks: it keeps the ExternalIP
// that publish was last given, or none, in the Node's status. The kubelet keeps taking it out.
func relCloud(e *rig.Env, node string) (publish func(address string)) {
	n, err := e.Kube.CoreV1().Nodes().Get(e.Ctx, node, metav1.GetOptions{})
	e.Must(err)
	own := n.Status.Addresses
	var external atomic.Value
	external.Store("")
	write := func() {
		addresses := slices.Clone(own)
		if address := external.Load().(string); address != "" {
			addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address})
		}
		patch, _ := json.Marshal(map[string]any{"status": map[string]any{"addresses": addresses}})
		if _, err := e.Kube.CoreV1().Nodes().Patch(e.Ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
			e.T.Error(err)
		}
	}
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-stop:
				return
			case <-time.After(200 * time.Millisecond):
				write()
			}
		}
	}()
	e.T.Cleanup(func() {
		close(stop)
		<-done
		external.Store("")
		write()
		// An agent never falls back to a private address by itself. This is how an operator tells it to.
		e.Kubectl("annotate", "node", node, v1alpha1.AnnotationAddress+"="+own[0].Address)
		defer e.Kubectl("annotate", "node", node, v1alpha1.AnnotationAddress+"-")
		relWaitAdvertised(e, node, own[0].Address)
	})
	return func(address string) { external.Store(address) }
}

func TestAddressGoesMissingThenChanges(t *testing.T) {
	const node, first, second = "node-2", "10.60.0.201", "10.60.0.202"
	e := rig.Exclusive(t)
	n, err := e.Cluster.Node(node)
	e.Must(err)
	ip := func(verb, address string) error {
		return n.Network().Command(e.Ctx, "ip", "address", verb, address+"/32", "dev", "eth0").Run()
	}
	t.Cleanup(func() { _, _ = ip("del", first), ip("del", second) }) // only one of them is there
	publish := relCloud(e, node)
	e.Must(ip("add", first))
	publish(first)
	relWaitAdvertised(e, node, first)

	e.CreateSet("arena", 2, rig.OnNode(node))
	e.CreateSet("slow", 1, rig.OnNode(node), func(set *v1alpha1.GameServerSet) {
		rig.Game(set).ReadinessProbe = &corev1.Probe{InitialDelaySeconds: 3600, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"absent"}}}}
	})
	servers := e.WaitReady("arena", 2)
	starting := e.WaitState("slow-0", v1alpha1.Starting)
	match := relMatch(e, "arena")
	idle := &relOthers(servers, match.Name)[0]
	if match.Status.Address != first {
		t.Fatalf("the match is at %s, want the external address %s", match.Status.Address, first)
	}
	leave := relJoin(e, rig.ServerAddress(match))

	publish("")
	relWaitWithheld(e, idle.Name, reasons.AddressMissing)
	e.Kubectl("annotate", "pod", match.Name, "touched=yes")
	e.Consistently("a missing address ending nothing, past migration.confirmAfter", 5*time.Second, func(context.Context) error {
		return relUnchanged(e, servers...)
	})
	relNothingFree(e, e.Allocator(rig.AnyReplica), "arena")
	publish(first)
	e.WaitServer(idle.Name, "allocatable again", func(gs *v1alpha1.GameServer) bool {
		return slices.ContainsFunc(gs.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == v1alpha1.ConditionAllocatable && c.Status == metav1.ConditionTrue
		})
	})
	e.Must(relUnchanged(e, servers...))
	leave()

	e.Must(ip("add", second))
	e.Must(ip("del", first))
	publish(second)
	for _, old := range []*v1alpha1.GameServer{match, idle} {
		gs := relWantEnding(e, old, reasons.Migrated)
		if gs.Status.Address != second || e.Play("udp", rig.ServerAddress(gs), "hello").Name != gs.Name {
			t.Errorf("the new %s is at %s, want it to answer at %s", gs.Name, gs.Status.Address, second)
		}
		relWantAddressInEnv(e, rig.ServerAddress(gs), second)
	}
	again := e.WaitServer(starting.Name, "starting at the new address in a new run", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.State == v1alpha1.Starting && gs.Status.Address == second && gs.Status.Run != starting.Status.Run
	})
	if end := again.Status.LastEnding; end == nil || end.Reason != reasons.Migrated || again.Status.Failures > 0 {
		t.Errorf("%s has %d failures and the ending %+v, want none and Migrated", again.Name, again.Status.Failures, end)
	}
	relWantAddressInEnv(e, rig.ServerAddress(again), second)
	e.Eventually("an Event that names both addresses", func(ctx context.Context) error {
		events, err := e.Kube.CoreV1().Events(e.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=Migrated,involvedObject.name=" + match.Name})
		if err == nil && (len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, first+" to "+second)) {
			return fmt.Errorf("there are %v", events.Items)
		}
		return err
	})
}

// relWantMigrated waits for a server's replacement, and for the Event that gives the cause.
func relWantMigrated(e *rig.Env, old *v1alpha1.GameServer, cause string) {
	e.T.Helper()
	gs := relWantEnding(e, old, reasons.Migrated)
	if end := gs.Status.LastEnding; !strings.Contains(end.Message, cause) || end.FormerState != old.Status.State || gs.Status.Failures > 0 {
		e.T.Errorf("%s was %s, and has %d failures and the ending %+v; want it to say %q", gs.Name, old.Status.State, gs.Status.Failures, end, cause)
	}
	e.Play("udp", rig.ServerAddress(gs), "hello")
	e.Eventually("an Event of "+old.Name, func(ctx context.Context) error {
		events, err := e.Kube.CoreV1().Events(e.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,reason=Migrated,involvedObject.name=" + old.Name})
		if err == nil && (len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, cause)) {
			return fmt.Errorf("there are %v", events.Items)
		}
		return err
	})
}

// A restore from a backup, or a tool that moves pods, makes a copy of a pod before Berth has replaced the first.
func TestPodComesBackOnAnotherNode(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 1)
	e.WaitReady("arena", 1)
	match := relMatch(e, "arena")
	pod := e.Pod(match.Name)
	moved := &corev1.Pod{Spec: pod.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences,
	}}
	moved.Spec.Affinity, moved.Spec.NodeName = nil, map[string]string{"node-1": "node-2", "node-2": "node-1"}[pod.Spec.NodeName]

	leader := relLeader(e)
	e.Must(e.Signal(e.Ctx, leader, syscall.SIGSTOP))
	// Woken instead, it could hear of the deletion while it still held the old pod, and would rightly record that.
	restart := sync.OnceFunc(func() { e.Must(e.Signal(e.Ctx, leader, syscall.SIGKILL)) })
	defer restart()
	pods := e.Kube.CoreV1().Pods(e.Namespace)
	e.Must(pods.Delete(e.Ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	_, err := pods.Create(e.Ctx, moved, metav1.CreateOptions{})
	e.Must(err)
	restart()
	relWantMigrated(e, match, "was on node "+pod.Spec.NodeName+", and came back on node "+moved.Spec.NodeName)
}
