package core

import (
	"time"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/podindex"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
)

// forgive notes that the agent could not serve any game just now.
func (c *Core) forgive(now time.Time) {
	c.catchUpUntil = now.Add(health.Grace)
	for _, r := range c.runs {
		r.health.Forgive(now)
	}
}

// catchingUp reports whether the agent has lately been unable to take any game's calls.
func (c *Core) catchingUp(now time.Time) bool {
	return now.Before(c.catchUpUntil) || c.journalErr() != nil || c.sinceTick(now) > stall
}

// sinceTick takes the longer of two clocks' word, since the monotonic one stops while the machine is suspended.
func (c *Core) sinceTick(now time.Time) time.Duration {
	last := *c.lastTick.Load()
	return max(now.Sub(last), now.Round(0).Sub(last.Round(0)))
}

// listen gathers what is known of an SDK game's silence, and of the path from it.
func (c *Core) listen(r *run, s *agentpb.Server, f *servers.Facts) {
	if !s.GetSpec().GetSdk() {
		return
	}
	contact, a := c.cfg.Contact(s.GetSpec().GetRun()), s.GetAllocation()
	f.CatchingUp, f.Silent = c.catchingUp(f.Now), r.health.Silent()
	c.checkRelay(r, s, f, contact)
	if contact.Since.After(f.HeardSince) {
		f.HeardSince = contact.Since
	}
	var due int64 // the latest deadline that has passed
	for _, at := range []int64{a.GetClaimDeadline(), a.GetReservedUntil(), servers.AwaitsUntil(s)} {
		if at <= f.Now.UnixNano() {
			due = max(due, at)
		}
	}
	if due != 0 {
		// A relay that does not report may have no cause to call, and reaches any socket in the folder that it has used.
		presumed := contact.Since.IsZero() && !contact.Reports && !contact.Lost && f.Pod != nil && !podindex.RelayReports(f.Pod)
		f.RelayUnheard = !presumed && !contact.Carries(time.Unix(0, a.GetAt()), time.Unix(0, due), f.Now) || !contact.Reports && !c.relayRuns(r, f.Pod)
	}
	f.GameSilent = r.couldHear(podindex.Relay(f.Pod)) && r.health.Proven(contact) && c.relayRuns(r, f.Pod)
}
