package allocator

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/agentpb"
)

var errSlow = status.Error(codes.DeadlineExceeded, "timed out")

// unkeyed tries node after node. Each attempt that may have committed, and that the caller does not get, is abandoned.
func (s *search) unkeyed(ctx context.Context) (*Result, error) {
	for {
		c, err := s.next(ctx)
		if err != nil {
			return nil, err
		}
		if c == nil {
			return nil, s.exhausted()
		}
		client, err := s.fleet.Client(c.Node)
		if err != nil {
			s.unanswered(c.Node, err)
			c.Done(nil)
			continue
		}
		attempt := rand.Text()
		reply, err := s.commit(client, c.Node, s.message(attempt, c.Server.GetSpec().GetRun(), c.selector))
		if err != nil {
			s.unanswered(c.Node, err) // before Done wakes those who wait for this server
			s.abandon(c.Node, attempt)
		}
		server := committed(reply)
		c.Done(server)
		switch {
		case err != nil:
		case server == nil:
			s.refused(c, reply.GetRefusal())
		case ctx.Err() != nil:
			s.abandon(c.Node, attempt)
		default:
			return s.result(c.Node, server), nil
		}
	}
}

// commit gives up on a slow agent early only if there is another to ask. It ignores the caller's context,
// because cancelling would turn an outcome that is about to be known into an unknown one.
func (s *search) commit(client agentpb.AgentClient, node string, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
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
	reply, err := client.Allocate(ctx, req)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	if !watcher.Stop() {
		<-watched // it reads the search, which is about to change
	}
	return reply, err
}
