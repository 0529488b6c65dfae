//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// A policy holds the leader between its two steps: it has lowered replicas, and cannot yet delete the server.
func TestSetsKillCountsOnceAcrossFailover(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 3)
	servers := e.WaitReady("arena", 3)
	lift := setsForbid(e, admissionv1.Delete, v1alpha1.GroupVersion.Group, "gameservers", func(ctx context.Context) error {
		return e.Berth.Servers(e.Namespace).Delete(ctx, "arena-0", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	})
	setsKill(e, "arena-0")
	e.WaitSet("arena", "fewer replicas", func(set *v1alpha1.GameServerSet) bool { return *set.Spec.Replicas < 3 })

	leader, err := e.Leader(e.Ctx)
	e.Must(err)
	e.Must(e.KillCoordinator(e.Ctx, leader))
	// No leader sees this pod go, so only the next one can replace it.
	e.Must(e.Kube.CoreV1().Pods(e.Namespace).Delete(e.Ctx, "arena-1", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	e.WaitReplaced(&servers[1])
	e.Must(setsHaveIDs(e, "arena", 0, 1, 2)(e.Ctx))

	lift()
	setsWaitIDs(e, "arena", 1, 2)
	e.WaitReady("arena", 2)
	if got := *e.Set("arena").Spec.Replicas; got != 2 {
		t.Errorf("one Kill took replicas from 3 to %d", got)
	}
	e.Must(setsUntouched(e, servers[2])(e.Ctx))

	// The restarted replica has listed each server, and then had its events.
	e.Eventually("each replica to count each server once", func(ctx context.Context) error {
		for _, replica := range e.Replicas() {
			metrics, err := e.CoordinatorMetrics(ctx, replica)
			if err != nil {
				return err
			}
			if n := metrics.Sum("berth_gameservers", fmt.Sprintf("game_namespace=%q", e.Namespace), `state="Ready"`); n != 2 {
				return fmt.Errorf("%s counts %v", replica, n)
			}
		}
		return nil
	})
}

// The order weighs every server on a node, so this test needs the cluster to itself.
func TestSetsPackedEmptiesANode(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 2, rig.OnNode("node-1"), setsOnDelete)
	e.WaitSet("arena", "two pods", func(set *v1alpha1.GameServerSet) bool { return set.Status.CurrentReplicas == 2 })
	e.UpdateSet("arena", rig.OnNode("node-2"))
	e.Scale("arena", 5)
	e.WaitReady("arena", 5)
	e.Scale("arena", 4)
	setsWaitIDs(e, "arena", 0, 2, 3, 4)

	a := e.Allocator(rig.AnyReplica)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			if reply, err := a.GRPC(e.Ctx, e.Request("arena"), ""); reply.GetNodeName() != "node-2" {
				t.Errorf("one of three requests at once got %v, %v; want the node with three servers", reply, err)
			}
		})
	}
	callers.Wait()
}
