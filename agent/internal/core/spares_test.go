package core

import (
	"os"
	"path/filepath"
	"testing"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// fromSpares restarts the agent without its journal.
func (w *world) fromSpares() {
	w.check(w.book.Close())
	w.check(os.Remove(w.path))
	w.restart()
}

func TestALostJournalHoldsNoIdleServer(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a", "b", "c")
	w.wantAnswer(w.request("1", "", false), "1")
	w.check(os.Remove(filepath.Join(w.spares, "servers.c")))
	w.fromSpares()
	w.connect()
	if s := w.server("a"); s.AllocationID() != "1" || s.GetLabels()["1"] != "applied" || s.GetReason() != "" {
		t.Errorf("the match is %v", s)
	}
	if s := w.server("c"); s.Phase() != v1alpha1.Allocated || s.Cause().Reason != reasons.JournalLost {
		t.Errorf("the server without a spare is %v", s)
	}
	w.wantTake("2", "a", false, "b")
	w.wantTake("3", "c", false, "")
}

func TestAKeyGetsNoSecondServerAfterALostJournal(t *testing.T) {
	for _, earlierCoordinator := range []bool{false, true} {
		w := newWorld(t, 4)
		w.start("a", "b", "c")
		first, join, second := w.request("1", "A", false), w.request("j", "J", true), w.request("2", "B", false)
		if earlierCoordinator {
			first.Claim.Journal, join.Claim.Journal, second.Claim.Journal = 0, 0, 0
		}
		w.wantAnswer(first, "1")
		w.wantAnswer(join, "1")
		w.fromSpares()
		w.connect()
		first.Run, first.Claim.Run, join.Claim.Run = "b", "b", "b" // the agent may have chosen another than the candidate
		w.wantAnswer(first, "repeat of 1")
		w.wantAnswer(join, "Unavailable")
		w.wantAnswer(second, "Unavailable")
		if !w.server("b").Idle() || !w.server("c").Idle() {
			t.Errorf("got %v and %v", w.server("b"), w.server("c"))
		}
	}
}

func TestABarredAttemptLeavesNoMatchWhenItsSpareFailed(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	// A folder that is not empty can be neither written nor removed as a file.
	spare := filepath.Join(w.spares, "servers.a")
	w.check(os.Remove(spare))
	w.check(os.MkdirAll(filepath.Join(spare, "x"), 0o700))
	req := w.request("1", "A", false)
	w.wantAnswer(req, "Unavailable")
	if got := said(w.Settle(&agentpb.SettleRequest{Attempt: "1", Namespace: "games", Claim: req.GetClaim()})); got != string(reasons.Barred) {
		t.Fatalf("the attempt was settled as %q", got)
	}
	w.check(os.RemoveAll(spare))
	w.restart()
	w.connect()
	if s := w.server("a"); !s.Idle() || len(s.GetLabels()) > 0 {
		t.Errorf("the key has gone on to another server, and this one is %s with the labels %v", s.GetState(), s.GetLabels())
	}
}
