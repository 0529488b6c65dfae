package status

import (
	"maps"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// blank reports whether a record stands in for one that was lost with a journal, and has yet to be filled in from the
// GameServer. What it lacks is unknown, and not empty.
func blank(s *agentpb.Server) bool {
	return s.Cause().Reason == reasons.JournalLost && s.GetDirectives() == nil
}

// EndedUnrecalled reports whether an agent that lost its journal has ended a run without knowing of the match that the
// GameServer shows. Only from there can that match still get its record.
func EndedUnrecalled(s classify.Server) bool {
	status := &s.GS.Status
	return s.Record.Phase().Ended() && s.Record.GetDirectives() == nil && status.Run == s.Run() && status.State == v1alpha1.Allocated
}

// remembered is what a GameServer shows of its run. It leaves out the labels and annotations that the set manages.
func remembered(gs *v1alpha1.GameServer, setLabels, setAnnotations map[string]string) *agentpb.Remembered {
	status := &gs.Status
	r := &agentpb.Remembered{
		Labels: only(gs.Labels, status.RunLabels), Annotations: only(gs.Annotations, status.RunAnnotations),
		Counters: map[string]*agentpb.Counter{}, Lists: map[string]*agentpb.List{}, Address: status.Address,
	}
	maps.DeleteFunc(r.Labels, func(key, value string) bool { have, ok := setLabels[key]; return ok && have == value })
	maps.DeleteFunc(r.Annotations, func(key, value string) bool { have, ok := setAnnotations[key]; return ok && have == value })
	// An allocation that has been released may have a successor that the GameServer never heard of.
	if status.AllocatedTime != nil && status.AllocationID != gs.Annotations[v1alpha1.AnnotationRelease] {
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
