package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// shortRun is the life under which a run that nobody used counts as a failure.
const shortRun = time.Minute

// GameServer returns what the GameServer should be now.
func GameServer(m Member, w Wishes, now time.Time) *v1alpha1.GameServer {
	gs := m.GS.DeepCopy()
	status := &gs.Status
	if status.Run != "" && status.Run != m.Run() {
		recordEnding(status, v1alpha1.Ending{Reason: v1alpha1.ReasonPodDeleted, Message: "the pod is gone", FormerState: status.State}, now)
		endMatch(gs)
		*status = v1alpha1.GameServerStatus{
			Revision: status.Revision, NextRevision: status.NextRevision, LastEnding: status.LastEnding, Failures: status.Failures,
			RunLabels: status.RunLabels, RunAnnotations: status.RunAnnotations, OpsStateAuthor: status.OpsStateAuthor, Conditions: status.Conditions,
		}
	}
	if m.Server.GetRestarts() > status.Restarts {
		endMatch(gs)
		status.LastEnding = &v1alpha1.Ending{
			Reason: "ContainerRestarted", Message: m.Server.GetLastExit(), FormerState: status.State,
			NodeName: m.Node, Revision: m.Revision(), Time: second(now),
		}
	}
	if m.Server != nil && !blank(m.Server) { // a count that falls has been lost, and is no restart
		status.Restarts = m.Server.GetRestarts()
	}
	former := status.State
	status.Run, status.Revision, status.State = m.Run(), m.Revision(), m.State()
	if wasOnlyLate(m, status) {
		status.LastEnding = nil
	}
	if m.Pod != nil && status.NextRevision == status.Revision {
		status.NextRevision = ""
	}
	if m.Server != nil && !blank(m.Server) {
		copyRecord(status, m)
	} else if m.Pod == nil || m.Unborn() {
		status.OpsState = gs.Spec.OpsState
	}
	if !m.Committed() {
		r, text := explain(m, w, status, now)
		status.Reason, status.Message = reasons.Reason(r), text
		if status.State.Ended() {
			countFailure(status, m, now)
			recordEnding(status, v1alpha1.Ending{
				Reason: status.Reason, Message: status.Message, FormerState: cmp.Or(v1alpha1.State(m.Server.GetFormerState()), former),
			}, now)
		}
	}
	if m.Server.GetWasUsed() {
		status.Failures = 0
	}
	if m.Server != nil && !blank(m.Server) && !status.State.Ended() && w.Set != nil {
		applyQualities(gs, m.Server, w.Set.ServiceQualities, now)
	}
	applyMetadata(gs, m, w)
	meta.SetStatusCondition(&status.Conditions, allocatable(m, status, now))
	return gs
}

// Retired returns the GameServer that commits the end of a retired run.
func Retired(m Member, w Wishes, reason, message string, now time.Time) *v1alpha1.GameServer {
	gs := GameServer(m, w, now)
	if status := &gs.Status; !status.State.Ended() {
		recordEnding(status, v1alpha1.Ending{Reason: reasons.Reason(reason), Message: message, FormerState: status.State}, now)
		status.State, status.Reason, status.Message = v1alpha1.Shutdown, reasons.Reason(reason), message
		meta.SetStatusCondition(&status.Conditions, allocatable(m, status, now))
	}
	return gs
}

// endMatch drops what held only for the game that has gone. Maintaining and the priorities stay.
func endMatch(gs *v1alpha1.GameServer) {
	if ops := gs.Spec.OpsState; ops == v1alpha1.OpsAllocated || ops == v1alpha1.OpsWaitToBeDeleted && byProbe(gs) {
		gs.Spec.OpsState, gs.Status.OpsStateAuthor = v1alpha1.OpsNone, ""
	}
	gs.Status.ServiceQualitiesConditions = nil
}

func recorded(status *v1alpha1.GameServerStatus) bool {
	return status.LastEnding != nil && status.LastEnding.Run == status.Run
}

// wasOnlyLate reports whether a run that its agent still holds was recorded as having lost its pod while it started.
// A GameServer is created before its pod, and a former leader that has yet to step down can look in between.
// Left in place, that record would keep out the run's real ending.
func wasOnlyLate(m Member, status *v1alpha1.GameServerStatus) bool {
	return m.Live && m.Server != nil && !status.State.Ended() && recorded(status) &&
		status.LastEnding.Reason == v1alpha1.ReasonPodDeleted && status.LastEnding.FormerState == v1alpha1.Starting
}

func recordEnding(status *v1alpha1.GameServerStatus, ending v1alpha1.Ending, now time.Time) {
	// A waiting pod that is exchanged for a better one ends no game.
	unborn := ending.Reason == v1alpha1.ReasonPodDeleted && status.NodeName == ""
	if !recorded(status) && !unborn {
		ending.Run, ending.NodeName, ending.Revision, ending.Time = status.Run, status.NodeName, status.Revision, second(now)
		status.LastEnding = &ending
	}
}

func countFailure(status *v1alpha1.GameServerStatus, m Member, now time.Time) {
	own := []reasons.Reason{
		v1alpha1.ReasonExited, v1alpha1.ReasonCrashed, v1alpha1.ReasonSDKShutdown, v1alpha1.ReasonHealthFailed,
		v1alpha1.ReasonPodFailed, v1alpha1.ReasonPortConflict, v1alpha1.ReasonPortRefused,
	}
	switch {
	case recorded(status) || !slices.Contains(own, status.Reason):
	case m.Server.GetWasReady() && now.Sub(m.Pod.CreationTimestamp.Time) >= shortRun:
		status.Failures = 0
	case status.LastEnding != nil && status.LastEnding.Revision != status.Revision:
		status.Failures = 1
	default:
		status.Failures++
	}
}

func copyRecord(status *v1alpha1.GameServerStatus, m Member) {
	s := m.Server
	status.NodeName, status.Address, status.Ports, status.OpsState = m.Node, s.GetAddress(), s.GetSpec().PublicPorts(), s.OpsState()
	// Leaving the pod's addresses out while it starts saves a write for each server.
	addresses := m.NodeState.GetAddresses()
	if s.GetWasReady() || s.GetWasUsed() {
		addresses = s.AllAddresses(m.NodeState)
	}
	status.Addresses = nil
	for _, a := range addresses {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeAddressType(a.GetType()), Address: a.GetAddress()})
	}
	status.Counters, status.Lists = map[string]v1alpha1.Counter{}, map[string]v1alpha1.List{}
	for name, c := range s.GetCounters() {
		status.Counters[name] = v1alpha1.Counter{Count: c.GetCount(), Capacity: c.GetCapacity()}
	}
	for name, l := range s.GetLists() {
		status.Lists[name] = v1alpha1.List{Capacity: l.GetCapacity(), Values: l.GetValues()}
	}
	a := s.GetAllocation()
	status.AllocationID, status.AllocatedTime, status.ReservedUntil = a.GetId(), stamp(a.GetAt()), stamp(a.GetReservedUntil())
	status.WindDown = windDown(s)
}

func windDown(s *agentpb.Server) *v1alpha1.WindDown {
	if w := s.GetWindDown(); w != nil {
		return &v1alpha1.WindDown{Reason: reasons.Reason(w.GetReason()), Deadline: stamp(w.GetDeadline())}
	}
	return nil
}

// explain keeps the message for as long as a reason stands where the message holds changing counts.
func explain(m Member, w Wishes, status *v1alpha1.GameServerStatus, now time.Time) (reason, message string) {
	refusal, refused := m.Unschedulable()
	switch {
	case m.Pod == nil && w.Set == nil:
		return "NoSet", "only a GameServerSet starts servers, and this one belongs to none"
	case m.Pod == nil && w.Reason == "" && now.Before(RetryAt(status)):
		return v1alpha1.ReasonBackOff, fmt.Sprintf("%d runs in a row ended early; the last: %s", status.Failures, status.LastEnding.Message)
	case m.Pod == nil && w.Reason == string(status.Reason):
		return string(status.Reason), status.Message
	case m.Pod == nil:
		return w.Reason, w.Message
	case m.Server.Phase().Ended():
		return m.Server.GetReason(), m.Server.GetMessage()
	}
	switch migrated, why := m.migration(); {
	case migrated != "":
		return v1alpha1.ReasonMigrated, why
	case m.NodeGone:
		return v1alpha1.ReasonNodeDeleted, "node " + m.Pod.Spec.NodeName + " was deleted"
	case m.Pod.DeletionTimestamp != nil && m.Server.GetRetired() == v1alpha1.ReasonEvicted:
		return v1alpha1.ReasonEvicted, "the idle server was evicted"
	case m.Pod.DeletionTimestamp != nil:
		return v1alpha1.ReasonPodDeleted, "the pod was deleted"
	case m.Pod.Status.Phase == corev1.PodSucceeded:
		return v1alpha1.ReasonExited, "the game exited with code 0"
	case m.Pod.Status.Phase == corev1.PodFailed:
		return v1alpha1.ReasonPodFailed, cmp.Or(m.Pod.Status.Message, "the pod failed")
	case refused && w.Reason != "":
		return w.Reason, w.Message
	case refused:
		return v1alpha1.ReasonUnschedulable, refusal
	case m.Pod.Spec.NodeName != "" && !m.Live:
		return v1alpha1.ReasonAgentSilent, "the agent on node " + m.Pod.Spec.NodeName + " does not report; this status is the last that was heard"
	case m.Server.GetConflict() != "":
		return v1alpha1.ReasonPortConflict, m.Server.GetConflict()
	case m.Server.GetRetired() == v1alpha1.ReasonInPlaceUpdate && m.Server.GetReason() == "":
		return v1alpha1.ReasonInPlaceUpdate, "the pod's images are being replaced"
	}
	return m.Server.GetReason(), m.Server.GetMessage()
}

var withheldBecause = map[string]string{
	"Retired":                  "it is being removed or updated",
	"Unconfirmed":              "its agent has not yet heard from the coordinator",
	"OpsState":                 "its opsState is not None",
	v1alpha1.ReasonNodeDrain:   "its node is draining",
	"AddressMissing":           "its address is missing from its node",
	v1alpha1.ReasonExited:      "its game has exited",
	"RelayLost":                "its relay has lost its socket, and does not reach the agent",
	"MayHaveExited":            "its game may have exited, which the kubelet would report within seconds",
	"NotReady":                 "its pod is not ready",
	"NotListedByKubelet":       "the kubelet does not list its pod",
	v1alpha1.ReasonJournalLost: "it may be in use",
}

func allocatable(m Member, status *v1alpha1.GameServerStatus, now time.Time) metav1.Condition {
	c := metav1.Condition{Type: v1alpha1.ConditionAllocatable, Status: metav1.ConditionFalse, Reason: string(status.State), LastTransitionTime: second(now)}
	switch withheld := m.Server.GetWithheld(); {
	case status.State != v1alpha1.Ready:
	case m.Silent():
		c.Reason, c.Message = v1alpha1.ReasonAgentSilent, "its node's agent does not report"
	case withheld != "":
		c.Reason, c.Message = withheld, withheldBecause[withheld]
	default:
		c.Status = metav1.ConditionTrue
	}
	return c
}

// second cuts a time to what the API server stores, so that an unchanged status compares equal.
func second(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func stamp(nanos int64) *metav1.Time {
	if nanos == 0 {
		return nil
	}
	return new(second(time.Unix(0, nanos)))
}
