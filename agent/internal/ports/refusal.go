package ports

import (
	"cmp"
	"fmt"
	"strings"

	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/reasons"
)

// checkExact says why owner may not have an exact block. A holder that stays outranks a quarantine, which ends.
func (t *Table) checkExact(owner string, r Request) *Refusal {
	var waiting *Refusal
	for port := r.Port; port < r.Port+r.count(); port++ {
		for _, h := range t.holders(port, t.sockets) {
			switch {
			case h.Protocol&r.Protocol == 0, h.Owner == owner:
			case h.State == StateSocket && r.IgnoreSockets:
			case h.State != StateQuarantined:
				return refuse(reasons.PortHeld, "%s port %d is held by %s", r.Protocol, port, h)
			case !r.IgnoreQuarantine && waiting == nil:
				waiting = refuse(reasons.PortsQuarantined, "port %d was just released and is in %s", port, h)
			}
		}
	}
	return waiting
}

// demand counts the ports that the requests at the given places want chosen from p.
func (t *Table) demand(p *pool, requests []Request, places []int) int {
	n := 0
	for _, i := range places {
		if r := requests[i]; r.Port == 0 && t.pool(r.Range) == p {
			n += r.count()
		}
	}
	return n
}

// shortage says why p has no free block of count ports, when demand ports are still to be found.
func (t *Table) shortage(p *pool, count, demand int) reasons.Reason {
	if p.counts[StateFree]+p.counts[StateQuarantined] < demand {
		return reasons.PortsExhausted
	}
	run := 0
	for port := p.First; port <= p.Last; port++ {
		if s := t.state[port]; s != StateFree && s != StateQuarantined {
			run = 0
		} else if run++; run == count {
			return reasons.PortsQuarantined
		}
	}
	return reasons.PortsFragmented
}

// explain words a shortage, naming the first holder of each kind.
func (t *Table) explain(reason reasons.Reason, p *pool, count, demand int) *Refusal {
	var b strings.Builder
	fmt.Fprintf(&b, "range %s ", p.Range)
	switch reason {
	case reasons.PortsFragmented:
		fmt.Fprintf(&b, "is fragmented, with no room for %d adjacent ports", count)
	case reasons.PortsQuarantined:
		b.WriteString("has room only when a quarantine ends")
	default:
		b.WriteString("is exhausted")
	}
	fmt.Fprintf(&b, ": %d needed, %d free", demand, p.counts[StateFree])
	labels := [numStates]string{"", "leased", "held by pods", "held by sockets", "benched", "quarantined"}
	for state := StateLeased; state < numStates; state++ {
		if p.counts[state] == 0 {
			continue
		}
		port := p.First
		for t.state[port] != state {
			port++
		}
		fmt.Fprintf(&b, "; %d %s, such as %d: %s", p.counts[state], labels[state], port, t.holders(port, t.sockets)[0])
	}
	return &Refusal{Reason: reason, Message: b.String()}
}

func (t *Table) unknownRange(name string) *Refusal {
	return refuse(reasons.UnknownRange, "this node has no port range %.64q; its ranges are %v", cmp.Or(name, portrange.Default), t.Ranges())
}
