package controller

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
func (q *queues) resync(ctx context.Context, cluster *kubecache.Cluster) {
	for first := true; ; first = false {
		for _, set := range cluster.Sets.List() {
			q.targets.Add(kubecache.Key(set))
			q.sets.Add(kubecache.Key(set))
		}
		for batch := range slices.Chunk(serverKeys(cluster), resyncBatch) {
			for _, key := range batch {
				q.servers.AddAfter(key, serverDelay)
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
func serverKeys(cluster *kubecache.Cluster) (keys []types.NamespacedName) {
	for _, gs := range cluster.Servers.List() {
		keys = append(keys, kubecache.Key(gs))
	}
	for _, pod := range cluster.Pods.List() {
		if cluster.Servers.Get(kubecache.Key(pod)) == nil {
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
