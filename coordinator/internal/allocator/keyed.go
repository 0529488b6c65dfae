package allocator

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/idempotency"
)

// heardLately spares a busy node the ping: its reports follow each allocation.
const heardLately = 50 * time.Millisecond

// keyed gives every request with one key the same server.
func (s *search) keyed(ctx context.Context) (*Result, error) {
	attempts := &keyedAttempts{search: s}
	defer attempts.release(nil)
	keeping := s.Keeping(s.req)
	keeping.Attempts = attempts
	grant, err := idempotency.Resolve(ctx, keeping)
	if err != nil {
		return nil, err
	}
	if grant == nil {
		return nil, s.exhausted()
	}
	return s.granted(grant), nil
}

func (s *search) granted(grant *idempotency.Grant) *Result {
	result := s.result(grant.Node, grant.Server)
	result.Repeat = grant.Repeat
	return result
}

// keyedAttempts finds and commits the attempts of a keyed request.
type keyedAttempts struct {
	*search
	held    *candidate // of the latest proposal, until that is committed or passed over
	attempt string
}

func (k *keyedAttempts) release(got *agentpb.Server) {
	if k.held != nil {
		k.held.Done(got)
		k.held = nil
	}
}

// Propose implements idempotency.Attempts.
func (k *keyedAttempts) Propose(ctx context.Context) (_ *agentpb.Claim, err error) {
	for {
		k.release(nil)
		if k.held, err = k.next(ctx); k.held == nil {
			return nil, err
		}
		c := k.held
		if err := k.ping(c.Node); err != nil {
			k.unanswered(c.Node, err)
			continue
		}
		k.attempt = rand.Text()
		return &agentpb.Claim{Attempt: k.attempt, Node: c.Node, Selector: int32(c.selector), Run: c.Server.GetSpec().GetRun()}, nil
	}
}

// ping keeps a key from being tied to a node that has died unnoticed, which would hold it up until the node returned.
func (k *keyedAttempts) ping(node string) error {
	if n, _ := k.view.Node(node); time.Since(n.Heard) < heardLately {
		return nil
	}
	client, err := k.view.Client(node)
	if err != nil {
		return err
	}
	err = k.call(node, func(ctx context.Context) error {
		_, err := client.Ping(ctx, &agentpb.PingRequest{})
		return err
	})
	if status.Code(err) == codes.Unimplemented { // an earlier agent, which has answered all the same
		return nil
	}
	return err
}

// Commit implements idempotency.Attempts.
func (k *keyedAttempts) Commit(client agentpb.AgentClient, claim *agentpb.Claim, epoch uint64) (*agentpb.ServerResponse, error) {
	node, selector := claim.GetNode(), int(claim.GetSelector())
	if selector < 0 || selector >= len(k.selectors) {
		return nil, errors.New("the claim names a selector that the request lacks")
	}
	if claim.GetAttempt() != k.attempt {
		k.release(nil)
	}
	req := k.message(claim.GetAttempt(), claim.GetRun(), selector)
	req.Claim, req.Epoch = claim, epoch
	// A caller that has gone will be back with the same key, so its leaving cancels nothing.
	ctx, cancel := context.WithTimeout(k.span.Background(), k.timing.patient)
	defer cancel()
	reply, err := k.send(ctx, client, req)
	switch {
	case idempotency.Outvoted(err): // the claim may yet win
		return nil, err
	case idempotency.Unanswered(err):
		k.unanswered(node, err)
	case err == nil && k.held != nil && reply.GetRefusal() != nil && reply.GetRefusal().Cause().Reason != reasons.Barred:
		k.refused(k.held, reply.GetRefusal().Cause())
	}
	if k.held == nil {
		k.view.Observe(node, committed(reply))
	}
	k.release(committed(reply))
	return reply, err
}
