//go:build e2e && long

package e2e

import (
	"crypto/rand"
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/integration/internal/rig"
)

// relUndisturbed runs change while each node has a match with a player, and matchmakers call the Service.
// No request may fail, except that a keyed one may be told to retry.
func relUndisturbed(e *rig.Env, change func()) {
	const size = 8
	e.RequireNoServers() // Distributed weighs whole nodes, and must give each of them a match
	e.CreateSet("arena", size, rig.Distributed)
	servers := e.WaitReady("arena", size)
	a := e.ServiceAllocator("node-1")
	spread := e.Request("arena")
	spread.Scheduling = allocation.AllocationRequest_Distributed
	taken, nodes := map[string]bool{}, map[string]bool{}
	for range 2 {
		match := e.AllocateWith(a.GRPC, spread)
		taken[match.GameServerName], nodes[match.NodeName] = true, true
		relJoin(e, rig.ReplyAddress(match))
	}
	if len(nodes) != 2 {
		e.Fatalf("both matches are on %v", nodes)
	}
	stopGRPC, stopREST, stopKeyed := relTraffic(e, a.GRPC, "arena", false), relTraffic(e, a.REST, "arena", false), relTraffic(e, a.GRPC, "arena", true)

	// New matches begin too, as long as each node is sure to have a Ready server left.
	changed, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for range size/2 - 1 {
			select {
			case <-changed:
				return
			case <-time.After(3 * time.Second):
			}
			reply, err := a.GRPC(e.Ctx, spread, "")
			if err != nil || taken[reply.GameServerName] {
				e.T.Errorf("with %v in use, a new match got %v, %v", taken, reply, err)
				return
			}
			taken[reply.GameServerName] = true
		}
	}()
	func() {
		defer func() { close(changed); <-done }()
		change()
	}()

	for name, tally := range map[string]relTally{"gRPC": stopGRPC(), "REST": stopREST(), "keyed": stopKeyed()} {
		e.T.Logf("%s: %d served, %d failed, longest pause %s", name, tally.served, len(tally.failed), tally.longest.Round(time.Millisecond))
		failed := slices.DeleteFunc(tally.failed, func(err error) bool { return name == "keyed" && status.Code(err) == codes.Unavailable })
		if len(failed) > 0 {
			e.T.Errorf("%d %s requests failed, first:\n%v", len(failed), name, errors.Join(failed[:min(len(failed), 5)]...))
		}
	}
	e.WaitCounts("arena", int32(size-len(taken)), int32(len(taken)))
	e.Must(relUnchanged(e, servers...))
}

func TestHelmUpgradeDisturbsNobody(t *testing.T) {
	e := rig.Exclusive(t)
	relUndisturbed(e, func() {
		// The label has no effect, so it stays: taking it off would roll everything again.
		// The rig sets agent.minReadySeconds to 0, so readiness alone keeps the rollout from outrunning the coordinators.
		mark := map[string]string{"upgrade": rand.Text()}
		e.Must(e.Upgrade(e.Ctx, rig.Values{"agent.podLabels": mark, "coordinator.podLabels": mark}))
		for _, c := range []rig.Component{rig.Agent, rig.Coordinator} {
			pods, err := e.Pods(e.Ctx, c)
			e.Must(err)
			for _, pod := range pods {
				if pod.Labels["upgrade"] != mark["upgrade"] {
					t.Errorf("%s was not replaced", pod.Name)
				}
			}
		}
	})
}
