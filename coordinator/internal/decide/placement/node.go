// Package placement chooses nodes for new servers, and provisional ports for those that must wait for a node.
// It does no I/O. Its choices are forecasts from the agents' last reports: the agent and kube-scheduler have the last word.
package placement

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

// Node is what is known about one node. Nothing here changes it.
type Node struct {
	Node *corev1.Node
	// Live is set while the node's agent is reporting.
	Live bool
	// State and Counts are the last that were heard, or nil.
	State  *agentpb.NodeState
	Counts *agentpb.Counts
	// Avoid makes the node the last choice.
	Avoid bool
}

func (n Node) name() string {
	if n.Node == nil {
		return n.State.GetName()
	}
	return n.Node.Name
}

func (n Node) closed() *Refusal {
	if why := n.State.GetClosed(); why != "" {
		return &Refusal{reasons.NodesClosed, why}
	}
	if n.Node != nil && (n.Node.Spec.Unschedulable || n.Node.DeletionTimestamp != nil) {
		return &Refusal{reasons.NodesClosed, "it is cordoned or being deleted"}
	}
	return nil
}

// agentless says why the node's agent would lease nothing, or returns nil.
func (n Node) agentless() *Refusal {
	if !n.Live || n.State == nil {
		return &Refusal{reasons.NoAgent, "its agent is not reporting"}
	}
	if why := cmp.Or(n.State.GetNoLeases(), n.State.GetPaused()); why != "" {
		return &Refusal{reasons.AgentsPaused, why}
	}
	return nil
}

func (n Node) open() bool { return n.closed() == nil && n.agentless() == nil }

// Modelled reports whether a Placer understands every constraint of the template.
// If not, its pods should be left unpinned, for kube-scheduler to place.
func Modelled(spec *v1alpha1.ServerSpec) bool {
	pod := &spec.GameServerTemplate.Spec
	if a := pod.Affinity; a != nil {
		if p := a.PodAffinity; p != nil && len(p.RequiredDuringSchedulingIgnoredDuringExecution)+len(p.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
			return false
		}
		if p := a.PodAntiAffinity; p != nil && len(p.RequiredDuringSchedulingIgnoredDuringExecution)+len(p.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
			return false
		}
		if a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
			return false
		}
	}
	for _, volume := range pod.Volumes {
		if volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			return false
		}
	}
	return len(spec.GameServerTemplate.VolumeClaimTemplates) == 0 &&
		len(pod.TopologySpreadConstraints) == 0 && len(pod.ResourceClaims) == 0 && len(pod.SchedulingGates) == 0 &&
		(pod.RuntimeClassName == nil || *pod.RuntimeClassName == "") &&
		(pod.SchedulerName == "" || pod.SchedulerName == corev1.DefaultSchedulerName) &&
		!podspec.UnleasedHostPorts(spec)
}
