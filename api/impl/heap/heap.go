// Package heap bounds the garbage of a program whose memory is mostly there to stay.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. Nearly all of a large one is a coordinator's view of the cluster, callers who wait,
// or an agent's idempotency keys. So it gets this much room for garbage instead, and never less than a fifth of its size.
// A small heap would be collected many times a second under load, so it gets more, up to three times its size.
// docs/performance.md gives the gain of both.
const (
	heapRoom       = 32 << 20
	leastGCPercent = 20
	mostGCPercent  = 300
)

func gcPercent(live uint64) int {
	return int(min(max(100*heapRoom/max(live, 1), leastGCPercent), mostGCPercent))
}

// Bound applies gcPercent until ctx ends, unless the operator has set GOGC.
func Bound(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}, 100
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(live)
		if next := gcPercent(live[0].Value.Uint64() + live[1].Value.Uint64()); next != percent { // Go applies the percentage to both
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
