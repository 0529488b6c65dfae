// Package leader runs a function on the one coordinator replica that holds the Lease.
package leader

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// LeaseName is the Lease in Berth's namespace.
const LeaseName = "berth-coordinator"

// Election is one replica's candidacy.
type Election struct {
	Client              kubernetes.Interface
	Namespace, Identity string
	Log                 *slog.Logger

	holder  atomic.Pointer[string]
	leading atomic.Bool
}

// Holder names the last known holder.
func (e *Election) Holder() string {
	if holder := e.holder.Load(); holder != nil {
		return *holder
	}
	return ""
}

// Leading reports whether this replica is running its term.
func (e *Election) Leading() bool { return e.leading.Load() }

// Run calls lead for each term, until ctx ends. Losing the Lease ends only the term. Terms of one replica never overlap.
func (e *Election) Run(ctx context.Context, lead func(context.Context)) error {
	for ctx.Err() == nil {
		terms := make(chan context.Context, 1)
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: LeaseName},
				Client:    e.Client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: e.Identity},
			},
			LeaseDuration: 10 * time.Second, RenewDeadline: 7 * time.Second, RetryPeriod: time.Second, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) { terms <- term },
				OnStoppedLeading: func() {},
				OnNewLeader:      func(holder string) { e.holder.Store(&holder) },
			},
		})
		if err != nil {
			return err
		}
		// The Lease is given up only after lead has returned.
		candidacy, resign := context.WithCancel(context.WithoutCancel(ctx))
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			elector.Run(candidacy)
		}()
		select {
		case term := <-terms:
			e.serve(ctx, term, lead)
		case <-ctx.Done():
		case <-ended:
		}
		resign()
		<-ended
	}
	return nil
}

func (e *Election) serve(ctx, term context.Context, lead func(context.Context)) {
	term, cancel := context.WithCancel(term)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	e.Log.Info("holding the Lease; the controllers start")
	e.leading.Store(true)
	lead(term)
	e.leading.Store(false)
	e.Log.Info("the controllers have stopped")
}
