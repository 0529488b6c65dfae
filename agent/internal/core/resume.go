package core

import (
	"context"
	"time"

	"berth.dev/berth/agent/internal/health"
)

const (
	// gamesFirst is four of a relay's pauses between tries.
	gamesFirst = time.Second
	// freeze is the shortest gap in the agent's running that it notices. The games' calls then wait in their sockets,
	// and need no longer than that to be served.
	freeze = 100 * time.Millisecond
)

// pulse notices the gaps that are too short for the tick.
type pulse struct {
	// late is when the next beat is overdue, and thawed when one was last found to be.
	late, thawed time.Time
}

func (p *pulse) check(now time.Time) {
	if !p.late.IsZero() && now.After(p.late) {
		p.late, p.thawed = time.Time{}, now
	}
}

// beat keeps the pulse until ctx ends. It is quick only while the node has a game that can call.
func (c *Core) beat(ctx context.Context) {
	for {
		c.mu.Lock()
		now, pause := time.Now(), tickEvery
		for _, s := range c.records {
			if s.GetSpec().GetSdk() {
				pause = freeze / 2
				break
			}
		}
		c.pulse.check(now)
		c.pulse.late = now.Add(pause + freeze/2)
		c.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// awaitGames holds a request back while the relays deliver what their games said when the agent could not hear.
// A caller would otherwise get a server that its game had taken, or shut down, long before. It releases the lock meanwhile.
func (c *Core) awaitGames(ctx context.Context, namespace string) {
	now := time.Now()
	back := c.catchUpUntil.Add(-health.Grace)
	if c.sinceTick(now) > stall || c.journalErr() != nil { // the tick has yet to notice the gap, or its end
		back = now
	}
	c.pulse.check(now)
	until := back.Add(gamesFirst)
	if thawed := c.pulse.thawed; thawed.Add(freeze).After(until) {
		back, until = thawed, thawed.Add(freeze)
	}
	wait := until.Sub(now)
	if wait <= 0 || !c.hadSDKGame(namespace, back) {
		return
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

func (c *Core) hadSDKGame(namespace string, at time.Time) bool {
	for _, s := range c.records {
		if s.GetSpec().GetSdk() && s.GetSpec().GetNamespace() == namespace && s.GetCreatedAt() < at.UnixNano() {
			return true
		}
	}
	return false
}
