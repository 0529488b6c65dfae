package core

import (
	"slices"
	"time"

	"berth.dev/berth/agent/internal/probes"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// Probed takes in a probe's finding. One that cannot be journalled counts for nothing, and the next attempt repeats it.
func (c *Core) Probed(token, name string, f probes.Finding) {
	c.with(token, func(r *run, now time.Time) {
		asBefore := servers.HasQuality(r.server, &agentpb.Quality{Name: name, Ok: f.OK, Result: f.Result})
		if f.Stage == probes.Standing && !asBefore &&
			c.change(r, now, func(s *agentpb.Server) { servers.SetQuality(s, name, f.OK, f.Result, now) }) != nil {
			return
		}
		// After a gap, the outcome from before it must be replaced or borne out.
		if !r.overdue(name, now) || f.Stage == probes.Standing || f.Stage == probes.Blank || f.Stage == probes.Tentative && asBefore {
			r.expectProbe(name, f.Due)
		}
		if r.server.WithheldFor() == reasons.Unprobed {
			_ = c.change(r, now, nil)
		}
	})
}

func (r *run) expectProbe(name string, due time.Time) {
	if r.probesDue == nil {
		r.probesDue = map[string]time.Time{}
	}
	r.probesDue[name] = due
}

func (r *run) overdue(probe string, now time.Time) bool {
	due, expected := r.probesDue[probe]
	return expected && !now.Before(due)
}

// unprobed reports whether players may have come unseen, because the agent has not run a probe that would find them.
func (r *run) unprobed(s *agentpb.Server, now time.Time) bool {
	if s.Phase().Ended() || !s.GetPod().GetRunning() {
		return false
	}
	return slices.ContainsFunc(s.GetDirectives().GetProbes(), func(p *agentpb.Probe) bool {
		return r.overdue(p.GetName(), now) && servers.FindsPlayers(p)
	})
}
