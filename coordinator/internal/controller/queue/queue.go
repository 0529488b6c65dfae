// Package queue runs a controller's passes: one at a time for each name, and again, later each time, after a failure.
package queue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const passLimit = 30 * time.Second

// Queue holds names, so a backlog is bounded by the objects.
type Queue = workqueue.TypedRateLimitingInterface[types.NamespacedName]

// New returns an empty Queue.
func New() Queue {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, 5*time.Second))
}

// Workers says how a queue is served.
type Workers struct {
	Count    int
	Pass     func(context.Context, types.NamespacedName) error
	Failures prometheus.Counter
	Log      *slog.Logger
}

// Stale reports whether an error only means that our copy of an object was behind.
func Stale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// Serve works until ctx ends, and then shuts the queue down.
func (w Workers) Serve(ctx context.Context, q Queue) {
	var group sync.WaitGroup
	for range w.Count {
		group.Go(func() { w.work(ctx, q) })
	}
	<-ctx.Done()
	q.ShutDown()
	group.Wait()
}

func (w Workers) work(ctx context.Context, q Queue) {
	for {
		key, stopped := q.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		pass, cancel := context.WithTimeout(ctx, passLimit)
		err := w.Pass(pass, key)
		cancel()
		if err == nil {
			q.Forget(key)
		} else {
			if !Stale(err) && ctx.Err() == nil {
				w.Failures.Inc()
				if q.NumRequeues(key)%12 == 0 {
					w.Log.Warn("a pass failed and will be repeated", "name", key.String(), "error", err)
				}
			}
			q.AddRateLimited(key)
		}
		q.Done(key)
	}
}
