package plan

import (
	"cmp"
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/emptying"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/placement"
	"berth.dev/berth/coordinator/internal/decide/status"
)

// standInWait is how long a server with an outdated address waits for its stand-in to find room, as on a node that has to boot.
const standInWait = 5 * time.Minute

// Packable reports whether Berth may move an idle server only to save a node. One with a fixed id may have players whom
// nobody has told Berth of, and a template can ask node autoscalers to leave its servers alone.
func Packable(s classify.Server) bool {
	if s.Set == nil || s.Pod == nil || s.GS.Spec.OpsState != v1alpha1.OpsNone && s.GS.Spec.OpsState != "" {
		return false
	}
	spec := &s.Set.Spec
	return spec.Scheduling != v1alpha1.Distributed && (spec.Autoscaling != nil || spec.Identity == v1alpha1.Unique) && placement.Modelled(&spec.ServerSpec) &&
		s.Pod.Annotations[status.SafeToEvict] != "false" && s.Pod.Annotations[status.DoNotDisrupt] != "true"
}

// chooseMoves marks the servers that work but should be elsewhere, or at a new address. They count as lost, so they get stand-ins.
func (d *decider) chooseMoves() {
	var packing []*member
	noRoom := slices.ContainsFunc(d.members, func(m *member) bool { return d.Memory.waits[m.GS.Name].NoRoom })
	for _, m := range d.members {
		switch {
		case m.Class != v1alpha1.ClassAllocatable && m.order.Reason != reasons.NodeDrain && m.order.Reason != reasons.Migrated:
		case m.NodeState.GetClosed() != "":
			m.moving = reasons.NodeDrain
		case m.Record.GetAddressOutdatedAt() != 0:
			if d.reached(time.Unix(0, m.Record.GetAddressOutdatedAt()).Add(addressSettles)) {
				// The record's time also runs while the server starts or is held back, when it gets no stand-in.
				since := cmp.Or(d.before.migrating[m.GS.Name], d.now)
				m.moving, d.Memory.migrating[m.GS.Name] = reasons.Migrated, since
				// Unlike a drained server, it leaves room that its next pod can use. So it gives up a stand-in that finds none.
				m.noStandIn = d.reached(since.Add(standInWait)) && (noRoom || !d.before.lost[m.GS.Name].madeUp)
			}
		// A replacement must be of a revision that works, and one that the server may be given.
		case d.Emptying[m.Node] && m.order.Action == 0 && m.updated && !d.trial.on && d.Invalid == nil && Packable(m.Server):
			packing = append(packing, m)
		}
	}
	left := emptying.MovesAtOnce
	for _, begun := range []bool{true, false} {
		for _, m := range packing {
			if _, known := d.before.moves[m.GS.Name]; known == begun && left > 0 {
				m.moving, left = reasons.Packing, left-1
			}
		}
	}
}

// mustMove reports whether the server goes even if it can have no stand-in.
func (m *member) mustMove() bool {
	return m.moving == reasons.NodeDrain || m.moving == reasons.Migrated
}

// move ends each moving server whose stand-in works.
func (d *decider) move() {
	var waiting, alone []*member
	counted, unready := 0, map[string]*member{}
	for _, m := range d.members {
		switch {
		case m.moving != "" && m.order.Action == 0 && m.aside:
			waiting = append(waiting, m)
		case m.mustMove() && m.order.Action == 0:
			// The stand-in for a fixed id leaves when that is back.
			if counted++; !d.fixedIDs() || !d.Memory.standIns[m.GS.Name] {
				alone = append(alone, m)
			}
		case !m.aside:
			if counted++; m.order.Action != 0 || !m.works() {
				unready[m.GS.Name] = m
			}
		}
	}
	// Where the set can have no stand-ins, a quarter go at a time, and the rest serve meanwhile.
	if len(waiting) == 0 {
		away := len(unready) + max(0, d.Target-counted) // a Unique server's successor may not have been created yet
		for _, m := range alone[:max(0, min(len(alone), max(1, (len(alone)+away)/4)-away))] {
			d.order(m, lifecycle.Order{Action: lifecycle.Replace, Cause: leaving(m)})
		}
	}

	// Likewise where a quota refuses the stand-ins: they get the room of those that go.
	serving := count(d.members, func(m *member) bool { return m.works() && m.order.Action == 0 })
	if slices.ContainsFunc(d.members, d.overQuota) && serving == d.Target {
		quarter := max(1, len(waiting)/4)
		waiting = slices.DeleteFunc(waiting, func(m *member) bool {
			goes := quarter > 0 && m.mustMove()
			if goes {
				d.release(m)
				quarter--
			}
			return goes
		})
	}

	// A busy set always has some server starting, so each waits for one in particular.
	waiting = slices.DeleteFunc(waiting, func(m *member) bool {
		name := d.before.moves[m.GS.Name]
		if unready[name] != nil {
			d.Memory.moves[m.GS.Name] = name
			delete(unready, name)
		} else if slices.ContainsFunc(d.members, func(o *member) bool { return o.GS.Name == name && o.works() && !o.aside }) {
			d.release(m)
		} else {
			return false
		}
		return true
	})
	unpaired := slices.DeleteFunc(slices.Clone(d.members), func(m *member) bool { return unready[m.GS.Name] == nil })
	slices.SortStableFunc(unpaired, func(a, b *member) int { return b.GS.CreationTimestamp.Compare(a.GS.CreationTimestamp.Time) })
	toCreate := d.Target - counted
	for _, m := range waiting {
		_, begun := d.before.moves[m.GS.Name]
		switch d.Memory.moves[m.GS.Name] = ""; {
		case toCreate > 0 && (!begun || len(unpaired) == 0):
			toCreate--
		case len(unpaired) > 0:
			d.Memory.moves[m.GS.Name], unpaired = unpaired[0].GS.Name, unpaired[1:]
		default:
			d.release(m)
		}
	}
}

// release lets the stand-in take a server's place. In a set with fixed ids the server comes back, and the stand-in leaves.
func (d *decider) release(m *member) {
	if d.fixedIDs() {
		d.order(m, lifecycle.Order{Action: lifecycle.Replace, Cause: leaving(m)})
	} else {
		d.remove(m, m.moving)
	}
}

func leaving(m *member) reasons.Cause {
	if m.moving == reasons.Migrated {
		return reasons.Cause{Reason: reasons.Migrated, Message: "the idle server is getting a new pod, since the address of node " + m.Node + " has changed"}
	}
	return reasons.Cause{Reason: reasons.NodeDrain, Message: "the idle server is leaving node " + m.Node + ": " + m.NodeState.GetClosed()}
}
