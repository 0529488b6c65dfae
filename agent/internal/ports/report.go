package ports

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"berth.dev/berth/api/impl/portrange"
)

// Counts gives the number of a range's ports in each state. They add up to its size.
type Counts struct {
	Range                                           portrange.Range
	Free, Leased, Pod, Socket, Benched, Quarantined int
}

// Counts returns the counts of each range, sorted by name, without visiting the ports.
func (t *Table) Counts(now time.Time) []Counts {
	t.advance(now)
	out := make([]Counts, len(t.pools))
	for i, p := range t.pools {
		c := &p.counts
		out[i] = Counts{p.Range, c[StateFree], c[StateLeased], c[StatePod], c[StateSocket], c[StateBenched], c[StateQuarantined]}
	}
	return out
}

// Bitmap returns the ports of a range that Lease could choose now, or nil if there is no such range.
// Port First+i is bit i%8 of byte i/8, counting from the least significant bit.
func (t *Table) Bitmap(name string, now time.Time) []byte {
	t.advance(now)
	if p := t.pool(name); p != nil {
		return slices.Clone(p.bitmap)
	}
	return nil
}

// Owners returns the owners of all leases, sorted.
func (t *Table) Owners() []string { return slices.Sorted(maps.Keys(t.leases)) }

// Leased reports whether a lease has the port, in either protocol.
func (t *Table) Leased(port int) bool {
	s := t.peek(port)
	return s != nil && slices.ContainsFunc(s.holds, func(c hold) bool { return c.pod == nil })
}

// Entry describes a port that is not free.
type Entry struct {
	Port int
	// Range is empty for a port outside every range.
	Range string
	State State
	// Holders is sorted by state, so the first is the one that gives the port its own.
	Holders []Holder
}

// List returns, in order, each port in a range that is not free, and each outside that a lease or a pod holds.
func (t *Table) List(now time.Time) []Entry {
	t.advance(now)
	sockets := t.socketsByPort()
	var out []Entry
	for port := 1; port <= maxPort; port++ {
		s := t.peek(port)
		if s == nil || s.pool == nil && len(s.holds) == 0 {
			continue
		}
		if e := (Entry{Port: port, State: t.classify(port, s)}); e.State != StateFree {
			if s.pool != nil {
				e.Range = s.pool.Name
			}
			e.Holders = t.holders(port, sockets[port])
			out = append(out, e)
		}
	}
	return out
}

// Unlisted returns, in order, the ports that List leaves out and yet an exact request cannot have: those outside
// every range that only a socket or a leftover NAT rule holds.
func (t *Table) Unlisted() []Block {
	var out []Block
	for port := 1; port <= maxPort; port++ {
		s, protocol := t.peek(port), t.bound[port]
		if s != nil && s.benched {
			protocol = TCPUDP
		}
		if protocol != 0 && (s == nil || s.pool == nil && len(s.holds) == 0) {
			out = append(out, Block{Port: port, Count: 1, Protocol: protocol})
		}
	}
	return out
}

// Explain returns an entry for each of the blocks that Unlisted has just returned. A listener stands for its
// connections, so that a daemon's entry does not change with its traffic.
func (t *Table) Explain(unlisted []Block) []Entry {
	sockets := make(map[int][]Socket, len(unlisted))
	for _, b := range unlisted {
		sockets[b.Port] = nil
	}
	for _, s := range t.sockets {
		known, wanted := sockets[s.Port]
		if !wanted {
			continue
		}
		if i := slices.IndexFunc(known, func(k Socket) bool { return k.Protocol == s.Protocol && k.UID == s.UID }); i < 0 {
			sockets[s.Port] = append(known, s)
		} else if s.Addr.IsUnspecified() {
			known[i] = s
		}
	}
	out := make([]Entry, len(unlisted))
	for i, b := range unlisted {
		out[i] = Entry{Port: b.Port, State: StateBenched, Holders: t.holders(b.Port, sockets[b.Port])}
		if t.bound[b.Port] != 0 {
			out[i].State = StateSocket
		}
	}
	return out
}

// Conflict is something else on a leased port, in a protocol of the lease.
type Conflict struct {
	Port   int
	Holder Holder
}

// Conflicts returns, by owner, the sockets, other pods and other restored leases on its ports. Closing sockets
// do not count. Nor does any socket, for an owner whose pod is on the host network: it may be the game's own.
func (t *Table) Conflicts() map[string][]Conflict {
	bindsItself := map[string]bool{}
	for _, p := range t.pods {
		if p.ports[0].HostNetwork {
			bindsItself[p.owner] = true
		}
	}
	sockets := t.socketsByPort()
	out := map[string][]Conflict{}
	for owner, blocks := range t.leases {
		for _, b := range blocks {
			for port := b.Port; port < b.Port+b.Count; port++ {
				var open []Socket
				if !bindsItself[owner] {
					open = slices.DeleteFunc(slices.Clone(sockets[port]), func(s Socket) bool { return s.Closing })
				}
				for _, h := range t.holders(port, open) {
					if h.State <= StateSocket && h.Owner != owner && h.Protocol&b.Protocol != 0 {
						out[owner] = append(out[owner], Conflict{Port: port, Holder: h})
					}
				}
			}
		}
	}
	return out
}

// socketsByPort groups the sockets on ports that are in a range or held.
func (t *Table) socketsByPort() map[int][]Socket {
	out := map[int][]Socket{}
	for _, s := range t.sockets {
		if !valid(s.Port) {
			continue
		}
		if slot := t.peek(s.Port); slot != nil && (slot.pool != nil || len(slot.holds) > 0) {
			out[s.Port] = append(out[s.Port], s)
		}
	}
	return out
}

// holders lists what is on a port, taking sockets from the given ones. A server's many connections are one holder.
func (t *Table) holders(port int, sockets []Socket) []Holder {
	var out []Holder
	if t.bound[port] != 0 {
		seen := map[Socket]bool{}
		for _, s := range sockets {
			if s.Closing = false; s.Port == port && !seen[s] {
				seen[s] = true
				out = append(out, Holder{State: StateSocket, Protocol: s.Protocol, Addr: s.Addr.String(), UID: s.UID})
			}
		}
	}
	s := t.peek(port)
	if s == nil {
		return out
	}
	for _, c := range s.holds {
		h := Holder{State: StateLeased, Protocol: c.protocol, Owner: c.owner}
		if c.pod != nil {
			i := slices.IndexFunc(c.pod.ports, func(hp HostPort) bool { return hp.Port == port && hp.Protocol == c.protocol })
			h.State, h.Pod, h.Addr = StatePod, c.pod.name, c.pod.ports[i].IP
		} else if t.OwnerName != nil {
			h.Server = t.OwnerName(c.owner)
		}
		out = append(out, h)
	}
	if s.benched {
		out = append(out, Holder{State: StateBenched, Protocol: TCPUDP})
	}
	for i, at := range s.released {
		if t.resting(at) {
			out = append(out, Holder{State: StateQuarantined, Protocol: protocols[i], Until: t.time(at + t.quarantine)})
		}
	}
	slices.SortStableFunc(out, func(a, b Holder) int { return cmp.Compare(a.State, b.State) })
	return out
}
