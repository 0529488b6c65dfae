// Package allocator turns a request into one committed server. It picks from the view of the agents and asks the node's
// agent to commit, with no call to Kubernetes. Every replica runs one, and they share nothing but the agents.
package allocator

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/takeback"
)

// DefaultMaxInFlight is the limit on concurrent requests unless Config gives one.
const DefaultMaxInFlight = 1024

// Request is a valid allocation request. Allocate changes nothing in it but the count Unrefused.
type Request struct {
	Namespace string
	// Key is the caller's idempotency key, or empty.
	Key         string
	Distributed bool
	// Selectors are tried in order. With none, any Ready server will do.
	Selectors           []*agentpb.Selector
	Priorities          []*agentpb.Priority
	Labels, Annotations map[string]string
	Counters            map[string]*agentpb.CounterAction
	Lists               map[string]*agentpb.ListAction

	// Reach is nil if the request is for this cluster alone.
	Reach *Reach
	// Try numbers the turns that a key which may go to any cluster has had in this one. It is 0 for any other request.
	Try uint32
	// Origin names the other cluster that the request entered through. It is no part of what is asked for.
	Origin string
	// Unrefused, if set, counts the attempts that were made ready for an agent, less those that it is known to have refused.
	// While it is 0, the request has committed nothing.
	Unrefused *atomic.Int64
}

// AllSelectors is Selectors, or else the one for any Ready server.
func (r *Request) AllSelectors() []*agentpb.Selector {
	if len(r.Selectors) == 0 {
		return anyReady
	}
	return r.Selectors
}

// Result is a committed allocation. Its messages are shared, and must not be changed.
type Result struct {
	Server *agentpb.Server
	Node   *agentpb.NodeState
	// Repeat says that an earlier request with the same key got the server.
	Repeat bool
	// Remote is another cluster's reply, which takes the place of the fields above.
	Remote *allocation.AllocationResponse
	// Notes are annotations of the reply alone.
	Notes map[string]string
	// TakeBack undoes the allocation, and is only for one of which no byte of a reply was or will be sent. It is nil if the
	// request has a key, whose retry gets the server, or if the server has no agent of Berth's.
	TakeBack func()
}

// Config tunes an Allocator. Every field is optional.
type Config struct {
	Log        *slog.Logger
	Registerer prometheus.Registerer
	// MaxInFlight is how many requests may run at once. Others get Unavailable.
	MaxInFlight int
	// TakeBacks keeps those that cannot be delivered at once.
	TakeBacks *takeback.Store
}

// View is what the allocator needs of agents.View.
type View interface {
	idempotency.View
	Pick(agents.Query) (p *agents.Pick, busy <-chan struct{}, passedFull bool)
	Has(agents.Query) bool
	Observe(node string, s *agentpb.Server)
}

// timing is apart so that tests can change it.
type timing struct {
	impatient time.Duration // the wait for an agent while another node has a candidate
	patient   time.Duration // the longest wait for an agent
	request   time.Duration // no new attempt starts after this
	shun      time.Duration // how long a node that failed is the last resort
}

// Allocator is safe for concurrent use.
type Allocator struct {
	view        View
	tables      idempotency.Tables
	log         *slog.Logger
	metrics     *metrics
	timing      timing
	maxInFlight int64

	inFlight atomic.Int64
	orphans  *Orphans[orphan]

	shunMu  sync.Mutex                           // held to replace shunned
	shunned atomic.Pointer[map[string]time.Time] // until when, by node; the map is never changed
}

// New returns an Allocator. It allocates at once, but takes back lost allocations only while Run runs.
func New(view View, tables idempotency.Tables, cfg Config) *Allocator {
	a := &Allocator{
		view: view, tables: tables, log: cfg.Log, maxInFlight: int64(cfg.MaxInFlight), orphans: NewOrphans[orphan](cfg.TakeBacks),
		timing: timing{impatient: 800 * time.Millisecond, patient: 5 * time.Second, request: 10 * time.Second, shun: 2 * time.Second},
	}
	if a.log == nil {
		a.log = slog.New(slog.DiscardHandler)
	}
	if a.maxInFlight <= 0 {
		a.maxInFlight = DefaultMaxInFlight
	}
	a.shunned.Store(&map[string]time.Time{})
	a.metrics = newMetrics(a, cfg.Registerer)
	return a
}

// Allocate commits one server, and waits for none. Its errors are gRPC statuses: ResourceExhausted if no server can take
// the request, Unavailable if a retry may succeed, InvalidArgument if the key was used for another request,
// FailedPrecondition if the key's match has ended, and those of ctx.
func (a *Allocator) Allocate(ctx context.Context, req *Request) (*Result, error) {
	defer a.inFlight.Add(-1)
	switch s := newSearch(a, req, tracing.From(ctx), time.Now()); {
	case a.inFlight.Add(1) > a.maxInFlight:
		return nil, status.Errorf(codes.Unavailable, "this allocator is at its limit of %d requests in flight: retry shortly", a.maxInFlight)
	case req.Key != "":
		return s.keyed(ctx)
	default:
		return s.unkeyed(ctx)
	}
}

// shun makes a node the last resort for a while, which bridges the time until the view sees that it is silent.
func (a *Allocator) shun(node string, cause error) {
	a.shunMu.Lock()
	defer a.shunMu.Unlock()
	now := time.Now()
	next := map[string]time.Time{}
	for other, until := range *a.shunned.Load() {
		if until.After(now) {
			next[other] = until
		}
	}
	if _, already := next[node]; !already {
		a.log.Warn("an agent did not answer an allocation; preferring other nodes", "node", node, "error", cause)
	}
	next[node] = now.Add(a.timing.shun)
	a.shunned.Store(&next)
}
