package allocator

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/coordinator/internal/arbiters"
)

var errKeyReused = status.Error(codes.InvalidArgument,
	"Idempotency-Key: this key was used for a different request within the last ten minutes: repeat that request unchanged, or use a new key")

// keyed gives every request with one key the same server. A key has a series of tries. The arbiters fix each try's
// attempt and node before anyone commits it, that node's agent fixes its outcome, and a try is proposed only after
// the one before is known to have given no server. So at most one succeeds, whoever carries it out.
func (s *search) keyed(ctx context.Context) (*Result, error) {
	key, requested := hashKey(s.req.Namespace, s.req.Key), fingerprint(s.req)
	// The server remembers its claim even if the arbiters are lost.
	claimed, node, _ := s.fleet.Claimed(key)
	if first, at := claimed.GetAllocation().Under(key); time.Since(time.Unix(0, at)) < arbiters.KeyLife {
		if first != requested {
			return nil, errKeyReused
		}
		return s.result(node.Name, claimed), nil
	}
	chain := s.arbiters.Chain(key)
	if len(chain) == 0 {
		return nil, status.Error(codes.Unavailable, "no agent has been chosen to keep idempotency keys yet: retry with the same key")
	}
	var spent uint32 // the highest try that is known to have given no server
	for {
		c, err := s.next(ctx)
		if err != nil {
			return nil, err
		}
		// Without a candidate this only asks whether the key has a server already.
		proposal := &agentpb.Claim{Key: key, Fingerprint: requested}
		if c != nil {
			proposal.Try, proposal.Attempt = spent+1, rand.Text()
			proposal.Node, proposal.Selector, proposal.Run = c.Node, int32(c.selector), c.Server.GetSpec().GetRun()
		}
		claim, err := s.arbitrate(ctx, chain, proposal)
		if c != nil && (err != nil || claim.GetAttempt() != proposal.Attempt) {
			c.Done(nil)
			c = nil
		}
		if err != nil {
			return nil, err
		}
		if claim.GetTry() <= spent {
			return nil, s.exhausted()
		}
		server, err := s.carryOut(claim, c)
		if err != nil {
			return nil, err
		}
		if server != nil {
			return s.result(claim.GetNode(), server), nil
		}
		spent = claim.GetTry()
	}
}

// arbitrate takes a proposal to the deciding arbiter, and what stands there to each of the others in turn.
// One of those can overrule it only if it has begun to decide for another replica, or the first has lost its journal.
func (s *search) arbitrate(ctx context.Context, chain []string, proposal *agentpb.Claim) (*agentpb.Claim, error) {
	callCtx, cancel := context.WithTimeout(ctx, s.timing.patient)
	defer cancel()
	claim := proposal
	for _, node := range slices.Backward(chain) {
		client, err := s.fleet.Client(node)
		var standing *agentpb.Claim
		if err == nil {
			standing, err = client.Arbitrate(callCtx, claim)
		}
		switch {
		case ctx.Err() != nil:
			return nil, status.FromContextError(ctx.Err()).Err()
		case err != nil:
			return nil, unknown("keeps this idempotency key", node, err)
		case standing.GetTry() < claim.GetTry():
			return nil, unknown("keeps this idempotency key", node, errors.New("it did not keep the claim"))
		case standing.GetTry() == 0:
		case standing.GetFingerprint() != proposal.GetFingerprint():
			return nil, errKeyReused
		default:
			claim = standing
		}
	}
	return claim, nil
}

// carryOut learns a try's outcome, committing it if nobody has. It returns neither server nor error if the try is
// known to have given no server. c is the candidate that the claim names, or nil if another request proposed it.
func (s *search) carryOut(claim *agentpb.Claim, c *candidate) (*agentpb.Server, error) {
	node := claim.GetNode()
	reply, err := s.send(claim)
	server := committed(reply)
	if c != nil {
		c.Done(server)
	} else {
		s.fleet.Observe(node, server)
	}
	switch {
	case err != nil && s.fleet.Deleted(node):
		return nil, nil
	case err != nil:
		s.unanswered(node, err)
		return nil, unknown("may have allocated a server for this idempotency key", node, err)
	case server == nil && c != nil:
		s.refused(c, reply.GetRefusal())
	}
	return server, nil
}

func (s *search) send(claim *agentpb.Claim) (*agentpb.ServerResponse, error) {
	selector := int(claim.GetSelector())
	if selector < 0 || selector >= len(s.selectors) {
		return nil, errors.New("the claim names a selector that the request lacks")
	}
	if n, _ := s.fleet.Node(claim.GetNode()); !n.Live {
		return nil, errors.New("it is silent")
	}
	client, err := s.fleet.Client(claim.GetNode())
	if err != nil {
		return nil, err
	}
	req := s.message(claim.GetAttempt(), claim.GetRun(), selector)
	req.Claim = claim
	// A caller that has gone will be back with the same key, so its leaving cancels nothing.
	ctx, cancel := context.WithTimeout(context.Background(), s.timing.patient)
	defer cancel()
	return client.Allocate(ctx, req)
}

func unknown(role, node string, err error) error {
	return status.Errorf(codes.Unavailable, "the agent of node %s %s, and gave no answer (%s): retry with the same key",
		node, role, status.Convert(err).Message())
}
