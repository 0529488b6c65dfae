package plan

import (
	"fmt"
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/scale"
)

// unreadyLimit is how long an autoscaled set keeps an idle server whose pod has stopped being ready.
const unreadyLimit = time.Minute

// addressSettles is how long an idle server's address must have been outdated, so that one which flaps replaces nothing.
const addressSettles = briefLoss

// scale brings the members that count toward the target, and toward the update revision.
func (d *decider) scale() {
	facts := scale.Facts{Spec: &d.spec, Target: d.Target, Reserved: d.reserved, Limit: d.updateLimit()}
	if old, keep := d.ownOld(); keep > 0 && (facts.Limit == nil || len(old)-keep < *facts.Limit) {
		facts.Limit = new(max(0, len(old)-keep))
	}
	byID := make(map[int]*member, len(d.members))
	type way struct{ inPlace, sparesGame bool }
	ways := map[string]way{} // by revision
	// While a set with fixed ids has none too many, only its stand-ins may leave, however its own servers fare.
	keepsIDs := d.fixedIDs() && count(d.members, func(m *member) bool { return !d.Memory.standIns[m.GS.Name] }) <= d.Target
	for _, m := range d.members {
		if byID[m.id] = m; m.aside {
			d.taken = append(d.taken, m.id)
			continue
		}
		w, known := ways[m.Revision()]
		if !known && !m.updated {
			from, to := d.Specs[m.Revision()], d.Specs[d.Revision]
			w = way{podspec.InPlace(from, to), podspec.SparesGame(from, to)}
			ways[m.Revision()] = w
		}
		_, lost := d.Memory.lost[m.GS.Name]
		standIn := d.Memory.standIns[m.GS.Name]
		lost = (lost || m.Class == v1alpha1.ClassFailing || m.order.Action != 0) && (standIn || !keepsIDs)
		// A rollout takes unavailable servers for free. Neither minReadySeconds nor an agent's restart may make an old one so.
		serves := m.works() || m.Class == v1alpha1.ClassWithheld && m.Reason != reasons.NotReady && !d.troubledFor(m, silentLoss)
		facts.Servers = append(facts.Servers, scale.Server{
			ID: m.id, NodeServers: d.NodeServers[m.Node], State: m.State(), InUse: m.Class == v1alpha1.ClassInUse,
			Silent:  m.pinned || m.Silent(),
			Updated: m.updated, Available: m.available || !m.updated && serves && m.order.Action == 0,
			InPlace: w.inPlace || m.Pod == nil || m.PodWaits() || m.State().Ended(), SparesGame: w.sparesGame,
			Lost: lost, StandIn: standIn, Excused: m.stranded,
			OpsState: m.GS.Spec.OpsState, DeletionPriority: m.GS.Spec.DeletionPriority, UpdatePriority: m.GS.Spec.UpdatePriority,
		})
	}
	d.taken = slices.DeleteFunc(d.taken, func(id int) bool { return id < 0 })
	facts.Taken = d.taken
	d.plan = scale.Make(facts)

	for _, a := range d.plan.Remove {
		d.remove(byID[a.ID], a.Reason)
	}
	if d.Edit == nil {
		d.reserve(d.plan.Reserve)
	}
	for _, a := range d.plan.Update {
		byID[a.ID].updated = true
		d.update(byID[a.ID], d.Revision)
	}
	for id, reason := range d.plan.WindDown {
		if d.deleted() {
			reason = reasons.SetDeleted
		}
		d.intend(byID[id].GS.Name, func(i *lifecycle.Intent) { i.WindDown = reason })
	}
	d.leaving += len(d.plan.Remove)
	d.members = slices.DeleteFunc(d.members, func(m *member) bool {
		if m.order.Action == lifecycle.Remove {
			d.taken = append(d.taken, m.id)
		}
		return m.order.Action == lifecycle.Remove
	})
}

// ownOld returns those of a set's fixed ids that are not updated, and how many the partition keeps so. Stand-ins cannot fill
// the partition, since they leave when the ids are back. It returns nothing for a set without any.
func (d *decider) ownOld() (old []*member, keep int) {
	if !d.fixedIDs() || len(d.Memory.standIns) == 0 || d.spec.UpdateStrategy.Type == v1alpha1.OnDeleteStrategy {
		return nil, 0
	}
	old = slices.DeleteFunc(slices.Clone(d.members), func(m *member) bool { return m.updated || d.Memory.standIns[m.GS.Name] })
	return old, min(int(d.rolling().Partition), d.Target)
}

func (d *decider) inPlace(m *member, revision string) bool {
	policy := d.rolling().PodUpdatePolicy
	return (policy == v1alpha1.InPlaceIfPossible || policy == v1alpha1.InPlaceOnly) && podspec.InPlace(d.Specs[m.Revision()], d.Specs[revision])
}

// update orders a server to a revision. One that needs a pod anyway gets that revision when it starts.
func (d *decider) update(m *member, revision string) {
	if m.Pod == nil || m.State().Ended() || m.Silent() || m.pinned || m.order.Action != 0 {
		return
	}
	o := lifecycle.Order{Action: lifecycle.Replace, Revision: revision}
	o.Reason, o.Message = reasons.Update, "the idle server is being replaced by revision "+revision
	if d.inPlace(m, revision) && !m.PodWaits() && (m.NodeState.GetClosed() == "" || !m.free()) {
		o.Action, o.Reason, o.EvenInUse = lifecycle.Patch, reasons.InPlaceUpdate, podspec.SparesGame(d.Specs[m.Revision()], d.Specs[revision])
	}
	if m.free() || o.EvenInUse {
		d.order(m, o)
	}
}

// replace ends the idle runs that should not go on where they are.
func (d *decider) replace() {
	d.putBack()
	timeout := time.Duration(d.spec.StartTimeoutSeconds) * time.Second
	for _, m := range d.members {
		if !m.free() || m.Pod == nil || m.Class == v1alpha1.ClassEnding {
			continue
		}
		if waits := m.order.Action == lifecycle.Patch && m.Launching(); m.order.Action != 0 && !waits { // a patch may wait for good
			continue
		}
		var why reasons.Cause
		switch {
		case m.NodeState.GetClosed() != "" && m.Record != nil && m.Live && m.moving == "":
			why = leaving(m)
		case m.Class == v1alpha1.ClassWithheld && m.Reason == reasons.Migrated && d.troubledFor(m, addressSettles):
			why = m.Cause
		case m.Reason == reasons.RelayRestarted && (d.spec.Autoscaling != nil || !d.spec.Health.Disabled):
			why = m.Cause // without health checks, a set of fixed size ends no server for a fault
		case d.cannotFinishUpdate(m):
			why = reasons.Cause{Reason: reasons.Update, Message: "a container has finished, so only a new pod can run its new image"}
		case timeout > 0 && m.State() == v1alpha1.Starting && d.reached(m.StartingSince().Add(timeout)):
			why = reasons.Cause{Reason: reasons.StartTimeout, Message: fmt.Sprintf("the game did not become Ready in %s", timeout)}
		case d.spec.Autoscaling != nil && m.Reason == reasons.NotReady && d.troubledFor(m, unreadyLimit):
			why = reasons.Cause{Reason: reasons.NotReady, Message: fmt.Sprintf("the idle server's pod was not ready for %s", unreadyLimit)}
		case d.spec.Autoscaling != nil && m.Class == v1alpha1.ClassWithheld && m.Reason == reasons.PodFailed && d.troubledFor(m, unreadyLimit):
			why = m.Cause // a kubelet that restarts forgets a stop, which the game may have begun
		default:
			continue
		}
		d.order(m, lifecycle.Order{Action: lifecycle.Replace, Cause: why})
	}
}

// cannotFinishUpdate allows the kubelet a moment between stopping a container and starting its successor.
func (d *decider) cannotFinishUpdate(m *member) bool {
	end := m.InPlaceUpdate(d.now).Finished
	return end != nil && d.reached(end.FinishedAt.Add(longLoss))
}
