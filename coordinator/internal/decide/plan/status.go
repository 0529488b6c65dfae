package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/autoscale"
)

// describe fills in the status. It leaves the autoscaler's part to whoever writes it.
func (d *decider) describe() {
	was, revision := d.Status, d.Revision
	d.Status = v1alpha1.GameServerSetStatus{
		ObservedGeneration: d.Set.Generation, TargetReplicas: was.TargetReplicas, Replicas: int32(len(d.members)),
		CurrentReplicas: int32(len(d.Pods)), PreDeleteReplicas: int32(len(d.plan.WindDown)), StartupSeconds: cmp.Or(startupSeconds(d.members), was.StartupSeconds),
		CurrentRevision: was.CurrentRevision, UpdateRevision: revision, WorkingRevision: was.WorkingRevision,
		PreviousRevision: was.PreviousRevision, FailedTrial: was.FailedTrial, Conditions: was.Conditions,
		LabelSelector: v1alpha1.LabelSet + "=" + d.Set.Name,
		Counters:      map[string]v1alpha1.Aggregate{}, Lists: map[string]v1alpha1.Aggregate{},
	}
	status := &d.Status
	tally := func(n *int32, holds bool) {
		if holds {
			*n++
		}
	}
	for _, m := range d.members {
		state, ops, updated := m.State(), m.GS.Spec.OpsState, m.Revision() == revision || m.Revision() == ""
		tally(&status.ReadyReplicas, m.Class == v1alpha1.ClassAllocatable)
		tally(&status.AvailableReplicas, m.available)
		tally(&status.AllocatedReplicas, m.Class == v1alpha1.ClassInUse && state != v1alpha1.Reserved)
		tally(&status.ReservedReplicas, state == v1alpha1.Reserved)
		tally(&status.UpdatedReplicas, updated)
		tally(&status.UpdatedReadyReplicas, updated && m.works())
		tally(&status.MaintainingReplicas, ops == v1alpha1.OpsMaintaining)
		tally(&status.WaitToBeDeletedReplicas, ops == v1alpha1.OpsWaitToBeDeleted)
		tally(&status.UnknownReplicas, m.Silent())
		tally(&status.ExtraReplicas, m.aside)
		for name := range d.spec.Counters {
			status.Counters[name] = aggregate(status.Counters[name], m, name, "")
		}
		for name := range d.spec.Lists {
			status.Lists[name] = aggregate(status.Lists[name], m, "", name)
		}
	}
	status.ExtraReplicas = max(0, min(status.ExtraReplicas, status.Replicas-int32(d.Target)))
	if status.UpdatedReplicas == status.Replicas && (status.WorkingRevision == revision || d.Target == 0 || status.WorkingRevision == "") {
		status.CurrentRevision = revision
	}
	d.setConditions()
}

// startupSeconds is the median of the latest starts, or 0. Servers in use count, since callers who wait take each one at once.
func startupSeconds(members []*member) int32 {
	const latest = 15
	var started []*agentpb.Server
	for _, m := range members {
		if m.Record.GetStartedUpAt() != 0 {
			started = append(started, m.Record)
		}
	}
	if len(started) == 0 {
		return 0
	}
	took := func(s *agentpb.Server) time.Duration { return time.Duration(s.GetStartedUpAt() - s.GetCreatedAt()) }
	slices.SortFunc(started, func(a, b *agentpb.Server) int { return cmp.Compare(b.GetStartedUpAt(), a.GetStartedUpAt()) })
	started = started[:min(len(started), latest)]
	slices.SortFunc(started, func(a, b *agentpb.Server) int { return cmp.Compare(took(a), took(b)) })
	return int32(min(max(1, math.Ceil(took(started[len(started)/2]).Seconds())), 86400))
}

func aggregate(sum v1alpha1.Aggregate, m *member, counter, list string) v1alpha1.Aggregate {
	if m.Record == nil || m.State().Ended() {
		return sum
	}
	count, capacity := autoscale.Load(m.Server, counter, list)
	sum.Count, sum.Capacity = autoscale.Sum(sum.Count, count), autoscale.Sum(sum.Capacity, capacity)
	if m.State() == v1alpha1.Allocated {
		sum.AllocatedCount, sum.AllocatedCapacity = autoscale.Sum(sum.AllocatedCount, count), autoscale.Sum(sum.AllocatedCapacity, capacity)
	}
	return sum
}
