package story

import (
	"cmp"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

type verdict struct {
	by      matches.Party
	lost    bool
	message string
}

var verdicts = map[reasons.Reason]verdict{
	reasons.ReadyAgain:          {by: matches.ByGame, message: "the game called Ready"},
	reasons.Emptied:             {by: matches.ByPlayers, message: "the last session left"},
	reasons.Released:            {by: matches.ByUser, message: "the server was released"},
	reasons.Exited:              {by: matches.ByGame},
	reasons.SDKShutdown:         {by: matches.ByGame},
	reasons.Crashed:             {by: matches.ByGame, lost: true},
	reasons.ContainerRestarted:  {by: matches.ByGame, lost: true},
	reasons.HealthFailed:        {by: matches.ByBerth, lost: true},
	reasons.DrainDeadline:       {by: matches.ByBerth, lost: true},
	reasons.PodFailed:           {by: matches.ByKubernetes, lost: true},
	reasons.PodDeleted:          {by: matches.ByUser, lost: true},
	reasons.Killed:              {by: matches.ByUser},
	reasons.Migrated:            {by: matches.ByNode, lost: true},
	reasons.Unreported:          {by: matches.ByNode, message: "it ended while the node's agent was away"},
	reasons.ClaimTimeout:        {by: matches.ByBerth},
	reasons.AllocationAbandoned: {by: matches.ByBerth},
}

func ending(reason reasons.Reason, message string, at time.Time) matches.Ending {
	v := verdicts[reason]
	return matches.Ending{
		Time: at.UTC(), Reason: reason, Message: cmp.Or(message, v.message), By: cmp.Or(v.by, matches.ByBerth), Lost: v.lost, Presumed: reason == reasons.Unreported,
	}
}

func endOfRun(s *agentpb.Server) matches.Ending {
	why := s.Outcome()
	e := ending(why.Reason, why.Message, timeOf(s.GetStateSince()))
	if why.Reason == reasons.PodDeleted && s.GetPod().GetDisrupted() {
		e.By = matches.ByKubernetes
	}
	// A pod that went without being seen to terminate, or was adopted as it did, may have ended while the agent was away.
	e.Presumed = why.Reason == reasons.PodDeleted && (!s.GetPod().GetTerminating() || s.GetStateSince() == s.GetCreatedAt())
	return e
}

// freed is the ending of a match whose run has gone on without it.
func (e *Entry) freed(c Change) matches.Ending {
	s, at := c.Server, c.At
	if s.Phase() == v1alpha1.Ready && e.Allocation != "" {
		at = timeOf(s.GetStateSince())
	} else if a := s.GetAllocation(); a.GetAt() > e.Record.Started.UnixNano() { // it was over before the next began
		at = timeOf(a.GetAt())
	}
	switch {
	case e.releaseRecalled(s):
		return ending(reasons.Released, "", timeOf(s.GetPastMatch().GetEndedAt()))
	case e.restartedIn(s) && !s.GetLastExitClean():
		return ending(reasons.Crashed, s.GetLastExit(), at)
	case e.restartedIn(s):
		return ending(reasons.Exited, s.GetLastExit(), at)
	case e.Allocation == "":
		return ending(reasons.Released, "its opsState is no longer Allocated", at)
	}
	return ending(cmp.Or(reasons.Reason(s.GetFreed()), reasons.Unreported), "", at)
}

// Vanished is the ending of the open match, when the agent no longer has the run.
func (r *Run) Vanished(bootID string, now time.Time) matches.Ending {
	e := r.Open
	if e.BootID != "" && bootID != "" && e.BootID != bootID {
		return ending(reasons.Migrated, "the node restarted", now)
	}
	return e.checked(ending(reasons.Unreported, "", now), Change{Server: r.last, Pod: r.pod})
}
