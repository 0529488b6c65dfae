package lifecycle

import (
	"time"

	"berth.dev/berth/coordinator/internal/decide/classify"
)

const (
	// agentWait is how long a provisional pod stays on a node whose agent does not come.
	agentWait = 3 * time.Minute
	// leaseWait is how long a pinned pod waits to be heard of again by the agent that leased its ports.
	leaseWait = 10 * time.Second
)

// WaitsInVain reports whether a pod that waits should be exchanged for another. better says that another could go where
// this one cannot, and exchanges counts those so far.
func WaitsInVain(s classify.Server, better bool, exchanges int, now time.Time) bool {
	waited := now.Sub(s.WaitingSince())
	_, refused := s.Unschedulable()
	switch {
	case s.Bound():
		return !s.Live && waited > agentWait
	case !s.Provisional(): // without its lease, the pod's ports are no longer promised
		return refused || s.Record == nil && waited > leaseWait
	}
	// Each exchange doubles the wait for the next, so no disagreement with the scheduler becomes a storm.
	return refused && better && waited >= min(time.Second<<min(exchanges, 8), 2*time.Minute)
}
