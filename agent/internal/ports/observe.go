package ports

import (
	"slices"
	"time"
)

type pod struct {
	name, owner string
	ports       []HostPort
}

// SetSockets replaces the host's sockets with a complete dump, at a cost that grows with the dump and not the
// ranges. A port whose socket has closed is free at once, but last in the order of reuse.
func (t *Table) SetSockets(sockets []Socket, now time.Time) {
	t.advance(now)
	if slices.Equal(sockets, t.sockets) {
		return
	}
	for _, s := range sockets {
		if valid(s.Port) {
			t.scratch[s.Port] |= s.Protocol
		}
	}
	for _, list := range [][]Socket{t.sockets, sockets} {
		for _, s := range list {
			if !valid(s.Port) || t.bound[s.Port] == t.scratch[s.Port] {
				continue
			}
			t.bound[s.Port] = t.scratch[s.Port]
			if slot := t.peek(s.Port); slot != nil && t.bound[s.Port] == 0 {
				slot.idle = t.now
			}
			t.refresh(s.Port)
		}
	}
	clear(t.scratch[:])
	t.sockets = append(t.sockets[:0], sockets...)
}

// SetPod records the host ports of a pod until DropPod. Owner is the owner of the pod's lease, or empty for a pod
// that is not a game server. A pod does not stand in its own owner's way.
func (t *Table) SetPod(uid, name, owner string, ports []HostPort) {
	if old := t.pods[uid]; old != nil && old.name == name && old.owner == owner && slices.Equal(old.ports, ports) {
		return
	}
	t.removePod(uid, 0)
	p := &pod{name: name, owner: owner}
	for _, hp := range ports {
		if valid(hp.Port) {
			p.ports = append(p.ports, hp)
			s := t.slot(hp.Port)
			s.holds = append(s.holds, hold{owner: owner, pod: p, protocol: hp.Protocol})
			t.refresh(hp.Port)
		}
	}
	if len(p.ports) > 0 {
		t.pods[uid] = p
	}
}

// DropPod forgets a pod that is gone and quarantines its ports, which it returns. Its owner's lease stays.
func (t *Table) DropPod(uid string, now time.Time) []HostPort {
	t.advance(now)
	return t.removePod(uid, t.now)
}

func (t *Table) removePod(uid string, released instant) []HostPort {
	p := t.pods[uid]
	if p == nil {
		return nil
	}
	delete(t.pods, uid)
	for _, hp := range p.ports {
		s := t.slot(hp.Port)
		s.holds = slices.DeleteFunc(s.holds, func(c hold) bool { return c.pod == p })
		s.release(hp.Protocol, released)
		t.refresh(hp.Port)
	}
	return p.ports
}

// SetBenched replaces the set of ports that a leftover NAT rule makes unusable, in both protocols.
func (t *Table) SetBenched(ports []int) {
	old := t.benched
	t.benched = slices.DeleteFunc(slices.Clone(ports), func(port int) bool { return !valid(port) })
	for _, port := range old {
		t.slot(port).benched = false
	}
	for _, port := range t.benched {
		t.slot(port).benched = true
	}
	for _, port := range slices.Concat(old, t.benched) {
		t.refresh(port)
	}
}
