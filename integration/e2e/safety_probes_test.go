//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// These tests have players whom only a probe can see.

func TestSafetyPlayersWhoCameWhileTheAgentWasAwayAreFound(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1].Name
	e.CreateSet("arena", 1, rig.OnNode(node), safetyProbed("players", 8080), func(set *v1alpha1.GameServerSet) {
		set.Spec.ServiceQualities[0].InitialDelaySeconds = 5
	})
	gs := e.WaitReady("arena", 1)[0]
	setsWaitOutcome(e, gs.Name, true, "ok", "players")
	relKillAgent(e, node, func() {
		e.Play("tcp", rig.ServerAddress(&gs), "SET busy")
		e.Scale("arena", 0)
	})
	e.WaitCounts("arena", 0, 1)
	safetyStaysMarked(e, gs, time.Second)
}

func TestSafetyMaintenanceEndsNoMatch(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyProbed("players", 8080))
	match := safetyBusy(e)
	setsOps(e, match.Name, v1alpha1.OpsMaintaining)
	e.Play("tcp", rig.ServerAddress(&match), "SET loading")
	setsWaitOutcome(e, match.Name, true, "loading", "players")
	e.Scale("arena", 0)
	e.WaitServer(match.Name, "asked to finish", func(gs *v1alpha1.GameServer) bool { return gs.Status.WindDown != nil })
	e.Consistently("the match going on", 3*time.Second, func(context.Context) error { return relUnchanged(e, match) })
	e.UpdateServer(match.Name, func(gs *v1alpha1.GameServer) { gs.Spec.OpsState = v1alpha1.OpsNone })
	e.WaitServer(match.Name, "marked", func(gs *v1alpha1.GameServer) bool { return gs.Spec.OpsState == v1alpha1.OpsAllocated })
	e.Play("tcp", rig.ServerAddress(&match), "SET ok")
	setsWaitIDs(e, "arena")
}
