package match

import (
	"slices"
	"strings"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

var notOutdated = &agentpb.Expression{Key: v1alpha1.LabelOutdated, Operator: agentpb.Expression_DOES_NOT_EXIST}

// Current narrows sel to the servers that are not outdated, and that also have the labels which like asks for.
// like may be nil. The result is an ordinary selector, so an agent that takes another server keeps to it too.
func Current(sel, like *agentpb.Selector) *agentpb.Selector {
	narrow := &agentpb.Selector{
		Labels: sel.GetLabels(), Allocated: sel.GetAllocated(), Counters: sel.GetCounters(), Lists: sel.GetLists(),
		Expressions: slices.Concat([]*agentpb.Expression{notOutdated}, sel.GetExpressions(), like.GetExpressions()),
	}
	for key, value := range like.GetLabels() {
		narrow.Expressions = append(narrow.Expressions, &agentpb.Expression{Key: key, Operator: agentpb.Expression_IN, Values: []string{value}})
	}
	return narrow
}

// NamesMatch reports whether sel, which s matches, asks for the match that is under way there: by a value in a list, or
// by a label that an allocation gave it. A Ready server may still have such a label from a match that is over.
func NamesMatch(sel *agentpb.Selector, s *agentpb.Server) bool {
	given := func(key string) bool {
		_, ofRun := s.GetLabels()[key]
		return ofRun && !strings.HasPrefix(key, GamePrefix)
	}
	for _, bounds := range sel.GetLists() {
		if bounds.GetContains() != "" {
			return true
		}
	}
	for key := range sel.GetLabels() {
		if given(key) {
			return true
		}
	}
	return slices.ContainsFunc(sel.GetExpressions(), func(e *agentpb.Expression) bool {
		return (e.GetOperator() == agentpb.Expression_IN || e.GetOperator() == agentpb.Expression_EXISTS) && given(e.GetKey())
	})
}
