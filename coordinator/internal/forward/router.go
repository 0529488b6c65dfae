// Package forward stands in front of a cluster's allocator. It takes each request that may go to any cluster to the best
// one that has room, and serves those that other clusters send. Any other request passes it untouched.
//
// A request is in one cluster at a time, as a numbered try, and moves on only once that cluster has closed the try for
// good. If it has a key, this cluster's keepers hold the try before it is sent, so that a retry through any replica
// goes after it.
package forward

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/takeback"
	"berth.dev/berth/coordinator/internal/waiting"
)

// Config is what a Router needs. The first three fields are required.
type Config struct {
	Host      *Host
	Directory *peers.Directory
	// Synced is closed once the Directory knows every Peer.
	Synced <-chan struct{}
	// HasApart reports whether a namespace has servers that no agent knows of.
	HasApart   func(namespace string) bool
	MaxWaiting int
	// TakeBacks keeps those that cannot be delivered at once.
	TakeBacks  *takeback.Store
	Registerer prometheus.Registerer
	Log        *slog.Logger
}

// timing is apart so that tests can change it.
type timing struct {
	look   time.Duration // how often a waiting caller looks at the other clusters
	again  time.Duration // how long it leaves a cluster alone that has refused it, at first
	settle time.Duration // how long a cluster gets to say what became of a try
	shun   time.Duration // how long one that could not is then avoided
	newSet time.Duration // how long a caller waits for a set that no cluster has, which may just have been created
}

// route is a cluster's ID, as some of the requests use it.
type route struct{ requests, cluster string }

// Router is safe for concurrent use.
type Router struct {
	cfg      Config
	timing   timing
	requests *prometheus.CounterVec
	leaked   prometheus.Counter

	orphans *allocator.Orphans[orphan]
	abroad  atomic.Int64 // the tries in flight that may become orphans

	mu      sync.Mutex
	places  waiting.Places
	shunned map[route]time.Time // until when, by namespace
	// moves counts the waiting callers who have left for each cluster since movesAt, by the hash of their namespace and selectors.
	moves   map[route]int
	movesAt time.Time
}

// New returns a Router. It forwards at once, but takes back lost allocations only while Run runs.
func New(cfg Config) *Router {
	cfg.MaxWaiting = cmp.Or(cfg.MaxWaiting, waiting.DefaultMaxWaiting)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	metrics := promauto.With(cfg.Registerer)
	return &Router{
		cfg: cfg, orphans: allocator.NewOrphans[orphan](cfg.TakeBacks), shunned: map[route]time.Time{}, moves: map[route]int{},
		timing: timing{look: 250 * time.Millisecond, again: 500 * time.Millisecond, settle: 2 * time.Second, shun: time.Second, newSet: time.Second},
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_region_requests_total", Help: "Requests that could go to any cluster, by gRPC code and by the cluster that served them.",
		}, []string{"code", "cluster"}),
		leaked: metrics.NewCounter(prometheus.CounterOpts{
			Name: "berth_region_allocations_leaked_total", Help: "Requests without a key that may have left a server of another cluster Allocated and empty.",
		}),
	}
}

// Allocate implements frontend.Allocator.
func (r *Router) Allocate(ctx context.Context, req *allocator.Request, terms waiting.Terms) (*allocator.Result, error) {
	if req.Reach == nil {
		return r.cfg.Host.Servers.Allocate(ctx, req, terms)
	}
	if err := r.awaitPeers(ctx); err != nil {
		return nil, err
	}
	j := newJourney(r, req, terms)
	err := j.run(ctx)
	if !errors.Is(err, waiting.ErrShuttingDown) { // the next replica has its result
		r.requests.WithLabelValues(status.Code(err).String(), j.servedBy).Inc()
	}
	return j.result, err
}

func (r *Router) awaitPeers(ctx context.Context) error {
	select {
	case <-r.cfg.Synced:
		return nil
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, r.timing.settle)
	defer cancel()
	select {
	case <-r.cfg.Synced:
		return nil
	case <-ctx.Done():
		return status.Error(codes.Unavailable, "this replica has not read the Peers yet: is the CRD peers.berth.dev installed?")
	}
}

func (r *Router) takePlaces(namespace string, n int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.places.Take(namespace, n, r.cfg.MaxWaiting)
}

func (r *Router) freePlaces(namespace string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.places.Free(namespace, n)
}

// shun keeps new requests from a cluster that answers, and yet leaves their outcomes unknown. It may do that to one
// namespace alone, as when that is at its limit of keys there.
func (r *Router) shun(id route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shunned[id] = time.Now().Add(r.timing.shun)
}

func (r *Router) isShunned(id route, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	until, found := r.shunned[id]
	if found && now.After(until) {
		delete(r.shunned, id)
	}
	return until.After(now)
}

// mayMove lets no more callers leave their lines for a cluster than it has servers that fit them.
func (r *Router) mayMove(id route, servers int, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.movesAt) > r.timing.look {
		clear(r.moves)
		r.movesAt = now
	}
	r.moves[id]++
	return r.moves[id] <= max(servers, 1)
}
