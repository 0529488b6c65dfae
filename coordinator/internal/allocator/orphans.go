package allocator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxOrphans = 4096
	// stopGrace is how long Run goes on taking back after its context ends.
	stopGrace = time.Second
)

// Orphans queues the attempts that may have a server which no caller has. It is safe for concurrent use.
type Orphans[T any] struct {
	queue chan T
	count atomic.Int64
}

// NewOrphans returns an empty queue.
func NewOrphans[T any]() *Orphans[T] { return &Orphans[T]{queue: make(chan T, maxOrphans)} }

// Add does not block. It reports false if too many are waiting.
func (q *Orphans[T]) Add(orphan T) bool {
	if q.count.Add(1) > maxOrphans {
		q.count.Add(-1)
		return false
	}
	q.queue <- orphan // the count keeps room
	return true
}

// Len counts those that are queued or being taken back.
func (q *Orphans[T]) Len() int { return int(q.count.Load()) }

// Run calls takeBack for each in a goroutine of its own, until ctx ends and for up to a second more.
func (q *Orphans[T]) Run(ctx context.Context, takeBack func(context.Context, T)) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var group sync.WaitGroup
	for ctx.Err() == nil || len(q.queue) > 0 {
		select {
		case orphan := <-q.queue:
			group.Go(func() {
				defer q.count.Add(-1)
				takeBack(work, orphan)
			})
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(stopGrace, cancel).Stop()
	group.Wait()
}
