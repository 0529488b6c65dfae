package status

import (
	"slices"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// A person's Maintaining or WaitToBeDeleted only covers what probes call for. They go on beneath it by their usual rules,
// so a match stays protected, and lifting the hold hands out no busy or sick server.

func authorOf(probe string, ops v1alpha1.OpsState) string { return probe + "/" + string(ops) }

// uncover puts the probes' opsState in the spec, and returns the person's hold, if any. unsettled asks for it to be worked out anew.
func uncover(s classify.Server, qualities []v1alpha1.ServiceQuality) (hold v1alpha1.OpsState, unsettled bool) {
	gs := s.GS
	if agentpb.IsHold(gs.Spec.OpsState) && !s.OpsStateByProbe() {
		hold = gs.Spec.OpsState
	}
	probe, beneath := agentpb.Beneath(gs)
	gs.Status.OpsStateBeneath = ""
	switch {
	case beneath == v1alpha1.OpsKill: // which is final only once it has applied
		gs.Spec.OpsState, gs.Status.OpsStateAuthor = v1alpha1.OpsNone, ""
		return hold, true
	case beneath != "":
		gs.Spec.OpsState, gs.Status.OpsStateAuthor = beneath, authorOf(probe, beneath)
	case hold != "":
		gs.Spec.OpsState, gs.Status.OpsStateAuthor = v1alpha1.OpsNone, ""
		return hold, seePlayers(gs, qualities)
	}
	return hold, false
}

// cover puts a hold back.
func cover(gs *v1alpha1.GameServer, hold v1alpha1.OpsState) {
	if hold == "" {
		return
	}
	if gs.Spec.OpsState != v1alpha1.OpsNone {
		gs.Status.OpsStateBeneath = gs.Status.OpsStateAuthor
	}
	gs.Spec.OpsState, gs.Status.OpsStateAuthor = hold, ""
}

// seePlayers reports whether a probe's present outcome calls for Allocated.
func seePlayers(gs *v1alpha1.GameServer, qualities []v1alpha1.ServiceQuality) bool {
	return slices.ContainsFunc(qualities, func(quality v1alpha1.ServiceQuality) bool {
		c, known := conditionOf(gs, quality.Name)
		return known && !spent(quality, c) && callsFor(quality, c.Status, c.Result) == v1alpha1.OpsAllocated
	})
}

// directBeneath tells the agent of a covered mark, and of what follows a lifted hold, also before the GameServer shows either.
func directBeneath(d *agentpb.Directives, s classify.Server, desired Desired) {
	switch _, beneath := agentpb.Beneath(s.GS); {
	case agentpb.IsHold(s.GS.Spec.OpsState):
		d.Marked = beneath == v1alpha1.OpsAllocated || beneath == "" && !s.OpsStateByProbe() && seePlayers(s.GS, qualitiesOf(s, desired))
	case beneath == v1alpha1.OpsKill: // which may yet lapse
		d.OpsState = string(v1alpha1.OpsMaintaining)
	case beneath != "":
		d.OpsState = string(beneath)
	}
}
