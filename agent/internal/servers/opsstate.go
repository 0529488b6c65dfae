package servers

import (
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// SetQuality records a probe's new outcome.
func SetQuality(s *agentpb.Server, name string, ok bool, result string, now time.Time) {
	q := &agentpb.Quality{Name: name, Ok: ok, Result: result, Since: now.UnixNano()}
	if i := slices.IndexFunc(s.Qualities, func(old *agentpb.Quality) bool { return old.GetName() == name }); i < 0 {
		s.Qualities = append(s.Qualities, q)
	} else {
		s.Qualities[i] = q
	}
}

// HasQuality reports whether an outcome is on the record.
func HasQuality(s *agentpb.Server, q *agentpb.Quality) bool {
	return slices.ContainsFunc(s.GetQualities(), func(old *agentpb.Quality) bool {
		return old.GetName() == q.GetName() && old.GetOk() == q.GetOk() && old.GetResult() == q.GetResult()
	})
}

// FindsPlayers reports whether some outcome of a probe would mark its server.
func FindsPlayers(probe *agentpb.Probe) bool {
	return slices.ContainsFunc(probe.GetVerdicts(), func(v *agentpb.Verdict) bool { return v.GetOpsState() == string(v1alpha1.OpsAllocated) })
}

// expects reports whether a probe has found what will make the leader set such an opsState. The leader may be away for long.
func expects(s *agentpb.Server, such func(v1alpha1.OpsState) bool) bool {
	for _, probe := range s.GetDirectives().GetProbes() {
		for _, q := range s.GetQualities() {
			if ops := verdict(probe, q); q.GetName() == probe.GetName() && ops != "" && such(ops) {
				return true
			}
		}
	}
	return false
}

func verdict(probe *agentpb.Probe, q *agentpb.Quality) v1alpha1.OpsState {
	for _, v := range slices.Backward(probe.GetVerdicts()) {
		if v.GetOk() == q.GetOk() && (v.GetResult() == "" || v.GetResult() == q.GetResult()) {
			return v1alpha1.OpsState(v.GetOpsState())
		}
	}
	return ""
}

func seesPlayers(s *agentpb.Server) bool {
	return !s.Phase().Ended() && expects(s, func(ops v1alpha1.OpsState) bool { return ops == v1alpha1.OpsAllocated })
}

// heldByOpsState reports whether the opsState, or one that is on its way, keeps callers off. Allocated closes no match to joins.
func heldByOpsState(s *agentpb.Server) bool {
	holds := func(ops v1alpha1.OpsState) bool {
		return ops != v1alpha1.OpsNone && (ops != v1alpha1.OpsAllocated || s.Phase() == v1alpha1.Ready)
	}
	return holds(s.ShownOpsState()) || expects(s, holds)
}

// marked reports whether the opsState is Allocated, or is about to be.
func marked(s *agentpb.Server) bool { return s.OpsState() == v1alpha1.OpsAllocated || seesPlayers(s) }

// followMark times that mark as if it were an allocation.
func followMark(s *agentpb.Server, f Facts) {
	switch {
	case !marked(s):
		if s.MarkedAt != 0 && s.Allocation == nil {
			s.HandedOutAt, s.ReleasedAt = max(s.HandedOutAt, s.MarkedAt), f.Now.UnixNano()
		}
		s.MarkedAt = 0
	// An earlier agent's mark has no time, and must not seem younger than an exit that the pod is about to show.
	case s.MarkedAt == 0 && (f.Pod != nil || s.Pod == nil):
		s.MarkedAt = f.Now.UnixNano()
	}
}

// toBeKilled reports whether the opsState is Kill, or is about to be for an idle server.
func toBeKilled(s *agentpb.Server) bool {
	return s.OpsState() == v1alpha1.OpsKill || !s.InUse() && !marked(s) && expects(s, func(ops v1alpha1.OpsState) bool { return ops == v1alpha1.OpsKill })
}
