package allocator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
)

const (
	// maxRefusals bounds how often one request asks one node for one selector.
	maxRefusals = 4
	// streamLag is a generous time for an agent's report to follow its refusal.
	streamLag = 50 * time.Millisecond
)

var (
	anyReady = []*agentpb.Selector{{}}
	errSlow  = status.Error(codes.DeadlineExceeded, "timed out")
)

// search is one request's progress.
type search struct {
	*Allocator
	req       *Request
	selectors []*agentpb.Selector
	deadline  time.Time
	span      tracing.Span // the caller's, for the calls that outlast its context

	refusals map[asked]refusal
	failed   map[string]bool // nodes that gave no answer
	failure  error           // the latest of those, as a status
	full     string          // the latest refusal of a server that matches and has no room, which names the limit
	lagging  bool            // a refusal has shown the view to be behind
	latest   *candidate
	// passUntil is how long the request may pass over an outdated server for a current one that others are taking.
	passUntil time.Time
}

type asked struct {
	node     string
	selector int
	// current is set for a selector that was narrowed to current servers. Its refusal says nothing of the others.
	current bool
}

// refusal rules a node out until its servers change, which may bring a new match.
type refusal struct {
	changes uint64
	count   int
}

// candidate is a pick and the index of the selector that it matches.
type candidate struct {
	*agents.Pick
	selector int
	// narrowed, if set, is what the agent gets in place of that selector.
	narrowed *agentpb.Selector
}

func newSearch(a *Allocator, req *Request, span tracing.Span, start time.Time) *search {
	return &search{Allocator: a, req: req, selectors: req.AllSelectors(), deadline: start.Add(a.timing.request), span: span}
}

func (s *search) query(selector int, avoid map[string]time.Time) agents.Query {
	return s.narrowQuery(selector, nil, avoid)
}

// narrowQuery asks for narrowed, unless that is nil, in place of a selector.
func (s *search) narrowQuery(selector int, narrowed *agentpb.Selector, avoid map[string]time.Time) agents.Query {
	q := agents.Query{Namespace: s.req.Namespace, Selector: cmp.Or(narrowed, s.selectors[selector]), Priorities: s.req.Priorities, Distributed: s.req.Distributed}
	if len(s.refusals)+len(s.failed)+len(avoid) > 0 {
		now := time.Now()
		q.Skip = func(node string, changes uint64) bool {
			ruledOut := func(current bool) bool {
				r, refused := s.refusals[asked{node, selector, current}]
				return refused && (r.changes == changes || r.count >= maxRefusals)
			}
			return ruledOut(false) || narrowed != nil && ruledOut(true) || s.failed[node] || avoid[node].After(now)
		}
	}
	return q
}

// next returns the best candidate that is left, or nil. The caller must end it with Done.
func (s *search) next(ctx context.Context) (*candidate, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, status.FromContextError(err).Err()
		}
		wait := time.Until(s.deadline)
		if wait <= 0 {
			return nil, status.Errorf(codes.Unavailable, "no agent committed a server within %s: retry", s.timing.request)
		}
		c, busy := s.pick()
		switch {
		case c != nil:
			s.latest = c
			return c, nil
		case busy != nil:
			if left := time.Until(s.passUntil); !s.passUntil.IsZero() {
				wait = min(wait, max(left, streamLag))
			}
			// The request that is taking the last match may fail, or may leave a server that this one can share.
		case s.lagging && s.shares():
			// Likewise for a request through another replica.
			s.lagging, wait = false, streamLag
		default:
			return nil, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (s *search) pick() (c *candidate, busy <-chan struct{}) {
	shunned := *s.shunned.Load()
	for i := range s.selectors {
		// A node without room for the key is a last resort too. Its refusal then names the limit.
		q := s.query(i, shunned)
		q.RoomForKey = s.req.Key != ""
		p, taken, passedFull := s.view.Pick(q)
		if p == nil && taken == nil && (len(shunned) > 0 || passedFull) {
			p, taken, _ = s.view.Pick(s.query(i, nil))
		}
		if p != nil && p.AmongOutdated && s.shares() {
			return s.preferCurrent(&candidate{Pick: p, selector: i}, shunned)
		}
		if p != nil {
			return &candidate{Pick: p, selector: i}, nil
		}
		if taken != nil {
			busy = taken
		}
	}
	return nil, busy
}

// preferCurrent looks for a server that is not outdated to take in first's place, so that old lobbies empty. It must
// have the labels that first's selector asks for, and match that selector or a later one. So a request that names a
// server, a match or a revision gets what it named.
func (s *search) preferCurrent(first *candidate, shunned map[string]time.Time) (c *candidate, busy <-chan struct{}) {
	own := s.selectors[first.selector]
	order := []int{first.selector}
	if !match.NamesMatch(own, first.Server) {
		for later := first.selector + 1; later < len(s.selectors); later++ {
			order = append(order, later)
		}
	}
	if own.GetAllocated() && len(order) > 1 { // another request may open a lobby while this one looks
		order = append(order, first.selector)
	}
	if first.narrowed = match.Current(own, nil); match.Labels(first.Server, first.narrowed) {
		if skip := s.narrowQuery(first.selector, first.narrowed, nil).Skip; skip == nil || !skip(first.Node, first.Changes) {
			return first, nil
		}
	}
	first.narrowed = nil
	for _, i := range order {
		narrowed := match.Current(s.selectors[i], own)
		q := s.narrowQuery(i, narrowed, shunned)
		q.RoomForKey = s.req.Key != ""
		p, taken, _ := s.view.Pick(q)
		if p != nil {
			first.Done(nil)
			return &candidate{p, i, narrowed}, nil
		}
		busy = cmp.Or(taken, busy)
	}
	// A current server that another request is taking may have a seat in a moment.
	if s.passUntil.IsZero() {
		s.passUntil = time.Now().Add(s.timing.impatient)
	}
	if (busy != nil || s.lagging) && time.Now().Before(s.passUntil) {
		first.Done(nil)
		return nil, busy
	}
	return first, nil
}

// shares reports whether the request accepts a server that is already Allocated.
func (s *search) shares() bool {
	for _, sel := range s.selectors {
		if sel.GetAllocated() {
			return true
		}
	}
	return false
}

// elsewhere reports whether a node other than this one, and not shunned, has a candidate.
func (s *search) elsewhere(node string) bool {
	for i := range s.selectors {
		q := s.query(i, *s.shunned.Load())
		skip := q.Skip
		q.Skip = func(other string, changes uint64) bool { return other == node || skip != nil && skip(other, changes) }
		if s.view.Has(q) {
			return true
		}
	}
	return false
}

// call gives up on a slow agent early only if there is another to ask. It ignores the caller's context,
// because cancelling would turn an outcome that is about to be known into an unknown one.
func (s *search) call(node string, do func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(s.span.Background())
	watched := make(chan struct{})
	watcher := time.AfterFunc(s.timing.impatient, func() {
		defer close(watched)
		limit := time.Now().Add(s.timing.patient - s.timing.impatient)
		for time.Now().Before(limit) && !s.elsewhere(node) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.timing.impatient / 4):
			}
		}
		cancel(errSlow)
	})
	err := do(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	if !watcher.Stop() {
		<-watched // it reads the search, which is about to change
	}
	return err
}

func (s *search) refused(c *candidate, why reasons.Cause) {
	if s.refusals == nil {
		s.refusals = map[asked]refusal{}
	}
	key := asked{c.Node, c.selector, c.narrowed != nil}
	s.refusals[key] = refusal{c.Changes, s.refusals[key].count + 1}
	if why.Reason == reasons.MetadataFull {
		s.full = why.Message
	} else {
		s.lagging = true
	}
	s.metrics.refused.Inc()
	if s.req.Unrefused != nil {
		s.req.Unrefused.Add(-1)
	}
}

func (s *search) unanswered(node string, err error) {
	if s.failed == nil {
		s.failed = map[string]bool{}
	}
	s.failed[node] = true
	s.failure = status.Errorf(codes.Unavailable, "the agent of node %s did not answer (%s): retry", node, status.Convert(err).Message())
	s.shun(node, err)
	s.metrics.unanswered.Inc()
}

// exhausted is the error for when no candidate is left. A node that did not answer may still have one.
func (s *search) exhausted() error {
	if s.failure != nil {
		return s.failure
	}
	if s.full != "" {
		return &Refusal{Code: codes.ResourceExhausted, Cause: reasons.Cause{
			Reason: reasons.MetadataFull, Message: fmt.Sprintf("%s; no other game server in namespace %q can take the request", s.full, s.req.Namespace),
		}}
	}
	return ErrNoServer
}

// picked returns the latest candidate if it is that run. A keyed request may also commit the claim of another.
func (s *search) picked(run string) *candidate {
	if s.latest == nil || s.latest.Server.GetSpec().GetRun() != run {
		return nil
	}
	return s.latest
}

// message is the only source of what commits a server, so it counts each attempt as one that may have.
func (s *search) message(attempt, run string, selector int) *agentpb.AllocateRequest {
	r, sel := s.req, s.selectors[selector]
	if r.Unrefused != nil {
		r.Unrefused.Add(1)
	}
	// The agent may take another server, which must be as current as the pick.
	if c := s.picked(run); c != nil && c.selector == selector {
		sel = cmp.Or(c.narrowed, sel)
	}
	annotations := r.Annotations
	if r.Origin != "" {
		annotations = map[string]string{v1alpha1.AnnotationOrigin: r.Origin}
		maps.Copy(annotations, r.Annotations)
	}
	return &agentpb.AllocateRequest{
		Attempt: attempt, Namespace: r.Namespace, Run: run, Selector: sel, Priorities: r.Priorities,
		Labels: r.Labels, Annotations: annotations, Counters: r.Counters, Lists: r.Lists,
	}
}

// send commits a message. The agent need not repeat what the pick's record already has, unless spans are to name the server.
func (s *search) send(ctx context.Context, client agentpb.AgentClient, req *agentpb.AllocateRequest, options ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	var known *agentpb.Server
	if c := s.picked(req.GetRun()); c != nil && !s.span.Traced() {
		known, req.Known = c.Server, c.Server.GetVersion()
	}
	reply, err := client.Allocate(ctx, req, options...)
	reply.GetServer().Complete(known)
	return reply, err
}

// committed returns the server of a reply that is not a refusal.
func committed(reply *agentpb.ServerResponse) *agentpb.Server {
	if reply.GetRefusal() != nil {
		return nil
	}
	return reply.GetServer()
}

func (s *search) result(node string, server *agentpb.Server) *Result {
	n, _ := s.view.Node(node)
	if n.State == nil { // the Node has just been deleted
		n.State = &agentpb.NodeState{Name: node}
	}
	return &Result{Server: server, Node: n.State}
}
