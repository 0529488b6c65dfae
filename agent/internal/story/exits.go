package story

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

// This file holds the server's word against the pod's status, for the exits that the core missed or heard of late.
// The kubelet's times are cut to the second.

func gameIn(c Change) corev1.ContainerStatus {
	if c.Pod == nil {
		return corev1.ContainerStatus{}
	}
	return servers.GameStatus(c.Pod, c.Server.GetSpec())
}

// ownExit returns the exit of the process that had the match, or nil if the pod does not show it.
func (e *Entry) ownExit(c Change) *corev1.ContainerStateTerminated {
	game, began := gameIn(c), e.Record.Started
	for _, exit := range []*corev1.ContainerStateTerminated{game.LastTerminationState.Terminated, game.State.Terminated} {
		switch running := game.State.Running; {
		case exit == nil:
		case e.Container != "" && exit.ContainerID != "":
			if exit.ContainerID == e.Container {
				return exit
			}
		case running != nil && !running.StartedAt.After(began) && exit.FinishedAt.Time.Before(began): // the match may be the next process's
		case !exit.StartedAt.After(began) && exit.FinishedAt.Add(time.Second).After(began):
			return exit
		}
	}
	return nil
}

// unpromptedExit is ownExit, unless the pod's deletion or failure may have caused it.
func (e *Entry) unpromptedExit(c Change) *corev1.ContainerStateTerminated {
	if c.Pod == nil || c.Pod.DeletionTimestamp != nil || c.Pod.Status.Reason != "" {
		return nil
	}
	return e.ownExit(c)
}

// exitedUnderLostJournal returns the ending of a match whose process has been replaced, though its server still counts as in use.
func (e *Entry) exitedUnderLostJournal(c Change) (_ matches.Ending, ok bool) {
	exit := e.unpromptedExit(c)
	if exit == nil || c.Server.Cause().Reason != reasons.JournalLost {
		return matches.Ending{}, false
	}
	at := exit.FinishedAt.Time
	if at.Before(e.Record.Started) {
		at = e.Record.Started
	}
	return matches.EndingByExit(exit.ExitCode, at), true
}

// followedIn reports whether the server has been given a later match.
func (e *Entry) followedIn(s *agentpb.Server) bool {
	a := s.GetAllocation()
	return a.GetAt() > e.Record.Started.UnixNano() && a.GetId() != e.Allocation
}

// checked returns an ending, or the exit that the pod shows in its place. One that the pod casts doubt on is presumed,
// so that the store can put in an exit that a coordinator saw.
func (e *Entry) checked(end matches.Ending, c Change) matches.Ending {
	own, game := e.ownExit(c), gameIn(c)
	switch latest := cmp.Or(game.State.Terminated, game.LastTerminationState.Terminated); {
	case own != nil && own.FinishedAt.After(end.Time) && e.followedIn(c.Server): // the process went on to the next match
		if end.Reason == reasons.Exited || end.Reason == reasons.Crashed {
			return ending(reasons.Unreported, "", end.Time)
		}
	case end.Reason == reasons.Exited || end.Reason == reasons.Crashed:
		if own != nil && own != latest {
			return matches.EndingByExit(own.ExitCode, end.Time)
		}
		// The core takes an exit that it cannot see for a crash, and that of a later process for the match's.
		if latest == nil && game.State.Running != nil || own == nil && latest != nil && e.cameBefore(latest, game) {
			return replacedUnseen(c.Pod, end.Time)
		}
	case e.Exiting && own != nil, end.Presumed && e.unpromptedExit(c) != nil:
		return matches.EndingByExit(own.ExitCode, end.Time)
	case e.Exiting: // whatever ended the run came after the exit
		return ending(reasons.Unreported, "the game exited, and the kubelet has not said how", end.Time)
	case end.Reason == reasons.PodDeleted && own != nil: // the exit may be the deletion's cause or its effect
		end.Presumed = true
	}
	return end
}

// cameBefore reports whether an exit that is not known to be the match's is that of a later process. A runtime can date
// a start after the game's first call, so a pod's only process is never taken for a later one.
func (e *Entry) cameBefore(exit *corev1.ContainerStateTerminated, game corev1.ContainerStatus) bool {
	return e.Container != "" && exit.ContainerID != "" || game.RestartCount > 0 && exit.StartedAt.After(e.Record.Started)
}

// replacedUnseen is the ending of a match whose container has a successor, and whose own exit the kubelet has not shown.
func replacedUnseen(pod *corev1.Pod, at time.Time) matches.Ending {
	const message = "the game's container was replaced, and the kubelet has not said how it ended"
	if pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return ending(reasons.Unreported, message, at)
	}
	end := ending(reasons.Crashed, message+": under restartPolicy OnFailure, only a failure leads to that", at)
	end.Presumed = true
	return end
}

// correct takes in a late report that the game had exited before it was found silent, released or removed.
func (e *Entry) correct(c Change) (changed bool) {
	end, exit := e.Record.Ending, e.ownExit(c)
	if exit == nil {
		return false
	}
	before := !exit.FinishedAt.Add(time.Second).After(end.Time)
	switch end.Reason {
	case reasons.HealthFailed:
		changed = before
	case reasons.Released:
		changed = before || e.doubted && exit.FinishedAt.Time.Before(end.Time)
	case reasons.Unreported:
		changed = e.Exiting
	}
	if changed {
		e.amend(matches.EndingByExit(exit.ExitCode, end.Time))
	}
	return changed
}

// MayHaveEndedBy reports whether an exit can be that of the process which had the match.
func (e *Entry) MayHaveEndedBy(exit *agentpb.Exit) bool {
	r := &e.Record
	return r.Pod == exit.GetPod() && exit.GetStarted() <= r.Started.UnixNano() && exit.GetFinished() > r.Started.Add(-time.Second).UnixNano()
}

// Explain replaces a presumed ending with an exit that fell in the match, and reports whether it has. The store does the
// same, and both give the ending the same time, by which the store knows it.
func (e *Entry) Explain(exit *agentpb.Exit) bool {
	r := &e.Record
	if !r.Ending.Presumed || !e.MayHaveEndedBy(exit) || exit.GetFinished() > r.Ending.Time.UnixNano() {
		return false
	}
	e.amend(matches.EndingByExit(exit.GetCode(), timeOf(max(exit.GetFinished(), r.Started.UnixNano()))))
	r.Ending.Message += ", while its node's agent was away"
	return true
}
