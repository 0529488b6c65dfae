package allocator

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxOrphans = 4096
	drainPoll  = 10 * time.Millisecond
)

var (
	errTooMany = errors.New("too many are waiting")
	errStopped = errors.New("this replica has stopped")
)

// Orphans queues the attempts that may have a server which no caller has. It is safe for concurrent use.
type Orphans[T any] struct {
	queue chan T
	count atomic.Int64

	mu      sync.Mutex // held to add, so that none is queued after Run has emptied the queue
	stopped bool
}

// NewOrphans returns an empty queue.
func NewOrphans[T any]() *Orphans[T] { return &Orphans[T]{queue: make(chan T, maxOrphans)} }

// Add does not block. It fails if too many are waiting, or Run has ended.
func (q *Orphans[T]) Add(orphan T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.stopped:
		return errStopped
	case q.Len() >= maxOrphans:
		return errTooMany
	}
	q.count.Add(1)
	q.queue <- orphan // the count keeps room
	return nil
}

// Len counts those that are queued or being taken back.
func (q *Orphans[T]) Len() int { return int(q.count.Load()) }

// Run calls takeBack for each in a goroutine of its own, until ctx ends. Every one that Add took gets its call, if only to give up.
func (q *Orphans[T]) Run(ctx context.Context, takeBack func(context.Context, T)) {
	context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.stopped = true
		close(q.queue)
	})
	var group sync.WaitGroup
	for orphan := range q.queue {
		group.Go(func() {
			defer q.count.Add(-1)
			takeBack(ctx, orphan)
		})
	}
	group.Wait()
}

// Drain waits until no request is in flight and no orphan is left, or ctx ends. A request must add its orphans before it
// leaves the count.
func (q *Orphans[T]) Drain(ctx context.Context, inFlight *atomic.Int64) {
	for ctx.Err() == nil && (inFlight.Load() > 0 || q.Len() > 0) {
		time.Sleep(drainPoll)
	}
}
