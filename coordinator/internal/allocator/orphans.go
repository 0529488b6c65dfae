package allocator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"berth.dev/berth/coordinator/internal/takeback"
)

const (
	maxOrphans = 4096
	drainPoll  = 10 * time.Millisecond
	// saveAfter is how long a replica tries by itself, which spares most take-backs a write to Kubernetes.
	saveAfter = time.Second
	// saveAgain is the rest after a write that failed or had no room, for a replica that is not stopping.
	saveAgain = 30 * time.Second
)

var (
	errTooMany = errors.New("too many are waiting")
	errStopped = errors.New("this replica has stopped")
	// ErrExpired is the reason for giving up a stored take-back.
	ErrExpired = errors.New("it could not be delivered in time")
)

// Orphan is an attempt that may have a server which no caller has.
type Orphan interface {
	// Entry is the form in which it outlives this replica.
	Entry() takeback.Entry
}

// Orphans is a queue of them. It is safe for concurrent use.
type Orphans[T Orphan] struct {
	store *takeback.Store
	queue chan *T

	mu      sync.Mutex  // held to add, so that none is queued after Run has emptied the queue
	pending map[*T]bool // those that are queued or being taken back, and whether the store has each
	stopped bool
}

// NewOrphans returns an empty queue. Without a store, its orphans end with the replica.
func NewOrphans[T Orphan](store *takeback.Store) *Orphans[T] {
	return &Orphans[T]{store: store, queue: make(chan *T, maxOrphans), pending: map[*T]bool{}}
}

// Add does not block. It fails if too many are waiting, or Run has ended.
func (q *Orphans[T]) Add(orphan T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.stopped:
		return errStopped
	case len(q.pending) >= maxOrphans:
		return errTooMany
	}
	q.pending[&orphan] = false
	q.queue <- &orphan // the limit keeps room
	return nil
}

// Len counts those that are queued or being taken back.
func (q *Orphans[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.pending)
}

// Run calls takeBack for each that Add took, in a goroutine of its own, until ctx ends. It stores those that take long,
// since the replica may be killed, and calls giveUp for each that fails and is not in the store.
func (q *Orphans[T]) Run(ctx context.Context, takeBack func(context.Context, T) error, giveUp func(T, error)) {
	context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.stopped = true
		close(q.queue)
	})
	var group sync.WaitGroup
	if q.store != nil {
		group.Go(func() { q.saveSlow(ctx) })
	}
	for orphan := range q.queue {
		group.Go(func() {
			err := takeBack(ctx, *orphan)
			q.mu.Lock()
			saved := q.pending[orphan]
			delete(q.pending, orphan)
			q.mu.Unlock()
			if err != nil && !saved {
				giveUp(*orphan, err)
			}
		})
	}
	group.Wait()
}

// Drain waits until no request is in flight and each orphan is taken back or in the store, or ctx ends. A request must add
// its orphans before it leaves the count.
func (q *Orphans[T]) Drain(ctx context.Context, inFlight *atomic.Int64) {
	for tried := time.Now(); ctx.Err() == nil && (inFlight.Load() > 0 || len(q.unsaved()) > 0); time.Sleep(drainPoll) {
		if q.store != nil && time.Since(tried) > saveAfter {
			q.save(ctx, q.unsaved())
			tried = time.Now()
		}
	}
}

func (q *Orphans[T]) unsaved() (orphans []*T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for orphan, saved := range q.pending {
		if !saved {
			orphans = append(orphans, orphan)
		}
	}
	return orphans
}

// saveSlow stores each orphan that two looks in a row find.
func (q *Orphans[T]) saveSlow(ctx context.Context) {
	for rest := saveAfter; ; {
		earlier := q.unsaved()
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		slow := slices.DeleteFunc(q.unsaved(), func(orphan *T) bool { return !slices.Contains(earlier, orphan) })
		if rest = saveAfter; !q.save(ctx, slow) {
			rest = saveAgain
		}
	}
}

func (q *Orphans[T]) save(ctx context.Context, orphans []*T) (all bool) {
	if len(orphans) == 0 {
		return true
	}
	var entries []takeback.Entry
	for _, orphan := range orphans {
		entries = append(entries, (*orphan).Entry())
	}
	saved := q.store.Save(ctx, entries)
	q.mu.Lock()
	defer q.mu.Unlock()
	for i, orphan := range orphans {
		if _, pending := q.pending[orphan]; pending {
			q.pending[orphan] = q.pending[orphan] || saved[i]
		}
	}
	return !slices.Contains(saved, false)
}
