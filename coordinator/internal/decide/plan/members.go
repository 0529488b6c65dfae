package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
)

// member is one server of the set.
type member struct {
	classify.Server
	classify.Verdict
	// id is made up for a server that has none: it is above every real one, and higher for a younger server.
	id    int
	order lifecycle.Order
	// updated means on the update revision, or ordered to it.
	updated bool
	// available means that it works, and has for minReadySeconds.
	available bool
	// pinned is set on a killed server until the set's spec has been told.
	pinned bool
	// stranded is set on one that its node, or its pod's slow end, has held for so long that a rollout does not wait for it.
	stranded bool
	// aside is set on one that does not count toward the target, so that another takes its place.
	aside bool
	// moving is why one that works should be on another node or at a new address, or empty.
	moving reasons.Reason
	// noStandIn is set on one that is to move without waiting for another.
	noStandIn bool
}

// free reports whether a decision may take the server away.
func (m *member) free() bool {
	return m.Class != v1alpha1.ClassInUse && m.Class != v1alpha1.ClassSilent && !m.pinned
}

// works reports whether the server is in use, could be, or is held back only by somebody's choice.
func (m *member) works() bool {
	switch m.Class {
	case v1alpha1.ClassAllocatable:
		return true
	case v1alpha1.ClassInUse:
		return m.Reason != reasons.AgentSilent && m.Reason != reasons.InPlaceUpdate && m.Fault.Reason == ""
	}
	return m.Class == v1alpha1.ClassWithheld && m.Reason == reasons.OpsState
}

// gather sorts the servers into members and those that leave whatever the target is.
func (d *decider) gather() {
	counted := strings.Fields(d.Set.Annotations[annotationKilled])
	var killed []*member
	for _, s := range d.Servers {
		// A fixed set waits for an id that is being given up, unless that does not come free.
		if deleted := s.GS.DeletionTimestamp; s.Set == nil || deleted != nil {
			if deleted == nil || d.spec.Autoscaling != nil || d.reached(deleted.Add(longLoss)) {
				d.taken = append(d.taken, s.ID())
			}
			continue
		}
		m := &member{Server: s, Verdict: classify.Classify(s, d.now), id: s.ID()}
		d.recheckAt(m.Until)
		// After an edit of the set, a scale-down is decided afresh, and so is an order that cannot be carried out.
		o := d.before.orders[s.GS.Name]
		if o.Holds(s) && (d.before.generation == d.Set.Generation || o.Reason != reasons.ScaleDown && s.FailedAction().Reason == "") {
			d.order(m, o)
		}
		switch ops := s.GS.Spec.OpsState; {
		case Forced(d.Set):
			d.remove(m, reasons.SetDeleted)
		case ops == v1alpha1.OpsKill:
			killed = append(killed, m)
			if m.pinned = !d.deleted() && !slices.Contains(counted, string(s.GS.UID)); !m.pinned {
				d.remove(m, reasons.Killed)
			}
		case m.order.Action == lifecycle.Remove:
		case s.Over():
			d.remove(m, m.Reason)
			d.finished = append(d.finished, m)
		case ops == v1alpha1.OpsWaitToBeDeleted && d.spec.Autoscaling != nil && m.free() && (!s.OpsStateByProbe() || s.Record.GetWasUsed()):
			// Nobody can lower its replicas. A probe's word counts only after a match, or each new server would be replaced.
			d.remove(m, reasons.ScaleDown)
		}
		if m.order.Action != lifecycle.Remove {
			d.admit(m)
			continue
		}
		if d.before.standIns[s.GS.Name] { // it may yet get a match, and stay
			d.Memory.standIns[s.GS.Name] = true
		}
		if d.leaving++; d.spec.Autoscaling != nil || s.FailedAction().Reason != "" {
			d.taken = append(d.taken, m.id)
		}
	}
	d.number()
	d.countKills(killed)
	if d.spec.Autoscaling != nil {
		for _, pod := range d.Pods {
			if pod.DeletionTimestamp != nil || metav1.GetControllerOfNoCopy(pod) != nil {
				d.taken = append(d.taken, d.idOf(pod.Name))
			}
		}
	}
}

func (d *decider) admit(m *member) {
	m.updated = cmp.Or(m.order.Revision, m.Revision(), d.Revision) == d.Revision
	m.available = m.works() && m.order.Action == 0
	if wait := d.rolling().MinReadySeconds; wait > 0 && m.available && m.Class != v1alpha1.ClassInUse {
		m.available = d.reached(time.Unix(0, m.Record.GetStateSince()).Add(time.Duration(wait) * time.Second))
	}
	held := m.Silent() || m.Class == v1alpha1.ClassEnding || m.NodeState.GetPaused() != "" && !m.works()
	if held || m.Class == v1alpha1.ClassWithheld && !m.works() {
		d.Memory.troubled[m.GS.Name] = cmp.Or(d.before.troubled[m.GS.Name], d.now)
	}
	m.stranded = held && d.troubledFor(m, longLoss)
	if metav1.GetControllerOfNoCopy(m.GS) == nil {
		d.Adopt = append(d.Adopt, m.GS)
	}
	d.members = append(d.members, m)
}

func (d *decider) troubledFor(m *member, period time.Duration) bool {
	since, troubled := d.Memory.troubled[m.GS.Name]
	return troubled && d.reached(since.Add(period))
}

// number puts the members in order, so that a decision does not depend on that of the snapshot.
func (d *decider) number() {
	const madeUp = 10 * v1alpha1.MaxID
	slices.SortFunc(d.members, func(a, b *member) int {
		if a.id >= 0 || b.id >= 0 {
			return cmp.Compare(uint(a.id), uint(b.id))
		}
		return cmp.Or(a.GS.CreationTimestamp.Compare(b.GS.CreationTimestamp.Time), cmp.Compare(a.GS.Name, b.GS.Name))
	})
	for i, m := range d.members {
		if m.id < 0 {
			m.id = madeUp + i
		}
	}
}

func (d *decider) nameOf(id int) string { return d.Set.Name + "-" + strconv.Itoa(id) }

func (d *decider) idOf(name string) int {
	id, err := strconv.Atoi(strings.TrimPrefix(name, d.Set.Name+"-"))
	if err != nil {
		return -1
	}
	return id
}
