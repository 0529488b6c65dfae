package recorder

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// maxQueued bounds the changes that wait for a disk that hangs.
const maxQueued = 10_000

// A change has no server if the run is gone.
type change struct {
	run    string
	server *agentpb.Server
	pod    *corev1.Pod
	at     time.Time
}

// queue holds each run's changes of state in order, and of the changes between them only the latest.
type queue struct {
	news, urgent chan struct{}

	mu      *sync.Mutex
	changes []change
	latest  map[string]int
	dropped uint64
	// counted has the time of each run's last ending that was dropped.
	counted map[string]int64
}

func newQueue() queue {
	return queue{news: make(chan struct{}, 1), urgent: make(chan struct{}, 1), mu: new(sync.Mutex), latest: map[string]int{}, counted: map[string]int64{}}
}

func sameState(a, b *agentpb.Server) bool {
	return a != nil && b != nil && a.GetState() == b.GetState() && a.GetReason() == b.GetReason() && a.GetRestarts() == b.GetRestarts() &&
		a.GetAllocation().GetId() == b.GetAllocation().GetId() && a.OpsState() == b.OpsState() && (a.GetDirectives() == nil) == (b.GetDirectives() == nil)
}

// over reports whether the server's state began with the end of its run or of a match.
func over(s *agentpb.Server) bool {
	return s.Phase().Ended() || s.Phase() == v1alpha1.Ready && s.GetFreed() != ""
}

func (q *queue) add(c change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch i, queued := q.latest[c.run]; {
	case queued && sameState(q.changes[i].server, c.server):
		if c.pod == nil {
			c.pod = q.changes[i].pod
		}
		q.changes[i] = c
	case len(q.changes) < maxQueued || c.server == nil:
		q.latest[c.run], q.changes = len(q.changes), append(q.changes, c)
	case over(c.server) && q.counted[c.run] != c.server.GetStateSince():
		q.dropped, q.counted[c.run] = q.dropped+1, c.server.GetStateSince()
	}
	wake := q.news
	if c.server == nil || c.server.Phase().Ended() {
		wake = q.urgent
	}
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (q *queue) take() (changes []change, dropped uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	changes, dropped, q.changes, q.dropped = q.changes, q.dropped, nil, 0
	clear(q.latest)
	clear(q.counted)
	return changes, dropped
}
