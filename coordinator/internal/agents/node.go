package agents

import (
	"hash/fnv"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

// node is guarded by View.mu.
type node struct {
	open    bool // live, and not paused
	closed  bool
	used    int // servers that are Allocated or Reserved
	idle    int // Ready servers that can be handed out
	held    int // idle servers that requests in flight are taking
	salt    uint64
	changes uint64 // rises with each change of a server
	Node           // derived from the rest by settle

	servers map[string]*entry // by run
	slots   map[*pool]*slot

	alive    bool
	started  time.Time // of the agent's process, by gossip
	addr     netip.AddrPort
	gossiped *agentpb.Counts

	link     *link // the only one that may speak for the node
	client   agentpb.AgentClient
	synced   bool // the stream has given every server, and has not gone quiet since
	version  uint64
	streamed account
	replied  account // stands in for streamed until the stream catches up
	// The highest version that a reply has brought, and when.
	ahead   uint64
	aheadAt time.Time

	events     []event
	delivering bool
}

// account is what one source last said of a node. The counts' seq dates the state too.
type account struct {
	state  *agentpb.NodeState
	counts *agentpb.Counts
}

// event is a change of a server, or of the node if nodes is set.
type event struct {
	old, cur *agentpb.Server
	nodes    *[2]Node
}

func salt(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return h.Sum64()
}

// expectedBack is how long a silent node's servers explain a refusal. After that, its sets say more about what to expect.
const expectedBack = 2 * time.Minute

// fellSilent reports whether the node has lately gone silent, and was handing out servers when it was last heard.
func (n *node) fellSilent() bool {
	return !n.Live && n.State.GetPaused() == "" && time.Since(n.Heard) < expectedBack
}

func (n *node) unlink() {
	if n.link != nil {
		n.link.cancel()
	}
	n.link, n.client, n.synced = nil, nil, false
}

// settle derives the public view, and queues an event if that has changed.
func (n *node) settle() {
	old := n.Node
	n.Live = n.alive && n.synced
	n.State, n.Counts = n.streamed.state, n.streamed.counts
	if n.replied.state != nil {
		n.State = n.replied.state
	}
	for _, c := range [...]*agentpb.Counts{n.replied.counts, n.gossiped} {
		if c.GetSeq() > n.Counts.GetSeq() {
			n.Counts = c
		}
	}
	n.open, n.closed = n.Open(), n.State.GetClosed() != ""
	if old.Live != n.Live || old.State != n.State && !proto.Equal(old.State, n.State) {
		n.events = append(n.events, event{nodes: &[2]Node{old, n.Node}})
	}
}

// unlock ends a change to n, which may be nil, and delivers its events. If another goroutine is already
// delivering them, that one takes ours too, which keeps them in order and lets a callback call back in.
func (v *View) unlock(n *node) {
	if n != nil {
		n.settle()
	}
	for n != nil && !n.delivering && len(n.events) > 0 {
		events := n.events
		n.events, n.delivering = nil, true
		v.mu.Unlock()
		for _, e := range events {
			v.deliver(n.Name, e)
		}
		v.mu.Lock()
		n.delivering = false
	}
	v.mu.Unlock()
}

func (v *View) deliver(name string, e event) {
	if e.nodes == nil {
		for _, fn := range v.onServer {
			fn(name, e.old, e.cur)
		}
		return
	}
	old, cur := e.nodes[0], e.nodes[1]
	if old.Live != cur.Live {
		v.log.Info("an agent's liveness changed", "node", name, "live", cur.Live)
	}
	for _, fn := range v.onNode {
		fn(old, cur)
	}
}

// Observe takes a server from an agent's reply, so that the view does not wait for the stream. s may be nil or late.
func (v *View) Observe(node string, s *agentpb.Server) {
	if s.GetSpec().GetRun() == "" {
		return
	}
	v.mu.Lock()
	n := v.nodes[node]
	v.observe(n, s)
	v.unlock(n)
}

func (v *View) observe(n *node, s *agentpb.Server) {
	// The stream has told of everything up to its version, removals included.
	if n == nil || s.GetVersion() <= n.version {
		return
	}
	if e := n.servers[s.GetSpec().GetRun()]; e != nil && e.server.GetVersion() >= s.GetVersion() {
		return
	}
	now := time.Now()
	v.put(n, s).replied = now
	if s.GetVersion() > n.ahead {
		n.ahead, n.aheadAt = s.GetVersion(), now
	}
}

// ObserveNode takes a node's state and counts from one reply. Either may be nil. The counts date the state,
// so both are ignored unless the counts are newer than those of the stream and of other replies.
func (v *View) ObserveNode(node string, state *agentpb.NodeState, counts *agentpb.Counts) {
	v.mu.Lock()
	n := v.nodes[node]
	if n != nil && counts.GetSeq() > max(n.streamed.counts.GetSeq(), n.replied.counts.GetSeq()) {
		n.replied.counts = counts
		if state != nil {
			n.replied.state = state
		}
	}
	v.unlock(n)
}

// replace takes a new stream's whole account of a node. That outranks all that was known when the stream was
// opened, whatever the versions say, because an agent that has lost its journal may count from the start.
func (v *View) replace(n *node, whole *snapshot) {
	newer := func(e *entry, version uint64) bool {
		return e.replied.After(whole.opened) && e.server.GetVersion() > version
	}
	for run, e := range n.servers {
		if whole.servers[run] == nil && !newer(e, whole.version) {
			v.remove(e)
		}
	}
	for run, s := range whole.servers {
		switch e := n.servers[run]; {
		case e == nil:
			v.put(n, s)
		case newer(e, s.GetVersion()):
		case e.server.GetVersion() != s.GetVersion() || !proto.Equal(e.server, s):
			v.put(n, s)
		}
	}
	if !n.aheadAt.After(whole.opened) {
		n.ahead = 0
	}
	n.version, n.replied, n.streamed.counts = whole.version, account{}, whole.counts
	if whole.state != nil {
		n.streamed.state = whole.state
	}
}

// update takes a report from a synced stream.
func (v *View) update(n *node, r *agentpb.Report) {
	for _, s := range r.GetServers() {
		if e := n.servers[s.GetSpec().GetRun()]; e == nil || e.server.GetVersion() < s.GetVersion() {
			v.put(n, s)
		}
	}
	for _, run := range r.GetRemoved() {
		if e := n.servers[run]; e != nil && (e.replied.IsZero() || e.server.GetVersion() <= r.GetVersion()) {
			v.remove(e)
		}
	}
	n.version = max(n.version, r.GetVersion())
	if r.GetNode() != nil {
		n.streamed.state = r.GetNode()
	}
	if r.GetCounts() != nil {
		n.streamed.counts = r.GetCounts()
	}
	if n.streamed.counts.GetSeq() >= n.replied.counts.GetSeq() {
		n.replied = account{}
	}
}
