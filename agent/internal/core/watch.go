package core

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/api/version"
)

// Watcher follows the tables. It holds names and not changes, so a slow reader costs bounded memory.
type Watcher struct {
	core *Core
	// Changed is signalled when Next may have news.
	Changed chan struct{}
	dirty   map[string]struct{} // run tokens
	node    *agentpb.NodeState
}

// Watch returns a watcher whose first report holds everything. The caller must Close it.
func (c *Core) Watch() *Watcher {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &Watcher{core: c, Changed: make(chan struct{}, 1), dirty: map[string]struct{}{}}
	for token := range c.runs {
		w.dirty[token] = struct{}{}
	}
	c.watchers[w] = struct{}{}
	return w
}

// Close stops the watcher.
func (w *Watcher) Close() {
	w.core.mu.Lock()
	defer w.core.mu.Unlock()
	delete(w.core.watchers, w)
}

// Next reports what has changed since the last call.
func (w *Watcher) Next() *agentpb.Report {
	c := w.core
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	report := &agentpb.Report{Counts: c.count(now), Version: c.version, Synced: c.complete}
	for token := range w.dirty {
		if r := c.runs[token]; r != nil {
			report.Servers = append(report.Servers, r.server)
		} else {
			report.Removed = append(report.Removed, token)
		}
	}
	clear(w.dirty)
	if state := c.describe(now); state != w.node {
		report.Node, w.node = state, state
	}
	return report
}

func (c *Core) announce(token string, s *agentpb.Server) {
	for w := range c.watchers {
		w.dirty[token] = struct{}{}
		poke(w.Changed)
	}
	c.cfg.Changed(token, s, c.pods.games[token])
}

func (c *Core) nodeChanged() {
	c.node.stale = true
	for w := range c.watchers {
		poke(w.Changed)
	}
}

// describe returns the same pointer for as long as the description is the same.
func (c *Core) describe(now time.Time) *agentpb.NodeState {
	n := &c.node
	if n.state != nil && !n.stale {
		return n.state
	}
	state := &agentpb.NodeState{
		Name: c.cfg.Node, AgentVersion: version.Version, Address: n.tracker.Address(), Closed: n.closed, Paused: c.paused(),
		Requested: c.requested(), Held: c.heldOutsideRanges(now), ExecProbes: c.cfg.ExecProbes, Warnings: c.sortedWarnings(),
		Keys: c.memory.State(),
	}
	if n.object != nil {
		state.Uid = string(n.object.UID)
		for _, a := range n.object.Status.Addresses {
			state.Addresses = append(state.Addresses, &agentpb.Address{Type: string(a.Type), Address: a.Address})
		}
	}
	if n.closed != "" && !n.deadline.IsZero() {
		state.DrainDeadline = n.deadline.UnixNano()
	}
	if err := c.noLeases(); err != nil {
		state.NoLeases = err.Error()
	}
	for _, k := range c.table.Counts(now) {
		state.Ranges = append(state.Ranges, &agentpb.Range{
			Name: k.Range.Name, First: int32(k.Range.First), Last: int32(k.Range.Last), Grantable: c.table.Bitmap(k.Range.Name, now),
			Free: int32(k.Free), Leased: int32(k.Leased), Foreign: int32(k.Pod + k.Socket), Quarantined: int32(k.Quarantined), Benched: int32(k.Benched),
		})
	}
	n.stale = false
	if !proto.Equal(state, n.state) {
		n.state = state
	}
	return n.state
}

func (c *Core) requested() map[string]int64 {
	sum := map[string]int64{}
	add := func(requests map[string]int64) {
		for name, amount := range requests {
			sum[name] += amount
		}
	}
	for _, p := range c.pods.all {
		add(p.requests)
	}
	for token, r := range c.runs {
		if c.pods.games[token] == nil {
			add(r.server.GetSpec().GetRequests())
		}
	}
	return sum
}

func (c *Core) heldOutsideRanges(now time.Time) []*agentpb.HeldPort {
	var held []*agentpb.HeldPort
	for _, e := range c.table.List(now) {
		if protocol := protocolHeld(e); e.Range == "" {
			held = append(held, &agentpb.HeldPort{Port: int32(e.Port), Tcp: protocol&ports.TCP != 0, Udp: protocol&ports.UDP != 0})
		}
	}
	for _, b := range c.unlisted() {
		held = append(held, &agentpb.HeldPort{Port: int32(b.Port), Tcp: b.Protocol&ports.TCP != 0, Udp: b.Protocol&ports.UDP != 0})
	}
	return held
}

// unlisted returns the ports outside the ranges that only a socket or a NAT rule holds. Every outgoing
// connection would change the list, so an ephemeral port is in it only once it has been asked for.
func (c *Core) unlisted() []ports.Block {
	return slices.DeleteFunc(c.table.Unlisted(), func(b ports.Block) bool {
		return c.node.ephemeral.Contains(b.Port) && !c.pods.refused[b.Port]
	})
}

func protocolHeld(e ports.Entry) (protocol ports.Protocol) {
	for _, h := range e.Holders {
		protocol |= h.Protocol
	}
	return protocol
}

// count derives the totals from the tables, so that no repeated or missed event can skew them.
func (c *Core) count(now time.Time) *agentpb.Counts {
	counts, paused := &agentpb.Counts{Seq: c.counts.GetSeq()}, c.describe(now).GetPaused() != ""
	for _, r := range c.runs {
		switch s := r.server; {
		case s.Phase().Ended():
			continue
		case s.Idle() && !paused:
			counts.Ready++
		case s.InUse() && s.Phase() != v1alpha1.Reserved:
			counts.Allocated++
		}
		counts.Servers++
	}
	for _, k := range c.table.Counts(now) {
		counts.FreePorts += uint32(k.Free)
	}
	// The sequence number also dates the node's description, so it rises with that too.
	if state := c.describe(now); state != c.counted || !proto.Equal(counts, c.counts) {
		c.counted = state
		counts.Seq = max(counts.Seq+1, uint64(now.UnixNano()))
		c.counts = counts
	}
	return c.counts
}

// Inspect returns one consistent look at the tables.
func (c *Core) Inspect() *agentpb.Inspection {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	look := &agentpb.Inspection{Node: c.describe(now), Counts: c.count(now), Decisions: slices.Clone(c.history)}
	for _, token := range slices.Sorted(maps.Keys(c.runs)) {
		look.Servers = append(look.Servers, c.runs[token].server)
	}
	entries := append(c.table.List(now), c.table.Explain(c.unlisted())...)
	slices.SortFunc(entries, func(a, b ports.Entry) int { return a.Port - b.Port })
	for _, e := range entries {
		look.Ports = append(look.Ports, c.portStatus(e))
	}
	return look
}
