// Package agents is one coordinator replica's view of the agents: who is live, what each node says of itself, and
// every server, indexed for allocation. The view only proposes; an agent decides every change.
//
// The messages that it takes and returns are shared, and nobody may change them.
package agents

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/mesh"
	"berth.dev/berth/api/impl/tracing"
)

// rememberDeleted outlasts any claim that can name a deleted node.
const rememberDeleted = 30 * time.Minute

// NodeReturn is how long a match outlives its Node. Kubernetes itself deletes such pods after 40 s.
const NodeReturn = 30 * time.Second

// GoneAfter is how long after a Node's deletion its matches are taken to be over.
const GoneAfter = NodeReturn + 15*time.Second

// Config is what a View needs. Fate, Log, Registerer and Tracer may be nil.
type Config struct {
	// TLS is the client's side of connections to agents.
	TLS        *tls.Config
	Fate       Fate
	Log        *slog.Logger
	Registerer prometheus.Registerer
	Tracer     *tracing.Tracer
}

// Node is what is known of one Kubernetes Node's agent. A silent node keeps what it last said.
type Node struct {
	Name string
	// Live is set while gossip holds the agent alive and its stream is synced and was heard within three seconds.
	Live bool
	// Heard is the time of the latest report, or zero before the first whole one.
	Heard time.Time
	// State and Counts are nil until the agent has given them.
	State  *agentpb.NodeState
	Counts *agentpb.Counts
}

// Open reports whether the node hands out servers. On one that is draining, its agent says which.
func (n Node) Open() bool { return n.Live && n.State.GetPaused() == "" }

// View is safe for concurrent use.
type View struct {
	tls      *tls.Config
	fate     Fate
	log      *slog.Logger
	tracer   *tracing.Tracer
	onServer []func(node string, old, cur *agentpb.Server)
	onNode   []func(old, cur Node)
	wake     chan struct{} // tells Run that some node needs a link
	silence  time.Duration // how long a quiet stream stays live; tests shorten it

	mu      sync.RWMutex
	listed  time.Time              // when the first Node was heard of
	members map[string]mesh.Member // agents by name, whether or not their Node is known
	nodes   map[string]*node       // known Nodes by name
	list    []*node                // the same, in no order
	deleted map[string]time.Time   // when each Node was seen to go
	runs    map[string]*entry      // every server by its run
	claims  map[string]*entry      // allocated servers by their claim's key
	groups  map[groupKey]*group    // servers that can be handed out
	tally   map[tallyKey]int
}

// New returns an empty View.
func New(cfg Config) *View {
	v := &View{
		tls: cfg.TLS, fate: cfg.Fate, log: cfg.Log, tracer: cfg.Tracer, wake: make(chan struct{}, 1), silence: 3 * time.Second,
		members: map[string]mesh.Member{}, nodes: map[string]*node{}, deleted: map[string]time.Time{},
		runs: map[string]*entry{}, claims: map[string]*entry{}, groups: map[groupKey]*group{}, tally: map[tallyKey]int{},
	}
	if v.fate == nil {
		v.fate = func(*agentpb.RunSpec) (known, deleted bool) { return false, false }
	}
	if v.log == nil {
		v.log = slog.New(slog.DiscardHandler)
	}
	if cfg.Registerer != nil {
		cfg.Registerer.MustRegister(collector{v})
	}
	return v
}

// OnServer registers fn, before Run, to hear of each server that appears (old is nil), changes or goes (cur is nil).
// Calls hold no lock. Those about one node come one at a time and in order. fn must not block.
func (v *View) OnServer(fn func(node string, old, cur *agentpb.Server)) {
	v.onServer = append(v.onServer, fn)
}

// OnNode is like OnServer, for a change of Live or State. After a deletion, cur has only its name.
func (v *View) OnNode(fn func(old, cur Node)) { v.onNode = append(v.onNode, fn) }

// Run keeps a stream open to the agent of each known Node until ctx ends. It returns nil.
func (v *View) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		v.mu.Lock()
		for _, n := range v.list {
			if n.link == nil && n.addr.IsValid() {
				linkCtx, cancel := context.WithCancel(ctx)
				l := &link{view: v, node: n, addr: n.addr, cancel: cancel}
				n.link = l
				wg.Go(func() { l.run(linkCtx) })
			}
		}
		v.mu.Unlock()
		select {
		case <-ctx.Done():
			return nil
		case <-v.wake:
		}
	}
}

// SetMember takes what gossip says of a member. It does no I/O, and ignores coordinators.
func (v *View) SetMember(m mesh.Member) {
	if m.Role != mesh.RoleAgent {
		return
	}
	v.mu.Lock()
	n := v.nodes[m.Name]
	if n == nil && !m.Alive {
		delete(v.members, m.Name)
	} else {
		v.members[m.Name] = m
	}
	if n != nil {
		v.setMember(n, m)
	}
	v.unlock(n)
}

func (v *View) setMember(n *node, m mesh.Member) {
	if !m.Started.Equal(n.started) && !n.synced {
		n.streamed.counts, n.replied.counts = nil, nil // a new process numbers its counts afresh
	}
	n.alive, n.started, n.gossiped = m.Alive, m.Started, nil
	if c := m.Counts; c.Seq != 0 {
		n.gossiped = &agentpb.Counts{Seq: c.Seq, Servers: c.Servers, Ready: c.Ready, Allocated: c.Allocated, FreePorts: c.FreePorts}
	}
	if addr := m.RPCAddr(); addr != n.addr {
		n.unlink()
		n.addr = addr
		select {
		case v.wake <- struct{}{}:
		default:
		}
	}
}

// SetNode says whether a Kubernetes Node exists. Only the agents of those that do are heard.
func (v *View) SetNode(name string, exists bool) {
	v.mu.Lock()
	if v.listed.IsZero() {
		v.listed = time.Now()
	}
	n := v.nodes[name]
	switch {
	case exists && n == nil:
		n = &node{Node: Node{Name: name}, salt: salt(name), servers: map[string]*entry{}, slots: map[*pool]*slot{}}
		v.nodes[name], v.list = n, append(v.list, n)
		delete(v.deleted, name)
		if m, ok := v.members[name]; ok {
			v.setMember(n, m)
		}
	case !exists && n != nil:
		n.unlink()
		for _, e := range n.servers {
			v.remove(e)
		}
		n.streamed, n.replied, n.gossiped, n.Heard = account{}, account{}, nil, time.Time{}
		delete(v.nodes, name)
		v.list = slices.DeleteFunc(v.list, func(other *node) bool { return other == n })
		if !v.members[name].Alive {
			delete(v.members, name)
		}
		maps.DeleteFunc(v.deleted, func(_ string, at time.Time) bool { return time.Since(at) > rememberDeleted })
		v.deleted[name] = time.Now()
	}
	v.unlock(n)
}

// Gone reports whether this replica saw the Node go, so long ago that its matches are over. A Node that is merely unknown may be new.
func (v *View) Gone(name string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	at, ok := v.deleted[name]
	return ok && time.Since(at) > GoneAfter
}

// GoneUnseen reports whether a node that existed at a time must have gone before this replica listed the Nodes, so long ago that
// its matches are over: neither its Node nor its agent is known. That is weaker evidence than Gone has, so end nothing on it.
// A node that existed after the list may be a new one, which a stalled watch has not shown.
func (v *View) GoneUnseen(name string, existed time.Time) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	_, seen := v.deleted[name]
	return !seen && v.nodes[name] == nil && !v.members[name].Alive && !v.listed.IsZero() && existed.Before(v.listed) && time.Since(v.listed) > GoneAfter
}

// Gossips reports whether a node's agent is alive, with or without its Node.
func (v *View) Gossips(name string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.members[name].Alive
}

// Deletions says when this replica saw each lately deleted Node go.
func (v *View) Deletions() map[string]time.Time {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return maps.Clone(v.deleted)
}

// Nodes lists every known Node by name, those without an agent included.
func (v *View) Nodes() []Node {
	v.mu.RLock()
	nodes := make([]Node, len(v.list))
	for i, n := range v.list {
		nodes[i] = n.Node
	}
	v.mu.RUnlock()
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// Node returns a known Node.
func (v *View) Node(name string) (Node, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if n := v.nodes[name]; n != nil {
		return n.Node, true
	}
	return Node{}, false
}

// Server returns the latest record of a run on the named node, so that a copy of its pod on another cannot speak
// for it. An empty name is for a pod that is not bound yet, and finds the run wherever it was last heard of.
func (v *View) Server(name, run string) (s *agentpb.Server, node Node, ok bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if name == "" {
		return v.runs[run].view()
	}
	n := v.nodes[name]
	if n == nil {
		return nil, Node{}, false
	}
	s, _, ok = n.servers[run].view()
	return s, n.Node, ok
}

// Claimed returns the server whose present allocation was made, or lately shared, under a claim with this key.
func (v *View) Claimed(key string) (s *agentpb.Server, node Node, ok bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.claims[key].view()
}

// ServersOn lists a node's servers, in no order.
func (v *View) ServersOn(node string) []*agentpb.Server {
	v.mu.RLock()
	defer v.mu.RUnlock()
	n := v.nodes[node]
	if n == nil {
		return nil
	}
	servers := make([]*agentpb.Server, 0, len(n.servers))
	for _, e := range n.servers {
		servers = append(servers, e.server)
	}
	return servers
}

// Client returns a client for a node's agent, live or not. Ask again for each call: connections are replaced.
func (v *View) Client(node string) (agentpb.AgentClient, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	switch n := v.nodes[node]; {
	case n == nil:
		return nil, fmt.Errorf("node %q is not known", node)
	case n.client == nil:
		return nil, fmt.Errorf("the agent of node %q has not been reached: check that its pod runs", node)
	default:
		return n.client, nil
	}
}
