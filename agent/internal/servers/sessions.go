package servers

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// followSessions carries out inUseWhile: a server with sessions is Allocated, and is Ready again when they have left.
//
// An allocation that has had no session ends only as any other does, since its player may be slow to come.
func followSessions(s *agentpb.Server, f Facts) {
	if s.InUseWhile() == nil {
		return
	}
	if s.Sessions() > 0 && !s.Phase().InUse() && Doomed(s) == nil {
		enter(s, v1alpha1.Allocated, f.Now)
		s.Allocation = &agentpb.Allocation{Id: idAt(s, f.Now), At: f.Now.UnixNano(), Shared: true}
		stampAllocated(s, f.Now)
	}
	switch a := s.Allocation; {
	case s.Phase() != v1alpha1.Allocated:
	case s.Sessions() > 0:
		a.EndsWhenEmpty = a.EndsWhenEmpty || countIsTrue(s)
	case a.EndsWhenEmpty && !awaits(s, f) && s.Pod.GetExitedAt() == 0:
		if !s.Spec.GetSdk() { // the game cannot remove what its matches left
			reset(s)
		} else if s.SdkReadyAt == 0 {
			s.SdkReadyAt = f.Now.UnixNano()
		}
		free(s, reasons.Emptied, f.Now)
	}
}

// countIsTrue is false after a lost journal, when the count is the GameServer's copy, which may have been behind.
func countIsTrue(s *agentpb.Server) bool { return s.Cause().Reason != reasons.JournalLost }

// occupied reports whether a release must wait.
func occupied(s *agentpb.Server, f Facts) bool {
	return s.InUseWhile() != nil && countIsTrue(s) && (s.Sessions() > 0 || awaits(s, f))
}

// AwaitsUntil is the time before which an empty server stays in use under inUseWhile, or 0.
func AwaitsUntil(s *agentpb.Server) int64 {
	w, a := s.InUseWhile(), s.GetAllocation()
	kept := a.GetKeptUntil()
	if s.Released() { // a release ends the reservations that it saw
		kept = 0
	}
	switch {
	case w == nil:
		return 0
	case a.GetAwaitedSince() == 0:
		return kept
	}
	return max(kept, a.GetAwaitedSince()+int64(w.Arrival()))
}

// awaits reports whether a session may be on its way, or the game's word of it. After a gap it gets its whole time again.
func awaits(s *agentpb.Server, f Facts) bool {
	until := AwaitsUntil(s)
	return until != 0 && (f.Now.UnixNano() < until || f.CatchingUp || f.RelayUnheard || f.Now.Sub(f.HeardSince) < s.InUseWhile().Arrival())
}

// Admit judges a game's edit that has turned before into s. A new session is refused unless it is then protected, and
// confirms the allocation.
func Admit(before, s *agentpb.Server) *agentpb.Refusal {
	if s.Sessions() <= before.Sessions() {
		return nil
	}
	refused := Doomed(s)
	if refused == nil && s.Allocation != nil {
		confirm(s.Allocation)
	}
	return refused
}

// idAt makes an id that looks like a random one, for an allocation that no call began.
func idAt(s *agentpb.Server, now time.Time) string {
	return IDOf(s.Spec.GetRun(), s.Version, now.UnixNano())
}

// IDOf derives what looks like an allocation's id, and does not give a run's token away.
func IDOf(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return base32.StdEncoding.EncodeToString(sum[:])[:26]
}
