package core

import (
	"context"
	"time"

	"berth.dev/berth/agent/internal/health"
)

// gamesFirst is four of a relay's pauses between tries.
const gamesFirst = time.Second

// awaitGames holds a request back while the relays deliver what their games said when the agent could not hear.
// A caller would otherwise get a server that its game had taken, or shut down, long before. It releases the lock meanwhile.
func (c *Core) awaitGames(ctx context.Context, namespace string) {
	now := time.Now()
	back := c.catchUpUntil.Add(-health.Grace)
	if c.sinceTick(now) > stall || c.journalErr() != nil { // the tick has yet to notice the gap, or its end
		back = now
	}
	wait := back.Add(gamesFirst).Sub(now)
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
