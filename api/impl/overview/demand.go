package overview

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const raiseLimit = "Raise spec.replicas or the autoscaling limit, unless the set is meant to be full."

// buffer gives an autoscaled set's buffer, and the reasoning behind it.
func buffer(set *v1alpha1.GameServerSet) string {
	a, spec := set.Status.Autoscaling, set.Spec.Autoscaling
	if a == nil || spec == nil {
		return ""
	}
	size := fmt.Sprint(a.BufferSize)
	if name := spec.Counter + spec.List; name != "" {
		size += " " + name
	}
	var why []string
	if a.Schedule != "" {
		why = append(why, "schedule "+a.Schedule)
	}
	switch auto := a.Auto; {
	case a.Policy == v1alpha1.PolicyWebhook:
		size = "by webhook"
	case a.Policy == v1alpha1.PolicyAuto && auto != nil:
		text := fmt.Sprintf("Auto: %s a minute, %d s to start", auto.ArrivalsPerMinute, auto.StartupSeconds)
		if auto.ExtraForBursts > 0 {
			text += fmt.Sprintf(", %d for bursts", auto.ExtraForBursts)
		}
		why = append(why, text)
	}
	if len(why) == 0 {
		return size
	}
	return size + " (" + strings.Join(why, "; ") + ")"
}

func (s *setView) findAutoscaling() {
	switch a := s.Autoscaling; {
	case a == nil || a.Reason == "":
	case a.Reason == reasons.AtMaximum:
		s.add(CodeSetFull, Warning, sentence(a.Message), raiseLimit)
	default:
		s.add(CodeAutoscaling, Warning, sentence(explained(a.Reason, a.Message)), "Correct spec.autoscaling, or repair its webhook. Callers who wait still get servers.")
	}
}

// startsOnDemand says that a set keeps no buffer, and that the servers for its callers are starting normally.
func (s *setView) startsOnDemand() bool {
	a := s.Autoscaling
	if a == nil || a.BufferSize > 0 || a.Policy == v1alpha1.PolicyWebhook || s.InUse >= s.Target {
		return false
	}
	starting := false
	for _, server := range s.servers {
		switch server.Class {
		case v1alpha1.ClassStarting:
			starting = true
		case v1alpha1.ClassInUse, v1alpha1.ClassEnding:
		default:
			return false
		}
	}
	return starting
}

// WaitProgress is what a caller who waits for a set's server would like to know.
func WaitProgress(set *v1alpha1.GameServerSet) string {
	s := &set.Status
	inUse := s.AllocatedReplicas + s.ReservedReplicas
	text := fmt.Sprintf("%d waiting; %d of %d servers in use, %d starting", s.WaitingCallers, inUse, s.TargetReplicas,
		max(0, s.Replicas-inUse-s.ReadyReplicas-s.UnknownReplicas-s.MaintainingReplicas))
	if s.StartupSeconds > 0 {
		text += fmt.Sprintf(", which takes about %d s", s.StartupSeconds)
	}
	if a := s.Autoscaling; a != nil && a.Reason != "" {
		text += "; " + explained(a.Reason, a.Message)
	}
	for _, kind := range []string{v1alpha1.ConditionPlacementBlocked, v1alpha1.ConditionReplicaFailure} {
		if c := meta.FindStatusCondition(s.Conditions, kind); c != nil && c.Status == metav1.ConditionTrue {
			text += "; " + explained(reasons.Reason(c.Reason), c.Message)
		}
	}
	return text
}
