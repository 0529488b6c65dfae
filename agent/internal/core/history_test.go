package core

import (
	"testing"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
)

func TestRefusalsNameServersNotTokens(t *testing.T) {
	c := &Core{runs: map[string]*run{"abc123": {server: &agentpb.Server{Spec: &agentpb.RunSpec{Namespace: "games", Name: "arena-0"}}}}}
	for token, want := range map[string]string{"abc123": "server games/arena-0 (UDP)", "gone": "server gone (UDP)"} {
		if got := c.withNames(ports.Holder{State: ports.StateLeased, Owner: token, Protocol: ports.UDP}.String()); got != want {
			t.Errorf("the holder is %q, want %q", got, want)
		}
	}
}
