package story

import (
	"time"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// remindersArrive is long enough for every replica to find an agent that the leader has found.
const remindersArrive = 2 * time.Second

// failures returns a record if the change shows the game to have failed outside a match.
func (r *Run) failures(was *agentpb.Server, c Change) []*Entry {
	s := c.Server
	recalled := was.GetDirectives() == nil && s.GetDirectives() != nil // which adds the restarts that the GameServer knows of
	switch {
	case was != nil && !recalled && s.GetRestarts() > was.GetRestarts() && was.RetiredFor() == "" && (!s.GetLastExitClean() || !s.GetWasUsed()):
		id := servers.IDOf(s.GetSpec().GetRun(), "restart", s.GetCreatedAt(), s.GetRestarts())
		return failure(id, ending(reasons.ContainerRestarted, s.GetLastExit(), c.At), c)
	// An earlier process saw the run end, in a match that an opsState marked.
	case was == nil && s.Phase().Ended() && s.GetFormerState() == string(v1alpha1.Allocated) && s.GetAllocation() == nil && !s.GetOpsStateConfirmed():
	// Until an adopted run has directives, its ending may turn out to be that of a match.
	case s.Phase().Ended() && s.GetDirectives() != nil && (recalled || !was.Phase().Ended()):
		return r.failedEnding(c)
	}
	return nil
}

// Unconfirmed returns the record of a failure that was waiting for directives, when the agent no longer has the run.
func (r *Run) Unconfirmed(c Change) []*Entry {
	if c.Server, c.Pod = r.last, r.pod; !c.Server.Phase().Ended() || c.Server.GetDirectives() != nil {
		return nil
	}
	return r.failedEnding(c)
}

func (r *Run) failedEnding(c Change) []*Entry {
	end := endOfRun(c.Server)
	switch why := end.Reason; {
	case r.covered:
	case why == reasons.Crashed, why == reasons.HealthFailed, why == reasons.PodFailed, why == reasons.StartTimeout, why == reasons.Exited && !c.Server.GetWasUsed():
		found := failure(endID(c.Server), end, c)
		if s := c.Server; len(found) > 0 && (s.Guessed() || s.GetStateSince() == s.GetCreatedAt()) {
			found[0].NotBefore = c.At.Add(remindersArrive)
		}
		return found
	}
	return nil
}

// cover lets a match's record stand for the failure of its run, if that has ended.
func (r *Run) cover(e *Entry, s *agentpb.Server) {
	if s.Phase().Ended() {
		e.StandsFor, r.covered = endID(s), true
	}
}

func endID(s *agentpb.Server) string { return servers.IDOf(s.GetSpec().GetRun(), "end") }

func failure(id string, end matches.Ending, c Change) []*Entry {
	if c.Recorded(id) {
		return nil
	}
	e := begin(id, matches.KindFailure, c)
	e.update(c)
	e.Log = Source{Path: logPath(c, end.Reason == reasons.Crashed || end.Reason == reasons.ContainerRestarted)}
	e.End(end)
	return []*Entry{e}
}
