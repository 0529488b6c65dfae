package plan

import (
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

const (
	// longLoss is when any set makes up for a lost server. One whose buffer is short does so sooner.
	longLoss = 30 * time.Second
	// silentLoss outlasts the restart of an agent, and briefLoss the replacement of a pod.
	silentLoss = 10 * time.Second
	briefLoss  = 3 * time.Second
)

// loss is a server that is no capacity. Once it has been made up for, it stays lost until it works.
type loss struct {
	since  time.Time
	madeUp bool
}

func (d *decider) lostFor(m *member, period time.Duration) bool {
	l, lost := d.Memory.lost[m.GS.Name]
	return lost && (l.madeUp || d.reached(l.since.Add(period)))
}

// patience says whether another server would fare better than m, and how long a short buffer waits before it asks for one.
func (d *decider) patience(m *member) (wait time.Duration, lost bool) {
	if m.moving != "" {
		return 0, !m.noStandIn
	}
	switch m.Class {
	case v1alpha1.ClassAllocatable, v1alpha1.ClassInUse:
		return 0, false
	case v1alpha1.ClassSilent:
		return silentLoss, true
	case v1alpha1.ClassWithheld:
		// The autoscaler's target allows for Maintaining, and a fixed set's replicas for any opsState.
		chosen := m.Reason == reasons.OpsState && (d.spec.Autoscaling == nil || m.GS.Spec.OpsState == v1alpha1.OpsMaintaining)
		return briefLoss, !chosen
	case v1alpha1.ClassEnding:
		if m.Record.GetWasUsed() {
			return 0, !m.pinned
		}
		return briefLoss, !m.pinned
	case v1alpha1.ClassFailing:
		if m.Reason == reasons.NodePaused {
			return briefLoss, true
		}
		// What keeps one server from a node, or has its pod refused, would do the same to another.
		if m.Bound() && !m.Rejected() || m.Fault.Reason != "" || m.Reason == reasons.NameTaken {
			return 0, true
		}
	}
	return 0, d.before.lost[m.GS.Name].madeUp
}

// idsHoldData reports whether a server cannot be replaced by one with another id.
func (d *decider) idsHoldData() bool {
	return len(d.spec.GameServerTemplate.VolumeClaimTemplates) > 0 &&
		(d.spec.Autoscaling == nil || d.spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == v1alpha1.Delete)
}

// mostExtra bounds the servers that make up for lost ones.
func (d *decider) mostExtra() int {
	switch {
	case d.idsHoldData() || d.Target == 0:
		return 0
	case d.spec.Autoscaling != nil:
		return max(0, min(max(d.Target, 2), demand.Limit(d.Set)-d.Target))
	}
	return d.Target
}

// recallStandIns tells a new leader which of a set's fixed ids are its own, so that those come back. The status says that
// there are stand-ins, unless a move has only just called for them, and they are the youngest.
func (d *decider) recallStandIns() {
	if d.before.generation != 0 || !d.fixedIDs() {
		return
	}
	moving := slices.ContainsFunc(d.members, func(m *member) bool { return m.NodeState.GetClosed() != "" || m.Record.GetAddressOutdatedAt() != 0 })
	if status := &d.Set.Status; status.ExtraReplicas == 0 && (!moving || int(status.Replicas) > d.Target) {
		return
	}
	d.before.standIns, d.before.lost = map[string]bool{}, map[string]loss{}
	byAge := slices.SortedStableFunc(slices.Values(d.members), func(a, b *member) int { return a.GS.CreationTimestamp.Compare(b.GS.CreationTimestamp.Time) })
	for i, m := range byAge {
		if i >= d.Target {
			d.before.standIns[m.GS.Name] = true
		} else if !m.works() && len(byAge) > d.Target {
			d.before.lost[m.GS.Name] = loss{since: d.now, madeUp: true}
		}
	}
}

// fixedIDs reports whether the set's users may rely on which ids it has.
func (d *decider) fixedIDs() bool {
	return d.spec.Autoscaling == nil && d.spec.Identity != v1alpha1.Unique
}

// setAside stops counting lost servers toward the target, so that stand-ins are made for them.
func (d *decider) setAside() {
	var lost []*member
	own := 0 // the members that are neither stand-ins nor on trial
	for _, m := range d.members {
		if m.aside = d.standsApart(m); m.aside {
			continue
		}
		if !d.before.standIns[m.GS.Name] {
			own++
		}
		if _, isLost := d.patience(m); isLost {
			l, known := d.before.lost[m.GS.Name]
			if !known {
				l.since = d.now
			}
			d.Memory.lost[m.GS.Name], lost = l, append(lost, m)
		}
	}
	// Those that have a stand-in keep it.
	slices.SortStableFunc(lost, func(a, b *member) int {
		return d.Memory.lost[a.GS.Name].since.Compare(d.Memory.lost[b.GS.Name].since)
	})

	room, surplus, slack := d.mostExtra(), own-d.Target, len(lost)
	// Where nothing works the fault is likely the template's, and more servers would only fail too.
	failing := 2 * count(d.members, (*member).works)
	if d.spec.Autoscaling != nil {
		// The scale-down delay keeps servers that nobody needs now. So many can be lost without any hurry.
		failing, slack = failing+2, d.Spare
	}
	for _, m := range lost {
		wait, _ := d.patience(m)
		due := m.moving != "" || d.lostFor(m, longLoss) || m.Reason == reasons.NameTaken || surplus > 0 && !m.free()
		if !due && d.lostFor(m, wait) {
			due, slack = slack <= 0, slack-1
		}
		sick := m.Fault.Reason != "" || m.Class == v1alpha1.ClassFailing && m.Reason != reasons.NameTaken && m.Reason != reasons.NodePaused
		switch {
		case surplus > 0 && m.free() && !d.before.standIns[m.GS.Name] && m.moving == "": // a scale-down takes it
			surplus--
		case !due || room == 0 || d.goesAnyway(m) || sick && failing <= 0 && !d.Memory.lost[m.GS.Name].madeUp:
		default:
			m.aside, room, surplus = true, room-1, surplus-1
			d.Memory.lost[m.GS.Name] = loss{since: d.Memory.lost[m.GS.Name].since, madeUp: true}
			if sick {
				failing--
			}
		}
		if m.Bound() && m.Class != v1alpha1.ClassEnding && m.Reason != reasons.OpsState && m.Reason != reasons.Migrated && !slices.Contains(d.Avoid, m.Pod.Spec.NodeName) {
			d.Avoid = append(d.Avoid, m.Pod.Spec.NodeName)
		}
	}
	if len(d.members) > d.Target || len(lost) > 0 {
		d.keepStandIns(own)
	}
}

// keepStandIns remembers which they are. In a fixed set, one that has a match does not push out the original that is back.
func (d *decider) keepStandIns(own int) {
	surplus := count(d.members, func(m *member) bool { return !m.aside && (!d.before.standIns[m.GS.Name] || !m.free()) }) - d.Target
	for _, m := range d.members {
		if !d.before.standIns[m.GS.Name] {
			continue
		}
		d.Memory.standIns[m.GS.Name] = true
		if m.Class == v1alpha1.ClassInUse && surplus > 0 && own <= d.Target && d.Target > 0 && d.fixedIDs() {
			m.aside, surplus = true, surplus-1
		}
	}
}

// goesAnyway reports whether a lost server is better removed or updated than kept beside a stand-in.
func (d *decider) goesAnyway(m *member) bool {
	switch {
	case !m.free() || m.Class == v1alpha1.ClassEnding || m.Reason == reasons.NameTaken:
		return false
	case d.reserved.Contains(m.id):
		return true
	case m == d.trial.server:
		return true // standsApart has decided
	case m.moving != "":
		return false
	case m.Pod == nil && m.GS.Status.Failures == 0 && d.spec.Autoscaling != nil:
		return true
	}
	return !m.updated && !d.trial.on && d.Invalid == nil && d.rolls() && d.rolling().Partition == 0 && d.rolling().PodUpdatePolicy != v1alpha1.InPlaceOnly
}
