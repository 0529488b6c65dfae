package allocator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
)

// hide keeps changes out of reports, so that a replica learns only from replies.
func (w *world) hide() {
	for _, a := range w.agents {
		a.Freeze()
	}
}

func TestAKeyKeepsItsServerUntilItsMatchEnds(t *testing.T) {
	w := newWorld(t, 1, 0, 0)
	first, second := w.replica("a", "b", "c"), w.replica("a", "b", "c")
	w.hide()
	for i, a := range []*Allocator{first, second, first} {
		if got, err := a.Allocate(t.Context(), &Request{Namespace: "default", Key: "k"}); err != nil || got.Repeat != (i > 0) {
			t.Fatalf("request %d got %+v, %v", i, got, err)
		}
	}
	w.want(second, Request{Key: "k", Distributed: true}, "InvalidArgument")
	w.want(second, Request{Key: "other"}, "ResourceExhausted")

	// The server is released and goes to another key, which no replica has heard of.
	w.agents[0].Release("a-0")
	w.want(first, Request{Key: "k"}, "FailedPrecondition")
	first.view.Observe("a", w.agents[0].In(v1alpha1.Ready)[0])
	w.want(first, Request{Key: "other"}, "a-0")
	w.want(second, Request{Key: "k"}, "FailedPrecondition")
}

func TestEveryKeyOfASharedServerCountsOnce(t *testing.T) {
	const joins = 40
	w := newWorld(t, 1, 0, 0)
	a := w.replica("a", "b", "c")
	w.want(a, Request{}, "a-0")
	for range 2 {
		for key := range joins {
			w.want(a, Request{
				Key: fmt.Sprint(key), Selectors: []*agentpb.Selector{{Allocated: true}},
				Counters: map[string]*agentpb.CounterAction{"rooms": {Add: 1, Capacity: new(int64(100))}},
			}, "a-0")
		}
		w.agents[1].LoseJournal()
	}
	if got := w.rooms(); got != joins {
		t.Errorf("%d keys counted %d times", joins, got)
	}
}

func TestAnUnknownOutcomeNeverGivesASecondServer(t *testing.T) {
	w := newWorld(t, 3, 2)
	first, second := w.replica("b"), w.replica("b")
	w.hide()
	w.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		if do(); isPing(req) {
			return nil
		}
		return errCut
	})
	for _, a := range []*Allocator{first, second, first} {
		w.want(a, Request{Key: "k"}, "Unavailable")
	}
	w.agents[0].SetHook(nil)
	w.want(second, Request{Key: "k"}, "a-0")
	w.wantAllocated(1, 0)

	first.view.(*agents.View).SetNode("a", false)
	w.want(first, Request{Key: "k"}, "Unavailable") // its match may outlive the Node
	w.agents = w.agents[1:]
	w.want(w.replica("b"), Request{Key: "k"}, "Unavailable") // it has yet to hear of the node
	w.wantAllocated(0)
}

func isPing(req any) bool {
	_, ok := req.(*agentpb.PingRequest)
	return ok
}

// Node a is the first choice and a keeper of every key, and hangs while it still counts as live.
func TestANodeThatHasJustDiedStopsNoNewKey(t *testing.T) {
	w := newWorld(t, 9, 4, 4)
	a := w.replica("a", "b", "c")
	a.timing.impatient = 500 * time.Millisecond
	w.agents[0].Mute(true)
	w.agents[0].SetHook(func(ctx context.Context, _ any, _ func()) error { <-ctx.Done(); return ctx.Err() })
	agenttest.Eventually(t, "its last report has arrived", func() bool { n, _ := a.view.Node("a"); return time.Since(n.Heard) > 4*heardLately })
	if got := race(4, func(i int) string { return outcome(t.Context(), a, Request{Key: fmt.Sprint(i)}) }); len(got) != 4 || got["Unavailable"] > 0 {
		t.Errorf("got %v", got)
	}
}

func TestNothingIsCommittedWithoutAMajority(t *testing.T) {
	w := newWorld(t, 2, 0, 0)
	a := w.replica("a", "b", "c")
	for _, agent := range w.agents[1:] {
		agent.SetHook(func(context.Context, any, func()) error {
			return status.Error(codes.ResourceExhausted, "the room is full")
		})
	}
	_, err := a.Allocate(t.Context(), &Request{Namespace: "default", Key: "k"})
	if status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "the room is full") {
		t.Errorf("got %v", err)
	}
	w.wantAllocated(0, 0, 0)
}

// The replicas' views are stale, and a fifth of calls and replies are lost.
func TestKeysUnderFaults(t *testing.T) {
	const keys = 40
	w := newWorld(t, 10, 10, 10, 20)
	replicas := []*Allocator{w.replica("a", "b", "c", "d"), w.replica("a", "b", "c", "d"), w.replica("a", "b", "c", "d")}
	w.hide()
	var mu sync.Mutex
	r := rand.New(rand.NewPCG(1, 1))
	for _, a := range w.agents {
		a.SetHook(func(_ context.Context, _ any, do func()) error {
			mu.Lock()
			fault := r.IntN(10)
			mu.Unlock()
			if fault != 0 {
				do()
			}
			if fault <= 1 {
				return errCut
			}
			return nil
		})
	}
	got := race(6*keys, func(i int) string {
		req := Request{Key: fmt.Sprint(i / 6), Distributed: i/6%2 == 0}
		for try := range 200 {
			if got := outcome(t.Context(), replicas[(i+try)%3], req); got != "Unavailable" {
				return req.Key + ":" + got
			}
		}
		return "stuck"
	})
	allocated := 0
	for _, n := range w.count(v1alpha1.Allocated) {
		allocated += n
	}
	if len(got) != keys || allocated != keys {
		t.Errorf("%d keys took %d servers, with these answers: %v", keys, allocated, got)
	}
}

func TestFingerprint(t *testing.T) {
	one := map[string]string{"a": "b"}
	bounds := func(b *agentpb.Bounds) map[string]*agentpb.Bounds { return map[string]*agentpb.Bounds{"a": b} }
	requests := []*Request{
		{}, {Distributed: true}, {Labels: one}, {Annotations: one}, {Labels: map[string]string{"ab": ""}},
		{Selectors: []*agentpb.Selector{{}, {Labels: one}}},
		{Priorities: []*agentpb.Priority{{Key: "a"}}},
		{Priorities: []*agentpb.Priority{{Key: "a", List: true}}},
		{Priorities: []*agentpb.Priority{{Key: "a", Descending: true}}},
	}
	for _, sel := range []*agentpb.Selector{
		{Labels: one}, {Allocated: true}, {Counters: bounds(nil)}, {Lists: bounds(nil)}, {Lists: bounds(&agentpb.Bounds{Contains: "a"})},
		{Counters: bounds(&agentpb.Bounds{MinCount: 1})}, {Counters: bounds(&agentpb.Bounds{MaxCount: 1})},
		{Counters: bounds(&agentpb.Bounds{MinAvailable: 1})}, {Counters: bounds(&agentpb.Bounds{MaxAvailable: 1})},
		{Expressions: []*agentpb.Expression{{Key: "a"}}}, {Expressions: []*agentpb.Expression{{Key: "a", Operator: 1}}},
		{Expressions: []*agentpb.Expression{{Key: "a", Values: []string{"b"}}}},
	} {
		requests = append(requests, &Request{Selectors: []*agentpb.Selector{sel}})
	}
	for _, a := range []*agentpb.CounterAction{{}, {Add: 1}, {Add: -1}, {Capacity: new(int64)}} {
		requests = append(requests, &Request{Counters: map[string]*agentpb.CounterAction{"a": a}})
	}
	for _, a := range []*agentpb.ListAction{{}, {Add: []string{"x"}}, {Delete: []string{"x"}}, {Capacity: new(int64)}} {
		requests = append(requests, &Request{Lists: map[string]*agentpb.ListAction{"a": a}})
	}
	seen := map[string]*Request{}
	var all digest
	for _, r := range requests {
		if other := seen[fingerprint(r)]; other != nil {
			t.Errorf("%+v and %+v have one fingerprint", r, other)
		}
		seen[fingerprint(r)] = r
		all.add(fingerprint(r))
	}
	if fingerprint(&Request{Selectors: []*agentpb.Selector{{}}, Labels: map[string]string{}}) != fingerprint(&Request{}) {
		t.Error("spelling out a default changed the fingerprint")
	}
	// Replicas of two versions compare these during an upgrade.
	all.add(hashKey("default", "k", 0))
	if got, want := all.sum(), "d8691b5e6a64824cd8cdbff41d938413"; got != want {
		t.Errorf("the encoding has changed: got %s, want %s", got, want)
	}
}

// countedPicks counts the calls of Pick.
type countedPicks struct {
	View
	picks int
}

func (v *countedPicks) Pick(q agents.Query) (*agents.Pick, <-chan struct{}, bool) {
	v.picks++
	return v.View.Pick(q)
}

func TestAKeyPicksAgainOnlyIfANodeWasPassedOver(t *testing.T) {
	w := newWorld(t, 1)
	a := w.replica("a")
	view := &countedPicks{View: a.view}
	a.view = view
	s := newSearch(a, &Request{Namespace: "default", Key: "k", Selectors: []*agentpb.Selector{{Labels: map[string]string{"no": "match"}}}}, tracing.From(t.Context()), time.Now())
	if c, _ := s.pick(); c != nil || view.picks != 1 {
		t.Errorf("%d picks found %v", view.picks, c)
	}

	w.agents[0].UseUpKeys("default")
	agenttest.Eventually(t, "the node is known to be full", func() bool { n, _ := view.Node("a"); return n.State.GetKeys().IsFull("default") })
	if _, err := a.Allocate(t.Context(), &Request{Namespace: "default", Key: "k"}); !strings.Contains(fmt.Sprint(err), "its limit") {
		t.Errorf("with only a full node, got %v", err)
	}
}
