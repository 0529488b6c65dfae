package servers

import (
	"slices"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// expects reports whether a probe has found what will make the leader set such an opsState. The leader may be away for long.
func expects(s *agentpb.Server, such func(v1alpha1.OpsState) bool) bool {
	for _, probe := range s.GetDirectives().GetProbes() {
		for _, q := range s.GetQualities() {
			if q.GetName() == probe.GetName() && slices.ContainsFunc(probe.GetVerdicts(), func(v *agentpb.Verdict) bool {
				return v.GetOk() == q.GetOk() && (v.GetResult() == "" || v.GetResult() == q.GetResult()) && such(v1alpha1.OpsState(v.GetOpsState()))
			}) {
				return true
			}
		}
	}
	return false
}

func seesPlayers(s *agentpb.Server) bool {
	return !s.Phase().Ended() && expects(s, func(ops v1alpha1.OpsState) bool { return ops == v1alpha1.OpsAllocated })
}

// heldByOpsState reports whether the opsState, or one that is on its way, keeps callers off. Allocated closes no match to joins.
func heldByOpsState(s *agentpb.Server) bool {
	holds := func(ops v1alpha1.OpsState) bool {
		return ops != v1alpha1.OpsNone && (ops != v1alpha1.OpsAllocated || s.Phase() == v1alpha1.Ready)
	}
	return holds(s.OpsState()) || expects(s, holds)
}
