package core

import (
	"crypto/rand"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Games is what a game may do to its own server through the SDK. Its errors are gRPC statuses.
type Games struct{ Core *Core }

// Get returns a server, or nil, and its node.
func (g Games) Get(token string) (*agentpb.Server, *agentpb.NodeState) {
	c := g.Core
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runs[token]; r != nil {
		return r.server, c.describe(time.Now())
	}
	return nil, nil
}

// Ready makes the server Ready, also after a match.
func (g Games) Ready(token string) error {
	return g.transition(token, func(s *agentpb.Server, now time.Time) *agentpb.Refusal {
		servers.SDKReady(s, now)
		return nil
	})
}

// Allocate makes the server Allocated, or confirms that it is.
func (g Games) Allocate(token string) error {
	return g.transition(token, func(s *agentpb.Server, now time.Time) *agentpb.Refusal {
		return servers.SDKTake(s, v1alpha1.Allocated, rand.Text(), time.Time{}, now)
	})
}

// Reserve makes the server Reserved for d, or without end if d is 0.
func (g Games) Reserve(token string, d time.Duration) error {
	return g.transition(token, func(s *agentpb.Server, now time.Time) *agentpb.Refusal {
		var until time.Time
		if d > 0 {
			until = now.Add(d)
		}
		return servers.SDKTake(s, v1alpha1.Reserved, rand.Text(), until, now)
	})
}

// Shutdown ends the run.
func (g Games) Shutdown(token string) error {
	return g.transition(token, func(s *agentpb.Server, now time.Time) *agentpb.Refusal {
		servers.End(s, v1alpha1.Shutdown, v1alpha1.ReasonSDKShutdown, "the game called Shutdown", now)
		return nil
	})
}

// Ping is a sign of health that covers one period, and returns that. More pings within it would change nothing,
// so a silent game is noticed up to a period late, as in Agones, and never early.
func (g Games) Ping(token string) time.Duration {
	c := g.Core
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runs[token]
	if r == nil {
		return 0
	}
	period := pingPeriod(r.server)
	r.covered = time.Now().Add(period)
	return period
}

// Edit applies edit to a copy of the server, and commits it unless edit fails.
func (g Games) Edit(token string, edit func(*agentpb.Server) error) (*agentpb.Server, error) {
	c := g.Core
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runs[token]
	if r == nil {
		return nil, status.Error(codes.NotFound, "this game server is gone")
	}
	next := proto.CloneOf(r.server)
	if err := edit(next); err != nil {
		return nil, err
	}
	c.settle(r, next, time.Now())
	if !proto.Equal(next, r.server) {
		if err := c.commit(r, next); err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
	}
	return r.server, nil
}

// transition ignores a state call to a server that has ended, as Agones does.
func (g Games) transition(token string, to func(*agentpb.Server, time.Time) *agentpb.Refusal) error {
	_, err := g.Edit(token, func(s *agentpb.Server) error {
		if s.Phase().Ended() {
			return nil
		}
		switch refused := to(s, time.Now()); {
		case refused == nil:
			return nil
		case refused.GetReason() == servers.Unconfirmed: // the relay repeats the call
			return status.Error(codes.Unavailable, refused.GetMessage())
		default:
			return status.Error(codes.FailedPrecondition, refused.GetMessage())
		}
	})
	return err
}
