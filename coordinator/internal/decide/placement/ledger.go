package placement

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// ledger is a private copy of a node's free ports, from which picks are struck off.
type ledger struct {
	ranges []*agentpb.Range
	held   []*agentpb.HeldPort
}

func newLedger(state *agentpb.NodeState) *ledger {
	l := &ledger{held: slices.Clone(state.GetHeld())}
	for _, r := range state.GetRanges() {
		l.ranges = append(l.ranges, &agentpb.Range{
			Name: r.GetName(), First: r.GetFirst(), Last: r.GetLast(),
			Grantable: slices.Clone(r.GetGrantable()), Quarantined: r.GetQuarantined(),
		})
	}
	return l
}

// take strikes off one server's ports. After a refusal the ledger is spent.
func (l *ledger) take(ports []*agentpb.Port) *Refusal {
	for _, p := range ports {
		if p.GetHostPort() == 0 {
			continue
		}
		if refusal := exact(l.ranges, l.held, p); refusal != nil {
			return refusal
		}
	}
	// Only now, because two of the server's own ports may share a number in different protocols.
	for _, p := range ports {
		if p.GetHostPort() != 0 {
			l.strike(p, p.GetHostPort())
		}
	}
	wanted := unfilled(ports)
	for i, p := range wanted {
		r := named(l.ranges, p.GetRange())
		if r == nil {
			return unknownRange(p.GetRange())
		}
		first, ok := firstBlock(r, size(p))
		if !ok {
			return shortage(r, wanted[i:])
		}
		l.strike(p, first)
	}
	return nil
}

func (l *ledger) strike(p *agentpb.Port, first int32) {
	for port := first; port < first+size(p); port++ {
		if r := containing(l.ranges, port); r == nil {
			l.held = append(l.held, &agentpb.HeldPort{Port: port, Tcp: p.GetTcp(), Udp: p.GetUdp()})
		} else if r.Grants(port) {
			i := port - r.GetFirst()
			r.Grantable[i/8] &^= 1 << (i % 8)
		}
	}
}

// exact says why a node cannot grant a block whose number is set, or returns nil.
func exact(ranges []*agentpb.Range, held []*agentpb.HeldPort, p *agentpb.Port) *Refusal {
	for port := p.GetHostPort(); port < p.GetHostPort()+size(p); port++ {
		r := containing(ranges, port)
		if p.GetRange() != "" && r.GetName() != p.GetRange() {
			return &Refusal{reasons.UnknownRange, fmt.Sprintf("port %d is outside its range %q", port, p.GetRange())}
		}
		if r != nil && !r.Grants(port) || r == nil && slices.ContainsFunc(held, func(h *agentpb.HeldPort) bool {
			return h.GetPort() == port && (h.GetTcp() && p.GetTcp() || h.GetUdp() && p.GetUdp())
		}) {
			return &Refusal{reasons.PortHeld, fmt.Sprintf("port %d is held or quarantined", port)}
		}
	}
	return nil
}

// unfilled returns the ports that still need a number from a range, largest block first.
func unfilled(ports []*agentpb.Port) []*agentpb.Port {
	var wanted []*agentpb.Port
	for _, p := range ports {
		if p.GetRange() != "" && p.GetHostPort() == 0 {
			wanted = append(wanted, p)
		}
	}
	slices.SortStableFunc(wanted, func(a, b *agentpb.Port) int { return cmp.Compare(size(b), size(a)) })
	return wanted
}

func firstBlock(r *agentpb.Range, count int32) (int32, bool) {
	port := r.GetFirst()
	for _, b := range r.GetGrantable() {
		if b != 0 {
			break
		}
		port += 8
	}
	for run := int32(0); port <= r.GetLast(); port++ {
		if !r.Grants(port) {
			run = 0
		} else if run++; run == count {
			return port - count + 1, true
		}
	}
	return 0, false
}

// shortage says why r has no room for the first of the wanted blocks.
func shortage(r *agentpb.Range, wanted []*agentpb.Port) *Refusal {
	var free, demand int32
	for _, b := range r.GetGrantable() {
		free += int32(bits.OnesCount8(b))
	}
	for _, p := range wanted {
		if p.GetRange() == r.GetName() {
			demand += size(p)
		}
	}
	name := fmt.Sprintf("range %s=%d-%d", r.GetName(), r.GetFirst(), r.GetLast())
	switch {
	case free >= demand:
		return &Refusal{reasons.PortsFragmented, fmt.Sprintf("%s has %d free ports but no %d adjacent", name, free, size(wanted[0]))}
	case free+r.GetQuarantined() >= demand:
		return &Refusal{reasons.PortsQuarantined, name + " has room only when a quarantine ends"}
	default:
		return &Refusal{reasons.PortsExhausted, fmt.Sprintf("%s is exhausted: %d more needed, %d free", name, demand, free)}
	}
}

func unknownRange(name string) *Refusal {
	return &Refusal{reasons.UnknownRange, fmt.Sprintf("there is no port range %q: add it to the chart's ports.ranges", name)}
}

func size(p *agentpb.Port) int32 { return max(p.GetCount(), 1) }

func named(ranges []*agentpb.Range, name string) *agentpb.Range {
	for _, r := range ranges {
		if r.GetName() == name {
			return r
		}
	}
	return nil
}

func containing(ranges []*agentpb.Range, port int32) *agentpb.Range {
	for _, r := range ranges {
		if r.GetFirst() <= port && port <= r.GetLast() {
			return r
		}
	}
	return nil
}
