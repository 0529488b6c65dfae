// Package match says which servers an allocation may take, in which order, and what it does to the one it takes.
// The coordinator picks with it and the agent commits with it, so the two cannot disagree. It is pure.
package match

import (
	"cmp"
	"slices"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Matches reports whether sel may be given s. A nil selector takes any Ready server. The namespace is the caller's to check.
func Matches(s *agentpb.Server, sel *agentpb.Selector) bool {
	want := v1alpha1.Ready
	if sel.GetAllocated() {
		want = v1alpha1.Allocated
	}
	return s.Phase() == want && s.GetWithheld() == "" && inBounds(s, sel) && Labels(s, sel)
}

// Labels is the part of Matches that depends on labels alone.
func Labels(s *agentpb.Server, sel *agentpb.Selector) bool {
	for key, want := range sel.GetLabels() {
		if value, ok := s.Label(key); !ok || value != want {
			return false
		}
	}
	for _, e := range sel.GetExpressions() {
		if !holds(s, e) {
			return false
		}
	}
	return true
}

func holds(s *agentpb.Server, e *agentpb.Expression) bool {
	value, ok := s.Label(e.GetKey())
	switch e.GetOperator() {
	case agentpb.Expression_IN:
		return ok && slices.Contains(e.GetValues(), value)
	case agentpb.Expression_NOT_IN:
		return !ok || !slices.Contains(e.GetValues(), value)
	case agentpb.Expression_EXISTS:
		return ok
	case agentpb.Expression_DOES_NOT_EXIST:
		return !ok
	}
	return false // an operator from a later version selects nothing
}

func inBounds(s *agentpb.Server, sel *agentpb.Selector) bool {
	for key, b := range sel.GetCounters() {
		c, ok := s.GetCounters()[key]
		if !ok || !within(c.GetCount(), b.GetMinCount(), b.GetMaxCount()) ||
			!within(c.GetCapacity()-c.GetCount(), b.GetMinAvailable(), b.GetMaxAvailable()) {
			return false
		}
	}
	for key, b := range sel.GetLists() {
		l, ok := s.GetLists()[key]
		count := int64(len(l.GetValues()))
		if !ok || !within(count, b.GetMinCount(), b.GetMaxCount()) ||
			!within(l.GetCapacity()-count, b.GetMinAvailable(), b.GetMaxAvailable()) ||
			b.GetContains() != "" && !slices.Contains(l.GetValues(), b.GetContains()) {
			return false
		}
	}
	return true
}

func within(n, least, most int64) bool { return n >= least && (most == 0 || n <= most) }

// Compare is negative if a should be taken before b: by each priority's free capacity, then by name.
// One with an outdated address comes last. In either direction, a server that lacks a priority's counter or list comes after one that has it.
func Compare(a, b *agentpb.Server, priorities []*agentpb.Priority) int {
	switch oldA, oldB := a.GetAddressOutdatedAt() != 0, b.GetAddressOutdatedAt() != 0; {
	case oldA && !oldB:
		return 1
	case oldB && !oldA:
		return -1
	}
	for _, p := range priorities {
		freeA, hasA := free(a, p)
		freeB, hasB := free(b, p)
		switch {
		case hasA && !hasB:
			return -1
		case hasB && !hasA:
			return 1
		case freeA == freeB:
		case p.GetDescending():
			return cmp.Compare(freeB, freeA)
		default:
			return cmp.Compare(freeA, freeB)
		}
	}
	if c := cmp.Compare(a.GetSpec().GetName(), b.GetSpec().GetName()); c != 0 {
		return c
	}
	return cmp.Compare(a.GetSpec().GetRun(), b.GetSpec().GetRun())
}

func free(s *agentpb.Server, p *agentpb.Priority) (int64, bool) {
	if p.GetList() {
		l, ok := s.GetLists()[p.GetKey()]
		return l.GetCapacity() - int64(len(l.GetValues())), ok
	}
	c, ok := s.GetCounters()[p.GetKey()]
	return c.GetCapacity() - c.GetCount(), ok
}
