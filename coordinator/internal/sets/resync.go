package sets

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/coordinator/internal/kubecache"
)

const (
	// resyncRest is the pause between two looks at everything. They make good whatever no event asked for.
	resyncRest = time.Minute
	// Each of them is spread out, at resyncBatch servers a second, so that a large cluster's holds up no real change.
	resyncBatch = 250
)

// resync queues every set and server at once, since a new leader has missed their events, and then again and again.
func (t *term) resync(ctx context.Context) {
	for first := true; ; first = false {
		for _, set := range t.Cluster.Sets.List() {
			t.sets.Add(kubecache.Key(set))
		}
		for batch := range slices.Chunk(t.serverKeys(), resyncBatch) {
			for _, key := range batch {
				t.servers.AddAfter(key, serverDelay)
			}
			if !first && len(batch) == resyncBatch && !rest(ctx, time.Second) {
				return
			}
		}
		if !rest(ctx, resyncRest) {
			return
		}
	}
}

// serverKeys names every GameServer, and every game pod that has none.
func (t *term) serverKeys() (keys []types.NamespacedName) {
	for _, gs := range t.Cluster.Servers.List() {
		keys = append(keys, kubecache.Key(gs))
	}
	for _, pod := range t.Cluster.Pods.List() {
		if t.Cluster.Servers.Get(kubecache.Key(pod)) == nil {
			keys = append(keys, kubecache.Key(pod))
		}
	}
	return keys
}

// rest reports whether the time passed before ctx ended.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
