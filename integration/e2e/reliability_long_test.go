//go:build e2e && long

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

func TestKeysRotateWithoutAnOutage(t *testing.T) {
	e := rig.Exclusive(t)
	old := relSecret(e, "berth-agent-keys")
	material, err := old.Mesh(identity.AgentName)
	e.Must(err)
	node := e.Cluster.Nodes()[0]
	relUndisturbed(e, func() {
		e.Kubectl("-n", rig.SystemNamespace, "annotate", "secret", "berth-keys", "berth.dev/rotate=mesh")
		for _, stage := range []identity.Stage{identity.Trusting, identity.Switched, identity.Steady} {
			e.Eventually("stage "+string(stage), func(context.Context) error {
				state, err := identity.ParseState(relSecret(e, "berth-keys")["state.json"])
				if err == nil && state.Stage() != stage {
					return fmt.Errorf("it is %s", state.Stage())
				}
				return err
			})
			// Open connections outlive a rotation. This forces new ones in each stage.
			killed := time.Now()
			relKillAgent(e, node.Name)
			e.Must(e.WaitHealthy(e.Ctx))
			m, err := e.AgentMetrics(e.Ctx, node.Name)
			e.Must(err)
			started := time.UnixMilli(int64(1000 * m.Sum("process_start_time_seconds")))
			t.Logf("stage %s: the kubelet started the agent again after %s, and all was healthy after %s",
				stage, started.Sub(killed).Round(100*time.Millisecond), time.Since(killed).Round(100*time.Millisecond))
		}
	})
	if bytes.Equal(relSecret(e, "berth-agent-keys")[identity.FileCert], old[identity.FileCert]) {
		t.Error("the agents' certificate is the old one")
	}
	e.Eventually("the old gossip key to be refused", func(context.Context) error {
		if relPing(e, node, material.Label, material.GossipKeys[0]) == nil {
			return fmt.Errorf("%s answers it", node.Name)
		}
		return nil
	})
}

func TestUninstallLeavesGamesRunning(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 2)
	servers := e.WaitReady("arena", 2)
	a := e.Allocator(rig.AnyReplica)
	match := relRetry(e, a.GRPC, "arena", "match")
	relWaitMarked(e, match.GameServerName, true)
	relJoin(e, rig.ReplyAddress(match))

	guarded := func(set *v1alpha1.GameServerSet) bool {
		return slices.Contains(set.Finalizers, v1alpha1.FinalizerDrain)
	}
	e.WaitSet("arena", "its finalizer", guarded)
	e.CreateSet("spare", 0)
	e.WaitSet("spare", "its finalizer", guarded)

	reinstall := sync.OnceFunc(func() { e.Must(e.Upgrade(e.Ctx, nil)) })
	defer reinstall()
	_, err := e.Cluster.Helm(e.Ctx, "uninstall", rig.Release, "--namespace", rig.SystemNamespace)
	e.Must(err)
	e.Eventually("Berth's pods, webhook and budgets to go", func(context.Context) error {
		pods := e.Kubectl("-n", rig.SystemNamespace, "get", "pods", "-l", "app.kubernetes.io/component in (agent,coordinator)", "-o", "name")
		if left := pods + e.Kubectl("get", "validatingwebhookconfigurations,poddisruptionbudgets", "-o", "name"); left != "" {
			return fmt.Errorf("there is still %s", left)
		}
		return nil
	})
	if left := e.Set("arena").Finalizers; len(left) > 0 {
		t.Errorf("the uninstall left the finalizers %v", left)
	}
	e.Kubectl("delete", "gss.berth.dev", "spare", "--timeout", rig.Patience.String())
	e.Must(relEvict(e, match.GameServerName, metav1.DryRunAll))
	e.Must(relUnchanged(e, servers...))

	reinstall()
	if again := relRetry(e, a.GRPC, "arena", "match"); again.GameServerName != match.GameServerName {
		t.Errorf("the key got %s, and from the new install %s", match.GameServerName, again.GameServerName)
	}
	if next := e.AllocateWith(a.GRPC, e.Request("arena")); next.GameServerName == match.GameServerName {
		t.Errorf("the new install handed out %s again", next.GameServerName)
	}
	e.WaitCounts("arena", 0, 2)
	e.Must(relUnchanged(e, servers...))
	e.WaitSet("arena", "its finalizer again", guarded)
	e.Eventually("the budget to come back", func(ctx context.Context) error {
		_, err := e.Kube.PolicyV1().PodDisruptionBudgets(e.Namespace).Get(ctx, "berth-in-use", metav1.GetOptions{})
		return err
	})
}

// The node is a spare one, so that a failure leaves the others as they were.
func TestNodeChangesAddressThenIsDeleted(t *testing.T) {
	const address = "10.60.0.203"
	e := rig.Exclusive(t)
	node, err := e.Cluster.AddNode(e.Ctx)
	if node != nil {
		t.Cleanup(func() { e.Must(node.Remove(e.Ctx)) })
	}
	e.Must(err)
	e.Must(e.WaitHealthy(e.Ctx))
	e.CreateSet("pinned", 1, rig.OnNode(node.Name))
	e.WaitReady("pinned", 1)
	match := relMatch(e, "pinned")

	e.Must(node.SetAddress(e.Ctx, address))
	moved := relWantEnding(e, match, reasons.Migrated)
	if reply := e.Allocate("pinned"); reply.Address != address || e.Play("udp", rig.ReplyAddress(reply), "hello").Name != moved.Name {
		t.Errorf("after the change an allocation gave %v, want it to answer at %s", reply, address)
	}
	relWantAddressInEnv(e, rig.ServerAddress(moved), address)
	e.WaitCounts("pinned", 0, 1)

	e.UpdateSet("pinned", func(set *v1alpha1.GameServerSet) { set.Spec.GameServerTemplate.Spec.NodeSelector = nil })
	e.Must(node.Remove(e.Ctx))
	if gs := relWantEnding(e, moved, reasons.NodeDeleted); gs.Status.NodeName == node.Name {
		t.Errorf("%s is still on the deleted node", gs.Name)
	}
	e.WaitReady("pinned", 1)
	for _, replica := range e.Replicas() {
		e.Eventually("the deleted node's counts to go", func(ctx context.Context) error {
			m, err := e.CoordinatorMetrics(ctx, replica)
			if nodes, allocated := m.Sum("berth_live_nodes"), m.Sum("berth_gameservers", `state="Allocated"`); err == nil && (nodes != 2 || allocated != 0) {
				return fmt.Errorf("%s counts %v nodes and %v Allocated", replica, nodes, allocated)
			}
			return err
		})
	}
}

// The partition outlasts the 30 seconds for which memberlist gossips to the dead, and Kubernetes's own patience.
func TestLongPartitionHeals(t *testing.T) {
	e := rig.Exclusive(t)
	relPartition(e, func(n *cluster.Node) error { return n.Isolate(e.Ctx) }, func(n *cluster.Node) {
		since := time.Now()
		e.Eventually("Kubernetes to hold the node unreachable", func(ctx context.Context) error {
			node, err := e.Kube.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			for _, taint := range node.Spec.Taints {
				if taint.Key == corev1.TaintNodeUnreachable && taint.Effect == corev1.TaintEffectNoExecute && time.Since(since) > 45*time.Second {
					return nil
				}
			}
			return fmt.Errorf("its taints are %v", node.Spec.Taints)
		})
	})
}

// A killed leader restarts and takes its own Lease back. One that never returns makes the other wait it out.
func TestLeaderFreezes(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 1)
	e.WaitReady("arena", 1)
	match := relMatch(e, "arena")
	relJoin(e, rig.ServerAddress(match))
	leader := relLeader(e)
	stop := relTraffic(e, e.Allocator(relFollower(e)).GRPC, "arena", true)

	e.Must(e.Signal(e.Ctx, leader, syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { e.Must(e.Signal(e.Ctx, leader, syscall.SIGCONT)) })
	defer thaw()
	t.Logf("with the leader frozen, scaling resumed after %s", relScalingResumes(e, "arena", "arena-1", time.Now()))
	servers := e.WaitCounts("arena", 1, 1)
	thaw()
	e.Consistently("the former leader undoing nothing", 3*time.Second, func(context.Context) error { return relUnchanged(e, servers...) })
	if tally := stop(); len(tally.failed) > 0 {
		t.Errorf("the other replica's client met %v", tally.failed)
	}
}
