package overview

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Facts is what is known of a cluster. Nothing here changes what they point to.
type Facts struct {
	Now         time.Time
	Leader      string
	Sets        []*v1alpha1.GameServerSet
	GameServers []*v1alpha1.GameServer
	Nodes       []NodeFacts
	Records     RecordFacts
	Peers       []Peer
	// Classify says what a server is now, and why. If it is nil, StoredClass does.
	Classify func(*v1alpha1.GameServer) (v1alpha1.Class, reasons.Cause)
	// NoCoordinator is why no coordinator could be asked. If it is set, a node's State has only Closed and DrainDeadline.
	NoCoordinator string
	// Local means that there is no cluster, only berth dev.
	Local bool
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
		Extra: st.ExtraReplicas, WorkingRevision: st.WorkingRevision, Deleting: set.DeletionTimestamp != nil,
		Waiting: st.WaitingCallers, Buffer: buffer(set), Autoscaling: st.Autoscaling,
	}
	if f := st.FailedTrial; f != nil && f.Revision == st.UpdateRevision {
		out.FailedTrial = f.DeepCopy()
		out.FailedTrial.Message = clip(f.Message)
	}
	if st.ObservedGeneration == 0 && set.Spec.Replicas != nil {
		out.Target = *set.Spec.Replicas
	}
	for i, c := range set.Spec.GameServerTemplate.Spec.Containers {
		if i == 0 || c.Name == set.Spec.Container {
			out.Image = c.Image
		}
	}
	progressing := meta.FindStatusCondition(st.Conditions, v1alpha1.ConditionProgressing)
	switch strategy := set.Spec.UpdateStrategy; {
	case out.Deleting:
		out.Target = 0
	case Stalled(set).Reason != "":
		out.Rollout = "Stalled"
	case progressing != nil && reasons.Reason(progressing.Reason) == reasons.Trial:
		out.Rollout = "Trial"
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

// Stalled returns why a set's rollout has stopped against the user's will, or nothing.
func Stalled(set *v1alpha1.GameServerSet) reasons.Cause {
	c := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionProgressing)
	if c == nil || c.Status != metav1.ConditionFalse {
		return reasons.Cause{}
	}
	if reason := reasons.Reason(c.Reason); reason == reasons.Stalled || reason == reasons.InPlaceImpossible {
		return reasons.Cause{Reason: reason, Message: c.Message}
	}
	return reasons.Cause{}
}

// StoredClass returns what a coordinator last wrote of a server. A status from before there were classes says only
// whether the server is in use or allocatable; for any other, the class is empty.
func StoredClass(gs *v1alpha1.GameServer) (v1alpha1.Class, reasons.Cause) {
	st := &gs.Status
	class := st.Class
	switch {
	case class != "":
	case st.State.InUse() || !st.State.Ended() && st.OpsState == v1alpha1.OpsAllocated:
		class = v1alpha1.ClassInUse
	case meta.IsStatusConditionTrue(st.Conditions, v1alpha1.ConditionAllocatable):
		class = v1alpha1.ClassAllocatable
	}
	return class, reasons.Cause{Reason: st.Reason, Message: st.Message}
}

func serverOf(gs *v1alpha1.GameServer, class v1alpha1.Class, why reasons.Cause) Server {
	st := &gs.Status
	s := Server{
		Key: gs.Namespace + "/" + gs.Name, Standalone: gs.Spec.Template != nil,
		State: cmp.Or(st.State, v1alpha1.Pending), Since: gs.CreationTimestamp.Time, OpsState: gs.Spec.OpsState,
		Class: class, InUse: class == v1alpha1.ClassInUse, Reason: why.Reason, Message: clip(why.Message),
		Node: st.NodeName, Address: st.Address, Ports: st.Ports, Run: st.Run, Revision: st.Revision, WindDown: st.WindDown, LastEnding: st.LastEnding,
		object: gs,
	}
	if set := gs.Labels[v1alpha1.LabelSet]; set != "" && !s.Standalone {
		s.Set = gs.Namespace + "/" + set
	}
	if class == v1alpha1.ClassWithheld {
		s.Withheld = explained(why.Reason, why.Message)
	}
	if s.Reason == reasons.PortConflict && !s.State.Ended() {
		s.Conflict = s.Message
	}
	if c := meta.FindStatusCondition(st.Conditions, v1alpha1.ConditionActionFailed); c != nil && c.Status == metav1.ConditionTrue {
		s.ActionFailed = &Failure{Reason: reasons.Reason(c.Reason), Message: clip(c.Message)}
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
	}
	return s
}

// correct lays an agent's record of the same run over what the GameServer said. The class and its cause stand.
func (s *Server) correct(node string, rec *agentpb.Server) {
	s.record = rec
	s.State, s.Since = rec.Phase(), fromNanos(rec.GetStateSince())
	s.Conflict, s.Node, s.Address, s.Ports = rec.GetConflict(), node, rec.GetAddress(), rec.GetSpec().PublicPorts()
}

// maxText bounds a text from a user, a game or a container runtime, in bytes.
const maxText = 600

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

func explained(reason reasons.Reason, message string) string {
	if reason == "" || message == "" {
		return string(reason) + clip(message)
	}
	return string(reason) + ": " + clip(message)
}
