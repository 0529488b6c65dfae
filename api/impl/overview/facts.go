package overview

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Facts is what is known of a cluster. Nothing here changes what they point to.
type Facts struct {
	Now         time.Time
	Leader      string
	Sets        []*v1alpha1.GameServerSet
	GameServers []*v1alpha1.GameServer
	Nodes       []NodeFacts
	// NoCoordinator is why no coordinator could be asked. If it is set, a node's State has only Closed and DrainDeadline.
	NoCoordinator string
}

// NodeFacts is what is known of a node.
type NodeFacts struct {
	Name  string
	Live  bool
	Heard time.Time
	// State is nil if no agent was ever heard.
	State   *agentpb.NodeState
	Counts  *agentpb.Counts
	Servers []*agentpb.Server
}

func fromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

func setOf(set *v1alpha1.GameServerSet) Set {
	st := &set.Status
	out := Set{
		Key: set.Namespace + "/" + set.Name, Target: st.TargetReplicas, Replicas: st.Replicas, Ready: st.ReadyReplicas,
		InUse: st.AllocatedReplicas + st.ReservedReplicas, Unknown: st.UnknownReplicas, Updated: st.UpdatedReplicas, Revision: st.UpdateRevision,
	}
	if st.ObservedGeneration == 0 && set.Spec.Replicas != nil {
		out.Target = *set.Spec.Replicas
	}
	for i, c := range set.Spec.GameServerTemplate.Spec.Containers {
		if i == 0 || c.Name == set.Spec.Container {
			out.Image = c.Image
		}
	}
	switch strategy := set.Spec.UpdateStrategy; {
	case stalled(set) != nil:
		out.Rollout = "Stalled"
	case st.UpdatedReplicas >= st.Replicas:
	case strategy.Type == v1alpha1.OnDeleteStrategy:
		out.Rollout = "OnDelete"
	case strategy.RollingUpdate != nil && strategy.RollingUpdate.Paused:
		out.Rollout = "Paused"
	case meta.IsStatusConditionTrue(st.Conditions, v1alpha1.ConditionUpdated):
		out.Rollout = "Partitioned"
	default:
		out.Rollout = "Rolling"
	}
	return out
}

// stalled returns the Progressing condition if it says that a rollout has stopped against the user's will.
func stalled(set *v1alpha1.GameServerSet) *metav1.Condition {
	c := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionProgressing)
	if c != nil && c.Status == metav1.ConditionFalse && (c.Reason == "Stalled" || c.Reason == "InPlaceImpossible") {
		return c
	}
	return nil
}

func serverOf(gs *v1alpha1.GameServer) Server {
	st := &gs.Status
	s := Server{
		Key: gs.Namespace + "/" + gs.Name, Set: gs.Namespace + "/" + gs.Labels[v1alpha1.LabelSet],
		State: cmp.Or(st.State, v1alpha1.Pending), Since: gs.CreationTimestamp.Time, OpsState: gs.Spec.OpsState,
		Reason: string(st.Reason), Message: clip(st.Message), Node: st.NodeName, Address: st.Address, Ports: st.Ports,
		Run: st.Run, Revision: st.Revision, WindDown: st.WindDown, LastEnding: st.LastEnding,
	}
	s.InUse = s.State.InUse() || !s.State.Ended() && s.OpsState == v1alpha1.OpsAllocated
	if s.Reason == v1alpha1.ReasonPortConflict && !s.State.Ended() {
		s.Conflict = s.Message
	}
	// The status has no time for its state; the latest of these is the nearest.
	later := func(t *metav1.Time) {
		if t != nil && t.After(s.Since) {
			s.Since = t.Time
		}
	}
	later(st.AllocatedTime)
	if st.LastEnding != nil {
		later(&st.LastEnding.Time)
	}
	if c := meta.FindStatusCondition(st.Conditions, v1alpha1.ConditionAllocatable); c != nil {
		later(&c.LastTransitionTime)
		if c.Status != metav1.ConditionTrue && s.State == v1alpha1.Ready {
			s.Withheld = explained(c.Reason, c.Message)
		}
	}
	return s
}

// correct lays an agent's record of the same run over what the GameServer said.
func (s *Server) correct(node *NodeFacts, rec *agentpb.Server) {
	if s.State != rec.Phase() || rec.GetReason() != "" || s.Reason == v1alpha1.ReasonAgentSilent {
		s.Reason, s.Message = rec.GetReason(), clip(rec.GetMessage())
	}
	s.State, s.Since, s.InUse = rec.Phase(), fromNanos(rec.GetStateSince()), rec.InUse()
	if s.State != v1alpha1.Ready {
		s.Withheld = ""
	} else if rec.GetWithheld() == "" || !strings.HasPrefix(s.Withheld, rec.GetWithheld()) {
		s.Withheld = rec.GetWithheld()
	}
	s.Conflict, s.Node, s.Address, s.Ports = rec.GetConflict(), node.Name, rec.GetAddress(), rec.GetSpec().PublicPorts()
	if !node.Live {
		s.Reason, s.Message = v1alpha1.ReasonAgentSilent, "this is the last state that was heard"
	}
}

// maxText bounds a text from a user, a game or a container runtime, in bytes.
const maxText = 600

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

func explained(reason, message string) string {
	if reason == "" || message == "" {
		return reason + clip(message)
	}
	return reason + ": " + clip(message)
}
