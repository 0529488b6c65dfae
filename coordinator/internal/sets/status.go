package sets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/scale"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/mirror"
)

// statusEvery spaces the writes that change only counts and messages.
const statusEvery = time.Second

func (p *pass) writeStatus(ctx context.Context) error {
	old := &p.set.Status
	status := p.count()
	status.Conditions = slices.Clone(old.Conditions)
	urgent := status.ObservedGeneration != old.ObservedGeneration
	var raised []metav1.Condition
	for _, c := range p.conditions(&status) {
		before := meta.FindStatusCondition(old.Conditions, c.Type)
		changed := before == nil || before.Status != c.Status || before.Reason != c.Reason
		urgent = urgent || changed
		if changed && c.Status == metav1.ConditionTrue && slices.Contains(warnings, c.Type) {
			raised = append(raised, c)
		}
		c.ObservedGeneration, c.LastTransitionTime = p.set.Generation, metav1.NewTime(p.now.Truncate(time.Second))
		meta.SetStatusCondition(&status.Conditions, c)
	}
	if !equality.Semantic.DeepEqual(&status, old) {
		if wait := p.memo.statusWritten.Add(statusEvery).Sub(p.now); wait > 0 && !urgent {
			p.again(wait)
			return nil
		}
		set := p.set.DeepCopy()
		set.Status = status
		written, err := p.Cluster.Berth.Sets(set.Namespace).UpdateStatus(ctx, set, metav1.UpdateOptions{})
		if err != nil {
			return fmt.Errorf("writing the set's status: %w", err)
		}
		p.Cluster.Sets.Wrote(written)
		p.memo.statusWritten = p.now
		for _, c := range raised {
			p.events.Event(written, corev1.EventTypeWarning, c.Reason, c.Message)
		}
	}
	if status.CurrentRevision == p.revision && status.UpdatedReplicas == status.Replicas {
		return p.pruneRevisions(ctx)
	}
	return nil
}

func (p *pass) count() v1alpha1.GameServerSetStatus {
	spec := &p.set.Spec
	status := v1alpha1.GameServerSetStatus{
		ObservedGeneration: p.set.Generation, TargetReplicas: int32(p.target), Replicas: int32(len(p.members)),
		CurrentReplicas: int32(len(p.Cluster.Pods.OfSet(kubecache.Key(p.set)))), PreDeleteReplicas: int32(len(p.plan.WindDown)),
		CurrentRevision: cmp.Or(p.set.Status.CurrentRevision, p.revision), UpdateRevision: p.revision,
		LabelSelector: v1alpha1.LabelSet + "=" + p.set.Name,
		Counters:      map[string]v1alpha1.Aggregate{}, Lists: map[string]v1alpha1.Aggregate{},
	}
	tally := func(n *int32, holds bool) {
		if holds {
			*n++
		}
	}
	for _, m := range p.members {
		state, ops, updated := m.State(), m.GS.Spec.OpsState, m.Revision() == p.revision || m.Revision() == ""
		tally(&status.ReadyReplicas, state == v1alpha1.Ready && !m.Silent() && !m.InUse() && m.Server.Idle())
		tally(&status.AvailableReplicas, p.available(m))
		tally(&status.AllocatedReplicas, m.InUse() && state != v1alpha1.Reserved)
		tally(&status.ReservedReplicas, state == v1alpha1.Reserved)
		tally(&status.UpdatedReplicas, updated)
		tally(&status.UpdatedReadyReplicas, updated && working(m))
		tally(&status.MaintainingReplicas, ops == v1alpha1.OpsMaintaining)
		tally(&status.WaitToBeDeletedReplicas, ops == v1alpha1.OpsWaitToBeDeleted)
		tally(&status.UnknownReplicas, m.Silent())
		for name := range spec.Counters {
			status.Counters[name] = aggregate(status.Counters[name], m, &spec.ServerSpec, name, "")
		}
		for name := range spec.Lists {
			status.Lists[name] = aggregate(status.Lists[name], m, &spec.ServerSpec, "", name)
		}
	}
	if status.UpdatedReplicas == status.Replicas && (status.UpdatedReadyReplicas > 0 || p.target == 0) {
		status.CurrentRevision = p.revision
	}
	return status
}

func aggregate(sum v1alpha1.Aggregate, m mirror.Member, spec *v1alpha1.ServerSpec, counter, list string) v1alpha1.Aggregate {
	if m.Server == nil || m.State().Ended() {
		return sum
	}
	count, capacity := load(m, spec, counter, list)
	sum.Count, sum.Capacity = add(sum.Count, count), add(sum.Capacity, capacity)
	if m.State() == v1alpha1.Allocated {
		sum.AllocatedCount, sum.AllocatedCapacity = add(sum.AllocatedCount, count), add(sum.AllocatedCapacity, capacity)
	}
	return sum
}

// warnings are the conditions that are true when something is wrong.
var warnings = []string{
	v1alpha1.ConditionReplicaFailure, v1alpha1.ConditionPlacementBlocked, v1alpha1.ConditionScaleDownBlocked, v1alpha1.ConditionProbesBlocked,
}

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: cmp.Or(reason, "None"), Message: message[:min(len(message), 4096)]}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func (p *pass) conditions(status *v1alpha1.GameServerSetStatus) []metav1.Condition {
	warn := func(kind string, n note) metav1.Condition {
		return condition(kind, n.reason != "", n.reason, n.message)
	}
	failure := p.failure()

	available, target := int(status.AvailableReplicas), p.target
	ready := condition(v1alpha1.ConditionReady, available >= target, "Ready", "")
	if available < target {
		ready.Reason = cmp.Or(failure.reason, p.blocked.reason, "Starting")
		if ready.Reason == "Starting" && status.UnknownReplicas > 0 {
			ready.Reason = v1alpha1.ReasonAgentSilent
		}
		ready.Message = fmt.Sprintf("%d of %d servers are available", available, target)
	}

	var surplus note
	if p.plan.Blocked > 0 {
		surplus = note{reason: "ServersInUse", message: fmt.Sprintf("%d servers above the target of %d are in use; they leave when their matches end", p.plan.Blocked, target)}
		if int(status.AllocatedReplicas+status.ReservedReplicas) <= target && status.UnknownReplicas > 0 {
			surplus = note{reason: v1alpha1.ReasonAgentSilent, message: fmt.Sprintf("%d servers above the target of %d may be in use: their agents do not report", p.plan.Blocked, target)}
		}
	}

	rollout := p.plan.Rollout
	// A server that is committed to the update counts as updated in the plan before its pod is.
	behind := slices.ContainsFunc(slices.Collect(maps.Values(p.members)), func(m mirror.Member) bool {
		return p.updated(m) && p.set.Status.CurrentRevision != p.revision && p.set.Status.CurrentRevision != "" && (m.Revision() != p.revision || !working(m) && !m.Silent())
	})
	if rollout.State == scale.Complete && behind {
		rollout = scale.Rollout{State: scale.WaitingForAvailable, Message: "the last updated servers are starting"}
	}
	if p.stall != "" {
		rollout = scale.Rollout{State: "Stalled", Message: "the old servers keep serving, because " + p.stall}
	}
	moving := slices.Contains([]scale.RolloutState{scale.Rolling, scale.WaitingForAvailable, scale.WaitingForMatches}, rollout.State)
	return []metav1.Condition{
		ready,
		condition(v1alpha1.ConditionProgressing, moving, string(rollout.State), rollout.Message),
		condition(v1alpha1.ConditionUpdated, rollout.State == scale.Complete, string(rollout.State), rollout.Message),
		warn(v1alpha1.ConditionReplicaFailure, failure),
		warn(v1alpha1.ConditionPlacementBlocked, p.blocked),
		warn(v1alpha1.ConditionScaleDownBlocked, surplus),
		warn(v1alpha1.ConditionProbesBlocked, p.unprobed()),
	}
}

func (p *pass) failure() (n note) {
	switch {
	case p.memo.invalid != nil:
		return note{reason: "InvalidSpec", message: p.memo.invalid.Error()}
	case p.memo.failure != nil:
		return note{reason: "FailedCreate", message: p.memo.failure.Error()}
	}
	for _, m := range p.members {
		if reason, message := trouble(m); reason != "" && (n.reason == "" || message < n.message) {
			n = note{reason: reason, message: message}
		}
	}
	return n
}

func (p *pass) unprobed() note {
	i := slices.IndexFunc(p.set.Spec.ServiceQualities, func(q v1alpha1.ServiceQuality) bool { return q.Exec != nil })
	for _, m := range p.members {
		if i >= 0 && m.NodeState != nil && !m.NodeState.GetExecProbes() {
			return note{reason: "NoRuntimeSocket", message: fmt.Sprintf(
				"service quality %s is an exec probe: set the chart's value agent.runtimeSocket to the container runtime's socket", p.set.Spec.ServiceQualities[i].Name)}
		}
	}
	return note{}
}
