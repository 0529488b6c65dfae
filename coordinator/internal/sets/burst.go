package sets

import (
	"context"
	"sync"
	"time"
)

const (
	// burstGap is the longest pause between the allocations of one burst.
	burstGap = 40 * time.Millisecond
	// burstLead is the longest that a burst holds the controllers back. Demand that lasts shares the cores with them.
	burstLead = 500 * time.Millisecond
	// leadEvery spaces the leads, so that demand which comes and goes leaves the controllers most of the time.
	leadEvery = 5 * burstLead
)

// burst lets a run of allocations be served before it is recorded, because recording one costs the cluster many
// times what serving it does.
type burst struct {
	mu          sync.Mutex
	began, last time.Time
}

// note hears that a Ready server was taken.
func (b *burst) note() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Sub(b.last) > burstGap && now.Sub(b.began) > leadEvery {
		b.began = now
	}
	b.last = now
}

// yield returns when the burst that is under way, if any, has ended or has had its lead.
func (b *burst) yield(ctx context.Context) {
	for {
		b.mu.Lock()
		wait := min(time.Until(b.last.Add(burstGap)), time.Until(b.began.Add(burstLead)))
		b.mu.Unlock()
		if wait <= 0 || !rest(ctx, wait) {
			return
		}
	}
}
