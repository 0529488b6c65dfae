package core

import (
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Direct replaces a run's directives, unless it has newer ones.
func (c *Core) Direct(token string, d *agentpb.Directives) (*agentpb.ServerResponse, error) {
	return c.command(token, func(r *run, now time.Time) (*agentpb.Refusal, error) {
		if d.GetGeneration() < r.server.GetDirectives().GetGeneration() {
			return agentpb.Refuse(reasons.Stale, "the agent has newer directives"), nil
		}
		return nil, c.change(r, now, func(s *agentpb.Server) { servers.Direct(s, d, now) })
	})
}

// RemoveMetadata removes labels and annotations that a run has gathered.
func (c *Core) RemoveMetadata(token string, labels, annotations []string) (*agentpb.ServerResponse, error) {
	return c.command(token, func(r *run, now time.Time) (*agentpb.Refusal, error) {
		return nil, c.change(r, now, func(s *agentpb.Server) { servers.RemoveMetadata(s, labels, annotations) })
	})
}

// Edit changes a run as its editor asks, unless that has not seen the present values.
func (c *Core) Edit(req *agentpb.EditRequest) (*agentpb.ServerResponse, error) {
	return c.command(req.GetRun(), func(r *run, now time.Time) (*agentpb.Refusal, error) {
		exited := c.exited(r) // puts an exit on the record before the kubelet reports it
		next := r.server.Next()
		if refused := servers.Edit(next, req, now); refused != nil || proto.Equal(next, r.server) {
			return refused, nil
		}
		if (exited || r.behind) && v1alpha1.State(req.GetTo().GetState()).InUse() {
			return agentpb.Refuse(reasons.NoMatch, "the server cannot be handed out: its game may have exited"), nil
		}
		if r.server.Phase() == v1alpha1.Ready && next.Phase().InUse() && r.unprobed(r.server, now) {
			return agentpb.Refuse(reasons.NoMatch, "the server cannot be handed out: a probe that can find players is overdue"), nil
		}
		if err := c.update(r, next, now); err != nil {
			return nil, err
		}
		return nil, r.file.err
	})
}

// Retire promises that a server will not become in use.
func (c *Core) Retire(req *agentpb.RetireRequest) (*agentpb.ServerResponse, error) {
	return c.command(req.GetRun(), func(r *run, now time.Time) (*agentpb.Refusal, error) {
		if refused := servers.AwaitsReplacement(r.server); refused != nil && req.GetReason() == string(reasons.Evicted) && c.node.HandsOver(now) {
			return refused, nil
		}
		if r.unprobed(r.server, now) {
			return agentpb.Refuse(reasons.Unprobed, "game server %s may be in use: a probe that can find players is overdue", r.server.Key()), nil
		}
		if _, takesBack := agentpb.TakeBack(reasons.Reason(req.GetReason())); takesBack {
			// An agent that has only just woken does not hold a claim to be overdue, since its confirmation may be waiting too.
			if err := c.change(r, now, nil); err != nil {
				return nil, err
			}
		}
		next := r.server.Next()
		if refused := servers.Retire(next, reasons.Reason(req.GetReason()), now); refused != nil || req.GetDryRun() {
			return refused, nil
		}
		c.settle(r, next, now)
		// Even a repeat takes a new version, which voids any Reinstate that is still on its way.
		return nil, c.commit(r, next)
	})
}

// Reinstate undoes the retirement that the caller saw.
func (c *Core) Reinstate(req *agentpb.ReinstateRequest) (*agentpb.ServerResponse, error) {
	return c.command(req.GetRun(), func(r *run, now time.Time) (*agentpb.Refusal, error) {
		if r.server.GetVersion() != req.GetVersion() {
			return agentpb.Refuse(reasons.Stale, "the server has changed"), nil
		}
		var refused *agentpb.Refusal
		r.health.Forgive(now)
		err := c.change(r, now, func(s *agentpb.Server) { refused = servers.Reinstate(s, now) })
		return refused, err
	})
}

// Forewarn takes in what a coordinator knows of the end of a run's pod.
func (c *Core) Forewarn(req *agentpb.ForewarnRequest) (*agentpb.ServerResponse, error) {
	return c.command(req.GetRun(), func(r *run, now time.Time) (*agentpb.Refusal, error) {
		return nil, c.change(r, now, func(s *agentpb.Server) { servers.Forewarn(s, req.GetForewarning()) })
	})
}

// command runs do on one run. The reply has the server as it then is, also beside a refusal.
func (c *Core) command(token string, do func(*run, time.Time) (*agentpb.Refusal, error)) (reply *agentpb.ServerResponse, err error) {
	reply = refusal(reasons.UnknownRun, "node %s has no record of run %s", c.cfg.Node, token)
	c.with(token, func(r *run, now time.Time) {
		reply.Refusal, err = do(r, now)
		reply.Server = r.server
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// with runs do on one run under the lock, if there is such a run.
func (c *Core) with(token string, do func(*run, time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runs[token]; r != nil {
		do(r, time.Now())
	}
}
