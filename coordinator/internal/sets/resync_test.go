package sets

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
	"berth.dev/berth/coordinator/internal/kubecache"
)

func TestOnlyTheFirstResyncQueuesEverythingAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const servers = 3 * resyncBatch
		term := &term{Config: Config{Cluster: kubecache.New(nil, nil)}, sets: newQueue(), servers: newQueue()}
		defer term.sets.ShutDown()
		defer term.servers.ShutDown()
		for i := range servers + 1 {
			meta := metav1.ObjectMeta{Name: strconv.Itoa(i), UID: types.UID(strconv.Itoa(i))}
			if term.Cluster.Pods.Wrote(&corev1.Pod{ObjectMeta: meta}); i < servers { // the last pod is a stray
				term.Cluster.Servers.Wrote(&v1alpha1.GameServer{ObjectMeta: meta})
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go term.resync(ctx)
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{time.Second / 2, servers + 1}, {resyncRest - time.Second, 0}, {time.Second, resyncBatch}, {3 * time.Second, servers - resyncBatch + 1}} {
			time.Sleep(step.after)
			if got := term.servers.Len(); got != step.want {
				t.Errorf("%s later, %d servers are queued, want %d", step.after, got, step.want)
			}
			for term.servers.Len() > 0 {
				key, _ := term.servers.Get()
				term.servers.Done(key)
			}
		}
	})
}
