package core

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func (w *world) wantRefusal(token, reason string) {
	w.t.Helper()
	if reply := w.leaseRun(token); reply.GetRefusal().GetReason() != reason {
		w.t.Fatalf("the lease gave %v, want refusal %q", reply, reason)
	}
}

func (w *world) wantUnknown(attempt, candidate string) {
	w.t.Helper()
	if got, err := w.take(attempt, candidate, true); status.Code(err) != codes.Unavailable {
		w.t.Fatalf("attempt %s got %q, %v; want Unavailable", attempt, got, err)
	}
}

func TestUnknownIsNeverFree(t *testing.T) {
	w := newWorld(t, 2)
	w.socketsErr = errors.New("the dump was interrupted")
	w.wantRefusal("a", "PortsUnknown")
	if w.Ready() == nil {
		t.Error("the agent is ready without its sockets")
	}
	w.socketsErr, w.sockets = nil, []ports.Socket{{Port: firstPort, Protocol: ports.UDP, Addr: netip.IPv4Unspecified()}}
	if s := w.leaseRun("a").GetServer(); s == nil || portOf(s) != firstPort+1 {
		t.Fatalf("got %v, want the port without a socket", s)
	}
	w.wantRefusal("b", "PortsExhausted")
	w.sockets = nil
	w.restart()
	w.wantRefusal("b", "PortsUnknown")
	w.connect()
	w.wantRefusal("../b", "Invalid")
	w.wantRefusal("b", "")
}

func TestWhatPausesAllocationEndsNothing(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a", "b")
	w.wantTake("1", "a", false, "a")
	w.kubeletErr = errors.New("it is down")
	w.AskKubelet(t.Context())
	w.wantTake("2", "b", false, "")
	w.kubeletErr = nil
	w.AskKubelet(t.Context())
	w.setCordon(true)
	w.wantTake("3", "b", false, "")
	w.wantRefusal("c", "NodesClosed")
	if a := w.server("a"); a.Phase() != v1alpha1.Allocated || a.GetWindDown().GetReason() != string(reasons.NodeDrain) {
		t.Errorf("the match is %v", a)
	}
	w.setCordon(false)
	w.wantTake("4", "b", false, "b")
}

func TestKeyedOutcomesOutliveTheProcess(t *testing.T) {
	w := newWorld(t, 4)
	w.wantTake("early", "a", true, "")
	w.start("a", "b")
	w.wantTake("1", "a", true, "a")
	claim := &agentpb.Claim{Key: "k", Try: 1, Attempt: "1"}
	_, err := w.Arbitrate(claim)
	w.check(err)
	w.restart()
	w.wantTake("1", "b", true, "a")
	w.wantTake("early", "b", true, "")
	w.wantTake("2", "b", true, "b")
	if standing, err := w.Arbitrate(&agentpb.Claim{Key: "k", Try: 1, Attempt: "rival"}); err != nil || standing.GetAttempt() != "1" {
		t.Errorf("the claim that stands is %v, %v", standing, err)
	}
}

func TestLostJournal(t *testing.T) {
	w := newWorld(t, 8)
	w.start("gone", "ended", "substitute")
	w.wantTake("x", "gone", false, "gone")
	w.wantTake("y", "ended", false, "ended")
	w.wantTake("1", "gone", true, "substitute")
	delete(w.truth, "gone")
	w.loseJournal()
	w.wantUnknown("1", "gone")
	// Opening the new journal a second time does not make it know more.
	w.restart()
	w.wantUnknown("1", "gone")
	if w.Ready() == nil || w.Watch().Next().GetSynced() {
		t.Error("the agent claims to know its servers")
	}
	w.connect()
	w.check(Games{w.Core}.Shutdown("ended"))
	for _, candidate := range []string{"gone", "ended", "substitute"} {
		w.wantUnknown("1", candidate)
	}
	w.wantTake("2", "substitute", false, "")
	if reply, _ := w.Retire(&agentpb.RetireRequest{Run: "substitute", Reason: "ScaleDown"}); reply.GetRefusal().GetReason() != "InUse" {
		t.Errorf("retiring what may be a match gave %v", reply)
	}
	// New servers serve keys as ever, also when the candidate has just been taken.
	w.start("c", "d")
	w.wantTake("3", "c", true, "c")
	w.wantTake("4", "c", true, "d")
	w.journalCreated = w.journalCreated.Add(-2 * agentpb.KeyLife)
	w.wantTake("5", "gone", true, "")
}

func TestAbandon(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a", "b", "c")
	w.wantTake("1", "a", false, "a")
	w.wantTake("2", "b", false, "b")
	w.check(Games{w.Core}.Allocate("b"))
	for _, attempt := range []string{"1", "2", "late"} {
		w.check(w.Abandon(attempt))
	}
	if a, b := w.server("a"), w.server("b"); a.Unclaimed() != reasons.AllocationAbandoned || !a.InUse() || b.Unclaimed() != "" || !b.InUse() || !w.server("c").Idle() {
		t.Errorf("got %v", w.Inspect().GetServers())
	}
	w.wantTake("late", "c", false, "")
	w.check(w.Abandon("late"))
}

func TestALateAbandonSparesTheServersNextMatch(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	w.wantTake("1", "a", false, "a")
	w.check(Games{w.Core}.Ready("a"))
	w.wantTake("2", "a", false, "a")
	w.check(w.Abandon("1"))
	if a := w.server("a"); a.Phase() != v1alpha1.Allocated || a.Unclaimed() != "" {
		t.Errorf("got %v", a)
	}
}

func TestAKeyIsNotSentToAServerThatIsBeingTakenBack(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a", "b")
	w.wantTake("1", "a", true, "a")
	w.check(w.Abandon("1"))
	w.restart()
	if reply, err := w.Retire(&agentpb.RetireRequest{Run: "a", Reason: string(reasons.AllocationAbandoned)}); err != nil || reply.GetRefusal() != nil {
		t.Fatalf("got %v, %v", reply, err)
	}
	if got, err := w.take("1", "b", true); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLateReinstateUndoesNothing(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	retire := func() uint64 {
		reply, err := w.Retire(&agentpb.RetireRequest{Run: "a", Reason: "ScaleDown"})
		w.check(err)
		return reply.GetServer().GetVersion()
	}
	for i, version := range []uint64{retire(), retire()} {
		_, err := w.Reinstate(&agentpb.ReinstateRequest{Run: "a", Version: version})
		w.check(err)
		w.wantTake(fmt.Sprint(i), "a", false, []string{"", "a"}[i])
	}
}

func TestNothingIsGrantedThatIsNotJournalled(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	w.check(w.book.Close())
	w.wantUnknown("1", "a")
	w.wantRefusal("b", "JournalUnwritable")
	if look := w.Inspect(); !w.server("a").Idle() || look.GetCounts().GetFreePorts() != 3 || w.Ready() == nil {
		t.Errorf("got %v", look)
	}
}

func TestEachServerHasOneWinner(t *testing.T) {
	const servers = 40
	w := newWorld(t, 2*servers)
	all := tokens(servers)
	w.start(all...)
	won := make(chan string, 6*servers)
	var group sync.WaitGroup
	for racer := range 6 {
		group.Go(func() {
			for _, token := range all {
				if racer == 0 {
					if reply, err := w.Retire(&agentpb.RetireRequest{Run: token, Reason: "ScaleDown"}); err == nil && reply.GetRefusal() == nil {
						won <- token
					}
				} else if got, _ := w.take(fmt.Sprint(racer, token), token, racer%2 == 0); got != "" {
					won <- got
				}
			}
		})
	}
	group.Go(func() {
		watcher := w.Watch()
		defer watcher.Close()
		for _, token := range all {
			w.SetPod(w.truth[token])
			w.leaseRun("next" + token)
			w.audit()
			w.tick()
			watcher.Next()
		}
	})
	group.Wait()
	close(won)
	wins := map[string]int{}
	for token := range won {
		wins[token]++
	}
	for _, token := range all {
		if s := w.server(token); wins[token] != 1 || s.InUse() == (s.GetRetired() != "") {
			t.Errorf("%s had %d winners: %v", token, wins[token], s)
		}
	}
}

func TestRefusalsNameServersNotTokens(t *testing.T) {
	w := newWorld(t, 1)
	w.start("a")
	if got := w.leaseRun("b").GetRefusal().GetMessage(); !strings.Contains(got, "server games/arena-a (UDP)") {
		t.Errorf("got %q", got)
	}
}
