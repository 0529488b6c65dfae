package waiting

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

func TestFirstComeFirstServedAmongThoseWhoFit(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	picky := forArena("")
	picky.Selectors[0].Counters = map[string]*agentpb.Bounds{"rooms": {MinAvailable: 5}}
	r.join(picky)
	var callers []caller
	for i := range 6 { // in two lines
		callers = append(callers, r.join([]*allocator.Request{forArena(""), {Namespace: "default"}}[i%2]))
	}
	r.counts(waitingFor(7, 6))
	w.start(1)
	callers[0].gets("s0")
	w.start(3)
	agenttest.Eventually(t, "three are served", func() bool { return r.waiters.Load() == 3 })
	for i, c := range callers[1:] {
		if i < 3 && !strings.HasPrefix(<-c.answer, "s") || i >= 3 && len(c.answer) > 0 {
			t.Errorf("caller %d was served out of turn", i+1)
		}
	}
	r.counts(waitingFor(3, 2))
}

func TestAWaitIsReportedUnderItsSet(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	waits := make(chan string, 2)
	r.OnWait(func(set string, served bool, _ time.Duration) { waits <- fmt.Sprint(set, " ", served) })
	r.join(forArena("")).hangUp()
	left := <-waits
	r.join(&allocator.Request{Namespace: arena.Namespace})
	w.start(1)
	if served := <-waits; left != "default/arena false" || served != "default/arena true" {
		t.Errorf("got %q and %q", left, served)
	}
}

func TestTheOrderHoldsAcrossReplicas(t *testing.T) {
	w := newWorld(t)
	replicas := []replica{w.replica("a"), w.replica("b")}
	var callers []caller
	for _, i := range []int{0, 1, 1, 0, 1, 0} {
		callers = append(callers, replicas[i].join(forArena("")))
	}
	for i, c := range callers {
		for _, r := range replicas {
			r.counts(waitingFor(6-i, float64(6-i)))
		}
		w.start(1)
		c.gets(fmt.Sprint("s", i))
	}
}

func TestCallersShareANewServerAndAFreedSeat(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	var callers []caller
	for range 6 {
		callers = append(callers, r.join(forSeat()))
	}
	r.counts(waitingFor(6, 1.5))
	w.start(1)
	for _, c := range callers[:4] {
		c.gets("s0")
	}
	leave := forSeat()
	leave.Selectors[0].Counters, leave.Counters["rooms"].Add = nil, -1
	if got := r.ask(t.Context(), leave, Terms{}); got != "s0" {
		t.Fatal(got)
	}
	callers[4].gets("s0")
	r.counts(waitingFor(1, 0.25))
}

func TestAWaitThatEndsTakesNoServer(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	stop := make(chan struct{})
	gone, moved, last := r.join(forArena("")), r.joinOn(forArena("k"), Terms{Wait: new(time.Minute), Stop: stop}), r.join(forArena(""))
	gone.hangUp()
	gone.gets("Canceled")
	close(stop)
	moved.gets("ShuttingDown")
	if got := r.ask(t.Context(), forArena(""), Terms{Wait: new(20 * time.Millisecond)}); got != "Starting" {
		t.Errorf("after its time: got %s", got)
	}
	w.start(2)
	<-last.answer
	if ready := len(w.agent.In(v1alpha1.Ready)); ready != 1 {
		t.Errorf("%d servers are left", ready)
	}
}

func TestAKeyIsOneCallerOnEveryReplica(t *testing.T) {
	w := newWorld(t)
	a, b := w.replica("a"), w.replica("b")
	first, other := a.join(forArena("k")), a.join(forArena("other"))
	twins := []caller{a.join(forArena("k")), b.join(forArena("k"))}
	a.counts(waitingFor(2, 2))
	b.counts(waitingFor(2, 2))
	agenttest.Eventually(t, "b has seen the twin", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.byKey[keyOf(forArena("k"))][0].elsewhere
	})
	first.hangUp() // its retry keeps its place
	first.gets("Canceled")
	w.start(1)
	for _, c := range twins {
		c.gets("s0")
	}
	w.start(1)
	other.gets("s1")
}

func TestAKeyThatGotItsServerElsewhereIsNotRefused(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	c := &call{Room: r.Room, req: forArena("k")}
	w.start(1)
	r.joinOrTake("k")
	// The wait is over, and its last attempt was before that.
	if result, err := c.wait(t.Context(), Terms{}, wantOf(c.req), time.Now(), allocator.ErrNoServer); err != nil || !result.Repeat {
		t.Errorf("got %+v, %v", result, err)
	}
}

func (r replica) joinOrTake(key string) {
	if got := r.ask(r.world.Context(), forArena(key), Terms{Wait: new(time.Minute)}); !strings.HasPrefix(got, "s") {
		r.world.Fatal(got)
	}
}

func TestASetCanMakeItsCallersWait(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	r.put(func(set *v1alpha1.GameServerSet) { set.Spec.AllocationWaitSeconds = 60 })
	c := r.joinOn(forArena(""), Terms{})
	if got := r.ask(t.Context(), forArena(""), Terms{Wait: new(time.Duration)}); got != "Starting" {
		t.Errorf("with wait=0: got %s", got)
	}
	w.start(1)
	c.gets("s0")
}

func TestAWaitForASetThatIsNotThereEnds(t *testing.T) {
	r := newWorld(t).replica("a")
	r.join(&allocator.Request{Namespace: "default", Selectors: []*agentpb.Selector{ofSet("aerna")}}).gets("NoSuchSet")
	c := r.join(forArena(""))
	r.put(func(set *v1alpha1.GameServerSet) { set.DeletionTimestamp = &set.CreationTimestamp })
	c.gets("NoSuchSet")
}

func TestTheLimitLeavesRoomForOtherNamespaces(t *testing.T) {
	r := newWorld(t).replica("a")
	r.cfg.MaxWaiting = 4
	large := forArena("")
	large.Annotations = map[string]string{"a": strings.Repeat("x", 17<<10)}
	r.join(large)
	r.join(forArena(""))
	refused := func(req *allocator.Request) {
		if got := r.ask(t.Context(), req, Terms{Wait: new(time.Minute)}); got != "TooManyWaiting" {
			t.Errorf("%s: got %s", req.Namespace, got)
		}
	}
	refused(forArena(""))
	r.join(&allocator.Request{Namespace: "other"})
	refused(&allocator.Request{Namespace: "third"})
}

func TestRefusalsCountForASecondAndKeysOnce(t *testing.T) {
	r := newWorld(t).replica("a")
	needs, now := demand.Needs{arena.Name: {Callers: 1, Servers: 1}}, time.Now().Add(time.Hour)
	var f refusals
	for _, key := range []string{"", "", "k", "k", "k", "served"} {
		f.add(forArena(key), needs, 5*time.Second, now)
	}
	f.served(keyOf(forArena("served")))
	for _, c := range []struct {
		after time.Duration
		want  int
	}{{0, 3}, {2 * time.Second, 1}, {7 * time.Second, 0}} {
		got := 0
		f.each(now.Add(c.after), func(_ types.NamespacedName, n demand.Need) { got += n.Callers })
		if got != c.want {
			t.Errorf("after %s: got %d, want %d", c.after, got, c.want)
		}
	}
	agenttest.Eventually(t, "a refusal reaches the board", func() bool {
		return r.ask(t.Context(), forArena("k"), Terms{}) == "Starting" && r.cfg.Board.Callers(arena) == demand.Callers{Refused: needs[arena.Name]}
	})
}

func TestAServerThatIsGivenBackWakesACaller(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	w.start(1)
	var pick *agents.Pick
	agenttest.Eventually(t, "another request holds the server", func() bool {
		pick, _, _ = r.view.Pick(agents.Query{Namespace: "default"})
		return pick != nil
	})
	c, got := &call{Room: r.Room, req: forArena("")}, make(chan error)
	go func() {
		_, err := c.wait(t.Context(), Terms{}, wantOf(c.req), time.Now().Add(time.Minute), allocator.ErrNoServer)
		got <- err
	}()
	agenttest.Eventually(t, "the caller has seen that", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.halls["default"] != nil && len(r.halls["default"].contested) > 0
	})
	pick.Done(nil)
	if err := <-got; err != nil {
		t.Error(err)
	}
}

func TestACallerWaitsOutAFaultUnlessItsActionsMayHaveApplied(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	var failures atomic.Int32
	w.agent.SetHook(func(_ context.Context, req any, do func()) error {
		if _, settles := req.(*agentpb.SettleRequest); settles {
			return status.Error(codes.Internal, "broken")
		} else if _, allocates := req.(*agentpb.AllocateRequest); allocates && failures.Add(-1) >= 0 {
			return status.Error(codes.Unavailable, "cut")
		}
		do()
		return nil
	})
	plain := r.join(forArena(""))
	failures.Store(2)
	w.start(1)
	plain.gets("s0")
	acting := forArena("")
	acting.Labels = map[string]string{"a": "b"}
	c := r.join(acting)
	failures.Store(1)
	w.start(1)
	c.gets("Unavailable")
}

func TestAReportNeedsACoordinatorsSignature(t *testing.T) {
	r := newWorld(t).replica("a")
	body := []byte(`{"replica": "b", "sets": {"default/arena": {"waiting": {"callers": 9, "servers": 9}}}}`)
	for _, message := range [][]byte{nil, body, append(sign("guess", body), body...)} {
		r.cfg.Board.Receive(message)
	}
	if got := r.cfg.Board.Callers(arena); got != (demand.Callers{}) {
		t.Errorf("got %v", got)
	}
	r.cfg.Board.Receive(append(sign("secret", body), body...))
	r.counts(waitingFor(9, 9))
}

// Callers come, hang up and are served in every order. None that stays may miss a wake-up, and no server has two.
func TestNoWakeUpIsLost(t *testing.T) {
	for seed := range uint64(4) {
		w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		replicas := []replica{w.replica("a"), w.replica("b")}
		for _, r := range replicas {
			r.timing.courtesy, r.timing.turn = 5*time.Millisecond, time.Millisecond
		}
		var callers sync.WaitGroup
		var given sync.Map
		for i := range 60 {
			r, req := replicas[random.IntN(2)], []*allocator.Request{forArena(""), forArena(fmt.Sprint(i)), {Namespace: "default"}}[random.IntN(3)]
			patience := []time.Duration{time.Hour, time.Hour, time.Duration(random.IntN(3000)) * time.Microsecond}[random.IntN(3)]
			callers.Go(func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				defer time.AfterFunc(patience, cancel).Stop()
				got := r.ask(ctx, req, Terms{Wait: new(30 * time.Second)})
				if _, twice := given.LoadOrStore(got, i); got != "Canceled" && (twice || !strings.HasPrefix(got, "s")) {
					t.Errorf("seed %d: caller %d got %s", seed, i, got)
				}
			})
			if random.IntN(8) == 0 {
				w.start(i + 1 - w.added)
			}
		}
		w.start(60 - w.added)
		callers.Wait()
		for _, r := range replicas {
			r.mu.Lock()
			if len(r.halls)+len(r.byKey) != 0 || !r.places.Empty() {
				t.Errorf("seed %d: the room keeps %v, %v and the places %v", seed, r.halls, r.byKey, r.places)
			}
			r.mu.Unlock()
		}
	}
}

func TestALabelThatTheGameDoesNotSetStartsNoMoreServers(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	r.put(func(set *v1alpha1.GameServerSet) { set.Generation, set.Spec.SDK = 2, v1alpha1.SDKAgones })
	req := forArena("")
	req.Selectors[0].Labels["agones.dev/sdk-map"] = "moon"
	c := r.join(req)
	r.counts(waitingFor(1, 1))
	w.start(1)
	r.counts(waitingFor(1, 0))
	c.hangUp()
	c.gets("Canceled")
}

func TestASilentAgentsServerIsNotReportedAsNone(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	w.start(1)
	agenttest.Eventually(t, "the server is known", func() bool {
		found, _ := r.view.Peek(agents.Query{Namespace: arena.Namespace, Selector: ofSet(arena.Name)})
		return found
	})
	w.agent.Stop()
	agenttest.Eventually(t, "the agent is silent", func() bool { n, _ := r.view.Node("n"); return !n.Live })
	for _, terms := range []Terms{{}, {Passing: true}, {Wait: new(time.Millisecond)}} {
		if got := r.ask(t.Context(), forArena(""), terms); got != "AgentSilent" {
			t.Errorf("with %+v got %s", terms, got)
		}
	}
	if got := r.ask(t.Context(), &allocator.Request{Namespace: arena.Namespace, Selectors: []*agentpb.Selector{ofSet("absent")}}, Terms{}); got != "NoSuchSet" {
		t.Errorf("a request that the server does not fit got %s", got)
	}
	c := r.join(forArena(""))
	r.counts(waitingFor(1, 1)) // the node may never return
	w.agent.Listen(w.keys.Agent.AgentServer())
	c.gets("s0")
}
