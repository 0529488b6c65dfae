package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// Shown reports whether the GameServer already shows the agent's match, and any request to finish it.
func Shown(s classify.Server) bool {
	status := &s.GS.Status
	return status.State == v1alpha1.Allocated && s.Record.Phase() == v1alpha1.Allocated && status.AllocationID == s.Record.AllocationID() &&
		equality.Semantic.DeepEqual(status.WindDown, windDown(s.Record))
}

// DetailsOnly reports whether two versions of a GameServer differ in no more than counters, lists and metadata. Dropping a key
// is more: while it stays listed, Removed would take it from a game that sets it again.
func DetailsOnly(was, next *v1alpha1.GameServer) bool {
	rest, old := next.Status, &was.Status
	if !keeps(rest.RunLabels, old.RunLabels) || !keeps(rest.RunAnnotations, old.RunAnnotations) {
		return false
	}
	rest.Counters, rest.Lists, rest.RunLabels, rest.RunAnnotations = old.Counters, old.Lists, old.RunLabels, old.RunAnnotations
	return equality.Semantic.DeepEqual(&rest, old) && equality.Semantic.DeepEqual(&next.Spec, &was.Spec)
}

func keeps(keys, old []string) bool {
	return !slices.ContainsFunc(old, func(key string) bool { return !slices.Contains(keys, key) })
}
