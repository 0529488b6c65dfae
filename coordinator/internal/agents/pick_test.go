package agents

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
)

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// scan is what Pick should choose, found without the index.
func scan(v *View, q Query, held []*Pick) (best *agentpb.Server) {
	taken := func(s *agentpb.Server) bool {
		return s.Idle() && slices.ContainsFunc(held, func(p *Pick) bool { return p.held != nil && p.held == v.runs[s.GetSpec().GetRun()] })
	}
	var bestRank [2]int
	var bestNode, bestClosed string
	for _, n := range v.Nodes() {
		if !n.Live || q.Skip(n.Name, 0) {
			continue
		}
		var rank [2]int
		for _, s := range v.ServersOn(n.Name) {
			if s.Phase().InUse() || taken(s) {
				rank[0]--
			} else if s.Idle() {
				rank[1]--
			}
		}
		if q.Distributed {
			rank[0] = -rank[0]
		}
		for _, s := range v.ServersOn(n.Name) {
			if s.GetSpec().GetNamespace() != q.Namespace || !match.Matches(s, q.Selector) || taken(s) {
				continue
			}
			byNode := cmp.Or(slices.Compare(rank[:], bestRank[:]), cmp.Compare(n.Name, bestNode))
			if q.Distributed && len(q.Priorities) > 0 {
				byNode = 0
			}
			if best == nil || cmp.Or(cmp.Compare(n.State.GetClosed(), bestClosed), byNode, match.Compare(s, best, q.Priorities)) < 0 {
				best, bestRank, bestNode, bestClosed = s, rank, n.Name, n.State.GetClosed()
			}
		}
	}
	return best
}

func TestPickAgreesWithAScan(t *testing.T) {
	for seed := range uint64(6) {
		r := rand.New(rand.NewPCG(seed, 1))
		v := New(Config{})
		nodes := []string{"a", "b", "c", "d"}
		for _, n := range nodes {
			resync(v, n, time.Now(), &agentpb.Report{})
		}
		var held []*Pick
		found := 0
		for version := uint64(1); version < 2500; version++ {
			node, id := oneOf(r, nodes...), r.IntN(25)
			s := at(node+strconv.Itoa(id), oneOf(r, "Ready", "Ready", "Allocated", "Allocated", "Reserved", "Starting"), version)
			s.Spec.Namespace, s.Spec.Set = []string{"default", "default", "other"}[id%3], []string{"arena", "duel", "duel", "arena", ""}[id%5]
			s.Withheld, s.Counters["rooms"].Count = oneOf(r, "", "", "", "Maintaining"), r.Int64N(5)
			s.Labels = map[string]string{"map": strconv.Itoa(r.IntN(1 + 20*int(seed%2)))} // odd seeds have too many pools to walk
			switch op := r.IntN(100); {
			case op < 35:
				report(v, node, &agentpb.Report{Version: version, Servers: []*agentpb.Server{s}})
			case op < 40:
				report(v, node, &agentpb.Report{Version: version, Removed: []string{s.Spec.Run}, Node: &agentpb.NodeState{Closed: oneOf(r, "", "", "", "Cordon")}})
			case op < 65 && len(held) > 0:
				if held[0].Node != node {
					s = nil
				}
				held[0].Done(s)
				held = held[1:]
			default:
				skip := oneOf(r, "", "", node)
				q := Query{
					Namespace: s.Spec.Namespace, Distributed: r.IntN(2) == 0, Skip: func(n string, _ uint64) bool { return n == skip },
					Priorities: oneOf(r, nil, []*agentpb.Priority{{Key: "rooms", Descending: r.IntN(2) == 0}}),
					Selector: &agentpb.Selector{
						Allocated: r.IntN(2) == 0, Labels: oneOf(r, nil, s.Labels, map[string]string{"agones.dev/fleet": "duel"}),
						Counters: oneOf(r, nil, map[string]*agentpb.Bounds{"rooms": {MinAvailable: 1 + 2*r.Int64N(2)}}),
					},
				}
				want := scan(v, q, held)
				var got *agentpb.Server
				if p, _, _ := v.Pick(q); p != nil {
					got, held = p.Server, append(held, p)
					found++
				}
				random := q.Distributed && q.Selector.Allocated && q.Priorities == nil
				if got != want && (!random || want == nil || !match.Matches(got, q.Selector)) {
					t.Fatalf("seed %d, step %d, %+v: got %v, want %v", seed, version, q, got, want)
				}
			}
		}
		for _, n := range v.list {
			for _, p := range held {
				if p.Node == n.Name {
					p.Done(nil)
				}
			}
			if n.held != 0 {
				t.Errorf("seed %d: node %s still counts %d requests in flight", seed, n.Name, n.held)
			}
		}
		for _, n := range nodes {
			v.SetNode(n, false)
		}
		if found < 100 || len(v.groups)+len(v.runs)+len(v.tally) != 0 {
			t.Errorf("seed %d: %d picks; left over: %v %v %v", seed, found, v.groups, v.runs, v.tally)
		}
	}
}

// BenchmarkPick has 1,000 nodes and 100,000 servers in four sets. Half are Allocated, each with a label of its own.
func BenchmarkPick(b *testing.B) {
	v := New(Config{})
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range r.Perm(1000) {
		whole := &agentpb.Report{Version: 1}
		for i := range 100 {
			s := at(fmt.Sprintf("s-%d-%d", n, i), "Ready", 1)
			s.Spec.Set = "set" + strconv.Itoa(i%4)
			if r.IntN(2) == 0 {
				s.State, s.Labels, s.Counters["rooms"].Count = "Allocated", map[string]string{"match": s.Spec.Run}, r.Int64N(5)
			}
			whole.Servers = append(whole.Servers, s)
		}
		resync(v, "node-"+strconv.Itoa(n), time.Now(), whole)
	}
	set, room := map[string]string{"agones.dev/fleet": "set1"}, map[string]*agentpb.Bounds{"rooms": {MinAvailable: 1}}
	for _, c := range []struct {
		name string
		Query
	}{
		{"packed", Query{Selector: &agentpb.Selector{Labels: set}}},
		{"any", Query{}},
		{"distributed", Query{Selector: &agentpb.Selector{Labels: set}, Distributed: true}},
		{"distributed-by-priority", Query{Selector: &agentpb.Selector{Labels: set}, Distributed: true, Priorities: []*agentpb.Priority{{Key: "rooms"}}}},
		{"shared-by-counter", Query{Selector: &agentpb.Selector{Labels: set, Allocated: true, Counters: room}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.Namespace = "default"
			for b.Loop() {
				p, _, _ := v.Pick(c.Query)
				p.Done(nil)
			}
		})
	}
}
