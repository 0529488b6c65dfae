// Package status derives, from what is known of one game server, what its GameServer, its pod's metadata and its
// agent's directives should say. It is pure.
package status

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
)

// shortRun is the life under which a run that nobody used counts as a failure.
const shortRun = time.Minute

// Desired is what a server should be, beside what has been observed of it.
type Desired struct {
	lifecycle.Intent
	// Spec is that of the pod's revision, or nil if that is unknown.
	Spec *v1alpha1.ServerSpec
	// Qualities are those of the pod's revision, if Spec is known.
	Qualities []v1alpha1.ServiceQuality
	// Updating says that the pod does not yet run all of that revision's images, so those qualities are not yet for it.
	Updating bool
	// Revision is that of a run which has no pod yet.
	Revision string
	// Failure is the last action on the server that failed, until one succeeds.
	Failure reasons.Cause
}

// GameServer returns what the GameServer should be now.
func GameServer(s classify.Server, d Desired, now time.Time) *v1alpha1.GameServer {
	s.GS = s.GS.DeepCopy()
	gs, status := s.GS, &s.GS.Status
	dropOvertakenRelease(s)
	setFailure(status, d.Failure, now)
	if status.Run != "" && status.Run != s.Run() {
		closeRun(s, now)
	}
	if s.Pod == nil && s.Over() {
		return classified(s, classify.Classify(s, now), now)
	}
	if s.Record.GetRestarts() > status.Restarts {
		// A mark that the agent heard of only after the exit, or not yet, is for the new process.
		lapsed := status.OpsState == v1alpha1.OpsAllocated && s.Record.OpsState() != v1alpha1.OpsAllocated
		endMatch(s, lapsed || s.OpsStateByProbe())
		status.LastEnding = &v1alpha1.Ending{
			Reason: reasons.ContainerRestarted, Message: s.Record.GetLastExit(), FormerState: status.State,
			NodeName: s.Node, Revision: s.Revision(), Time: second(now),
		}
	}
	if s.Record.GetWasUsed() {
		status.Failures = 0
	}
	state, known := s.State(), s.Record != nil && !blank(s.Record)
	if known && !state.Ended() {
		applyQualities(s, d, now)
	}
	// The message of a wait holds changing counts, so it stays for as long as its reason does.
	if !s.Bound() && !state.Ended() && d.Wait.Reason != status.Reason {
		status.Reason, status.Message = d.Wait.Reason, d.Wait.Message
	}
	if s.PodWaits() && !state.Ended() {
		status.Run = s.Run()
	}
	verdict, former := classify.Classify(s, now), status.State

	status.Run, status.Revision, status.State = s.Run(), s.Revision(), state
	if d.Order.Holds(s) || s.Pod != nil && !state.Ended() {
		status.NextRevision = ""
		if d.Order.Holds(s) && d.Order.Revision != status.Revision {
			status.NextRevision = d.Order.Revision
		}
	}
	if known {
		copyRecord(status, s)
	} else if s.Pod == nil || s.PodWaits() {
		status.OpsState = gs.Spec.OpsState
	} else if former == v1alpha1.Reserved && state != former { // or the reservation would be recalled as a match
		status.AllocationID, status.AllocatedTime, status.ReservedUntil = "", nil, nil
	}
	if state.Ended() {
		recordEnding(s, verdict.Cause, cmp.Or(v1alpha1.State(s.Record.GetFormerState()), former), now)
	}
	applyMetadata(s, d)
	return classified(s, verdict, now)
}

// Ended returns the GameServer that records the end of a run which its agent has retired for an order.
func Ended(s classify.Server, d Desired, now time.Time) *v1alpha1.GameServer {
	s.GS = GameServer(s, d, now)
	if status := &s.GS.Status; !status.State.Ended() {
		recordEnding(s, d.Order.Cause, status.State, now)
		if status.State = v1alpha1.Shutdown; d.Order.Reason == reasons.StartTimeout {
			status.State = v1alpha1.Unhealthy
		}
		classified(s, classify.Verdict{Class: v1alpha1.ClassEnding, Cause: d.Order.Cause}, now)
	}
	return s.GS
}

// closeRun takes in that the pod of the status's run is gone.
func closeRun(s classify.Server, now time.Time) {
	status := &s.GS.Status
	gone := reasons.Cause{Reason: reasons.PodDeleted, Message: "the pod is gone"}
	recordEnding(s, gone, status.State, now)
	if s.Pod == nil && s.OneRun() && recorded(status) {
		if !status.State.Ended() {
			status.State, status.Reason, status.Message = v1alpha1.Shutdown, gone.Reason, gone.Message
		}
		return
	}
	endMatch(s, true)
	*status = v1alpha1.GameServerStatus{
		Revision: status.Revision, NextRevision: status.NextRevision, LastEnding: status.LastEnding, Failures: status.Failures,
		RunLabels: status.RunLabels, RunAnnotations: status.RunAnnotations, OpsStateAuthor: status.OpsStateAuthor, Conditions: status.Conditions,
	}
}

// endMatch drops what held only for the game that has gone. Maintaining and the priorities stay.
func endMatch(s classify.Server, unmark bool) {
	gs := s.GS
	if ops := gs.Spec.OpsState; ops == v1alpha1.OpsAllocated && unmark || ops == v1alpha1.OpsWaitToBeDeleted && s.OpsStateByProbe() {
		gs.Spec.OpsState, gs.Status.OpsStateAuthor = v1alpha1.OpsNone, ""
	}
	if !s.OpsStateByProbe() {
		gs.Status.OpsStateAuthor = ""
	}
	gs.Status.ServiceQualitiesConditions, gs.Status.OpsStateBeneath = nil, ""
}

func recorded(status *v1alpha1.GameServerStatus) bool {
	return status.LastEnding != nil && status.LastEnding.Run == status.Run
}

// failures are the endings that, soon after a start, count against the next.
var failures = []reasons.Reason{
	reasons.Exited, reasons.Crashed, reasons.SDKShutdown, reasons.HealthFailed, reasons.StartTimeout,
	reasons.PodFailed, reasons.PortConflict, reasons.PortRefused, reasons.RelayRestarted,
}

// recordEnding keeps a run's first ending. A waiting pod that is exchanged for a better one ends no game.
func recordEnding(s classify.Server, why reasons.Cause, former v1alpha1.State, now time.Time) {
	status := &s.GS.Status
	if recorded(status) || why.Reason == reasons.PodDeleted && (former == v1alpha1.Pending || status.NodeName == "") {
		return
	}
	switch {
	case !slices.Contains(failures, why.Reason) || s.Record.GetWasUsed() || former.InUse():
	case s.Record.GetWasReady() && now.Sub(s.Pod.CreationTimestamp.Time) >= shortRun:
		status.Failures = 0
	case status.LastEnding != nil && status.LastEnding.Revision != status.Revision:
		status.Failures = 1
	default:
		status.Failures++
	}
	status.LastEnding = &v1alpha1.Ending{
		Run: status.Run, Reason: why.Reason, Message: why.Message, FormerState: former, NodeName: status.NodeName, Revision: status.Revision, Time: second(now),
	}
}

func copyRecord(status *v1alpha1.GameServerStatus, s classify.Server) {
	r := s.Record
	status.NodeName, status.Address, status.Ports, status.OpsState = s.Node, r.GetAddress(), r.GetSpec().PublicPorts(), r.ShownOpsState()
	status.Restarts = r.GetRestarts()
	// Leaving the pod's addresses out while it starts saves a write for each server.
	addresses := s.NodeState.GetAddresses()
	if r.GetWasReady() || r.GetWasUsed() {
		addresses = r.AllAddresses(s.NodeState)
	}
	status.Addresses = nil
	for _, a := range addresses {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeAddressType(a.GetType()), Address: a.GetAddress()})
	}
	status.Counters, status.Lists = map[string]v1alpha1.Counter{}, map[string]v1alpha1.List{}
	for name, c := range r.GetCounters() {
		status.Counters[name] = v1alpha1.Counter{Count: c.GetCount(), Capacity: c.GetCapacity()}
	}
	for name, l := range r.GetLists() {
		status.Lists[name] = v1alpha1.List{Capacity: l.GetCapacity(), Values: l.GetValues()}
	}
	a := r.GetAllocation()
	status.AllocationID, status.AllocatedTime, status.ReservedUntil = a.GetId(), stamp(a.GetAt()), stamp(a.GetReservedUntil())
	status.WindDown = windDown(r)
}

func windDown(r *agentpb.Server) *v1alpha1.WindDown {
	if w := r.GetWindDown(); w != nil {
		return &v1alpha1.WindDown{Reason: reasons.Reason(w.GetReason()), Deadline: stamp(w.GetDeadline())}
	}
	return nil
}

func classified(s classify.Server, v classify.Verdict, now time.Time) *v1alpha1.GameServer {
	status := &s.GS.Status
	status.Class, status.Reason, status.Message = v.Class, v.Reason, v.Message
	c := metav1.Condition{Type: v1alpha1.ConditionAllocatable, Status: metav1.ConditionFalse, Reason: string(status.State), LastTransitionTime: second(now)}
	switch {
	case v.Class == v1alpha1.ClassAllocatable:
		c.Status = metav1.ConditionTrue
	case status.State == v1alpha1.Ready:
		c.Reason, c.Message = string(cmp.Or(v.Reason, reasons.OpsState)), v.Message
	}
	meta.SetStatusCondition(&status.Conditions, c)
	return s.GS
}

func setFailure(status *v1alpha1.GameServerStatus, why reasons.Cause, now time.Time) {
	if why.Reason == "" {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionActionFailed)
		return
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionActionFailed, Status: metav1.ConditionTrue, Reason: string(why.Reason), Message: why.Message, LastTransitionTime: second(now),
	})
}

// second cuts a time to what the API server stores, so that an unchanged status compares equal.
func second(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func stamp(nanos int64) *metav1.Time {
	if nanos == 0 {
		return nil
	}
	return new(second(time.Unix(0, nanos)))
}
