// Package leader runs a function on the one coordinator replica that holds the Lease, and keeps a former holder from
// acting. A replica sends nothing once its term is over, and what it had already sent names the term, which agents and
// the API server refuse once there is a later one.
package leader

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"

	"berth.dev/berth/api/impl/term"
)

const (
	leaseDuration = 10 * time.Second
	// termDuration is how long a renewal lets the leader act. The rest of the Lease allows for clocks of unequal speed.
	termDuration  = 9 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = time.Second
)

// Config is what an Election needs.
type Config struct {
	// Leases are those of Namespace. Their client must not be wrapped by GuardWrites.
	Leases              typedcoordinationv1.LeaseInterface
	Namespace, Identity string
	// Fence, if not nil, has the API server refuse the writes of former terms.
	Fence Fence
	// Registerer may be nil.
	Registerer prometheus.Registerer
	Log        *slog.Logger
}

// Election is one replica's candidacy.
type Election struct {
	cfg Config
	// stopped counts what a term that was over did not send, and rejected what the API server refused.
	stopped, rejected prometheus.Counter

	// highest is the highest number that this replica has seen or tried. Only the running elector touches it.
	highest term.Number
	holder  atomic.Pointer[string]
	current atomic.Pointer[Term]
}

// New returns an Election that stands once it is run.
func New(cfg Config) *Election {
	metrics := promauto.With(cfg.Registerer)
	refused := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_leader_refused_total", Help: "Writes and commands that were refused for their term, by this replica itself or by the API server.",
	}, []string{"by"})
	e := &Election{cfg: cfg, stopped: refused.WithLabelValues("self"), rejected: refused.WithLabelValues("apiserver")}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "berth_leader_unfenced", Help: "1 on a leader that could not have the API server refuse former leaders' writes.",
	}, func() float64 {
		if t := e.current.Load(); t != nil && t.unfenced.Load() {
			return 1
		}
		return 0
	})
	return e
}

// Holder names the last known holder.
func (e *Election) Holder() string {
	if holder := e.holder.Load(); holder != nil {
		return *holder
	}
	return ""
}

// Leading reports whether this replica is running its term.
func (e *Election) Leading() bool {
	t := e.current.Load()
	return t != nil && t.over() == nil
}

// Run calls lead for each term, until ctx ends, with a context that carries the term and ends with it. Losing the Lease
// ends only the term. Terms of one replica never overlap.
func (e *Election) Run(ctx context.Context, lead func(context.Context)) error {
	for ctx.Err() == nil {
		if err := e.stand(ctx, lead); err != nil {
			return err
		}
	}
	if e.Holder() == e.cfg.Identity {
		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewDeadline)
		defer cancel()
		if err := e.release(releasing); err != nil {
			e.cfg.Log.Warn("cannot give up the Lease; the next leader waits for it to run out", "error", err)
		}
	}
	return nil
}

// stand waits for one term, and serves it.
func (e *Election) stand(ctx context.Context, lead func(context.Context)) error {
	candidacy, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	won := make(chan *Term, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &lock{election: e, begin: func(n term.Number, until time.Time) *Term {
			t := newTerm(candidacy, n, until, e.stopped)
			e.holder.Store(&e.cfg.Identity)
			won <- t
			return t
		}},
		// ReleaseOnCancel would give the Lease away while the term still runs.
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {},
			OnStoppedLeading: func() { withdraw(errLapsed) },
			OnNewLeader:      func(holder string) { e.holder.Store(&holder) },
		},
	})
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	group.Go(func() { elector.Run(candidacy) })
	select {
	case t := <-won:
		e.serve(t, lead)
	case <-candidacy.Done():
	}
	withdraw(nil)
	group.Wait()
	return nil
}

func (e *Election) serve(t *Term, lead func(context.Context)) {
	var group sync.WaitGroup
	defer group.Wait()
	defer t.end(nil)
	if e.cfg.Fence != nil {
		settled := make(chan struct{})
		group.Go(func() { e.keepFence(t, sync.OnceFunc(func() { close(settled) })) })
		<-settled
	}
	if t.over() != nil {
		return
	}
	e.cfg.Log.Info("holding the Lease; the controllers start", "term", t.Number)
	e.current.Store(t)
	lead(t.ctx)
	e.current.Store(nil)
	e.cfg.Log.Info("the controllers have stopped", "term", t.Number, "cause", t.over())
}
