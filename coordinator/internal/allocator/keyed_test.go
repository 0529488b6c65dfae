package allocator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// hide keeps changes out of reports, so that a replica cannot find a key's server in its view.
func (w *world) hide() {
	for _, a := range w.agents {
		a.Freeze()
	}
}

func TestAKeyKeepsItsServer(t *testing.T) {
	w := newWorld(t, 1, 0, 0)
	first, second := w.replica("b"), w.replica("c", "b")
	w.hide()
	w.want(w.replica(), Request{Key: "k"}, "Unavailable") // it has no table
	w.want(first, Request{Key: "k"}, "a-0")
	w.want(second, Request{Key: "k", Distributed: true}, "InvalidArgument")
	w.want(second, Request{Key: "k"}, "a-0")
	w.want(second, Request{Key: "other"}, "ResourceExhausted")

	// With its arbiters gone, the key is still found on its server.
	w.agents[1].Stop()
	w.agents[2].Stop()
	w.want(first, Request{Key: "k"}, "a-0")
	w.want(first, Request{Key: "k", Distributed: true}, "InvalidArgument")
	w.want(first, Request{Key: "new"}, "Unavailable")
}

func TestASharedServerRemembersItsLatestKeys(t *testing.T) {
	w := newWorld(t, 1, 0, 0)
	first := w.replica("b")
	w.want(first, Request{}, "a-0")
	join := func(key int) Request {
		return Request{
			Key: fmt.Sprint(key), Selectors: []*agentpb.Selector{{Allocated: true}},
			Counters: map[string]*agentpb.CounterAction{"rooms": {Add: 1, Capacity: new(int64(100))}},
		}
	}
	for key := range agentpb.MaxShares + 1 {
		w.want(first, join(key), "a-0")
	}
	wantRooms := func(want int64) {
		t.Helper()
		if got := w.agents[0].In(v1alpha1.Allocated)[0].GetCounters()["rooms"].GetCount(); got != want {
			t.Fatalf("the counter is %d, want %d", got, want)
		}
	}

	// Arbiter b is lost, and c has never heard of the keys.
	second := w.replica("c")
	for key := range agentpb.MaxShares {
		w.want(second, join(key+1), "a-0")
	}
	other := join(1)
	other.Distributed = true
	w.want(second, other, "InvalidArgument")
	wantRooms(agentpb.MaxShares + 1)
	w.want(second, join(0), "a-0") // the documented limit
	wantRooms(agentpb.MaxShares + 2)
}

func TestAnUnknownOutcomeNeverGivesASecondServer(t *testing.T) {
	w := newWorld(t, 3, 2)
	first, second := w.replica("b"), w.replica("b")
	w.hide()
	w.agents[0].SetHook(loseReply)
	for _, a := range []*Allocator{first, second, first} {
		w.want(a, Request{Key: "k"}, "Unavailable")
	}
	w.agents[0].SetHook(nil)
	w.want(second, Request{Key: "k"}, "a-0")
	w.wantAllocated(1, 0)
}

func TestOnlyADeletedNodeFreesItsTry(t *testing.T) {
	w := newWorld(t, 3, 2)
	first := w.replica("b")
	w.hide()
	w.agents[0].SetHook(loseReply)
	w.want(first, Request{Key: "k"}, "Unavailable")
	w.agents = w.agents[1:]
	w.want(w.replica("b"), Request{Key: "k"}, "Unavailable") // it has yet to hear of the node
	first.fleet.SetNode("a", false)
	w.want(first, Request{Key: "k"}, "b-0")
}

func TestNothingIsCommittedUntilEveryCopyIsKept(t *testing.T) {
	w := newWorld(t, 2, 0, 0)
	a := w.replica("c", "b")
	w.agents[2].SetHook(func(context.Context, any, func()) error { return errCut })
	w.want(a, Request{Key: "k"}, "Unavailable")
	w.wantAllocated(0, 0, 0)
}

// Replicas disagree on whether arbiter a is mature, their views are stale, and a fifth of calls and replies are lost.
func TestKeysUnderFaults(t *testing.T) {
	const keys = 40
	w := newWorld(t, 10, 10, 10, 20)
	replicas := []*Allocator{w.replica("a", "b"), w.replica("a"), w.replica("a", "b")}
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
	all.add(hashKey("default", "k"))
	if got, want := all.sum(), "d8691b5e6a64824cd8cdbff41d938413"; got != want {
		t.Errorf("the encoding has changed: got %s, want %s", got, want)
	}
}
