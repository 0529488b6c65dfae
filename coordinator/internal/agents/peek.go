package agents

import (
	"slices"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Peek is Pick without the taking.
func (v *View) Peek(q Query) (found bool, busy <-chan struct{}) {
	s := newSearch(q)
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.run(v) != nil {
		return true, nil
	}
	return false, s.busy
}

// SilentHas reports whether a lately silent node had a server for one of the selectors when it was last heard.
func (v *View) SilentHas(namespace string, selectors []*agentpb.Selector) bool {
	return slices.ContainsFunc(selectors, func(sel *agentpb.Selector) bool {
		found, busy := v.Peek(Query{Namespace: namespace, Selector: sel, silent: true})
		return found || busy != nil
	})
}

// InUse counts a set's servers that are Allocated or Reserved.
func (v *View) InUse(namespace, set string) int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.tally[tallyKey{namespace, set, string(v1alpha1.Allocated)}] + v.tally[tallyKey{namespace, set, string(v1alpha1.Reserved)}]
}
