package allocator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/takeback"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errCut = status.Error(codes.Unavailable, "the link was cut")

// world has agents named a, b, c and so on.
type world struct {
	*testing.T
	keys   *identity.Install
	agents []*agenttest.Agent
	// store is given to the next replica.
	store *takeback.Store
	// stopTakingBack ends the Run of the latest replica.
	stopTakingBack func()
}

func newWorld(t *testing.T, ready ...int) *world {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, keys: keys}
	for i, n := range ready {
		w.agents = append(w.agents, agenttest.Start(t, keys.Agent.AgentServer(), string(rune('a'+i)), n))
	}
	return w
}

// replica waits for agents without limit, so that a slow machine cannot look like a fault.
func (w *world) replica(keepers ...string) *Allocator {
	view := agents.New(agents.Config{TLS: w.keys.Coordinator.AgentClient()})
	agenttest.Go(w, view.Run)
	for _, a := range w.agents {
		view.SetNode(a.Name, true)
		view.SetMember(a.Member())
	}
	agenttest.Eventually(w, "all agents are live", func() bool {
		return !slices.ContainsFunc(view.Nodes(), func(n agents.Node) bool { return !n.Live })
	})
	table := &idempotency.Table{Epoch: 1}
	for _, node := range keepers {
		table.Keepers = append(table.Keepers, idempotency.Keeper{Node: node, Journal: w.agent(node).Keys().GetJournal()})
	}
	a := New(view, table, Config{Registerer: prometheus.NewPedanticRegistry(), TakeBacks: w.store})
	a.timing = timing{impatient: time.Minute, patient: time.Minute, request: time.Minute, shun: time.Minute}
	w.stopTakingBack = agenttest.Go(w, a.Run)
	return a
}

func (w *world) agent(name string) *agenttest.Agent {
	return w.agents[slices.IndexFunc(w.agents, func(a *agenttest.Agent) bool { return a.Name == name })]
}

func (w *world) count(state v1alpha1.State) (counts []int) {
	for _, a := range w.agents {
		counts = append(counts, len(a.In(state)))
	}
	return counts
}

func (w *world) wantAllocated(want ...int) {
	w.Helper()
	if got := w.count(v1alpha1.Allocated); !slices.Equal(got, want) {
		w.Fatalf("allocated by node: got %v, want %v", got, want)
	}
}

// outcome is the server's name, or the error's code.
func outcome(ctx context.Context, a *Allocator, req Request) string {
	req.Namespace = "default"
	result, err := a.Allocate(ctx, &req)
	if err != nil {
		return status.Code(err).String()
	}
	return result.Server.GetSpec().GetName()
}

func (w *world) want(a *Allocator, req Request, want string) {
	w.Helper()
	if got := outcome(w.Context(), a, req); got != want {
		w.Fatalf("%+v: got %s, want %s", req, got, want)
	}
}

// race makes n calls at once and counts their outcomes.
func race(n int, call func(i int) string) map[string]int {
	var mu sync.Mutex
	var wg sync.WaitGroup
	counts := map[string]int{}
	for i := range n {
		wg.Go(func() {
			got := call(i)
			mu.Lock()
			defer mu.Unlock()
			counts[got]++
		})
	}
	wg.Wait()
	return counts
}

// onAllocate makes a hook for Allocate calls alone.
func onAllocate(hook func(ctx context.Context, do func()) error) agenttest.Hook {
	return func(ctx context.Context, req any, do func()) error {
		if _, ok := req.(*agentpb.AllocateRequest); ok {
			return hook(ctx, do)
		}
		do()
		return nil
	}
}

func TestEachServerGoesToOneCaller(t *testing.T) {
	for _, keyed := range []bool{false, true} {
		w := newWorld(t, 10, 20, 10)
		replicas := []*Allocator{w.replica("a", "b", "c"), w.replica("a", "b", "c")}
		got := race(100, func(i int) string {
			req := Request{Distributed: i%3 == 0}
			if keyed {
				req.Key = fmt.Sprint(i)
			}
			return outcome(t.Context(), replicas[i%2], req)
		})
		if len(got) != 41 || got["ResourceExhausted"] != 60 {
			t.Errorf("keyed %v: want 40 servers once each and 60 refusals, got %v", keyed, got)
		}
		w.wantAllocated(10, 20, 10)
	}
}

func TestPackedFillsOneNodeAndDistributedSpreads(t *testing.T) {
	for distributed, want := range map[bool][]int{false: {1, 0, 5}, true: {2, 2, 2}} {
		w := newWorld(t, 4, 4, 5)
		var arrived sync.WaitGroup
		arrived.Add(6)
		for _, agent := range w.agents { // no reply comes until all six have picked
			agent.SetHook(onAllocate(func(_ context.Context, do func()) error { arrived.Done(); arrived.Wait(); do(); return nil }))
		}
		a := w.replica()
		race(6, func(int) string { return outcome(t.Context(), a, Request{Distributed: distributed}) })
		w.wantAllocated(want...)
	}
}

func TestSelectorsAreTriedInOrder(t *testing.T) {
	w := newWorld(t, 2, 0)
	duel := agenttest.Spec("duel")
	duel.Set = "duel"
	w.agents[1].Add(duel)
	a := w.replica()
	req := Request{Selectors: []*agentpb.Selector{{Labels: map[string]string{"agones.dev/fleet": "duel"}}, {}}}
	for _, want := range []string{"duel", "a-0", "a-1", "ResourceExhausted"} {
		w.want(a, req, want)
	}
}

func TestSharingFillsEveryRoomAndNoMore(t *testing.T) {
	w := newWorld(t, 2, 3)
	a := w.replica()
	req := Request{
		Selectors: []*agentpb.Selector{{Allocated: true, Counters: map[string]*agentpb.Bounds{"rooms": {MinAvailable: 1}}}, {}},
		Counters:  map[string]*agentpb.CounterAction{"rooms": {Add: 1}},
	}
	got := race(32, func(int) string { return outcome(t.Context(), a, req) })
	if want := map[string]int{"a-0": 4, "a-1": 4, "b-0": 4, "b-1": 4, "b-2": 4, "ResourceExhausted": 12}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAServerWithoutRoomIsPassedOverAndTheLimitIsNamed(t *testing.T) {
	for _, keyed := range []bool{false, true} {
		w := newWorld(t, 1, 1)
		a := w.replica("a", "b")
		w.want(a, Request{}, "a-0")
		join := func(i int) Request {
			req := Request{
				Namespace: "default", Selectors: []*agentpb.Selector{{Allocated: true}},
				Annotations: map[string]string{fmt.Sprint("k", i): strings.Repeat("x", 60<<10)},
			}
			if keyed {
				req.Key = fmt.Sprint(i)
			}
			return req
		}
		w.want(a, join(0), "a-0")
		w.want(a, join(1), "a-0")
		_, err := a.Allocate(t.Context(), new(join(2)))
		if text := status.Convert(err).Message(); status.Code(err) != codes.ResourceExhausted || !strings.HasPrefix(text, "MetadataFull: ") ||
			!strings.Contains(text, "default/a-0") || !strings.Contains(text, "160 KiB") {
			t.Errorf("keyed %v: got %v", keyed, err)
		}
		w.want(a, Request{}, "b-0")
		w.want(a, join(2), "b-0")
	}
}

func TestAServerWithoutASetIsAllocated(t *testing.T) {
	w := newWorld(t, 0)
	alone := agenttest.Spec("alone")
	alone.Set = ""
	w.agents[0].Add(alone)
	a := w.replica("a")
	w.want(a, Request{Selectors: []*agentpb.Selector{{Labels: map[string]string{"agones.dev/fleet": "arena"}}}}, "ResourceExhausted")
	w.want(a, Request{Key: "k"}, "alone")
}

func TestALostReplyIsAbandonedUntilTheAgentAnswers(t *testing.T) {
	w := newWorld(t, 3, 2)
	var calls atomic.Int32
	w.agents[0].SetHook(func(_ context.Context, _ any, do func()) error {
		n := calls.Add(1)
		if n == 1 || n > 3 {
			do()
		}
		if n <= 3 {
			return errCut
		}
		return nil
	})
	a := w.replica()
	w.want(a, Request{}, "b-0")
	agenttest.Eventually(t, "the lost allocation ends", func() bool { return len(w.agents[0].Abandoned()) == 1 })
	w.want(a, Request{Distributed: true}, "b-1") // a has fewer in use, but is shunned
	w.want(a, Request{}, "a-1")                  // until it is the last resort
	w.agents[0].SetHook(onAllocate(func(context.Context, func()) error { return errCut }))
	w.want(a, Request{}, "Unavailable")
}

func TestASlowAgentIsLeftOnlyForAnother(t *testing.T) {
	w := newWorld(t, 2, 0)
	a := w.replica()
	a.timing.impatient = 20 * time.Millisecond
	w.agents[0].SetHook(onAllocate(func(_ context.Context, do func()) error { time.Sleep(100 * time.Millisecond); do(); return nil }))
	w.want(a, Request{}, "a-0")

	w.agents[0].SetHook(onAllocate(func(ctx context.Context, do func()) error {
		do()
		w.agents[1].Add(agenttest.Spec("b-0"))
		<-ctx.Done()
		return ctx.Err()
	}))
	w.want(a, Request{}, "b-0")
	agenttest.Eventually(t, "the slow allocation ends", func() bool { return len(w.agents[0].Abandoned()) == 1 })
	w.wantAllocated(1, 1)
}

func TestACallerThatLeavesHoldsNoServer(t *testing.T) {
	w := newWorld(t, 2)
	a := w.replica()
	ctx, leave := context.WithCancel(t.Context())
	w.agents[0].SetHook(onAllocate(func(_ context.Context, do func()) error { leave(); do(); return nil }))
	if got := outcome(ctx, a, Request{}); got != "Canceled" {
		t.Fatalf("got %s", got)
	}
	agenttest.Eventually(t, "the allocation ends", func() bool { return len(w.agents[0].Abandoned()) == 1 })
	w.wantAllocated(0)
}

func TestOverloadIsRefusedAtOnce(t *testing.T) {
	w := newWorld(t, 3)
	a := w.replica()
	a.maxInFlight = 1
	second := make(chan string, 1)
	w.agents[0].SetHook(onAllocate(func(ctx context.Context, do func()) error {
		w.agents[0].SetHook(nil)
		second <- outcome(ctx, a, Request{})
		do()
		return nil
	}))
	w.want(a, Request{}, "a-0")
	w.want(a, Request{}, "a-1")
	if got := <-second; got != "Unavailable" {
		t.Errorf("got %v", got)
	}
}

func TestABriefReplyGivesTheWholeServer(t *testing.T) {
	w := newWorld(t, 2)
	a := w.replica("a")
	var brief atomic.Int32
	w.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		if r, ok := req.(*agentpb.AllocateRequest); ok && r.GetKnown() != 0 {
			brief.Add(1)
		}
		do()
		return nil
	})
	for _, key := range []string{"", "key"} {
		got, err := a.Allocate(t.Context(), &Request{Namespace: "default", Key: key})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(w.agents[0].In(v1alpha1.Allocated), func(s *agentpb.Server) bool { return proto.Equal(s, got.Server) }) {
			t.Errorf("with the key %q, got %v", key, got.Server)
		}
	}
	if brief.Load() != 2 {
		t.Errorf("%d of 2 requests said what was known", brief.Load())
	}
}
