package forward

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/regions"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/waiting"
)

const (
	// deadlineMargin, with two round trips, ends a wait in time for its answer to come back.
	deadlineMargin = 150 * time.Millisecond
	// pendingPoll is how often a request looks at a link that is about to answer or fail.
	pendingPoll = 10 * time.Millisecond
	// maxDoublings bounds the growth of timing.again.
	maxDoublings = 3
	// maxSkips is how often a cluster may close a try without looking for a server, before that counts as a refusal.
	maxSkips = 4
)

// journey is one request's way through the clusters. One goroutine uses it.
type journey struct {
	*Router
	req   *allocator.Request
	terms waiting.Terms
	began time.Time
	seed  uint64

	// patience does not shrink when the cluster whose set gave it falls silent.
	patience time.Duration
	waiting  bool
	visits   map[string]*visits // by cluster's ID
	admitted []string           // other namespaces of this cluster in which the caller may allocate
	// refusal is the latest that says more than the summaries do.
	refusal *allocator.Refusal

	result   *allocator.Result
	servedBy string
}

// visits is what a request has learnt of one cluster.
type visits struct {
	closed          uint32 // how many of its key's tries are
	refusals, skips int
	refused         time.Time
	// counted says that the cluster has taken the request as demand.
	counted bool
}

// step is one visit to a cluster.
type step struct {
	peers.Cluster
	heard   peers.Heard
	outage  *peerpb.KeyOutage
	wait    time.Duration
	passing bool
	why     string
}

func newJourney(r *Router, req *allocator.Request, terms waiting.Terms) *journey {
	return &journey{Router: r, req: req, terms: terms, began: time.Now(), seed: seedOf(req), visits: map[string]*visits{}}
}

// seedOf gives all requests with one key the same order among equals, so that they are demand in the same cluster.
func seedOf(req *allocator.Request) uint64 {
	if req.Key == "" {
		return rand.Uint64()
	}
	return req.KeyNumber()
}

func (j *journey) at(id string) *visits {
	if j.visits[id] == nil {
		j.visits[id] = &visits{}
	}
	return j.visits[id]
}

// run sets the result, or fails.
func (j *journey) run(ctx context.Context) error {
	defer func() {
		if j.waiting {
			j.freePlaces(j.req.Namespace, waiting.PlacesFor(j.req))
		}
	}()
	// A key may have a try under way, which comes before anything that the clusters look like now.
	for pursue := j.req.Key != ""; ; {
		var s *step
		var rest time.Duration
		o, end := j.look()
		if end == nil {
			s, rest, end = j.plan(ctx, o)
		}
		var err error
		if j.req.Key != "" && (pursue || s != nil || end != nil) {
			err = j.takeKeyed(ctx, s)
		} else if s != nil {
			err = j.takeUnkeyed(ctx, s)
		}
		pursue = err != nil
		switch {
		case j.result != nil:
			return nil
		case ctx.Err() != nil:
			return status.FromContextError(ctx.Err()).Err()
		case err != nil && j.req.Key != "" && status.Code(err) == codes.Unavailable && end == nil && j.left(ctx, o) > j.timing.again:
			rest, err = j.timing.again, j.beginWaiting() // a key makes it safe to ask until the outcome is known
		}
		if err = cmp.Or(err, end); err == nil {
			err = j.pause(ctx, rest)
		}
		if err != nil {
			return err
		}
	}
}

// pause fails if the caller or the replica leaves meanwhile.
func (j *journey) pause(ctx context.Context, rest time.Duration) error {
	if j.waiting {
		select {
		case <-j.terms.Stop:
			return waiting.ErrShuttingDown
		default:
		}
	}
	if rest <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-time.After(rest):
		return nil
	}
}

// plan returns the next step, or how long to rest before the next look, or the refusal that ends the journey.
func (j *journey) plan(ctx context.Context, o *outlook) (_ *step, rest time.Duration, end error) {
	left := j.left(ctx, o)
	for _, i := range o.Ask {
		if j.at(o.clusters[i].ID).refusals == 0 || left > 0 && i != o.Home && j.due(o, i) {
			return o.step(i, 0, left > 0 || i != o.Home)
		}
	}
	if left <= 0 || o.Hopeless(o.now.Sub(j.began)+left) {
		// A set grows for a caller that it has refused, so one cluster that can grow has to hear of this one.
		if o.Home >= 0 && o.facts[o.Home].Growth > regions.AtMaximum && !j.waiting && !j.at(o.clusters[o.Home].ID).counted {
			return o.step(o.Home, 0, false)
		}
		return nil, 0, j.lastWord(o)
	}
	if err := j.beginWaiting(); err != nil {
		return nil, 0, err
	}
	if o.Home >= 0 && (!j.at(o.clusters[o.Home].ID).counted || j.due(o, o.Home)) {
		return o.step(o.Home, left, false)
	}
	return nil, min(left, j.timing.look), nil
}

func (o *outlook) step(i int, wait time.Duration, passing bool) (*step, time.Duration, error) {
	if o.heard[i].Pending {
		return nil, pendingPoll, nil
	}
	return &step{Cluster: o.clusters[i], heard: o.heard[i], outage: o.outages[i], wait: wait, passing: passing, why: o.Why(i)}, 0, nil
}

// lastWord is a cluster's own refusal, or else what the summaries say. That one cluster has no room and will make none
// is not the last word while a fault hides another's.
func (j *journey) lastWord(o *outlook) error {
	summed := &allocator.Refusal{Code: codes.ResourceExhausted, Cause: o.Refusal()}
	hidden := summed.Reason == reasons.KeysUnavailable || summed.Reason == reasons.AgentSilent
	if hidden || summed.Reason == reasons.NoRegionAnswers {
		summed.RetryAfter = new(time.Second)
	}
	if summed.Reason == reasons.KeysUnavailable || summed.Reason == reasons.NoRegionAnswers {
		summed.Code = codes.Unavailable
	}
	if j.refusal == nil || hidden && j.refusal.Code == codes.ResourceExhausted && j.refusal.Reason != reasons.Starting {
		return summed
	}
	return j.refusal
}

// left is how much longer the caller will wait.
func (j *journey) left(ctx context.Context, o *outlook) time.Duration {
	if j.patience = max(j.patience, o.Wait()); j.terms.Wait != nil {
		j.patience = *j.terms.Wait
	}
	left := j.began.Add(min(j.patience, waiting.MaxWait)).Sub(o.now)
	if deadline, ok := ctx.Deadline(); ok {
		var roundTrip time.Duration
		if o.Home >= 0 {
			roundTrip = o.heard[o.Home].RoundTrip
		}
		left = min(left, deadline.Sub(o.now)-deadlineMargin-2*roundTrip)
	}
	return left.Truncate(time.Millisecond)
}

// due reports whether a cluster has been left alone for long enough. A summary cannot always tell that no server fits.
func (j *journey) due(o *outlook, i int) bool {
	v := j.at(o.clusters[i].ID)
	return v.refusals == 0 || o.now.Sub(v.refused) >= j.timing.again<<min(v.refusals-1, maxDoublings)
}

// shouldLeave reports whether a caller who waits in one cluster would now do better in another.
func (j *journey) shouldLeave(s *step) bool {
	o, err := j.look()
	if err != nil {
		return true
	}
	// A cluster that can record no key could not close a try that is broken off, so it ends such a wait itself.
	if i := slices.IndexFunc(o.clusters, func(c peers.Cluster) bool { return c.ID == s.ID }); i >= 0 && j.req.Key == "" && o.facts[i].Room == regions.NoKeys {
		return false
	}
	if o.Home < 0 || o.clusters[o.Home].ID != s.ID {
		return true
	}
	for _, i := range o.Ask {
		if i != o.Home && j.due(o, i) && j.mayMove(route{j.req.SelectorsHash(), o.clusters[i].ID}, o.facts[i].Servers, o.now) {
			return true
		}
	}
	return false
}

func (j *journey) beginWaiting() error {
	if j.waiting {
		return nil
	}
	if !j.takePlaces(j.req.Namespace, waiting.PlacesFor(j.req)) {
		return &allocator.Refusal{Code: codes.Unavailable, RetryAfter: new(time.Second), Cause: reasons.Cause{
			Reason: reasons.TooManyWaiting, Message: fmt.Sprintf("no server is free, and this replica is at its limit of %d callers who wait for any cluster", j.cfg.MaxWaiting),
		}}
	}
	if j.waiting = true; j.terms.Began != nil {
		j.terms.Began()
	}
	return nil
}
