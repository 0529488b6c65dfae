package agentpb

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/v1alpha1"
)

// KubeletLag is a generous time for the kubelet to notice an exit or a change of a pod, and to report it.
const KubeletLag = 10 * time.Second

// AnnotationReplacing on a pod maps each container that an update in place restarts to its id before, as JSON.
const AnnotationReplacing = "berth.dev/replacing"

// RunOf reads back from a pod's annotations the run that it was built for. One that is spoiled reads as an empty run.
func RunOf(annotations map[string]string) *RunSpec {
	run := &RunSpec{}
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(annotations[v1alpha1.AnnotationRunSpec]), run) != nil {
		return &RunSpec{}
	}
	return run
}

// Creating reports whether a container waits only for the kubelet to get to it.
func Creating(c corev1.ContainerStatus) bool {
	w := c.State.Waiting
	return w != nil && (w.Reason == "" || w.Reason == "ContainerCreating" || w.Reason == "PodInitializing")
}

// Rejected reports whether the kubelet has turned a pod away, because another got its room or its port first.
func Rejected(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.Phase == corev1.PodFailed && (strings.HasPrefix(pod.Status.Reason, "OutOf") || pod.Status.Reason == "NodePorts")
}

// Machine is where a run lives. Its pod carries it, because a reboot empties the agent's journal.
// The Node's UID is no part of it: a Node can be registered again while its games play on.
type Machine struct {
	Node   string `json:"node"`
	BootID string `json:"bootID,omitempty"`
	// WasReady says that players may know the run's address.
	WasReady bool `json:"wasReady,omitempty"`
}

// Machine is where the agent has the run.
func (s *Server) Machine() Machine {
	return Machine{Node: s.GetNode(), BootID: s.GetBootId(), WasReady: s.GetWasReady() || s.GetWasUsed()}
}

// MachineOf reads a pod's annotations. A missing or spoiled one reads as unknown.
func MachineOf(annotations map[string]string) (m Machine) {
	if json.Unmarshal([]byte(annotations[v1alpha1.AnnotationMachine]), &m) != nil {
		return Machine{}
	}
	return m
}

// Annotation is what MachineOf reads, or empty for a run that has no node yet.
func (m Machine) Annotation() string {
	if m.Node == "" {
		return ""
	}
	text, _ := json.Marshal(m) // strings always encode
	return string(text)
}

// Migration says how a run ends that is found on this node in this boot, and why. Both are empty if it goes on.
// What is unknown on either side is no change. A run that nobody can have been sent to may change nodes, and is
// no failure if a reboot cuts it short.
func (m Machine) Migration(node, bootID string) (state v1alpha1.State, message string) {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case differ(m.Node, node) && m.WasReady:
		return v1alpha1.Unhealthy, fmt.Sprintf("the pod was on node %s, and came back on node %s", m.Node, node)
	case m.Node != node || !differ(m.BootID, bootID):
		return "", ""
	case m.WasReady:
		state = v1alpha1.Unhealthy
	default:
		state = v1alpha1.Shutdown
	}
	return state, fmt.Sprintf("node %s rebooted: its boot id changed from %s to %s", node, m.BootID, bootID)
}
