package coordinator

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. Nearly all of a large coordinator's is a view of the cluster, or callers
// who wait, and stays. So it gets this much room for garbage instead, and never less than a fifth of its size.
// docs/performance.md gives the gain.
const (
	heapRoom       = 32 << 20
	leastGCPercent = 20
)

func gcPercent(live uint64) int {
	return int(min(max(100*heapRoom/max(live, 1), leastGCPercent), 100))
}

// boundHeap applies gcPercent until ctx ends, unless the operator has set GOGC.
func boundHeap(ctx context.Context) {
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
