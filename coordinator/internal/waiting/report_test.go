package waiting

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

func TestCallersInOneLineCountByTheirOwnSeats(t *testing.T) {
	r := newWorld(t).replica("a")
	spectator, pair := forSeat(), forSeat()
	spectator.Counters, pair.Counters["rooms"].Add = nil, 2
	first := r.join(spectator)
	for range 4 {
		r.join(forSeat())
		r.join(pair)
	}
	first.hangUp()
	first.gets("Canceled")
	r.counts(waitingFor(8, 3))
}

// hear gives a replica the report of one that is not running.
func (r replica) hear(p *report) {
	p.Replica, p.Made = "z", time.Now()
	r.cfg.Board.post(p)
	r.peerChanged()
}

// The scale-down delay keeps the highest target, so counting twice for a moment is enough to start a server for nobody.
func TestARetryIsNotCountedWhileItsFirstTryIsReported(t *testing.T) {
	r := newWorld(t).replica("a")
	keys := []callerKey{keyOf(forArena("k"))}
	r.hear(&report{Sets: map[string]demand.Callers{arena.String(): waitingFor(1, 1)}, Keys: keys})
	r.join(forArena("k"))
	if got := r.report(time.Now()).Sets[arena.String()]; got != (demand.Callers{}) {
		t.Errorf("it adds %v", got)
	}
	r.hear(&report{})
	r.counts(waitingFor(1, 1))
}

func TestOneReplicaCountsAKey(t *testing.T) {
	keys := []callerKey{1}
	for _, c := range []struct {
		self                   string
		counted, theirs, wants bool
	}{
		{"a", true, true, true}, {"z", true, true, false}, {"a", false, false, true}, {"z", false, false, false},
		{"z", true, false, true}, {"a", false, true, false},
	} {
		peer := &report{Replica: "m", Keys: keys}
		if !c.theirs {
			peer.Uncounted = keys
		}
		if _, ours := (others{c.self, []*report{peer}}).hold(1, c.counted); ours != c.wants {
			t.Errorf("%+v: got %t", c, ours)
		}
	}
}

func TestARequestThatIsServedAtOnceWakesItsTwin(t *testing.T) {
	w := newWorld(t)
	r := w.replica("a")
	r.hear(&report{Lines: map[lineID]time.Time{lineID(forArena("").SelectorsHash()): {}}}) // the twin holds back for this caller
	twin := r.join(forArena("k"))
	w.start(1)
	passing := &call{Room: r.Room, req: forArena("k")}
	agenttest.Eventually(t, "the key has a server", func() bool { _, err := passing.attempt(t.Context()); return err == nil })
	r.hear(&report{})
	r.joinOrTake("k")
	select {
	case <-twin.answer:
	case <-time.After(5 * time.Second):
		t.Error("the twin still waits")
	}
}

func TestARefusedKeyIsOneCallerOnEveryReplica(t *testing.T) {
	w := newWorld(t)
	a, b := w.replica("a"), w.replica("b")
	for _, r := range []replica{a, b} {
		r.put(func(set *v1alpha1.GameServerSet) { set.Status.StartupSeconds = 60 })
	}
	a.ask(t.Context(), forArena("k"), Terms{})
	b.counts(demand.Callers{Refused: demand.Need{Callers: 1, Servers: 1}})
	b.ask(t.Context(), forArena("k"), Terms{})
	if got := b.report(time.Now()).Sets[arena.String()]; got != (demand.Callers{}) {
		t.Errorf("the second replica adds %v", got)
	}
	w.start(1)
	b.joinOrTake("k")
	for end := time.Now().Add(10 * time.Second); a.cfg.Board.Callers(arena) != (demand.Callers{}); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("the key counts though it has its server")
		}
	}
}

func TestACallerWhoIsSentOnIsNoFailure(t *testing.T) {
	r, stop := newWorld(t).replica("a"), make(chan struct{})
	r.OnResult(func(code codes.Code, _ time.Duration) { t.Errorf("it counts as %s", code) })
	c := r.joinOn(forArena(""), Terms{Wait: new(time.Minute), Stop: stop})
	close(stop)
	c.gets("ShuttingDown")
}

func TestAReplicaThatStopsTakesItsCallersBackBeforeTheyMove(t *testing.T) {
	w := newWorld(t)
	a, b := w.replica("a"), w.replica("b")
	a.join(forArena(""))
	b.counts(waitingFor(1, 1))
	a.Withdraw()
	b.counts(demand.Callers{})
}
