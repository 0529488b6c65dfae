package classify

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Verdict is what a server is.
type Verdict struct {
	Class v1alpha1.Class
	// Cause is empty for a server that nothing is wrong with.
	reasons.Cause
	// Fault is evidence that the server's revision does not start. It lasts from one failed run to the next.
	Fault reasons.Cause
	// Joinable says that callers can be sent to a server in use.
	Joinable bool
	// Until is when time alone will change the verdict, or zero.
	Until time.Time
}

// Classify says what a server is, and why.
func Classify(s Server, now time.Time) Verdict {
	v := classify(s, now)
	if v.Class == v1alpha1.ClassEnding || v.Class == v1alpha1.ClassStarting || v.Class == v1alpha1.ClassFailing {
		v.Fault = cmp.Or(v.Fault, keepsEnding(s))
	}
	if v.Class == v1alpha1.ClassStarting && v.Fault.Reason != "" {
		v.Class, v.Cause = v1alpha1.ClassFailing, v.Fault
	}
	v.Cause = cmp.Or(v.Cause, s.FailedAction())
	return v
}

// FailedAction is what Berth has failed to do for the server, or empty.
func (s Server) FailedAction() reasons.Cause {
	if c := meta.FindStatusCondition(s.GS.Status.Conditions, v1alpha1.ConditionActionFailed); c != nil {
		return reasons.Cause{Reason: reasons.Reason(c.Reason), Message: c.Message}
	}
	return reasons.Cause{}
}

func verdict(class v1alpha1.Class, reason reasons.Reason, message string) Verdict {
	return Verdict{Class: class, Cause: reasons.Cause{Reason: reason, Message: message}}
}

func classify(s Server, now time.Time) Verdict {
	state, retired := s.State(), s.Record.RetiredFor()
	switch {
	case state.Ended():
		return Verdict{Class: v1alpha1.ClassEnding, Cause: ending(s)}
	case s.GS.Spec.OpsState == v1alpha1.OpsKill:
		return verdict(v1alpha1.ClassEnding, reasons.Killed, "its opsState is Kill")
	case s.Pod == nil:
		return withoutPod(s, now)
	case s.Rejected():
		return verdict(v1alpha1.ClassFailing, reasons.PodRejected, "the kubelet on "+s.Pod.Spec.NodeName+" turned the pod away, since another got its room first")
	case s.InUse():
		return inUse(s, now)
	case s.Silent():
		return Verdict{Class: v1alpha1.ClassSilent, Cause: silence(s)}
	case retired != "" && retired != reasons.InPlaceUpdate:
		return verdict(v1alpha1.ClassEnding, reasons.Retired, "it is being taken away, for "+string(retired))
	case state != v1alpha1.Ready || retired != "":
		return starting(s, now)
	}
	if why := withheld(s); why.Reason != "" {
		return Verdict{Class: v1alpha1.ClassWithheld, Cause: why}
	}
	if s.NodeState.GetClosed() != "" {
		return verdict(v1alpha1.ClassAllocatable, reasons.NodeDrain, "its node is draining, so it is the last choice until it is replaced")
	}
	if s.Record.GetAddressOutdatedAt() != 0 {
		return verdict(v1alpha1.ClassAllocatable, reasons.Migrated, "its node advertises a new address, which only a new pod can have in "+v1alpha1.EnvAddress+"; the old one is still the node's")
	}
	return Verdict{Class: v1alpha1.ClassAllocatable}
}

func ending(s Server) reasons.Cause {
	if s.Pod == nil || s.EndRecorded() {
		return reasons.Cause{Reason: s.GS.Status.Reason, Message: s.GS.Status.Message}
	}
	reason, message := reasons.PodFailed, cmp.Or(s.Pod.Status.Message, "the pod failed")
	switch migrated, why := s.migration(); {
	case s.Record.Phase().Ended():
		return s.Record.Cause()
	case migrated != "":
		reason, message = reasons.Migrated, why
	case s.NodeGone:
		reason, message = reasons.NodeDeleted, "node "+s.Pod.Spec.NodeName+" was deleted"
	case s.Pod.DeletionTimestamp != nil && s.Record.RetiredFor() == reasons.Evicted:
		reason, message = reasons.Evicted, "the idle server was evicted"
	case s.Pod.DeletionTimestamp != nil:
		reason, message = reasons.PodDeleted, "the pod was deleted"
	case s.Pod.Status.Phase == corev1.PodSucceeded:
		reason, message = reasons.Exited, "the game exited with code 0"
	}
	return reasons.Cause{Reason: reason, Message: message}
}

// withoutPod takes from the status why the last try gave the server no pod, which only the leader has seen for itself.
func withoutPod(s Server, now time.Time) Verdict {
	switch status := &s.GS.Status; {
	case status.Run != "":
		return verdict(v1alpha1.ClassEnding, reasons.PodDeleted, "the pod is gone")
	case s.Set == nil && s.GS.Spec.Template == nil:
		return verdict(v1alpha1.ClassFailing, reasons.NoSet, "it has no template of its own, and belongs to no set")
	case status.Reason == reasons.PreviousPod:
		return verdict(v1alpha1.ClassEnding, status.Reason, status.Message)
	case status.Reason != "" && status.Reason != keepsEnding(s).Reason:
		return verdict(v1alpha1.ClassFailing, status.Reason, status.Message)
	case now.Before(RetryAt(status)):
		v := verdict(v1alpha1.ClassFailing, reasons.BackOff, fmt.Sprintf("%d runs in a row ended early; the last: %s", status.Failures, status.LastEnding.Message))
		v.Until = RetryAt(status)
		return v
	}
	return Verdict{Class: v1alpha1.ClassStarting}
}

func keepsEnding(s Server) reasons.Cause {
	if last := s.GS.Status.LastEnding; s.GS.Status.Failures > 1 && last != nil && last.Revision == s.Revision() {
		return reasons.Cause{Reason: last.Reason, Message: "it keeps ending early: " + last.Message}
	}
	return reasons.Cause{}
}

func inUse(s Server, now time.Time) Verdict {
	v := Verdict{Class: v1alpha1.ClassInUse, Cause: s.Record.Cause(), Joinable: !s.Silent() && withheld(s).Reason == ""}
	switch update := s.InPlaceUpdate(now); {
	case s.Silent():
		v.Cause = silence(s)
	case s.Record.Unclaimed() != "":
		v.Cause, _ = agentpb.TakeBack(s.Record.Unclaimed())
	case s.Record.GetConflict() != "":
		v.Cause = reasons.Cause{Reason: reasons.PortConflict, Message: s.Record.GetConflict()}
	case update.Stuck != nil:
		v.Cause = reasons.Cause{Reason: reasons.Reason(update.Stuck.Reason), Message: update.Stuck.Message}
		v.Fault = v.Cause
	case update.Pending:
		v.Cause = replacingImages
	}
	return v
}

var replacingImages = reasons.Cause{Reason: reasons.InPlaceUpdate, Message: "the pod's images are being replaced"}

func silence(s Server) reasons.Cause {
	return reasons.Cause{Reason: reasons.AgentSilent, Message: "the agent on node " + s.Pod.Spec.NodeName + " does not report; this status is the last that was heard"}
}

func paused(s Server) reasons.Cause {
	if why := s.NodeState.GetPaused(); why != "" {
		return reasons.Cause{Reason: reasons.NodePaused, Message: "node " + s.Node + " hands out nothing: " + why}
	}
	return reasons.Cause{}
}

// SlowAfter is how long a server of a set, which may be nil, can be starting normally.
func SlowAfter(set *v1alpha1.GameServerSet) time.Duration {
	if set == nil || set.Status.StartupSeconds == 0 {
		return 2 * time.Minute
	}
	return max(time.Minute, 3*time.Duration(set.Status.StartupSeconds)*time.Second)
}

// StartingSince is when a server that has a pod and is not Ready began to start.
func (s Server) StartingSince() time.Time {
	if s.Record == nil {
		return s.WaitingSince()
	}
	return time.Unix(0, s.Record.GetStateSince())
}

func starting(s Server, now time.Time) Verdict {
	v := Verdict{Class: v1alpha1.ClassStarting, Fault: s.Record.Cause()}
	update := s.InPlaceUpdate(now)
	if stuck := update.Stuck; stuck != nil {
		v.Fault = cmp.Or(v.Fault, reasons.Cause{Reason: reasons.Reason(stuck.Reason), Message: stuck.Message})
	}
	message, refused := s.Unschedulable()
	switch status := &s.GS.Status; {
	case refused && status.Reason != "" && status.Run == s.Run():
		return verdict(v1alpha1.ClassFailing, status.Reason, status.Message)
	case refused:
		return verdict(v1alpha1.ClassFailing, reasons.Unschedulable, message)
	case v.Fault.Reason != "":
		return v
	case s.Bound() && s.NodeState.GetPaused() != "":
		return Verdict{Class: v1alpha1.ClassFailing, Cause: paused(s)}
	case s.Bound() && !s.Live:
		v.Cause = silence(s)
	case s.Record.GetSpec().GetStatusFile() && !s.Record.GetHasStatusFile():
		v.Cause = reasons.Cause{Reason: reasons.StatusFileUnwritten, Message: "the agent on node " + s.Node + " has not written its status file: the agent needs an upgrade, or its disk is full"}
	case s.Record.RetiredFor() == reasons.InPlaceUpdate:
		v.Cause = replacingImages
	}
	if s.State() == v1alpha1.Ready { // the kubelet has yet to begin an update in place, or may have
		v.Until = update.Until
		return v
	}
	limit := SlowAfter(s.Set)
	if slow := s.StartingSince().Add(limit); now.Before(slow) {
		v.Until = slow
		return v
	}
	v.Class = v1alpha1.ClassFailing
	if v.Reason != reasons.AgentSilent && v.Reason != reasons.StatusFileUnwritten {
		v.Cause = reasons.Cause{Reason: reasons.SlowStart, Message: fmt.Sprintf("it has not become Ready in %s", limit)}
	}
	return v
}

var withheldBecause = map[reasons.Reason]string{
	reasons.Retired:             "it is being removed or updated",
	reasons.Unconfirmed:         "its agent has not yet heard from the coordinator",
	reasons.OpsState:            "its opsState is not None",
	reasons.NodeDrain:           "its node is draining",
	reasons.AddressMissing:      "its address is missing from its node",
	reasons.Migrated:            "its node no longer has its address, and only a new pod can have the new one in " + v1alpha1.EnvAddress,
	reasons.Exited:              "its game has exited",
	reasons.RelayLost:           "its relay has stopped, or does not reach the agent",
	reasons.RelayRestarted:      "its relay has restarted, which ended the game's watch, so only a new pod is sure to hear of a match",
	reasons.MayHaveExited:       "its game may have exited, which the kubelet would report within seconds",
	reasons.Unprobed:            "a probe that can find players is overdue, as after a restart of its agent",
	reasons.PodFailed:           "Kubernetes is stopping its game",
	reasons.NotReady:            "its pod is not ready",
	reasons.NotListedByKubelet:  "the kubelet does not list its pod",
	reasons.StatusFileUnwritten: "its status file cannot be written: the disk of the agent's state folder may be full",
	reasons.StatusFileLost:      "its status file was deleted from its node",
	reasons.JournalLost:         "it may be in use",
}

func withheld(s Server) reasons.Cause {
	// A silent kubelet makes a pod look unready and unlisted, so the node's pause says more than those.
	symptom := func(why reasons.Reason) bool { return why == reasons.NotReady || why == reasons.NotListedByKubelet }
	if why := s.Record.WithheldFor(); why != "" && (!symptom(why) || s.NodeState.GetPaused() == "") {
		return reasons.Cause{Reason: why, Message: withheldBecause[why]}
	}
	return paused(s)
}
