package controller

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/kubecache"
)

func TestOnlyTheFirstResyncQueuesEverythingAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const servers = 3 * resyncBatch
		cluster, q := kubecache.New(nil, nil), &queues{targets: queue.New(), sets: queue.New(), servers: queue.New()}
		defer q.targets.ShutDown()
		defer q.sets.ShutDown()
		defer q.servers.ShutDown()
		for i := range servers + 1 {
			meta := metav1.ObjectMeta{Name: strconv.Itoa(i), UID: types.UID(strconv.Itoa(i))}
			if cluster.Pods.Wrote(&corev1.Pod{ObjectMeta: meta}); i < servers { // the last pod is a stray
				cluster.Servers.Wrote(&v1alpha1.GameServer{ObjectMeta: meta})
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go q.resync(ctx, cluster)
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{time.Second / 2, servers + 1}, {resyncRest - time.Second, 0}, {time.Second, resyncBatch}, {3 * time.Second, servers - resyncBatch + 1}} {
			time.Sleep(step.after)
			if got := q.servers.Len(); got != step.want {
				t.Errorf("%s later, %d servers are queued, want %d", step.after, got, step.want)
			}
			for q.servers.Len() > 0 {
				key, _ := q.servers.Get()
				q.servers.Done(key)
			}
		}
	})
}
