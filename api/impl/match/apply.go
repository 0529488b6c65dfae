package match

import (
	"maps"
	"slices"

	"berth.dev/berth/api/impl/agentpb"
)

// MaxListCapacity is the most values that a list can hold.
const MaxListCapacity = 1000

// Apply merges the request's metadata into s and performs its actions. The caller must own s and all that it points to.
// As in Agones, actions clamp or truncate and never fail, and one on a counter or list that s lacks does nothing.
func Apply(s *agentpb.Server, req *agentpb.AllocateRequest) {
	s.Labels = merge(s.Labels, req.GetLabels())
	s.Annotations = merge(s.Annotations, req.GetAnnotations())
	for key, action := range req.GetCounters() {
		if c := s.Counters[key]; c != nil && action != nil {
			applyCounter(c, action)
		}
	}
	for key, action := range req.GetLists() {
		if l := s.Lists[key]; l != nil && action != nil {
			applyList(l, action)
		}
	}
}

func merge(into, from map[string]string) map[string]string {
	if into == nil {
		return maps.Clone(from)
	}
	maps.Copy(into, from)
	return into
}

func applyCounter(c *agentpb.Counter, action *agentpb.CounterAction) {
	if action.Capacity != nil && *action.Capacity >= 0 {
		c.Capacity = *action.Capacity
	}
	count := max(0, min(c.Count, c.Capacity))
	// Clamping the step, and not the sum, cannot overflow.
	c.Count = count + max(-count, min(action.Add, c.Capacity-count))
}

// applyList sets the capacity, adds and then deletes, so a deletion makes no room for the same action's additions.
func applyList(l *agentpb.List, action *agentpb.ListAction) {
	if action.Capacity != nil && *action.Capacity >= 0 && *action.Capacity <= MaxListCapacity {
		l.Capacity = *action.Capacity
	}
	l.Values = l.Values[:max(0, min(int64(len(l.Values)), l.Capacity))]
	for _, value := range action.Add {
		if int64(len(l.Values)) < l.Capacity && !slices.Contains(l.Values, value) {
			l.Values = append(l.Values, value)
		}
	}
	l.Values = slices.DeleteFunc(l.Values, func(value string) bool { return slices.Contains(action.Delete, value) })
}
