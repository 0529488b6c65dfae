package daemon

import (
	"fmt"
	"sync"
	"time"

	"berth.dev/berth/api/impl/mesh"
)

// coordinatorWait bounds the wait for coordinators, of which there may be none.
const coordinatorWait = 10 * time.Second

// startupGate keeps a new agent unready until the coordinators can allocate from it, so that a rollout does not stop the
// next agent first. Once over it stays over: losing the coordinators is not the agent's fault.
type startupGate struct {
	mu    sync.Mutex
	began time.Time
	over  bool
}

// check takes the number of coordinators that follow the agent, and what gossip knows.
func (d *startupGate) check(followers int, members []mesh.Member, now time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.began.IsZero() {
		d.began = now
	}
	coordinators := 0
	for _, m := range members {
		if m.Alive && m.Role == mesh.RoleCoordinator {
			coordinators++
		}
	}
	want := max(coordinators, 1)
	if d.over = d.over || followers >= want || now.Sub(d.began) >= coordinatorWait; !d.over {
		return fmt.Errorf("%d of %d coordinators have found this agent; it waits for them for up to %s", followers, want, coordinatorWait)
	}
	return nil
}
