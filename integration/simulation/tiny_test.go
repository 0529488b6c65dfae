package simulation

import (
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/identity"
)

// TestTiny runs each benchmark's work and its checks of correctness, without its targets. Most of the time is
// spent waiting for the API server or a dead node, so all run at once, whatever the number of cores.
func TestTiny(t *testing.T) {
	cases := map[string]func(*testing.T){
		"cluster and soak": func(t *testing.T) {
			c := newCluster(t, size{nodes: 2, servers: 8, sets: 2})
			c.fill()
			c.soak(0, 300*time.Millisecond, time.Millisecond, 20, 1)
			c.failOver(syscall.SIGTERM) // which gives up the Lease at once
			c.checkKeysStay()
		},
		"scale": func(t *testing.T) { measureScale(t, size{nodes: 4, servers: 40, sets: 2}, 8, 100*time.Millisecond) },
		"overload": func(t *testing.T) {
			measureOverload(t, size{nodes: 2, servers: 4, sets: 1}, 4, []int{16}, 500*time.Millisecond)
		},
		"waiting": func(t *testing.T) { measureWaiting(t, "gRPC", 8) },
		"gossip":  func(t *testing.T) { measureGossip(t, 4, 1, 300*time.Millisecond) },
	}
	done := make(chan struct{})
	for name, run := range cases {
		go func() {
			defer func() { done <- struct{}{} }()
			t.Run(name, run)
		}()
	}
	for range cases {
		<-done
	}
}

// checkKeysStay fails if a rotation has begun, which would cut the agents off ten minutes into a benchmark.
func (c *cluster) checkKeysStay() {
	secret, err := c.kube.CoreV1().Secrets(namespace).Get(c.t.Context(), c.secret().Name, metav1.GetOptions{})
	check(c.t, err)
	state, err := identity.ParseState(secret.Data["state.json"])
	check(c.t, err)
	if state.Stage() != identity.Steady {
		c.t.Errorf("the coordinator is rotating the keys, and is at %s", state.Stage())
	}
}
