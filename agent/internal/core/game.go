package core

import (
	"crypto/rand"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Games is what a game may do to its own server through the SDK. Its errors are gRPC statuses.
type Games struct{ Core *Core }

// Get returns a server and its node, or nil while the record may not be that of the process which asks.
func (g Games) Get(token string) (s *agentpb.Server, node *agentpb.NodeState) {
	g.Core.with(token, func(r *run, now time.Time) {
		if g.Core.unsettled(r, now) != nil {
			r.health.Forgive(now)
		} else {
			s, node = r.server, g.Core.describe(now)
		}
	})
	return s, node
}

// PodIPs returns the addresses of a server's pod.
func (g Games) PodIPs(token string) (ips []string) {
	g.Core.with(token, func(r *run, _ time.Time) { ips = r.server.GetPod().GetIps() })
	return ips
}

// unsettled says why a game's call must wait. The relay repeats it.
func (c *Core) unsettled(r *run, now time.Time) error {
	switch {
	case r.server.Phase().Ended():
	case c.exited(r):
		return status.Error(codes.Unavailable, "the game's last process has exited, and the kubelet has yet to report it")
	case servers.Recalling(r.server, now):
		return status.Error(codes.Unavailable, "the agent lost its journal, and waits for the coordinator to restore this server's record")
	}
	return nil
}

// Ready makes the server Ready, also after a match. As in Agones, it does nothing to a server that has ended.
func (g Games) Ready(token string) error {
	_, err := g.Edit(token, func(s *agentpb.Server) error {
		if !s.Phase().Ended() {
			servers.SDKReady(s, time.Now())
		}
		return nil
	})
	return err
}

// Allocate makes the server Allocated, or confirms that it is.
func (g Games) Allocate(token string) error { return g.take(token, v1alpha1.Allocated, 0) }

// Reserve makes the server Reserved for d, or without end if d is 0.
func (g Games) Reserve(token string, d time.Duration) error {
	return g.take(token, v1alpha1.Reserved, d)
}

// take succeeds only if the server is then protected.
func (g Games) take(token string, state v1alpha1.State, d time.Duration) error {
	s, err := g.Edit(token, func(s *agentpb.Server) error {
		now, until := time.Now(), time.Time{}
		if d > 0 {
			until = now.Add(d)
		}
		return refusalStatus(servers.SDKTake(s, state, rand.Text(), until, now))
	})
	if err != nil {
		return err
	}
	return refusalStatus(servers.Doomed(s)) // a drain's deadline may have passed
}

func refusalStatus(refused *agentpb.Refusal) error {
	switch {
	case refused == nil:
		return nil
	case refused.Cause().Reason == reasons.Unconfirmed: // the relay repeats the call
		return status.Error(codes.Unavailable, refused.GetMessage())
	}
	return status.Error(codes.FailedPrecondition, refused.GetMessage())
}

// Shutdown ends the run. It waits for nothing, since a game often exits as soon as it has made the call.
func (g Games) Shutdown(token string) error {
	err := errGone
	g.Core.with(token, func(r *run, now time.Time) {
		err = unavailable(g.Core.change(r, now, func(s *agentpb.Server) {
			servers.End(s, v1alpha1.Shutdown, reasons.SDKShutdown, "the game called Shutdown", now)
		}))
	})
	return err
}

// Ping is a sign of health. It returns the time for which further pings would change nothing.
func (g Games) Ping(token string) (covers time.Duration) {
	g.Core.with(token, func(r *run, now time.Time) {
		r.relay.pinged = true
		covers = r.health.Ping(now)
	})
	return covers
}

// Silence is the relay's word that the game has sent no ping for so many periods. heard says that it had sent this relay one before.
func (g Games) Silence(token string, periods int, heard bool) {
	g.Core.with(token, func(r *run, now time.Time) {
		was := r.relay
		r.relay.heard, r.relay.unheard, r.relay.replaced = heard, !heard, was.replaced || was.pinged && !heard
		if heard || r.health.Silent() { // a relay's first count may have begun before the game did
			r.health.Report(periods)
		}
		if r.relay != was {
			_ = g.Core.change(r, now, nil)
		}
	})
}

// Disconnected is the relay's word that the game's stream of pings has broken. The kernel closes a dying process's
// sockets before its cgroup empties, so the server is withheld for a moment. That happens once for each container,
// since a game that outlives it is one that drops its streams in good health.
func (g Games) Disconnected(token string) {
	g.Core.with(token, func(r *run, now time.Time) {
		if r.disconnectedAt.IsZero() {
			r.disconnectedAt = now
		}
		_ = g.Core.change(r, now, nil)
	})
}

var errGone = status.Error(codes.NotFound, "this game server is gone")

// Edit applies edit to a copy of the server, and commits it unless edit fails.
func (g Games) Edit(token string, edit func(*agentpb.Server) error) (s *agentpb.Server, err error) {
	err = errGone
	g.Core.with(token, func(r *run, now time.Time) {
		if s, err = g.edit(r, edit, now); status.Code(err) == codes.Unavailable {
			r.health.Forgive(now) // a game that waits for its call may be unable to ping
		}
	})
	return s, err
}

func (g Games) edit(r *run, edit func(*agentpb.Server) error, now time.Time) (*agentpb.Server, error) {
	if err := g.Core.unsettled(r, now); err != nil {
		return nil, err
	}
	next := r.server.Next()
	if err := edit(next); err != nil {
		return nil, err
	}
	if refused := servers.Admit(r.server, next); refused != nil {
		return nil, refusalStatus(refused)
	}
	if err := g.Core.update(r, next, now); err != nil {
		return nil, unavailable(err)
	}
	return r.server, nil
}

// unavailable makes the relay repeat a call that could not be journalled.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, err.Error())
}
