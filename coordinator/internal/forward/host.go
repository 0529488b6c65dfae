package forward

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/demand"
	"berth.dev/berth/coordinator/internal/decide/regions"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/waiting"
)

const (
	// stockLife lets all peers and waiting callers share one look at a namespace.
	stockLife = 100 * time.Millisecond
	// outagePoll is how often a waiting try looks whether its key can still be recorded.
	outagePoll = 250 * time.Millisecond
	// maxDescribed is how many servers in each state that look takes in.
	maxDescribed = 10_000
	// maxTries is more than a key can have in its life.
	maxTries = 1 << 24
)

// View is what this package needs of agents.View.
type View interface {
	Pools(namespace string, limit int) agents.Pools
	SilentHas(namespace string, selectors []*agentpb.Selector) bool
	Peek(agents.Query) (found bool, busy <-chan struct{})
	InUse(namespace, set string) int
}

// Host is this cluster as a place for forwarded requests, its own included. It needs all its fields.
type Host struct {
	// Servers hands out this cluster's servers, with Allocator behind it.
	Servers   frontend.Allocator
	Allocator *allocator.Allocator
	Tables    idempotency.Tables
	View      View
	Sets      func() []*v1alpha1.GameServerSet
	// Install tells this install from every other.
	Install func() string

	mu     sync.Mutex
	stocks map[string]stock // by namespace
}

type stock struct {
	*peerpb.Stock
	at time.Time
}

// Summarize implements frontend.Host.
func (h *Host) Summarize(namespaces []string) (*peerpb.Summary, error) {
	if len(h.Tables.Table().Keepers) == 0 {
		return nil, status.Error(codes.Unavailable, "this cluster has no keepers of idempotency keys yet: it has no agent, or its upgrade is not finished")
	}
	summary := &peerpb.Summary{Install: h.Install(), Namespaces: map[string]*peerpb.Stock{}}
	for _, namespace := range namespaces {
		summary.Namespaces[namespace] = h.Stock(namespace)
	}
	summary.Bound()
	return summary, nil
}

// Stock is what a namespace could hand out. It is shared, and must not be changed.
func (h *Host) Stock(namespace string) *peerpb.Stock {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.stocks[namespace]; time.Since(s.at) < stockLife {
		return s.Stock
	}
	pools := h.View.Pools(namespace, maxDescribed)
	holdings := regions.Holdings{Pools: pools.Open, Silent: pools.Silent, Partial: pools.Partial, Free: pools.Free}
	for _, set := range h.Sets() {
		if set.Namespace == namespace && set.DeletionTimestamp == nil {
			holdings.Sets = append(holdings.Sets, demand.Supply{Set: set, InUse: h.View.InUse(namespace, set.Name)})
		}
	}
	if maps.DeleteFunc(h.stocks, func(_ string, s stock) bool { return time.Since(s.at) > stockLife }); h.stocks == nil {
		h.stocks = map[string]stock{}
	}
	fresh := regions.Summarize(holdings)
	fresh.Outage = h.Allocator.Outage(namespace)
	h.stocks[namespace] = stock{fresh, time.Now()}
	return fresh
}

// Try implements frontend.Host. It reads neither the request nor the key from in.
func (h *Host) Try(ctx context.Context, req *allocator.Request, in *peerpb.Try, terms waiting.Terms) (*allocator.Result, *peerpb.Outcome, error) {
	if in.GetInstall() != h.Install() {
		return nil, nil, status.Error(codes.Unavailable, "this is not the install that the request was first sent to")
	}
	try := *req
	try.Reach, try.Try, try.Origin, terms.Passing = nil, in.GetNumber(), in.GetOrigin(), in.GetPassing()
	closed := &peerpb.Outcome{Next: try.Try + 1}
	if !in.GetSettle() {
		try.Unrefused = new(atomic.Int64)
		if in.GetOnce() && in.GetWaitMs() > 0 {
			var done func()
			terms.Stop, done = h.untilOutage(&try, terms.Stop)
			defer done()
		}
		result, err := h.Servers.Allocate(ctx, &try, terms)
		switch code := status.Code(err); {
		case errors.Is(err, idempotency.ErrClosed):
			closed.Next = h.firstOpen(ctx, try)
			return nil, closed, nil
		case code != codes.ResourceExhausted && code != codes.Unavailable:
			return result, nil, err
		}
		if outage := h.Allocator.Outage(try.Namespace); allocator.Stops(outage, try.Namespace, try.Key, try.Try) {
			err = &allocator.Refusal{Code: codes.Unavailable, RetryAfter: new(time.Second), Cause: reasons.Cause{
				Reason: reasons.KeysUnavailable, Message: "the request cannot be recorded: " + outage.GetMessage(),
			}}
		}
		closed.Refusal = refusalMessage(err)
		// Only a call that looks for a server commits one. This was the key's only such call, and it has committed none.
		if in.GetOnce() && try.Unrefused.Load() == 0 {
			return nil, closed, nil
		}
	}
	result, err := h.Allocator.Close(ctx, &try)
	switch {
	case errors.Is(err, idempotency.ErrClosed):
		return nil, closed, nil
	case err == nil && in.GetSettle() && in.GetAbandon():
		h.Allocator.TakeBack(result)
	}
	return result, nil, err
}

// untilOutage adds to stop, so that the wait of a try that is sent once also ends when its key can no longer be
// recorded. Its sender cannot end it then: only the answer to this very call can say that nothing was committed.
func (h *Host) untilOutage(try *allocator.Request, stop <-chan struct{}) (_ <-chan struct{}, done func()) {
	over, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		for tick := time.Tick(outagePoll); ; {
			select {
			case <-over.Done():
				return
			case <-stop:
				return
			case <-tick:
			}
			if !allocator.Stops(h.Stock(try.Namespace).GetOutage(), try.Namespace, try.Key, try.Try) {
				continue
			}
			if try.Unrefused.Load() == 0 {
				return
			}
			// It has reached an agent, so it can leave only with a closure. Keepers at their limit take one.
			if _, err := h.Allocator.Close(over, try); status.Code(err) != codes.Unavailable {
				return
			}
		}
	}()
	return over.Done(), end
}

// firstOpen spares a key that has often been refused a round trip for each of its tries. Those that are closed come first.
func (h *Host) firstOpen(ctx context.Context, try allocator.Request) uint32 {
	closed, stride := try.Try, uint32(1)
	isClosed := func(n uint32) bool {
		try.Try = n
		return n < maxTries && idempotency.Closed(ctx, h.Allocator.Keeping(&try))
	}
	for ; isClosed(closed + stride); stride *= 2 {
		closed += stride
	}
	for stride /= 2; stride > 0; stride /= 2 {
		if isClosed(closed + stride) {
			closed += stride
		}
	}
	return closed + 1
}
