package status

import (
	"maps"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// blank reports whether a record stands in for one that was lost with a journal, and has yet to be filled in from the
// GameServer. What it lacks is unknown, and not empty. Without directives, a run is used only by assumption.
func blank(s *agentpb.Server) bool {
	return s.GetDirectives() == nil && (s.Cause().Reason == reasons.JournalLost || s.GetWasUsed() && !s.Phase().Ended())
}

// EndedUnrecalled reports whether an adopted run has ended before its first directives. Its agent needs them to tell the
// end of a match from the failure of an idle server.
func EndedUnrecalled(s *agentpb.Server) bool {
	return s.Phase().Ended() && s.GetDirectives() == nil
}

// ShowsMatch reports whether the GameServer has the id of a match in this run.
func ShowsMatch(s classify.Server) bool {
	status := &s.GS.Status
	reserved := status.State == v1alpha1.Reserved || recorded(status) && status.LastEnding.FormerState == v1alpha1.Reserved
	return status.Run == s.Run() && status.AllocatedTime != nil && !reserved
}

// remembered is what a GameServer shows of its run. It leaves out the labels and annotations that the set manages.
func remembered(s classify.Server, setLabels, setAnnotations map[string]string) *agentpb.Remembered {
	gs, status := s.GS, &s.GS.Status
	r := &agentpb.Remembered{
		Labels: only(gs.Labels, status.RunLabels), Annotations: only(gs.Annotations, status.RunAnnotations),
		Counters: map[string]*agentpb.Counter{}, Lists: map[string]*agentpb.List{}, Address: status.Address,
	}
	maps.DeleteFunc(r.Labels, func(key, value string) bool { have, ok := setLabels[key]; return ok && have == value })
	maps.DeleteFunc(r.Annotations, func(key, value string) bool { have, ok := setAnnotations[key]; return ok && have == value })
	if ShowsMatch(s) {
		r.AllocationId, r.AllocatedAt = status.AllocationID, status.AllocatedTime.UnixNano()
	}
	for name, c := range status.Counters {
		r.Counters[name] = &agentpb.Counter{Count: c.Count, Capacity: c.Capacity}
	}
	for name, l := range status.Lists {
		r.Lists[name] = &agentpb.List{Capacity: l.Capacity, Values: l.Values}
	}
	return r
}
