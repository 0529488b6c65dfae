package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/reasons"
)

// Allocate commits a server that matches. An error leaves the attempt's outcome open, unless it is FailedPrecondition.
func (c *Core) Allocate(ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaitGames(ctx, req.GetNamespace())
	return c.allocate(ctx, req, c.memory.Commit)
}

// KeepAndAllocate is Allocate for a claim that still needs this keeper's vote. Both go into one write of the journal.
func (c *Core) KeepAndAllocate(ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaitGames(ctx, req.GetNamespace())
	if err := c.memory.PrepareVote(req, time.Now()); err != nil {
		return nil, err
	}
	return c.allocate(ctx, req, c.memory.VoteAndCommit)
}

// A remembering has the form of idempotency.Memory.Commit.
type remembering func(*agentpb.AllocateRequest, *agentpb.Server, time.Time, func(...journal.Entry) error) error

func (c *Core) allocate(ctx context.Context, req *agentpb.AllocateRequest, remember remembering) (*agentpb.ServerResponse, error) {
	now := time.Now()
	if outcome := c.memory.Outcome(req.GetAttempt()); outcome != nil {
		return c.repeat(outcome)
	}
	if err := ctx.Err(); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	claim := req.GetClaim()
	if claim != nil {
		if c.mayHaveForgotten(claim, req.GetNamespace(), now) {
			return c.forgotten(req.GetAttempt(), req.GetNamespace())
		}
		if err := cmp.Or(c.memory.CheckEpoch(req.GetEpoch()), c.memory.CheckRoom(req.GetNamespace())); err != nil {
			return nil, err
		}
	}

	r, next, refused := c.prepare(req, now)
	if r == nil {
		if claim != nil {
			if err := c.memory.Bar(req.GetAttempt(), claim, now); err != nil {
				return nil, err
			}
		}
		return &agentpb.ServerResponse{Refusal: refused}, nil
	}
	before := r.server.GetVersion()
	err := remember(req, next, now, func(with ...journal.Entry) error { return c.commit(r, next, with...) })
	if err = cmp.Or(err, r.file.err); err != nil {
		return nil, unavailable(err)
	}
	// A version from the future is of a journal that has been lost.
	if known := req.GetKnown(); r == c.runs[req.GetRun()] && r.directedAt <= known && known <= before {
		next = next.Brief()
	}
	return &agentpb.ServerResponse{Server: next}, nil
}

// prepare returns the server for a request and its next record, or else why there is none.
func (c *Core) prepare(req *agentpb.AllocateRequest, now time.Time) (*run, *agentpb.Server, *agentpb.Refusal) {
	for {
		r, refused := c.pick(req)
		if r == nil {
			return nil, nil, refused
		}
		next := r.server.Next()
		servers.Allocate(next, req, now)
		var running string
		if pod := r.server.GetPod(); pod.GetWatched() { // so pick has looked
			running = pod.GetContainerId()
		}
		if c.settleWith(r, next, now, running); c.stageFile(r, next) {
			return r, next, nil
		}
		// The server stays out of the running even if its present file, which may be smaller, can be written again.
		failure := r.file.err
		_ = c.change(r, now, nil)
		r.file.err = failure
	}
}

// pick returns the server for a request, or else why there is none.
func (c *Core) pick(req *agentpb.AllocateRequest) (best *run, refused *agentpb.Refusal) {
	var full *agentpb.Refusal
	var dead []*run
	fits := func(r *run) bool {
		if r.server.GetSpec().GetNamespace() != req.GetNamespace() || !match.Matches(r.server, req.GetSelector()) || r.file.err != nil || slices.Contains(dead, r) {
			return false
		}
		err := match.CheckRoom(r.server, req)
		if err != nil && c.stillRuns(r) {
			full = agentpb.Refuse(reasons.MetadataFull, "game server %s has no room for the request: %v", r.server.Key(), err)
		}
		return err == nil
	}
	if r := c.runs[req.GetRun()]; r != nil && fits(r) && c.stillRuns(r) {
		return r, nil
	}
	for { // only the best is looked up in the kernel, which costs more than all the comparisons
		for _, r := range c.runs {
			if (best == nil || match.Compare(r.server, best.server, req.GetPriorities()) < 0) && fits(r) {
				best = r
			}
		}
		if best == nil {
			return nil, cmp.Or(full, agentpb.Refuse(reasons.NoMatch, "no server on node %s matches", c.cfg.Node))
		}
		if c.stillRuns(best) {
			return best, nil
		}
		best, dead = nil, append(dead, best)
	}
}
