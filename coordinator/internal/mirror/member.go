// Package mirror derives, from what is known of one game server, what its GameServer, its pod's metadata and its
// agent's directives should say. It is pure.
package mirror

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Member is everything known about one id of a set.
type Member struct {
	GS *v1alpha1.GameServer
	// Pod is the GameServer's own pod, or nil.
	Pod *corev1.Pod
	// Server is the agent's last record of the pod's run, or nil.
	Server *agentpb.Server
	// Node is the agent's node, NodeState its last report, and Live whether it still reports.
	Node      string
	NodeState *agentpb.NodeState
	Live      bool
	// NodeGone is set once the API server has said that the pod's node does not exist.
	NodeGone bool
	// BootID is the one in the Node's status. That may be stale, so it is set only for a pod that has finished.
	BootID string
}

// Wishes are what the set wants of a server.
type Wishes struct {
	// Set is nil for a server whose set is gone.
	Set *v1alpha1.GameServerSetSpec
	// Template is the metadata of the pod's revision, or nil if that is unknown.
	Template *v1alpha1.Metadata
	// Container is the game's.
	Container string
	WindDown  string
	// Reason and Message say why a server has no pod.
	Reason, Message string
}

// ID is the number at the end of the server's name, or -1 if the name is not <set>-<id>.
func (m Member) ID() int {
	text, ok := strings.CutPrefix(m.GS.Name, m.GS.Labels[v1alpha1.LabelSet]+"-")
	id, err := strconv.Atoi(text)
	if !ok || err != nil || id < 0 || strconv.Itoa(id) != text {
		return -1
	}
	return id
}

// Run is the token of the pod's run, or empty.
func (m Member) Run() string {
	if m.Pod == nil {
		return ""
	}
	return m.Pod.Labels[v1alpha1.LabelRun]
}

// Revision is the pod's, or else the last pod's.
func (m Member) Revision() string {
	if m.Pod == nil {
		return m.GS.Status.Revision
	}
	return m.Pod.Labels[v1alpha1.LabelRevision]
}

// Provisional reports whether the pod still waits for an agent's grant to be confirmed.
func (m Member) Provisional() bool {
	return m.Pod != nil && m.Pod.Annotations[v1alpha1.AnnotationProvisional] != ""
}

// Unborn reports whether the pod, in exactly this version, cannot have been Ready.
func (m Member) Unborn() bool {
	return m.Pod != nil && (m.Pod.Spec.NodeName == "" || m.Server == nil && m.Provisional())
}

// Committed reports whether the GameServer records the end of a run that the agent has given up.
func (m Member) Committed() bool {
	return m.Pod != nil && m.GS.Status.State.Ended() && m.GS.Status.Run == m.Run() &&
		(m.Server.GetRetired() != "" || m.Server.Phase().Ended() || m.podOver())
}

func (m Member) podOver() bool {
	migrated, _ := m.migration()
	return m.NodeGone || m.Pod.DeletionTimestamp != nil || m.Finished() || migrated != ""
}

// Finished reports whether the kubelet has said that the pod runs no more.
func (m Member) Finished() bool {
	return m.Pod != nil && (m.Pod.Status.Phase == corev1.PodFailed || m.Pod.Status.Phase == corev1.PodSucceeded)
}

// migration speaks for an agent that cannot: after a reboot the kubelet reports the dead pods before the agent is back.
func (m Member) migration() (state v1alpha1.State, message string) {
	switch {
	case m.Server == nil:
		return agentpb.MachineOf(m.Pod.Annotations).Migration(m.Pod.Spec.NodeName, m.BootID)
	case m.Live:
		return "", ""
	}
	return m.Server.Machine().Migration(m.Pod.Spec.NodeName, m.BootID) // its last word outranks an annotation
}

// State is the freshest word on where the run stands.
func (m Member) State() v1alpha1.State {
	switch {
	case m.Pod == nil:
		return v1alpha1.Pending
	case m.Committed():
		return m.GS.Status.State
	case m.Server.Phase().Ended():
		return m.Server.Phase()
	}
	switch migrated, _ := m.migration(); {
	case migrated != "":
		return migrated
	case m.NodeGone || m.Pod.Status.Phase == corev1.PodFailed:
		return v1alpha1.Unhealthy
	case m.Pod.DeletionTimestamp != nil || m.Finished():
		return v1alpha1.Shutdown
	case m.Server != nil:
		return m.Server.Phase()
	case m.GS.Status.Run == m.Run() && !m.GS.Status.State.Ended() && !m.Unborn():
		return m.GS.Status.State
	}
	return v1alpha1.Pending
}

// Silent reports whether only an agent could say if the server is in use, and none does.
func (m Member) Silent() bool {
	return m.Pod != nil && (!m.Live || m.Server == nil) && !m.Unborn() && !m.State().Ended()
}

// InUse reports whether the agent or the user holds the server to be in use.
func (m Member) InUse() bool {
	state := m.State()
	return state.InUse() || m.Pod != nil && !state.Ended() && (m.Server.InUse() || m.GS.Spec.OpsState == v1alpha1.OpsAllocated)
}

// Spent reports whether autoscaling should remove a WaitToBeDeleted server by itself, there being no replicas for
// anybody to lower. A probe's word counts only after a match, or each new server would be found idle and replaced.
func (m Member) Spent() bool {
	return m.GS.Spec.OpsState == v1alpha1.OpsWaitToBeDeleted && !m.InUse() && !m.Silent() && (!byProbe(m.GS) || m.Server.GetWasUsed())
}

// Unschedulable returns kube-scheduler's message if it has refused the pod.
func (m Member) Unschedulable() (string, bool) {
	if m.Pod == nil || m.Pod.Spec.NodeName != "" {
		return "", false
	}
	for _, c := range m.Pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return c.Message, true
		}
	}
	return "", false
}

// RetryAt is when a server whose runs keep failing may have its next. The first retry is at once.
func RetryAt(status *v1alpha1.GameServerStatus) time.Time {
	if status.Failures < 2 || status.LastEnding == nil {
		return time.Time{}
	}
	return status.LastEnding.Time.Add(min(time.Second<<min(status.Failures-1, 10), 5*time.Minute))
}
