// Package ports is a node's port table: who holds each host port, and which ports may be leased next.
//
// The table is pure. It does no I/O, reads no clock and takes no lock, so its caller serialises every call,
// reads included, and passes the time in. It knows only what it was told: the caller must not lease until it has
// reported the node's pods and a complete socket dump.
//
// Addresses play no part in conflicts. A holder on any address takes the port on all of them, which is at least as
// strict as kube-scheduler and the kernel.
package ports

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"berth.dev/berth/api/reasons"
)

const maxPort = 65535

// Protocol is a set of transport protocols.
type Protocol uint8

// The protocols that a port can be held in.
const (
	TCP Protocol = 1 << iota
	UDP
	TCPUDP = TCP | UDP
)

// protocols gives the order of per-protocol arrays.
var protocols = [2]Protocol{TCP, UDP}

func (p Protocol) String() string {
	switch p {
	case TCP:
		return "TCP"
	case UDP:
		return "UDP"
	case TCPUDP:
		return "TCPUDP"
	}
	return fmt.Sprintf("Protocol(%d)", uint8(p))
}

// Request asks for one block of adjacent ports.
type Request struct {
	// Range names the range to take from. If it is empty, a chosen block comes from the default range and an
	// exact one may lie anywhere.
	Range    string
	Protocol Protocol
	// Count is the size of the block. Zero means one.
	Count int
	// Port is the exact first port, which need be free only in Protocol. With zero the table chooses, among
	// ports that are free in both protocols.
	Port int
	// IgnoreSockets lets an exact request pass over sockets, for a hostNetwork game that has bound its own port.
	IgnoreSockets bool
	// IgnoreQuarantine lets an exact request take a port that was released only a moment ago.
	IgnoreQuarantine bool
}

func (r Request) count() int { return max(r.Count, 1) }

// Block is Count adjacent leased ports, starting at Port.
type Block struct {
	Port     int
	Count    int
	Protocol Protocol
}

// Socket is a socket in the host's network namespace.
type Socket struct {
	Port     int
	Protocol Protocol
	Addr     netip.Addr
	UID      uint32
	// Closing marks the remains of a closed TCP connection. It can block a bind, but takes no one's traffic.
	Closing bool
}

// HostPort is a port that a pod declares on its node.
type HostPort struct {
	Port     int
	Protocol Protocol
	// IP is the pod's hostIP, for display. Empty means every address.
	IP string
	// HostNetwork says that the pod binds the port itself, in the host's namespace.
	HostNetwork bool
}

// Released records when a port was last given up. The journal holds it as JSON.
type Released struct {
	Port     int       `json:"port"`
	Protocol Protocol  `json:"protocol"`
	At       time.Time `json:"at"`
}

// State says why a port cannot be chosen. Where several apply, a port has the first in this list.
type State uint8

// The states of a port.
const (
	StateFree State = iota
	StateLeased
	StatePod
	StateSocket
	StateBenched
	StateQuarantined
	numStates
)

func (s State) String() string {
	if s >= numStates {
		return fmt.Sprintf("State(%d)", uint8(s))
	}
	return [...]string{"free", "leased", "pod", "socket", "benched", "quarantined"}[s]
}

// Holder is one thing that keeps a port from being free. State says which of the other fields are set.
type Holder struct {
	State    State
	Protocol Protocol
	// Owner is the lease's owner, or the owner that the pod was reported with.
	Owner string
	// Server is the name of the lease's owner, for people.
	Server string
	// Pod is the pod's name.
	Pod string
	// Addr is the socket's address or the pod's hostIP.
	Addr string
	// UID is the socket's user.
	UID uint32
	// Until is the end of the quarantine.
	Until time.Time
}

func (h Holder) String() string {
	switch h.State {
	case StateLeased:
		return fmt.Sprintf("server %s (%s)", cmp.Or(h.Server, h.Owner), h.Protocol)
	case StatePod:
		return fmt.Sprintf("pod %s (%s)", h.Pod, h.Protocol)
	case StateSocket:
		return fmt.Sprintf("a %s socket of uid %d on %s", h.Protocol, h.UID, h.Addr)
	case StateBenched:
		return "a leftover NAT rule"
	case StateQuarantined:
		return fmt.Sprintf("quarantine until %s (%s)", h.Until.UTC().Format(time.RFC3339), h.Protocol)
	default:
		return "nothing"
	}
}

// Refusal is the type of every error from Lease. PortsExhausted counts the ports in quarantine as left, and
// PortsQuarantined means that the block will fit when a quarantine ends.
type Refusal struct {
	Reason  reasons.Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(reason reasons.Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
