package core

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/match"
	"berth.dev/berth/api/v1alpha1"
)

// Allocate commits a server that matches. An error leaves the attempt's outcome open.
func (c *Core) Allocate(ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if outcome := new(agentpb.Outcome); c.memory.outcomes.get(req.GetAttempt(), outcome) {
		if outcome.GetServer() == nil {
			return refusal("NoMatch", "this attempt was refused before"), nil
		}
		return &agentpb.ServerResponse{Server: outcome.GetServer()}, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	keyed := req.GetClaim() != nil
	if keyed {
		if c.mayHaveForgotten(req, now) {
			return nil, status.Errorf(codes.Unavailable, "node %s lost its journal, and with it this attempt's outcome", c.cfg.Node)
		}
		if err := c.memory.room(); err != nil {
			return nil, err
		}
	}

	r := c.pick(req)
	if r == nil {
		if keyed {
			if err := c.refuseAttempt(req.GetAttempt(), now); err != nil {
				return nil, err
			}
		}
		return refusal("NoMatch", "no server on node %s matches", c.cfg.Node), nil
	}
	next := proto.CloneOf(r.server)
	servers.Allocate(next, req, now)
	c.settle(r, next, now)
	outcome := &agentpb.Outcome{Expires: now.Add(keyLife).UnixNano(), Server: next}
	var (
		with    []func() journal.Entry
		written journal.Entry
	)
	if keyed {
		with = append(with, func() journal.Entry { // once next has its version
			written = entry(journal.Outcomes, req.GetAttempt(), outcome)
			return written
		})
	}
	if err := c.commit(r, next, with...); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	if keyed {
		c.memory.outcomes.put(written, outcome.GetExpires())
	}
	return &agentpb.ServerResponse{Server: next}, nil
}

// mayHaveForgotten reports whether a lost journal may have held a keyed attempt's commit, to its candidate or to a
// substitute. A candidate that is Ready or in use by this journal's own word shows that the attempt is a new one.
func (c *Core) mayHaveForgotten(req *agentpb.AllocateRequest, now time.Time) bool {
	lost := func(r *run) bool { return r.server.GetReason() == v1alpha1.ReasonJournalLost }
	r := c.runs[req.GetRun()]
	switch {
	case !c.complete || r != nil && lost(r):
		return true
	case r != nil && (r.server.Phase() == v1alpha1.Ready || r.server.Phase().InUse()), now.Sub(c.journalCreated) > keyLife:
		return false
	}
	for _, other := range c.runs {
		if lost(other) && other.server.GetSpec().GetNamespace() == req.GetNamespace() {
			return true
		}
	}
	return false
}

func (c *Core) pick(req *agentpb.AllocateRequest) *run {
	fits := func(r *run) bool {
		return r.server.GetSpec().GetNamespace() == req.GetNamespace() && match.Matches(r.server, req.GetSelector()) && hasRoom(r.server, req) &&
			c.stillRuns(r)
	}
	if r := c.runs[req.GetRun()]; r != nil && fits(r) {
		return r
	}
	var best *run
	for _, r := range c.runs {
		if fits(r) && (best == nil || match.Compare(r.server, best.server, req.GetPriorities()) < 0) {
			best = r
		}
	}
	return best
}

// maxMetadata keeps a server that is allocated again and again within what Kubernetes can store.
const maxMetadata = 160 << 10

func hasRoom(s *agentpb.Server, req *agentpb.AllocateRequest) bool {
	size := func(have, add map[string]string) (n int) {
		for key, value := range add {
			n += len(key) + len(value)
		}
		for key, value := range have {
			if _, replaced := add[key]; !replaced {
				n += len(key) + len(value)
			}
		}
		return n
	}
	return size(s.GetLabels(), req.GetLabels())+size(s.GetAnnotations(), req.GetAnnotations()) <= maxMetadata
}

// Abandon ends an allocation that reached no caller. The game may have seen it, so the server is replaced, not reused.
func (c *Core) Abandon(attempt string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, r := range c.runs {
		if a := r.server.GetAllocation(); a.GetId() == attempt && !a.GetShared() {
			return c.change(r, now, func(s *agentpb.Server) {
				servers.End(s, v1alpha1.Shutdown, v1alpha1.ReasonAbandoned, "the reply to its allocation never reached the caller", now)
			})
		}
	}
	if err := c.memory.room(); err != nil {
		return err
	}
	return c.refuseAttempt(attempt, now)
}

func (c *Core) refuseAttempt(attempt string, now time.Time) error {
	return c.keep(c.memory.outcomes, attempt, &agentpb.Outcome{Expires: now.Add(keyLife).UnixNano()})
}

// keep journals a record, and then shelves it.
func (c *Core) keep(s *shelf, key string, m expiring) error {
	e := entry(s.kind, key, m)
	if err := c.write(e); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	s.put(e, m.GetExpires())
	return nil
}

// Arbitrate keeps a claim if its try is the latest, and returns the claim that stands.
func (c *Core) Arbitrate(claim *agentpb.Claim) (*agentpb.Claim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	standing := &agentpb.KeptClaim{}
	if c.memory.claims.get(claim.GetKey(), standing); claim.GetTry() <= standing.GetClaim().GetTry() {
		return cmp.Or(standing.GetClaim(), &agentpb.Claim{}), nil
	}
	if err := c.memory.room(); err != nil {
		return nil, err
	}
	next := &agentpb.KeptClaim{Expires: time.Now().Add(claimLife).UnixNano(), Claim: claim}
	if err := c.keep(c.memory.claims, claim.GetKey(), next); err != nil {
		return nil, err
	}
	return claim, nil
}
