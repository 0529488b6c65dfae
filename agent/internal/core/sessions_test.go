package core

import (
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestSessionsOutlastRestartsAndAreRefusedOnARetiredServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 2)
		w.startFile("a")
		_, err := w.Direct("a", &agentpb.Directives{InUseWhile: &agentpb.InUseWhile{List: "players", ArrivalSeconds: 5}, ClaimTimeoutSeconds: 60})
		w.check(err)
		players := func(values ...string) error {
			_, err := Games{w.Core}.Edit("a", func(s *agentpb.Server) error { s.Lists["players"].Values = values; return nil })
			return err
		}
		retired := func() bool {
			reply, err := w.Retire(&agentpb.RetireRequest{Run: "a", Reason: string(reasons.ScaleDown)})
			w.check(err)
			return reply.GetRefusal() == nil
		}

		w.wantTake("first", "a", false, "a")
		w.check(players("ann"))
		if w.server("a").GetAllocation().GetClaimDeadline() != 0 {
			t.Error("a session does not confirm the allocation")
		}
		w.check(Games{w.Core}.Ready("a"))
		w.restart()
		w.connect()
		if retired() {
			t.Fatal("a server with a session was retired")
		}
		w.check(players())
		if w.survives("a", 3); retired() {
			t.Fatal("a server was retired while a player could be on the way")
		}
		if w.survives("a", 3); w.server("a").Phase() != v1alpha1.Ready || !retired() {
			t.Fatalf("the empty server is %v", w.server("a"))
		}
		if err := players("bo"); status.Code(err) != codes.FailedPrecondition || w.server("a").InUse() {
			t.Errorf("a session on a retired server: %v", err)
		}
	})
}

// startLobby makes a Ready SDK server under inUseWhile, and returns its directives and a step in which its relay calls.
func (w *world) startLobby(token string) (d *agentpb.Directives, relayCalls func()) {
	w.contact.Since, w.contact.Reports = time.Now().Add(-time.Hour), true
	w.startSDK(token, 600, 3)
	w.with(token, func(r *run, _ time.Time) {
		r.server.Spec.Counters, r.server.Counters = map[string]*agentpb.Counter{"seats": {}}, map[string]*agentpb.Counter{"seats": {}}
	})
	d = &agentpb.Directives{InUseWhile: &agentpb.InUseWhile{Counter: "seats", ArrivalSeconds: 5}, ClaimTimeoutSeconds: 300}
	_, err := w.Direct(token, d)
	w.check(err)
	return d, func() { w.contact.Last = time.Now() }
}

func TestAnEmptyServerDoesNotWaitForItsClaimTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		_, relayCalls := w.startLobby("a")
		w.wantTake("first", "a", false, "a")
		w.check(Games{w.Core}.Ready("a"))
		if w.survives("a", 30); w.server("a").Phase() != v1alpha1.Allocated {
			t.Fatalf("with no word from its relay, the server is %s", w.server("a").Phase())
		}
		if w.survives("a", 1, relayCalls); w.server("a").Phase() != v1alpha1.Ready {
			t.Errorf("after arrivalSeconds, the server is %s", w.server("a").Phase())
		}
	})
}

func TestAReleaseOverridesAGamesReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		d, relayCalls := w.startLobby("a")
		w.wantTake("first", "a", false, "a")
		w.check(Games{w.Core}.Reserve("a", 0))
		d.Release = "first"
		_, err := w.Direct("a", d)
		if w.check(err); w.server("a").Phase() != v1alpha1.Allocated {
			t.Fatal("the server was released while a player could be on the way")
		}
		if w.survives("a", 30, relayCalls); w.server("a").Phase() != v1alpha1.Ready {
			t.Errorf("the released server is %s", w.server("a").Phase())
		}
	})
}
