// Package waiting stands in front of the allocator. It holds the callers who wait for a server, serves them in the order
// of their arrival, explains refusals, and tells every replica how many callers each set has no server for.
package waiting

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/demand"
	"berth.dev/berth/coordinator/internal/idempotency"
)

const (
	// DefaultMaxWaiting is how many callers of one namespace may wait on one replica, unless Config gives a number.
	DefaultMaxWaiting = 10_000
	// MaxWait is the longest wait. A caller that offers more gets this.
	MaxWait = v1alpha1.MaxWaitSeconds * time.Second
	// deadlineMargin ends a wait before the caller's deadline, so that no server is committed to a call that is over.
	deadlineMargin = 100 * time.Millisecond
)

// Allocator makes one attempt.
type Allocator interface {
	Allocate(context.Context, *allocator.Request) (*allocator.Result, error)
}

// View is what a Room needs of agents.View.
type View interface {
	Peek(agents.Query) (found bool, busy <-chan struct{})
	SilentHas(namespace string, selectors []*agentpb.Selector) bool
	InUse(namespace, set string) int
}

// Config is what a Room needs. The first two fields are required.
type Config struct {
	Allocator Allocator
	View      View
	// Board hears of this replica's callers, and knows the other replicas'.
	Board      *Board
	MaxWaiting int
	Registerer prometheus.Registerer
}

// Terms are how long a caller will wait.
type Terms struct {
	// Wait is nil if the caller has left that to its set.
	Wait *time.Duration
	// Began, if set, is called when the caller starts to wait.
	Began func()
	// Stop ends the wait, and sends the caller to another replica.
	Stop <-chan struct{}
	// Passing says that the caller will ask another cluster if it is refused. It is then no demand, and no refusal in the metrics.
	Passing bool
}

// timing is apart so that tests can change it.
type timing struct {
	turn     time.Duration // how long an attempt holds up the next caller's
	courtesy time.Duration // how long a caller holds back for earlier ones, here or on another replica
	retry    time.Duration // the rest after an attempt that failed for a fault
	newSet   time.Duration // how long a caller waits for a set that does not exist, which may just have been created
}

// Room is safe for concurrent use. It needs to be told of sets, servers and nodes.
type Room struct {
	cfg      Config
	timing   timing
	metrics  *metrics
	sets     catalog
	refusals refusals
	onResult []func(codes.Code, time.Duration)
	onWait   []func(string, bool, time.Duration)
	// waiters lets allocations and events pass without the lock while nobody waits.
	waiters     atomic.Int64
	withdrawn   atomic.Bool
	dispatchers sync.WaitGroup
	news        chan struct{} // tells Run that a report is due

	mu     sync.Mutex
	halls  map[string]*hall // by namespace
	places Places
	byKey  map[callerKey][]*waiter // the first stands for all
}

// New returns an empty Room. Callers can wait at once, but sets learn of them only while Run runs.
func New(cfg Config) *Room {
	cfg.MaxWaiting = cmp.Or(cfg.MaxWaiting, DefaultMaxWaiting)
	if cfg.Board == nil {
		cfg.Board = NewBoard(BoardConfig{})
	}
	r := &Room{
		cfg: cfg, news: make(chan struct{}, 1), halls: map[string]*hall{}, byKey: map[callerKey][]*waiter{},
		timing: timing{turn: 25 * time.Millisecond, courtesy: 100 * time.Millisecond, retry: 500 * time.Millisecond, newSet: time.Second},
	}
	r.metrics = newMetrics(r, cfg.Registerer)
	cfg.Board.onPeer = r.peerChanged
	return r
}

// OnResult registers fn, before the first request, to hear how each one ended, and how long its last attempt took.
// fn must not block.
func (r *Room) OnResult(fn func(code codes.Code, took time.Duration)) {
	r.onResult = append(r.onResult, fn)
}

// OnWait is like OnResult, for each wait that was not sent on to another replica.
// set is the namespace/name of the one that served the caller, or else of the first that it asked for. The name may be empty.
func (r *Room) OnWait(fn func(set string, served bool, waited time.Duration)) {
	r.onWait = append(r.onWait, fn)
}

// call is one request's progress.
type call struct {
	*Room
	req     *allocator.Request
	arrived time.Time
	took    time.Duration // by the latest attempt
}

// Allocate commits one server, waiting for it if the terms or the set say so. It has the errors of the allocator.
func (r *Room) Allocate(ctx context.Context, req *allocator.Request, terms Terms) (*allocator.Result, error) {
	c := &call{Room: r, req: req, arrived: time.Now()}
	r.letEarlierCallersPass(ctx, req.Namespace)
	result, err := c.attempt(ctx)
	if errors.Is(err, idempotency.ErrClosed) || terms.Passing && allocator.MayGoOn(err) {
		if errors.Is(err, allocator.ErrNoServer) && r.cfg.View.SilentHas(req.Namespace, req.AllSelectors()) {
			return nil, errAgentSilent
		}
		return nil, err
	}
	if allocator.MayGoOn(err) {
		result, err = c.unserved(ctx, terms, err)
	}
	if err == nil && req.Key != "" {
		key := keyOf(req)
		r.wakeTwins(key)
		r.refusals.served(key)
		if r.cfg.Board.peers().refuse(key) {
			r.refusals.servedForPeer(key, time.Now())
			signal(r.news)
		}
	}
	if errors.Is(err, ErrShuttingDown) || errors.Is(err, idempotency.ErrClosed) { // another replica or cluster has its result
		return nil, err
	}
	code := status.Code(err)
	r.metrics.observe(code, c.took)
	for _, fn := range r.onResult {
		fn(code, c.took)
	}
	return result, err
}

func (c *call) attempt(ctx context.Context) (*allocator.Result, error) {
	start := time.Now()
	defer func() { c.took = time.Since(start) }()
	return c.cfg.Allocator.Allocate(ctx, c.req)
}

func (c *call) unserved(ctx context.Context, terms Terms, err error) (*allocator.Result, error) {
	want := wantOf(c.req)
	until := c.arrived.Add(c.prospects(want).wait())
	if terms.Wait != nil {
		until = c.arrived.Add(min(*terms.Wait, MaxWait))
	}
	if deadline, ok := ctx.Deadline(); ok && deadline.Add(-deadlineMargin).Before(until) {
		until = deadline.Add(-deadlineMargin)
	}
	if time.Now().Before(until) {
		return c.wait(ctx, terms, want, until, err)
	}
	return nil, c.refuse(want, err)
}

// refuse turns the allocator's "none" into a reason, and counts the caller toward its set's demand.
func (c *call) refuse(want *want, err error) error {
	if !errors.Is(err, allocator.ErrNoServer) {
		return err
	}
	p, needs := c.prospects(want), demand.Needs{}
	why := demand.Explain(want.namespace, want.Selectors, p.offers, p.supply)
	needs.Add(1, p.offers, p.supply)
	if !c.cfg.Board.peers().refuse(keyOf(c.req)) && c.refusals.add(c.req, needs, why.RetryAfter, time.Now()) {
		signal(c.news)
	}
	refusal := &allocator.Refusal{Code: codes.ResourceExhausted, Cause: why.Cause}
	if c.cfg.View.SilentHas(want.namespace, want.Selectors) { // the caller is demand all the same, since the node may never return
		refusal = errAgentSilent
	} else if why.RetryAfter > 0 {
		refusal.RetryAfter = &why.RetryAfter
	}
	c.metrics.refusals.WithLabelValues(string(refusal.Reason)).Inc()
	return refusal
}

// errAgentSilent has the code of any other lack of servers, which tells a matchmaker that nothing was allocated.
var errAgentSilent = &allocator.Refusal{
	Code: codes.ResourceExhausted, RetryAfter: new(time.Second),
	Cause: reasons.Cause{Reason: reasons.AgentSilent, Message: "the only servers that may fit are on nodes whose agents are silent, and nothing was allocated: ask again, or wait"},
}

// ErrShuttingDown ends a wait whose Stop has been closed.
var ErrShuttingDown = &allocator.Refusal{
	Code: codes.Unavailable, RetryAfter: new(time.Duration),
	Cause: reasons.Cause{Reason: reasons.ShuttingDown, Message: "this replica is stopping: ask again now, and another will answer"},
}

// wait holds the caller until it has a server, or has to go. err is that of its latest attempt.
func (c *call) wait(ctx context.Context, terms Terms, want *want, until time.Time, err error) (result *allocator.Result, _ error) {
	w, full := c.join(c.req, want, status.Code(err) == codes.Unavailable)
	if full != nil {
		c.metrics.refusals.WithLabelValues(string(reasons.TooManyWaiting)).Inc()
		return nil, full
	}
	outcome := outcomeFailed
	ctx, span := tracing.Start(ctx, "berth.wait")
	defer func() {
		c.leave(w, outcome == outcomeServed)
		span.Set(tracing.WaitOutcome, outcome)
		span.End(nil)
		c.metrics.waits.WithLabelValues(outcome).Observe(time.Since(c.arrived).Seconds())
		for _, fn := range c.onWait {
			if outcome != outcomeMoved {
				fn(want.namespace+"/"+c.setFor(want, result), outcome == outcomeServed, time.Since(c.arrived))
			}
		}
	}()
	if terms.Began != nil {
		terms.Began()
	}
	over := time.NewTimer(time.Until(until))
	defer over.Stop()
	for {
		var rested <-chan time.Time
		if status.Code(err) == codes.Unavailable { // no event tells that a fault has passed
			rested = time.After(c.timing.retry)
		}
		var last string // the outcome, if the wait is over
		select {
		case <-w.turn:
		case <-rested:
		case <-ctx.Done():
			outcome = c.leaving()
			return nil, status.FromContextError(ctx.Err()).Err()
		case <-terms.Stop:
			outcome = outcomeMoved
			return nil, ErrShuttingDown
		case <-w.hopeless:
			last = outcomeFailed
		case <-over.C:
			last = outcomeTimedOut
		}
		// A key may have got its server through another request meanwhile, and must not be told that it has none.
		if last == "" || c.req.Key != "" {
			result, err = c.attempt(ctx)
		}
		switch {
		case err == nil:
			outcome = outcomeServed
			return result, nil
		case ctx.Err() != nil:
			outcome = c.leaving()
			return nil, status.FromContextError(ctx.Err()).Err()
		case !allocator.MayGoOn(err):
			return nil, err
		case last != "":
			outcome = last
			return nil, c.refuse(want, err)
		}
		c.backInLine(w, status.Code(err) == codes.Unavailable)
	}
}

// leaving is the outcome of a wait that its caller ends. Another cluster does that to take the request elsewhere, and counts the result itself.
func (c *call) leaving() string {
	if c.req.Origin != "" {
		return outcomeMoved
	}
	return outcomeLeft
}

func (c *call) setFor(want *want, result *allocator.Result) string {
	if result != nil {
		return result.Server.GetSpec().GetSet()
	}
	if offers, _ := c.sets.look(want); len(offers) > 0 {
		return offers[0].Set
	}
	return ""
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
