package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

// roomWait is how long an extra server waits for room before the rollout goes on without.
const roomWait = 30 * time.Second

// trial is the state of a revision that has yet to work. One server tries it, and every other pod gets the working one.
type trial struct {
	on bool
	// extra says that the server comes on top of the target. Otherwise it takes an old server's place.
	extra bool
	// server is nil until there is one. barred says that there must be none for now.
	server *member
	barred bool
	// starved says that no updated server has a node, and that only the end of an old one would make room.
	starved bool
	// stall says why the revision does not work, or is empty. broken says that waiting will not help.
	stall  string
	broken bool
}

// judgeRevision decides whether the update revision has worked, and if not, how it is tried.
func (d *decider) judgeRevision() {
	revision, status, t := d.Revision, &d.Status, &d.trial
	status.CurrentRevision = cmp.Or(status.CurrentRevision, revision)
	d.giveUpSurge()
	works := slices.ContainsFunc(d.members, d.proves) || slices.ContainsFunc(d.finished, d.proves)
	if !works {
		t.stall, t.broken = d.evidence()
	}
	if i := slices.IndexFunc(d.members, func(m *member) bool { return m.works() && !m.updated }); status.WorkingRevision == "" && i >= 0 {
		status.WorkingRevision = d.members[i].Revision()
	}
	switch {
	case works && status.WorkingRevision != revision:
		status.PreviousRevision, status.WorkingRevision = status.WorkingRevision, revision
	case t.broken && status.WorkingRevision == revision && status.CurrentRevision != revision && d.Specs[status.PreviousRevision] != nil:
		// It was Ready once, and fails before the rollout has ended.
		status.WorkingRevision, status.PreviousRevision = status.PreviousRevision, ""
	}
	if failed := status.FailedTrial; failed != nil && (works || failed.Revision != revision) {
		status.FailedTrial = nil
	}

	due := status.CurrentRevision != revision && d.spec.UpdateStrategy.Type != v1alpha1.OnDeleteStrategy || t.stall != ""
	if t.on = due && status.WorkingRevision != revision && d.Specs[status.WorkingRevision] != nil && d.Target > 0; !t.on {
		return
	}
	if status.CurrentRevision == revision { // the set was empty when it was edited
		status.CurrentRevision = status.WorkingRevision
	}
	t.extra = d.rolls() && d.Memory.noSurge != revision && (d.surges() || (d.spec.Autoscaling != nil || d.spec.Identity == v1alpha1.Unique) && !d.idsHoldData())
	resting := status.FailedTrial != nil && !d.reached(status.FailedTrial.RetryTime.Time)
	if t.broken && !t.extra && d.rolls() && !resting && d.Invalid == nil {
		tries := cmp.Or(status.FailedTrial, &v1alpha1.FailedTrial{}).Count + 1
		retry := d.now.Add(min(time.Minute<<min(tries-1, 5), 30*time.Minute)).Truncate(time.Second)
		status.FailedTrial = &v1alpha1.FailedTrial{Revision: revision, Message: clip(t.stall), Count: tries, RetryTime: metav1.NewTime(retry)}
		resting = !d.reached(retry)
	}
	if t.barred = resting || d.Invalid != nil; t.barred {
		delete(d.Memory.holds, revision)
		return
	}
	for _, m := range d.members {
		better := t.server == nil || t.server.Fault.Reason != "" && m.Fault.Reason == "" || d.starves(t.server) && m.Bound()
		if m.updated && better && (!m.stranded || m.Fault.Reason != "") {
			t.server = m
		}
	}
	t.starved = !t.extra && (t.server == nil || d.starves(t.server)) && slices.ContainsFunc(d.members, d.starves) &&
		podspec.FitsInstead(d.Specs[status.WorkingRevision], d.Specs[revision])
}

func (d *decider) starves(m *member) bool {
	wait := d.Memory.waits[m.GS.Name]
	return wait.NoRoom && d.reached(wait.since.Add(roomWait))
}

// lastMatch is how the server's last run ended, if that was a match on the update revision.
func (d *decider) lastMatch(m *member) reasons.Reason {
	if last := m.GS.Status.LastEnding; last != nil && last.Revision == d.Revision && last.FormerState.InUse() && d.Status.WorkingRevision != d.Revision {
		return last.Reason
	}
	return ""
}

// proves reports whether a server shows that the update revision works. Being allocated cuts minReadySeconds no shorter,
// but a match that has ended in good order does.
func (d *decider) proves(m *member) bool {
	switch ended := d.lastMatch(m); {
	case ended == reasons.Exited || ended == reasons.SDKShutdown:
		return true
	case !m.available || m.Revision() != d.Revision:
		return false
	case m.Class != v1alpha1.ClassInUse || d.rolling().MinReadySeconds == 0 || d.Status.WorkingRevision == d.Revision:
		return true
	}
	ready := time.Unix(0, m.Record.GetStateSince())
	if usual := time.Unix(0, m.Record.GetCreatedAt()).Add(time.Duration(d.Status.StartupSeconds) * time.Second); m.Record.GetRestarts() == 0 && usual.Before(ready) {
		ready = usual
	}
	return d.reached(ready.Add(time.Duration(d.rolling().MinReadySeconds) * time.Second))
}

// evidence looks for a reason to think that the update revision does not start.
func (d *decider) evidence() (stall string, broken bool) {
	if d.Invalid != nil {
		return d.Invalid.Error(), true
	}
	if hold, ok := d.Memory.holds[d.Revision]; ok {
		stall, broken = hold.Message, hold.Lasting && !hold.NoRoom
	}
	for _, m := range slices.Concat(d.members, d.finished) {
		wait := d.Memory.waits[m.GS.Name]
		switch {
		case broken || m.Revision() != d.Revision:
		case m.Fault.Reason != "":
			stall, broken = m.GS.Name+": "+m.Fault.Message, true
		case d.lastMatch(m) == reasons.Crashed || d.lastMatch(m) == reasons.HealthFailed:
			stall, broken = m.GS.Name+" lost its match: "+m.GS.Status.LastEnding.Message, true
		case m.Reason == reasons.NotReady && d.troubledFor(m, longLoss):
			stall, broken = m.GS.Name+": "+m.Message, true
		case stall != "":
		case wait.NoRoom && wait.Reason != reasons.PortsQuarantined:
			stall = m.GS.Name + " cannot be scheduled: " + wait.Message
		case m.Reason == reasons.SlowStart || m.Reason == reasons.Unschedulable:
			stall = m.GS.Name + ": " + m.Message
		}
	}
	return stall, broken
}

func (d *decider) surges() bool {
	n, _ := intstr.GetScaledValueFromIntOrPercent(d.rolling().MaxSurge, d.Target, true) // none is 0
	return n > 0
}

// giveUpSurge lets a rollout go on in a cluster that has room for the new servers only in the place of the old.
func (d *decider) giveUpSurge() {
	revision := d.Revision
	if old := slices.IndexFunc(d.members, func(m *member) bool { return !m.updated && m.Bound() }); old >= 0 && d.Memory.noSurge != revision && len(d.members) > d.Target {
		starved := slices.ContainsFunc(d.members, func(m *member) bool { return m.updated && d.starves(m) })
		if starved && podspec.FitsInstead(d.Specs[d.members[old].Revision()], d.Specs[revision]) {
			d.Memory.noSurge = revision
		}
	}
	if rolling := d.rolling(); d.Memory.noSurge == revision && d.spec.UpdateStrategy.RollingUpdate != nil {
		rolling.MaxSurge = nil
		d.spec.UpdateStrategy.RollingUpdate = &rolling
	}
}

// standsApart reports whether the trial's server counts as no capacity, so that an old one is kept or started beside it.
func (d *decider) standsApart(m *member) bool {
	t := &d.trial
	switch {
	case m != t.server || d.rolling().Paused:
		return false
	case t.extra:
		return true
	case d.Memory.waits[m.GS.Name].NoRoom && podspec.FitsInstead(d.Specs[d.Status.WorkingRevision], d.Specs[d.Revision]):
		return false // the old one would take the room that this one waits for
	}
	return t.stall != "" && d.mostExtra() > 0
}

// updateLimit is how many old servers the rollout may take, or nil for as many as its strategy allows.
func (d *decider) updateLimit() *int {
	t := &d.trial
	if !t.on && d.Invalid == nil {
		return nil
	}
	if t.starved { // those without room come first in line, and maxUnavailable still holds
		return new(1 + count(d.members, func(m *member) bool { return !m.updated && d.Memory.waits[m.GS.Name].NoRoom }))
	}
	// A server that needs a pod anyway makes the trial for free.
	staying := count(d.members, func(m *member) bool {
		return !m.aside && (m.Pod != nil && m.Class != v1alpha1.ClassEnding || m.stranded)
	})
	if !t.on || t.extra || t.server != nil || t.barred || staying < d.Target && d.rolling().Partition == 0 {
		return new(0)
	}
	return new(1)
}

// putBack gives the working revision to the servers that have the other one in vain.
func (d *decider) putBack() {
	if !d.trial.on || d.rolling().Paused {
		return
	}
	for _, m := range d.members {
		if m.Revision() == d.Revision && m != d.trial.server && (d.trial.barred || m.Fault.Reason != "") {
			d.update(m, d.Status.WorkingRevision)
		}
	}
}

// outdated reports whether the rollout has an old server that it could update.
func (d *decider) outdated() bool {
	inPlaceOnly := d.rolling().PodUpdatePolicy == v1alpha1.InPlaceOnly
	return count(d.members, func(m *member) bool { return !m.updated }) > int(d.rolling().Partition) &&
		slices.ContainsFunc(d.members, func(m *member) bool { return !m.updated && (!inPlaceOnly || d.inPlace(m, d.Revision)) })
}
