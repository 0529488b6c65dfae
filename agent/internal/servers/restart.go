package servers

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Process is what the kernel says of the game's container.
type Process int

const (
	// Hidden means that the agent has no way to ask.
	Hidden Process = iota
	// Present means that the container has a process.
	Present
	// Absent means that it has none, or that its runtime keeps them out of sight.
	Absent
)

// Container is the game's latest container that has been seen running, or empty.
func Container(s *agentpb.Server, pod *corev1.Pod) string {
	if pod != nil {
		if game := GameStatus(pod, s.GetSpec()); game.State.Running != nil {
			return game.ContainerID
		}
	}
	return s.GetPod().GetContainerId()
}

// observeProcess takes absence for an exit only after presence.
func observeProcess(s *agentpb.Server, f Facts) {
	switch p := s.Pod; {
	case p.GetContainerId() == "":
	case f.Process == Present:
		p.Watched, p.ExitedAt = true, 0
	case p.ExitedAt != 0:
	case f.Process == Hidden:
		p.Watched = false
	case p.Watched:
		p.ExitedAt = f.Now.UnixNano()
	}
}

// mayHaveRestarted reports whether the Ready that ended the last match may have come from a new process, in a
// container that the agent cannot watch. That match's players may then be on it, so it waits for the kubelet's report.
func mayHaveRestarted(s *agentpb.Server, f Facts) bool {
	pod := f.Pod
	restarts := pod == nil || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	return restarts && s.Spec.GetSdk() && !s.Pod.GetWatched() && s.Phase() == v1alpha1.Ready && s.ReleasedAt != 0 && time.Unix(0, s.ReleasedAt).After(f.ReportedUpTo)
}

// containerEnded wants positive evidence: a kubelet that has just restarted can report a running container as waiting.
func containerEnded(game corev1.ContainerStatus, id string) bool {
	last := game.LastTerminationState.Terminated
	return game.State.Terminated != nil || game.ContainerID != "" && game.ContainerID != id ||
		game.State.Running == nil && last != nil && last.ContainerID == id
}

// spokeBeforeExit reports whether a process that the kubelet never showed running called Ready or took the server, and
// has exited since.
func spokeBeforeExit(s *agentpb.Server, game corev1.ContainerStatus) bool {
	exit := cmp.Or(game.State.Terminated, game.LastTerminationState.Terminated)
	if exit == nil || !s.Spec.GetSdk() {
		return false
	}
	gone := exit.FinishedAt.Time
	if game.State.Running != nil {
		gone = game.State.Running.StartedAt.Time
	}
	before := func(at int64) bool { return at != 0 && time.Unix(0, at).Before(gone) }
	return before(s.SdkReadyAt) || before(s.Allocation.GetAt())
}

// restart takes in the end of the game's container in a pod that starts another.
//
// The new process has the old one's address. If players may still be dialling that, the whole pod is replaced, since
// they would meet the next caller's players there.
func restart(s *agentpb.Server, game corev1.ContainerStatus, f Facts) {
	exit := cmp.Or(game.State.Terminated, game.LastTerminationState.Terminated)
	how, at := "the game's container was replaced", f.Now
	if game.State.Running != nil {
		at = game.State.Running.StartedAt.Time
	}
	if exit != nil {
		how = describeExit(exit)
		if !exit.FinishedAt.IsZero() {
			at = exit.FinishedAt.Time
		}
	}
	// In a container that is not watched, the new process can call Ready, and be allocated, before this report.
	// The kubelet's times are cut to the second, so the exit lies between at and a second later.
	unseen := !s.Pod.Watched
	calledReady := unseen && s.SdkReadyAt >= at.Add(time.Second).UnixNano()
	ownMatch := unseen && s.Allocation.GetAt() >= at.UnixNano() &&
		(!s.Spec.GetSdk() || calledReady || s.Allocation.GetShared() && s.HandedOutAt >= at.Add(time.Second).UnixNano())
	sinceExit := func(t int64) bool { return s.Pod.ExitedAt != 0 && t >= s.Pod.ExitedAt }
	// A mark from after the exit is for the new process.
	ownMark := ownMatch || sinceExit(s.MarkedAt) || s.MarkedAt >= at.Add(time.Second).UnixNano()
	// A release that follows the exit has not sent the match's players away.
	hadMatch := s.Allocation != nil || marked(s) && !ownMark || sinceExit(s.ReleasedAt) || unseen && s.ReleasedAt >= at.UnixNano()
	clean := exit != nil && exit.ExitCode == 0
	began := max(s.HandedOutAt, s.Allocation.GetAt())
	if !ownMark && s.Phase() != v1alpha1.Allocated { // a mark only confirms an allocation
		began = max(began, s.MarkedAt)
	}
	cutShort := exit != nil && s.Forewarning.About(s.Pod.Uid).Reached(game.Name, exit.StartedAt.Time)
	finished := clean && !cutShort && at.Sub(time.Unix(0, began)) >= f.Quarantine

	if hadMatch && !ownMatch && !finished {
		endByExit(s, clean, how+"; the pod is replaced, so that no player of its match reaches the next", f.Now)
		return
	}
	if s.Restarts++; !ownMark {
		s.MarkedAt = 0
	}
	s.LastExitClean, s.Freed = clean, ""
	s.LastExit, s.Pod.ContainerId, s.Pod.Watched, s.Pod.ExitedAt = how, "", false, 0
	if ownMatch {
		return
	}
	keepPastMatch(s, reasons.Exited, how, f.Now) // any other exit of a match has ended the run
	reset(s)
	s.Qualities, s.HandedOutAt, s.ReleasedAt = nil, 0, 0
	// An earlier Ready may be the old process's, but dropping the new one's would leave it Starting for good.
	if !calledReady && (!unseen || game.State.Running == nil || s.SdkReadyAt < game.State.Running.StartedAt.UnixNano()) {
		s.SdkReadyAt = 0
	}
	enter(s, v1alpha1.Starting, f.Now)
}

// EndIfExitedUnrecorded is for a pod without a record, whose present game began after the journal did. If an earlier
// one may have had a match under a lost journal, its players may be dialling the address, so the run ends.
func EndIfExitedUnrecorded(s *agentpb.Server, pod *corev1.Pod, journalCreated, now time.Time) (ended bool) {
	game := GameStatus(pod, s.GetSpec())
	exit := cmp.Or(game.State.Terminated, game.LastTerminationState.Terminated)
	if exit == nil || !willRestart(s, pod, exit) || !pod.CreationTimestamp.Time.Before(journalCreated) || finished(pod) || pod.DeletionTimestamp != nil {
		return false
	}
	endByExit(s, exit.ExitCode == 0, describeExit(exit)+"; the pod is replaced, since the agent has lost its journal and cannot tell whether it had a match", now)
	return true
}
