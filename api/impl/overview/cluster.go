package overview

import (
	"cmp"
	"slices"
	"strings"

	"berth.dev/berth/api/v1alpha1"
)

// Cluster is the facts, joined and judged. Every page and command reads from one, so that they cannot disagree.
// Its methods only read, and are safe to call concurrently.
type Cluster struct {
	// Snapshot is the overview.
	Snapshot Snapshot

	servers map[string]*Server // by namespace/name
	sets    map[string]*setView
	nodes   map[string]*nodeView
}

type setView struct {
	Set
	object   *v1alpha1.GameServerSet
	servers  []*Server
	problems []Problem
}

type nodeView struct {
	Node
	facts    *NodeFacts
	servers  []*Server
	problems []Problem
}

// Build joins the facts and finds their problems. The result does not depend on the order of any list.
func Build(f Facts) *Cluster {
	c := &Cluster{
		Snapshot: Snapshot{Time: f.Now, Leader: f.Leader, APIOnly: f.NoCoordinator != "", Sets: []Set{}, Nodes: []Node{}},
		servers:  make(map[string]*Server, len(f.GameServers)), sets: map[string]*setView{}, nodes: map[string]*nodeView{},
	}
	c.join(f)
	var nodeProblems, problems []Problem
	for _, n := range c.nodes {
		n.count(c.Snapshot.APIOnly)
		n.problems = ranked(n.find(f.Now))
		n.Severity = worst(n.problems)
		nodeProblems = append(nodeProblems, n.problems...)
		c.Snapshot.Nodes = append(c.Snapshot.Nodes, n.Node)
		c.Snapshot.Totals.add(n)
	}
	for _, s := range c.sets {
		s.problems = ranked(s.find(f.Now))
		s.Severity = worst(s.problems)
		problems = append(problems, s.problems...)
		c.Snapshot.Sets = append(c.Snapshot.Sets, s.Set)
	}
	for _, s := range c.servers {
		if c.nodes[s.Node] == nil {
			c.Snapshot.Totals.Other++
		}
	}
	slices.SortFunc(c.Snapshot.Nodes, func(a, b Node) int { return compareNames(a.Name, b.Name) })
	slices.SortFunc(c.Snapshot.Sets, func(a, b Set) int { return compareNames(a.Key, b.Key) })
	c.Snapshot.Problems = ranked(slices.Concat(clusterProblems(f, c.Snapshot.Totals), folded(nodeProblems), problems))
	return c
}

func (c *Cluster) join(f Facts) {
	for _, set := range f.Sets {
		view := &setView{Set: setOf(set), object: set}
		c.sets[view.Key] = view
	}
	for _, gs := range f.GameServers {
		s := serverOf(gs)
		c.servers[s.Key] = &s
	}
	for i := range f.Nodes {
		node := &f.Nodes[i]
		c.nodes[node.Name] = &nodeView{facts: node}
		for _, rec := range node.Servers {
			// An agent may still have a record of an earlier run.
			if s := c.servers[rec.Key()]; s != nil && s.Run == rec.GetSpec().GetRun() {
				s.correct(node, rec)
			}
		}
	}
	for _, s := range c.servers {
		if set := c.sets[s.Set]; set != nil {
			set.servers = append(set.servers, s)
		}
		if node := c.nodes[s.Node]; node != nil {
			node.servers = append(node.servers, s)
		}
	}
}

func (n *nodeView) count(apiOnly bool) {
	f, state := n.facts, n.facts.State
	n.Node = Node{
		Name: f.Name, Address: state.GetAddress(), Heard: f.Heard, Servers: len(n.servers),
		Closed: clip(state.GetClosed()), DrainDeadline: fromNanos(state.GetDrainDeadline()),
	}
	for _, s := range n.servers {
		if s.InUse {
			n.InUse++
		} else if s.State == v1alpha1.Ready && s.Withheld == "" {
			n.Ready++
		}
	}
	// The agent's own counts hold even while GameServers lag or the API server is down.
	if c := f.Counts; c != nil {
		n.Servers, n.Ready, n.InUse = int(c.GetServers()), int(c.GetReady()), int(c.GetAllocated())
	}
	for _, r := range state.GetRanges() {
		n.FreePorts += int(r.GetFree())
		n.Ports += int(r.GetLast()-r.GetFirst()) + 1
	}
	switch {
	case !apiOnly && state == nil:
		n.Status = NodeNoAgent
	case !apiOnly && !f.Live:
		n.Status = NodeSilent
	case n.Closed != "" && n.Servers == 0:
		n.Status = NodeDrained
	case n.Closed != "":
		n.Status = NodeDraining
	case apiOnly:
		n.Status = NodeUnknown
	case state.GetPaused() != "":
		n.Status = NodePaused
	default:
		n.Status = NodeOpen
	}
}

func (t *Totals) add(n *nodeView) {
	t.Nodes++
	if n.Status == NodeSilent || n.Status == NodeNoAgent {
		t.Unknown += n.Servers
		return
	}
	if n.facts.Live {
		t.LiveNodes++
	}
	t.Ready += n.Ready
	t.InUse += n.InUse
	t.Other += max(0, n.Servers-n.Ready-n.InUse)
	if n.Status == NodeOpen {
		t.FreePorts += n.FreePorts
	}
}

// compareNames puts arena-2 before arena-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func byKey(a, b *Server) int { return compareNames(a.Key, b.Key) }
