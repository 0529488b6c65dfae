package servers

import (
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// New starts the record of a run.
func New(spec *agentpb.RunSpec, directives *agentpb.Directives, now time.Time) *agentpb.Server {
	s := &agentpb.Server{Spec: spec, Directives: directives, CreatedAt: now.UnixNano()}
	reset(s)
	enter(s, v1alpha1.Starting, now)
	return s
}

// AssumeInUse is for a running game whose record is lost: it may have players.
func AssumeInUse(s *agentpb.Server, now time.Time) {
	enter(s, v1alpha1.Allocated, now)
	s.Allocation = &agentpb.Allocation{Id: guessID(s, now.UnixNano()), At: now.UnixNano(), Shared: true, AwaitedSince: now.UnixNano()}
	s.WasReady = true
	s.Reason = string(reasons.JournalLost)
	s.Message = "the agent lost its journal, so this server counts as in use until it exits or is released with `berth release`"
}

// guessID is the id of an allocation that was only assumed. It follows from what a GameServer shows, whose times are
// cut to the second, so that a later agent can tell it from a match's.
func guessID(s *agentpb.Server, at int64) string {
	return IDOf(s.GetSpec().GetRun(), "guess", time.Unix(0, at).Unix())
}

// End ends a run for good. The first ending stands.
func End(s *agentpb.Server, state v1alpha1.State, reason reasons.Reason, message string, now time.Time) {
	if s.Phase().Ended() {
		return
	}
	// The leader deletes the pod, unless the game exits first because its Allocate has failed.
	if why, takenBack := agentpb.TakeBack(s.RetiredFor()); takenBack && s.OpsState() != v1alpha1.OpsAllocated {
		state, reason, message = v1alpha1.Shutdown, why.Reason, why.Message
	}
	s.FormerState = s.State
	if s.InUse() && !s.Phase().InUse() {
		s.FormerState = string(v1alpha1.Allocated)
	}
	enter(s, state, now)
	s.Reason, s.Message = string(reason), clip(message)
}

// Retire promises a server to a removal or an update, unless it is in use, or to a take-back, if it is unclaimed.
func Retire(s *agentpb.Server, reason reasons.Reason, now time.Time) *agentpb.Refusal {
	switch _, takesBack := agentpb.TakeBack(reason); {
	case takesBack && s.Unclaimed() != reason:
		return agentpb.Refuse(reasons.Stale, "game server %s has no allocation to take back for %s", s.Key(), reason)
	case seesPlayers(s), !takesBack && s.InUse():
		return agentpb.Refuse(reasons.InUse, "game server %s is in use", s.Key())
	}
	s.Retired = string(reason)
	if reason == reasons.Evicted {
		s.EvictedAt = now.UnixNano()
	}
	return nil
}

// AwaitsReplacement refuses the eviction of a server that is capacity, on a node that hands over. Its set removes it.
func AwaitsReplacement(s *agentpb.Server) *agentpb.Refusal {
	if s.Idle() && s.GetSpec().GetSet() != "" {
		return agentpb.Refuse(reasons.NodeDrain, "game server %s goes on serving until its replacement is Ready", s.Key())
	}
	return nil
}

// Reinstate undoes a retirement, unless an eviction may still be under way.
func Reinstate(s *agentpb.Server, now time.Time) *agentpb.Refusal {
	if s.EvictionLeft(now) > 0 {
		return agentpb.Refuse(reasons.Evicting, "an eviction of the server's pod may still be under way")
	}
	s.Retired, s.EvictedAt = "", 0
	return nil
}

// SDKReady is the game's call to Ready. It returns a server in use to the pool. Under inUseWhile the call may be late
// for a session that has just been allocated, so there it only asks for that, once the server is empty.
func SDKReady(s *agentpb.Server, now time.Time) {
	s.SdkReadyAt = now.UnixNano()
	switch a := s.Allocation; {
	case s.Phase() == v1alpha1.Allocated && s.InUseWhile() != nil:
		a.EndsWhenEmpty, a.KeptUntil = a.EndsWhenEmpty || countIsTrue(s) || s.Sessions() == 0, 0
	case s.Phase().InUse():
		free(s, reasons.ReadyAgain, now)
	}
}

func free(s *agentpb.Server, why reasons.Reason, now time.Time) {
	keepPastMatch(s, why, "", now)
	s.Allocation, s.ReleasedAt, s.Freed = nil, now.UnixNano(), string(why)
	enter(s, v1alpha1.Ready, now)
}

// SDKTake is the game's call to Allocate or Reserve. It also confirms an allocation. A zero until has no end.
func SDKTake(s *agentpb.Server, state v1alpha1.State, id string, until, now time.Time) *agentpb.Refusal {
	if refused := Doomed(s); refused != nil {
		return refused
	}
	// Until it has confirmed an adopted pod, the coordinator may delete it without asking.
	if s.Directives == nil && !s.Phase().InUse() {
		return agentpb.Refuse(reasons.Unconfirmed, "the coordinator has not yet confirmed this server")
	}
	// A matchmaker may have won by a moment. A reservation's end would put its match back in the pool.
	if a := s.Allocation; s.Phase() == v1alpha1.Allocated && state == v1alpha1.Reserved {
		// The game now relies on the server, so nothing may take it back before the reservation would end.
		a.Shared, a.Overdue, a.ReservedAt = true, false, now.UnixNano()
		if until.IsZero() {
			a.ClaimDeadline, a.KeptUntil = 0, math.MaxInt64
		} else if a.KeptUntil = until.UnixNano(); a.ClaimDeadline != 0 {
			a.ClaimDeadline = max(a.ClaimDeadline, until.UnixNano())
		}
		return nil
	}
	if s.Phase() != state {
		enter(s, state, now)
		s.Allocation = &agentpb.Allocation{Id: id, At: now.UnixNano()}
	}
	confirm(s.Allocation)
	s.Allocation.ReservedUntil, s.HandedOutAt = 0, now.UnixNano()
	if !until.IsZero() {
		s.Allocation.ReservedUntil = until.UnixNano()
	}
	if state == v1alpha1.Allocated {
		stampAllocated(s, now)
		s.Allocation.AwaitedSince = now.UnixNano()
	} else {
		s.Allocation.ReservedAt = now.UnixNano()
	}
	return nil
}

// Doomed says why nothing can protect the server any more, or returns nil.
func Doomed(s *agentpb.Server) *agentpb.Refusal {
	switch {
	case s.Phase().Ended():
		return agentpb.Refuse(reasons.Ended, "the server is %s: %s", s.GetState(), s.GetMessage())
	case s.Retired != "":
		return agentpb.Refuse(reasons.Retired, "the server is being removed or updated: %s", s.Retired)
	case toBeKilled(s):
		return agentpb.Refuse(reasons.Killed, "the server is being removed: its opsState is Kill")
	case s.Pod.GetStopping():
		return agentpb.Refuse(reasons.PodFailed, "Kubernetes is stopping the server's game")
	}
	return nil
}

func confirm(a *agentpb.Allocation) { a.Shared, a.ClaimDeadline, a.Overdue = true, 0, false }

func stampAllocated(s *agentpb.Server, now time.Time) {
	if s.Annotations == nil {
		s.Annotations = map[string]string{}
	}
	s.Allocations++
	s.HandedOutAt, s.PastMatch = now.UnixNano(), nil
	s.Annotations[v1alpha1.AnnotationLastAllocated] = now.UTC().Format(time.RFC3339Nano)
}

func enter(s *agentpb.Server, state v1alpha1.State, now time.Time) {
	s.State, s.StateSince, s.Reason, s.Message = string(state), now.UnixNano(), "", ""
	if state == v1alpha1.Ready && !s.WasReady && !s.WasUsed && s.Restarts == 0 {
		s.StartedUpAt = now.UnixNano()
	}
	s.WasReady = s.WasReady || state == v1alpha1.Ready
}

// reset forgets all that a match left behind.
func reset(s *agentpb.Server) {
	first := proto.CloneOf(&agentpb.RunSpec{Counters: s.Spec.GetCounters(), Lists: s.Spec.GetLists()})
	s.Counters, s.Lists = first.Counters, first.Lists
	s.Allocation, s.Labels, s.Annotations = nil, nil, nil
}
