package agents

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// entry is one run.
type entry struct {
	server  *agentpb.Server
	node    *node
	slot    *slot         // nil unless the server can be handed out
	at      int           // in slot.entries
	taken   chan struct{} // set while a request is taking the Ready server, and closed when that ends
	replied time.Time     // when a reply brought this record, or zero if the stream did
	deleted bool          // its pod has gone or is going, whatever its agent says
}

func (e *entry) idle() bool { return e.server.Idle() && !e.deleted }

func (e *entry) view() (*agentpb.Server, Node, bool) {
	if e == nil {
		return nil, Node{}, false
	}
	return e.server, e.node.Node, true
}

type groupKey struct {
	namespace string
	allocated bool
}

type label struct{ key, value string }

// group is a namespace's Ready servers, or its Allocated ones.
type group struct {
	key     groupKey
	pools   map[string]*pool           // by poolKey
	byLabel map[label]map[string]*pool // the pools that have each label, by poolKey
}

// pool is a group's servers with one set of labels, so that a selector's labels are tested once for them all.
type pool struct {
	group  *group
	key    string
	sample *agentpb.Server // any record with the pool's labels
	slots  []*slot
}

// slot is a pool's servers on one node. It is never empty.
type slot struct {
	node    *node
	pool    *pool
	at      int // in pool.slots
	entries []*entry
	// While known is set, best is the first choice, or nil, of the query with this signature.
	known     bool
	signature string
	best      *entry
}

type tallyKey struct{ namespace, set, state string }

// put adds or replaces a run's record.
func (v *View) put(n *node, s *agentpb.Server) *entry {
	run := s.GetSpec().GetRun()
	e := n.servers[run]
	var old *agentpb.Server
	if e == nil {
		e = &entry{node: n}
		_, e.deleted = v.fate(s.GetSpec())
		n.servers[run] = e
	} else {
		old = e.server
		v.count(e, -1)
	}
	e.server, e.replied, v.runs[run] = s, time.Time{}, e
	v.count(e, 1)
	if e.slot != nil && samePool(old, s) {
		e.slot.known = false
	} else {
		v.unindex(e)
		v.index(e)
	}
	n.changes++
	n.events = append(n.events, event{old: old, cur: s})
	return e
}

func (v *View) remove(e *entry) {
	n, run := e.node, e.server.GetSpec().GetRun()
	v.count(e, -1)
	v.unindex(e)
	delete(n.servers, run)
	if v.runs[run] == e {
		delete(v.runs, run)
	}
	n.changes++
	n.events = append(n.events, event{old: e.server})
}

// count adds the entry to every total and to the claims, or with -1 takes it out.
func (v *View) count(e *entry, delta int) {
	s, n := e.server, e.node
	key := tallyKey{s.GetSpec().GetNamespace(), s.GetSpec().GetSet(), s.GetState()}
	if v.tally[key] += delta; v.tally[key] == 0 {
		delete(v.tally, key)
	}
	if s.Phase().InUse() {
		n.used += delta
	}
	if e.idle() {
		n.idle += delta
		if e.taken != nil {
			n.held += delta
		}
	}
	for claim := range s.GetAllocation().Keys() {
		// A key may be used again once it has expired, while its first match goes on.
		switch other := v.claims[claim]; {
		case delta > 0 && (other == nil || other.claimedAt(claim) <= e.claimedAt(claim)):
			v.claims[claim] = e
		case delta < 0 && other == e:
			delete(v.claims, claim)
		}
	}
}

func (e *entry) claimedAt(key string) int64 {
	_, at := e.server.GetAllocation().Under(key)
	return at
}

func samePool(a, b *agentpb.Server) bool {
	return a.GetState() == b.GetState() && a.GetWithheld() == b.GetWithheld() &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetDirectives().GetLabels(), b.GetDirectives().GetLabels())
}

func poolKey(labels map[string]string) string {
	key := make([]byte, 0, 256)
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		key = appendText(appendText(key, name), labels[name])
	}
	return string(key)
}

// appendText gives the length first, so that no text can pass for two.
func appendText(b []byte, text string) []byte {
	return append(append(strconv.AppendInt(b, int64(len(text)), 10), ':'), text...)
}

func (v *View) index(e *entry) {
	s := e.server
	allocated := s.Phase() == v1alpha1.Allocated
	if s.GetWithheld() != "" || e.deleted || !allocated && s.Phase() != v1alpha1.Ready {
		return
	}
	key := groupKey{s.GetSpec().GetNamespace(), allocated}
	g := v.groups[key]
	if g == nil {
		g = &group{key: key, pools: map[string]*pool{}, byLabel: map[label]map[string]*pool{}}
		v.groups[key] = g
	}
	p := g.poolOf(s)
	sl := e.node.slots[p]
	if sl == nil {
		sl = &slot{node: e.node, pool: p, at: len(p.slots)}
		e.node.slots[p], p.slots = sl, append(p.slots, sl)
	}
	e.slot, e.at = sl, len(sl.entries)
	sl.entries, sl.known = append(sl.entries, e), false
}

func (g *group) poolOf(s *agentpb.Server) *pool {
	labels := s.AllLabels()
	key := poolKey(labels)
	if p := g.pools[key]; p != nil {
		return p
	}
	p := &pool{group: g, key: key, sample: s}
	g.pools[key] = p
	for name, value := range labels {
		l := label{name, value}
		if g.byLabel[l] == nil {
			g.byLabel[l] = map[string]*pool{}
		}
		g.byLabel[l][key] = p
	}
	return p
}

// unindex takes the entry out of its slot, and drops each level that this empties.
func (v *View) unindex(e *entry) {
	sl := e.slot
	if sl == nil {
		return
	}
	sl.entries[len(sl.entries)-1].at = e.at
	sl.entries, sl.known, sl.best, e.slot = swapOut(sl.entries, e.at), false, nil, nil
	if len(sl.entries) > 0 {
		return
	}
	p, g := sl.pool, sl.pool.group
	delete(sl.node.slots, p)
	p.slots[len(p.slots)-1].at = sl.at
	if p.slots = swapOut(p.slots, sl.at); len(p.slots) > 0 {
		return
	}
	for name, value := range p.sample.AllLabels() {
		l := label{name, value}
		if delete(g.byLabel[l], p.key); len(g.byLabel[l]) == 0 {
			delete(g.byLabel, l)
		}
	}
	if delete(g.pools, p.key); len(g.pools) == 0 {
		delete(v.groups, g.key)
	}
}

// swapOut removes element i by moving the last one into its place.
func swapOut[T any](s []*T, i int) []*T {
	last := len(s) - 1
	s[i] = s[last]
	s[last] = nil
	return s[:last]
}
