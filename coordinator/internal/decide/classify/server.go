// Package classify gives the one answer to what a game server is, and why. It is pure.
package classify

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Server is everything that has been observed of one game server.
type Server struct {
	GS *v1alpha1.GameServer
	// Set is the one that owns the server or is about to adopt it, or nil.
	Set *v1alpha1.GameServerSet
	// Pod is the GameServer's own pod, or nil.
	Pod *corev1.Pod
	// Record is the agent's last record of the pod's run, or nil.
	Record *agentpb.Server
	// Node is the agent's node, NodeState its last report, and Live whether it still reports.
	Node      string
	NodeState *agentpb.NodeState
	Live      bool
	// NodeGone is set once the API server has said that the pod's node does not exist.
	NodeGone bool
	// BootID is the one in the Node's status. That may be stale, so it is set only for a pod that has finished.
	BootID string
}

// ID is the number at the end of the server's name, or -1 if the name is not <set>-<id>.
func (s Server) ID() int {
	text, ok := strings.CutPrefix(s.GS.Name, s.GS.Labels[v1alpha1.LabelSet]+"-")
	id, err := strconv.Atoi(text)
	if !ok || err != nil || id < 0 || strconv.Itoa(id) != text {
		return -1
	}
	return id
}

// Run is the token of the pod's run, or empty.
func (s Server) Run() string {
	if s.Pod == nil {
		return ""
	}
	return s.Pod.Labels[v1alpha1.LabelRun]
}

// Revision is the pod's, or else the last pod's.
func (s Server) Revision() string {
	if s.Pod == nil {
		return s.GS.Status.Revision
	}
	return s.Pod.Labels[v1alpha1.LabelRevision]
}

// Provisional reports whether the pod still waits for an agent's grant to be confirmed.
func (s Server) Provisional() bool {
	return s.Pod != nil && s.Pod.Annotations[v1alpha1.AnnotationProvisional] != ""
}

// Bound reports whether the server has a pod on a node.
func (s Server) Bound() bool { return s.Pod != nil && s.Pod.Spec.NodeName != "" }

// Rejected reports whether the kubelet has turned the pod away before its game could start. That is not the server's run.
func (s Server) Rejected() bool {
	state := s.GS.Status.State
	unused := !s.Record.GetWasReady() && !s.Record.GetWasUsed() && (state == v1alpha1.Pending || state == v1alpha1.Starting)
	return s.Pod != nil && unused && (agentpb.Rejected(s.Pod) || s.Record.Cause().Reason == reasons.PodRejected)
}

// PodWaits reports whether the pod waits for a node, for that node's agent, or to be exchanged. In this version, it cannot have been Ready.
func (s Server) PodWaits() bool {
	return s.Pod != nil && (!s.Bound() || s.Record == nil && s.Provisional() || s.Rejected())
}

// WaitingSince is when a pod that waits was bound, or else created.
func (s Server) WaitingSince() time.Time {
	if c := s.scheduled(); c.Status == corev1.ConditionTrue && !c.LastTransitionTime.IsZero() {
		return c.LastTransitionTime.Time
	}
	return s.Pod.CreationTimestamp.Time
}

// Unschedulable returns kube-scheduler's message if it has refused the pod.
func (s Server) Unschedulable() (string, bool) {
	if s.Pod == nil || s.Bound() {
		return "", false
	}
	c := s.scheduled()
	return c.Message, c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
}

func (s Server) scheduled() corev1.PodCondition {
	for _, c := range s.Pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c
		}
	}
	return corev1.PodCondition{}
}

// EndRecorded reports whether the GameServer records the end of a run that the agent has given up.
func (s Server) EndRecorded() bool {
	return s.Pod != nil && s.GS.Status.State.Ended() && s.GS.Status.Run == s.Run() &&
		(s.Record.GetRetired() != "" || s.Record.Phase().Ended() || s.podOver())
}

func (s Server) podOver() bool {
	migrated, _ := s.migration()
	return s.NodeGone || s.Pod.DeletionTimestamp != nil || s.PodFinished() || migrated != ""
}

// PodFinished reports whether the kubelet has said that the pod runs no more.
func (s Server) PodFinished() bool {
	return s.Pod != nil && (s.Pod.Status.Phase == corev1.PodFailed || s.Pod.Status.Phase == corev1.PodSucceeded)
}

// migration speaks for an agent that cannot: after a reboot the kubelet reports the dead pods before the agent is back.
func (s Server) migration() (state v1alpha1.State, message string) {
	switch {
	case s.Record == nil:
		return agentpb.MachineOf(s.Pod.Annotations).Migration(s.Pod.Spec.NodeName, s.BootID)
	case s.Live:
		return "", ""
	}
	return s.Record.Machine().Migration(s.Pod.Spec.NodeName, s.BootID) // its last word outranks an annotation
}

// State is the freshest word on where the run stands.
func (s Server) State() v1alpha1.State {
	switch {
	case s.Pod == nil && s.Over():
		return s.GS.Status.State
	case s.Pod == nil || s.Rejected():
		return v1alpha1.Pending
	case s.EndRecorded():
		return s.GS.Status.State
	case s.Record.Phase().Ended():
		return s.Record.Phase()
	}
	switch migrated, _ := s.migration(); {
	case migrated != "":
		return migrated
	case s.NodeGone || s.Pod.Status.Phase == corev1.PodFailed:
		return v1alpha1.Unhealthy
	case s.Pod.DeletionTimestamp != nil || s.PodFinished():
		return v1alpha1.Shutdown
	case s.Record != nil && (s.Bound() || s.Record.Phase() != v1alpha1.Starting):
		return s.Record.Phase()
	case s.GS.Status.Run == s.Run() && !s.GS.Status.State.Ended() && !s.PodWaits():
		return s.GS.Status.State
	}
	return v1alpha1.Pending
}

// OneRun reports whether the server gets no second pod.
func (s Server) OneRun() bool {
	return s.GS.Spec.Template != nil || s.Set != nil && s.Set.Spec.Identity == v1alpha1.Unique || s.ID() < 0
}

// Over reports whether a server that lasts one run has had it, by its GameServer's own account.
func (s Server) Over() bool {
	status := &s.GS.Status
	return status.State.Ended() && status.LastEnding != nil && status.LastEnding.Run == status.Run &&
		(s.Pod == nil || s.EndRecorded()) && s.OneRun()
}

// Silent reports whether only an agent could say if the server is in use, and none does.
func (s Server) Silent() bool {
	return s.Pod != nil && (!s.Live || s.Record == nil) && !s.PodWaits() && !s.State().Ended()
}

// InUse reports whether the agent or the user holds the server to be in use.
func (s Server) InUse() bool {
	state := s.State()
	return state.InUse() || s.Pod != nil && !state.Ended() && (s.Record.InUse() || agentpb.Marked(s.GS))
}

// OpsStateByProbe reports whether a service quality set the present opsState.
func (s Server) OpsStateByProbe() bool {
	return strings.HasSuffix(s.GS.Status.OpsStateAuthor, "/"+string(s.GS.Spec.OpsState))
}

// RetryAt is when a server whose runs keep failing may have its next. The first retry is at once.
func RetryAt(status *v1alpha1.GameServerStatus) time.Time {
	if status.Failures < 2 || status.LastEnding == nil {
		return time.Time{}
	}
	return status.LastEnding.Time.Add(min(time.Second<<min(status.Failures-1, 10), 5*time.Minute))
}
