package nodestate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// NoLeases says why no port can be granted. Unknown is never read as free, and ports outside a node's own range may
// not be reachable.
func (n *Node) NoLeases() error {
	if !n.PodsSynced || !n.Live {
		return errors.New("the agent has not yet read its node and pods from the API server")
	}
	return cmp.Or(n.history.Warning(reasons.JournalUnwritable), n.history.Warning(reasons.SocketsUnknown), n.history.Warning(reasons.BadPortRanges))
}

// paused says why no server can be handed out.
func (n *Node) paused() error {
	switch address := n.Tracker.Address(); {
	case address == "":
		return errors.New("the node has no address of a type in --address-types")
	case n.Tracker.Standing(address) != migration.Present:
		return fmt.Errorf("the advertised address %s is missing from the node", address)
	}
	return cmp.Or(n.history.Warning(reasons.JournalUnwritable), n.history.Warning(reasons.KubeletSilent))
}

// Describe fills in what the node and its port table say.
func (n *Node) Describe(state *agentpb.NodeState, now time.Time) {
	state.Address, state.Closed, state.Warnings = n.Tracker.Address(), n.Closed, n.history.Warnings()
	if n.Object != nil {
		state.Uid = string(n.Object.UID)
		for _, a := range n.Object.Status.Addresses {
			state.Addresses = append(state.Addresses, &agentpb.Address{Type: string(a.Type), Address: a.Address})
		}
	}
	if n.Closed != "" && !n.Deadline.IsZero() {
		state.DrainDeadline = n.Deadline.UnixNano()
	}
	if err := n.paused(); err != nil {
		state.Paused = err.Error()
	}
	if err := n.NoLeases(); err != nil {
		state.NoLeases = err.Error()
	}
	for _, k := range n.table.Counts(now) {
		state.Ranges = append(state.Ranges, &agentpb.Range{
			Name: k.Range.Name, First: int32(k.Range.First), Last: int32(k.Range.Last), Grantable: n.table.Bitmap(k.Range.Name, now),
			Free: int32(k.Free), Leased: int32(k.Leased), Foreign: int32(k.Pod + k.Socket), Quarantined: int32(k.Quarantined), Benched: int32(k.Benched),
		})
	}
	hold := func(port int, protocol ports.Protocol) {
		state.Held = append(state.Held, &agentpb.HeldPort{Port: int32(port), Tcp: protocol&ports.TCP != 0, Udp: protocol&ports.UDP != 0})
	}
	for _, e := range n.table.List(now) {
		if e.Range == "" {
			hold(e.Port, protocolHeld(e))
		}
	}
	for _, b := range n.unlisted() {
		hold(b.Port, b.Protocol)
	}
}

// Ports explains, in order, each port that is not free.
func (n *Node) Ports(now time.Time) (list []*agentpb.PortStatus) {
	for _, e := range append(n.table.List(now), n.table.Explain(n.unlisted())...) {
		p := &agentpb.PortStatus{Port: int32(e.Port), Range: e.Range, State: e.State.String(), Protocol: protocolHeld(e).String()}
		var holders []string
		for _, h := range e.Holders {
			if h.Server != "" {
				p.Server, holders = h.Server, append(holders, "server "+h.Server)
			} else if p.Server == "" || h.Owner != e.Holders[0].Owner { // a server's own pod goes without saying
				holders = append(holders, h.String())
			}
		}
		p.Holder = strings.Join(holders, "; ")
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b *agentpb.PortStatus) int { return cmp.Compare(a.Port, b.Port) })
	return list
}

// unlisted returns the ports outside the ranges that only a socket or a NAT rule holds. Every outgoing
// connection would change the list, so an ephemeral port is in it only once it has been asked for.
func (n *Node) unlisted() []ports.Block {
	return slices.DeleteFunc(n.table.Unlisted(), func(b ports.Block) bool {
		return n.Ephemeral.Contains(b.Port) && !n.Refused[b.Port]
	})
}

func protocolHeld(e ports.Entry) (protocol ports.Protocol) {
	for _, h := range e.Holders {
		protocol |= h.Protocol
	}
	return protocol
}
