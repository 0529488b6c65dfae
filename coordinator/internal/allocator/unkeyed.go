package allocator

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

// settleEvery is the rest between questions to an agent that cannot be reached.
const settleEvery = 50 * time.Millisecond

// unkeyed tries node after node. Each attempt that may have committed, and that the caller does not get, is abandoned.
//
// Abandoning cannot undo actions: the server may have players already, or the game or another caller may have come to
// rely on it meanwhile. So a request that has any goes to another node only once its attempt is known to be barred.
func (s *search) unkeyed(ctx context.Context) (*Result, error) {
	for {
		c, err := s.next(ctx)
		if err != nil {
			return nil, err
		}
		if c == nil {
			return nil, s.exhausted()
		}
		client, err := s.view.Client(c.Node)
		if err != nil {
			s.unanswered(c.Node, err)
			c.Done(nil)
			continue
		}
		req, sent := s.message(rand.Text(), c.Server.GetSpec().GetRun(), c.selector), time.Now()
		var reply *agentpb.ServerResponse
		var reached peer.Peer // gRPC fills it in unless the call failed before it had a connection
		err = s.call(c.Node, func(ctx context.Context) (err error) {
			reply, err = s.send(ctx, client, req, grpc.Peer(&reached))
			return err
		})
		if err != nil {
			s.unanswered(c.Node, err) // before Done wakes those who wait for this server
		}
		server := committed(reply)
		c.Done(server)
		switch {
		case err == nil && server == nil:
			s.refused(c, reply.GetRefusal().Cause())
		case err == nil, reached.Addr == nil:
		case !req.Acts():
			s.abandon(c.Node, req.GetAttempt())
		default:
			if server, err = s.settle(ctx, c, req, sent); err != nil {
				s.abandon(c.Node, req.GetAttempt())
				return nil, outcomeUnknown{status.Errorf(codes.Unavailable, "the outcome is unknown: the agent of node %s may have allocated a server and applied the "+
					"request's actions (%s): a request with an Idempotency-Key is safe to retry", c.Node, status.Convert(err).Message())}
			}
		}
		switch {
		case server == nil:
		case ctx.Err() != nil:
			s.abandon(c.Node, req.GetAttempt())
		default:
			// It names the attempt, and not the server's match, which a request that joined one did not begin.
			result, a, node, attempt := s.result(c.Node, server), s.Allocator, c.Node, req.GetAttempt()
			result.TakeBack = func() { a.abandon(node, attempt) }
			return result, nil
		}
	}
}

// settle returns the server that an unanswered attempt was given, or nil once its agent has barred it.
func (s *search) settle(ctx context.Context, c *candidate, req *agentpb.AllocateRequest, sent time.Time) (*agentpb.Server, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timing.patient)
	defer cancel()
	question := &agentpb.SettleRequest{Attempt: req.GetAttempt(), Namespace: req.GetNamespace(), Keys: c.Keys, Join: req.GetSelector().GetAllocated()}
	for {
		client, err := s.view.Client(c.Node)
		if err != nil {
			return nil, err
		}
		reply, err := client.Settle(ctx, question)
		if server := committed(reply); server != nil {
			s.view.Observe(c.Node, server)
			return server, nil
		}
		if err == nil && time.Since(sent) > agentpb.ActionMemory {
			return nil, errors.New("it was asked too late to remember")
		}
		if node, _ := s.view.Node(c.Node); status.Code(err) != codes.Unavailable || !node.Live {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(settleEvery):
		}
	}
}
