//go:build e2e && long

package e2e

import (
	"math/rand/v2"
	"testing"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestPortsMostlyHeld(t *testing.T) {
	const node, servers = "node-1", 50
	e := rig.Exclusive(t)
	taken := map[int]string{}
	for i, offset := range rand.New(rand.NewPCG(1, 2)).Perm(1001)[:900] {
		network := []string{"udp4", "udp6", "tcp4", "tcp6"}[i%4]
		e.Hold(node, network, 7000+offset)
		taken[7000+offset] = "a " + network + " socket"
	}
	e.CreateSet("arena", servers, rig.OnNode(node))
	for _, gs := range e.WaitReady("arena", servers) {
		port := portsFirst(&gs)
		if holder := taken[port]; holder != "" || gs.Status.LastEnding != nil {
			t.Errorf("%s has port %d, whose holder is %q, after the ending %+v", gs.Name, port, holder, gs.Status.LastEnding)
		}
		taken[port] = gs.Name
		portsReach(e, &gs)
	}
}

func TestPortsAdvertisedOnIPv6(t *testing.T) {
	e := rig.Exclusive(t)
	e.UseValues(rig.Values{"agent.addressFamily": "IPv6"})
	e.CreateSet("arena", 1)
	gs := e.WaitState("arena-0", v1alpha1.Ready)
	if want := portsNode(e, gs.Status.NodeName).IPv6(); gs.Status.Address != want || e.Allocate("arena").Address != want {
		t.Errorf("the address is %s, want %s in the status and the reply", gs.Status.Address, want)
	}
	portsReach(e, gs)
}
