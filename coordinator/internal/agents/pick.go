package agents

import (
	"cmp"
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/v1alpha1"
)

// Query asks for one server.
type Query struct {
	Namespace   string
	Selector    *agentpb.Selector
	Priorities  []*agentpb.Priority
	Distributed bool
	// RoomForKey rules out the nodes on which the namespace is at its limit of idempotency keys.
	RoomForKey bool
	// Skip, if set, rules a node out. Changes rises whenever one of the node's servers changes.
	// It runs under the View's lock.
	Skip func(node string, changes uint64) bool

	silent bool // look only at what silent nodes last offered
}

// Pick is a candidate for an allocation. Until Done, a Ready one counts as allocated and is offered to nobody else.
type Pick struct {
	Server *agentpb.Server
	Node   string
	// Changes is what Query.Skip would have been given at the time.
	Changes uint64
	// Keys is what the node had reported of its memory by then.
	Keys *agentpb.KeyState
	// AmongOutdated says that some server of the namespace, in the same state, is outdated.
	AmongOutdated bool

	view *View
	held *entry
}

// Pick chooses a server on a live node that is not paused. A draining node is the last choice.
//
// Packed takes the node with most servers in use, then most Ready, then the first name, and there goes by
// match.Compare. Distributed goes by match.Compare over all nodes if there are priorities. Without them it takes a
// Ready server from the node with fewest in use, and an Allocated one at random.
//
// If every match is being taken by another request, Pick returns nil and a channel that closes when one of them ends.
// passedFull says that RoomForKey ruled a node out.
func (v *View) Pick(q Query) (p *Pick, busy <-chan struct{}, passedFull bool) {
	s := newSearch(q)
	v.mu.Lock()
	defer v.mu.Unlock()
	e := s.run(v)
	if e == nil {
		return nil, s.busy, s.passedFull
	}
	p = &Pick{Server: e.server, Node: e.node.Name, Changes: e.node.changes, Keys: e.node.State.GetKeys(), view: v}
	p.AmongOutdated = e.slot.pool.group.byLabel[label{v1alpha1.LabelOutdated, "true"}] != nil
	if e.server.Idle() {
		p.held, e.taken = e, make(chan struct{})
		e.node.held++
	}
	return p, nil, s.passedFull
}

// Has reports whether Pick would find a server.
func (v *View) Has(q Query) bool {
	s := newSearch(q)
	v.mu.Lock()
	defer v.mu.Unlock()
	return s.run(v) != nil
}

// Done ends the pick, once. got is the server in the agent's reply, which may be another, or nil. Taking both
// in one step leaves no moment at which the server looks free again or is counted twice.
func (p *Pick) Done(got *agentpb.Server) {
	v := p.view
	v.mu.Lock()
	if e := p.held; e != nil {
		if e.slot != nil && e.server.Idle() {
			e.node.held--
		}
		close(e.taken)
		e.taken = nil
	}
	n := v.nodes[p.Node]
	if got != nil {
		v.observe(n, got)
	}
	v.unlock(n)
}

// search is one run of a Query.
type search struct {
	Query
	signature  string // equal for queries that choose alike within a slot
	byServer   bool   // nodes have no rank
	seed       uint64 // ranks nodes at random, unless it is 0
	best       *entry
	busy       chan struct{}
	passedFull bool
}

func newSearch(q Query) *search {
	s := &search{Query: q, byServer: q.Distributed && len(q.Priorities) > 0}
	if q.Distributed && !s.byServer && q.Selector.GetAllocated() {
		s.seed = rand.Uint64() | 1
	}
	if len(q.Priorities)+len(q.Selector.GetCounters())+len(q.Selector.GetLists()) > 0 {
		// Only invalid UTF-8 fails to marshal, and the bytes are complete even then.
		b, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&agentpb.AllocateRequest{
			Selector: &agentpb.Selector{Counters: q.Selector.GetCounters(), Lists: q.Selector.GetLists()}, Priorities: q.Priorities,
		})
		s.signature = string(b)
	}
	return s
}

func (s *search) run(v *View) *entry {
	g := v.groups[groupKey{s.Namespace, s.Selector.GetAllocated()}]
	if g == nil {
		return nil
	}
	if pools, few := s.fewPools(g, len(v.list)); few {
		for _, p := range pools {
			for _, sl := range p.slots {
				if s.contends(sl.node) {
					s.consider(sl)
				}
			}
		}
		return s.best
	}
	// Much of the group may match, as when each match has a label of its own. Most nodes then lose on rank alone.
	for _, n := range v.list {
		if !s.contends(n) {
			continue
		}
		for p, sl := range n.slots {
			if p.group == g && match.Labels(p.sample, s.Selector) {
				s.consider(sl)
			}
		}
	}
	return s.best
}

// fewPools returns the pools whose labels match, unless walking them would cost more than walking the nodes.
func (s *search) fewPools(g *group, nodes int) (pools []*pool, few bool) {
	candidates := g.pools
	for key, value := range s.Selector.GetLabels() {
		if with := g.byLabel[label{key, value}]; len(with) < len(candidates) {
			candidates = with
		}
	}
	if len(candidates) > max(16, nodes/4) {
		return nil, false
	}
	slots := 0
	for _, p := range candidates {
		if match.Labels(p.sample, s.Selector) {
			pools, slots = append(pools, p), slots+len(p.slots)
		}
	}
	return pools, slots <= 2*nodes
}

// contends reports whether a server of n could beat the best so far.
func (s *search) contends(n *node) bool {
	return (n.open && !s.silent || s.silent && n.fellSilent()) && (s.best == nil || s.rank(n, s.best.node) <= 0) && (s.Skip == nil || !s.Skip(n.Name, n.changes)) &&
		(!s.RoomForKey || s.hasRoomForKey(n))
}

func (s *search) hasRoomForKey(n *node) bool {
	full := n.State.GetKeys().IsFull(s.Namespace)
	s.passedFull = s.passedFull || full
	return !full
}

// rank is negative if node a comes before node b.
func (s *search) rank(a, b *node) int {
	switch {
	case a.closed != b.closed:
	case s.byServer || a == b:
		return 0
	case s.seed != 0:
		return cmp.Compare(mix(a.salt^s.seed), mix(b.salt^s.seed))
	}
	if order := a.load().Compare(b.load(), s.Distributed); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

// Load counts a node's servers that are in use, and those that can be handed out.
type Load struct {
	Draining    bool
	InUse, Idle int
}

func (n *node) load() Load { return Load{n.closed, n.used + n.held, n.idle - n.held} }

// Compare is negative if Pick prefers a node with load a to one with load b. At 0 the first name wins.
func (a Load) Compare(b Load, distributed bool) int {
	switch {
	case a.Draining && !b.Draining:
		return 1
	case b.Draining && !a.Draining:
		return -1
	case a.InUse == b.InUse:
		return b.Idle - a.Idle
	case distributed:
		return a.InUse - b.InUse
	default:
		return b.InUse - a.InUse
	}
}

func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9
}

// consider takes a slot whose labels match and whose node contends.
func (s *search) consider(sl *slot) {
	if !sl.known || sl.signature != s.signature {
		sl.best, sl.known, sl.signature = s.first(sl, true), true, s.signature
	}
	e := sl.best
	switch {
	case e == nil:
	case s.seed != 0:
		e = s.random(sl)
	case e.taken != nil && e.server.Idle():
		s.busy = e.taken
		e = s.first(sl, false)
	}
	if e != nil && (s.best == nil || s.rank(e.node, s.best.node) < 0 || s.before(e, s.best)) {
		s.best = e
	}
}

func (s *search) before(a, b *entry) bool {
	if s.seed != 0 {
		return mix(salt(a.slot.pool.key)^s.seed) < mix(salt(b.slot.pool.key)^s.seed)
	}
	return match.Compare(a.server, b.server, s.Priorities) < 0
}

func (s *search) first(sl *slot, evenIfTaken bool) (best *entry) {
	for _, e := range sl.entries {
		if (evenIfTaken || e.taken == nil) && (best == nil || match.Compare(e.server, best.server, s.Priorities) < 0) &&
			(s.signature == "" || match.Matches(e.server, s.Selector)) {
			best = e
		}
	}
	return best
}

func (s *search) random(sl *slot) *entry {
	start := rand.IntN(len(sl.entries))
	for i := range sl.entries {
		if e := sl.entries[(start+i)%len(sl.entries)]; match.Matches(e.server, s.Selector) {
			return e
		}
	}
	return nil
}
