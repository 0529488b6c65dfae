//go:build e2e && long

package e2e

import (
	"testing"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestSetsExecProbeNeedsTheRuntimeSocket(t *testing.T) {
	e := rig.Exclusive(t)
	e.UseValues(rig.Values{"agent.runtimeSocket": ""})
	setsApply(e, "room")
	e.WaitReady("room", 1)
	setsWaitCondition(e, "room", v1alpha1.ConditionProbesBlocked, true, reasons.NoRuntimeSocket, "players", "agent.runtimeSocket")
	e.Must(e.Upgrade(e.Ctx, nil))
	setsWaitOutcome(e, "room-0", true, "ok", "players")
	setsWaitCondition(e, "room", v1alpha1.ConditionProbesBlocked, false, reasons.None)
}
