// Package migration chooses the address that a node advertises, and decides when an address has really changed.
// It is pure: the caller passes in what it sees, and the time.
package migration

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
)

// OverrideType is the type of an address that a node's annotation gives.
const OverrideType = "Override"

// Standing is what has become of an advertised address.
type Standing int

// The standings of an address.
const (
	// Present means that players can use it.
	Present Standing = iota
	// Missing means unknown. It pauses allocation and ends nothing.
	Missing
	// Moved means that another address has taken its place for the whole confirmation time.
	Moved
)

// Policy is the operator's settings.
type Policy struct {
	// Types is the order of preference.
	Types []corev1.NodeAddressType
	// Family is preferred within a type: "IPv4", "IPv6" or empty.
	Family       string
	ConfirmAfter time.Duration
}

// Facts are a node's addresses at one moment.
type Facts struct {
	Listed []corev1.NodeAddress
	// Local holds the addresses of the interfaces. Nil means unknown.
	Local    []netip.Addr
	Override string
}

type tracked struct {
	kind, address string
	local         bool
	standing      Standing
	// replacedSince is when the address was first seen absent with a substitute present.
	replacedSince time.Time
}

// Tracker follows the present address, and each former one that a server still uses.
type Tracker struct {
	policy Policy
	// addresses has the present one first.
	addresses []*tracked
	own       []string
}

// New returns a tracker that continues from what Memory gave.
func New(policy Policy, memory []*agentpb.Advertised) *Tracker {
	t := &Tracker{policy: policy}
	for _, a := range memory {
		t.addresses = append(t.addresses, &tracked{kind: a.GetType(), address: a.GetAddress(), local: a.GetLocal()})
	}
	return t
}

// Memory is what must survive a restart.
func (t *Tracker) Memory() []*agentpb.Advertised {
	var memory []*agentpb.Advertised
	for _, a := range t.addresses {
		memory = append(memory, &agentpb.Advertised{Type: a.kind, Address: a.address, Local: a.local})
	}
	return memory
}

// Address is the address to advertise, or empty if the node has never had one.
func (t *Tracker) Address() string {
	if len(t.addresses) == 0 {
		return ""
	}
	return t.addresses[0].address
}

// Own lists the addresses that the node is seen to have: on an interface, or in its Node. An override alone is no evidence.
func (t *Tracker) Own() []string { return t.own }

// Standing says what has become of an address. One that is neither tracked nor the node's own is Missing.
func (t *Tracker) Standing(address string) Standing {
	if address != t.Address() && slices.Contains(t.own, address) {
		return Present
	}
	for _, a := range t.addresses {
		if a.address == address {
			return a.standing
		}
	}
	return Missing
}

// Observe takes in the facts. Former addresses for which used is false are forgotten.
func (t *Tracker) Observe(f Facts, used func(address string) bool, now time.Time) {
	for _, a := range t.addresses {
		t.judge(a, f, now)
	}
	// Falling back from a missing address would send players to a private one, so only an override replaces it.
	if len(t.addresses) == 0 || t.addresses[0].standing != Missing || f.Override != "" {
		if best := t.choose(f); best != nil && best.address != t.Address() {
			t.addresses = slices.DeleteFunc(t.addresses, func(a *tracked) bool { return a.address == best.address })
			t.addresses = slices.Insert(t.addresses, 0, best)
			t.judge(best, f, now)
		} else if best != nil {
			// An override of the same address must not go on hiding a change once it is removed.
			t.addresses[0].kind = best.kind
			t.judge(t.addresses[0], f, now)
		}
	}
	present := t.Address()
	t.addresses = slices.DeleteFunc(t.addresses, func(a *tracked) bool { return a.address != present && !used(a.address) })
	t.own = t.findOwn(f)
}

func (t *Tracker) findOwn(f Facts) (own []string) {
	for _, ip := range f.Local {
		own = append(own, ip.String())
	}
	for _, l := range f.Listed {
		// The Node goes on listing an address for a while after it has left its interface.
		wasLocal := slices.ContainsFunc(t.addresses, func(a *tracked) bool { return a.address == l.Address && a.local })
		if !wasLocal || f.Local == nil {
			own = append(own, l.Address)
		}
	}
	return own
}

func (t *Tracker) judge(a *tracked, f Facts, now time.Time) {
	ip, _ := netip.ParseAddr(a.address)
	onInterface := slices.Contains(f.Local, ip)
	a.local = a.local || onInterface
	listed := slices.ContainsFunc(f.Listed, func(l corev1.NodeAddress) bool { return l.Address == a.address })
	// An override is the operator's word, and editing it ends no match.
	if a.kind == OverrideType || a.address == f.Override || listed && (!a.local || f.Local == nil || onInterface) {
		a.standing, a.replacedSince = Present, time.Time{}
		return
	}
	// An address that is still on an interface still works, whatever the Node says.
	replaced := !onInterface && slices.ContainsFunc(f.Listed, func(l corev1.NodeAddress) bool {
		return string(l.Type) == a.kind && l.Address != a.address && family(l.Address) == family(a.address)
	})
	if !replaced {
		a.standing, a.replacedSince = Missing, time.Time{}
		return
	}
	if a.replacedSince.IsZero() {
		a.replacedSince = now
	}
	a.standing = Missing
	if now.Sub(a.replacedSince) >= t.policy.ConfirmAfter {
		a.standing = Moved
	}
}

func (t *Tracker) choose(f Facts) *tracked {
	if f.Override != "" {
		return &tracked{kind: OverrideType, address: f.Override}
	}
	for _, kind := range t.policy.Types {
		var first *tracked
		for _, l := range f.Listed {
			needsIP := kind == corev1.NodeExternalIP || kind == corev1.NodeInternalIP
			gone := slices.ContainsFunc(t.addresses, func(a *tracked) bool { return a.address == l.Address && a.standing != Present })
			if l.Type != kind || l.Address == "" || gone || needsIP && family(l.Address) == "" {
				continue
			}
			candidate := &tracked{kind: string(kind), address: l.Address}
			if t.policy.Family == "" || family(l.Address) == t.policy.Family {
				return candidate
			}
			if first == nil {
				first = candidate
			}
		}
		if first != nil {
			return first
		}
	}
	return nil
}

// family is empty for a DNS name.
func family(address string) string {
	ip, err := netip.ParseAddr(address)
	switch {
	case err != nil:
		return ""
	case ip.Is4():
		return "IPv4"
	}
	return "IPv6"
}
