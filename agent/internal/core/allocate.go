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
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
)

// Allocate commits a server that matches. An error leaves the attempt's outcome open, unless it is FailedPrecondition.
func (c *Core) Allocate(ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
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
			return nil, c.forgotten(req.GetNamespace())
		}
		if err := cmp.Or(c.memory.CheckEpoch(req.GetEpoch()), c.memory.CheckRoom(req.GetNamespace())); err != nil {
			return nil, err
		}
	}

	r := c.pick(req)
	if r == nil {
		if claim != nil {
			if err := c.memory.Bar(req.GetAttempt(), claim, now); err != nil {
				return nil, err
			}
		}
		return refusal(agentpb.RefusedNoMatch, "no server on node %s matches", c.cfg.Node), nil
	}
	next := proto.CloneOf(r.server)
	servers.Allocate(next, req, now)
	c.settle(r, next, now)
	if err := c.memory.Commit(req, next, now, func(with ...journal.Entry) error { return c.commit(r, next, with...) }); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &agentpb.ServerResponse{Server: next}, nil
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
