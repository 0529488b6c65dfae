package local

import (
	"context"
	"sync"
	"time"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/api/impl/agentpb"
)

// listenEvery is well within the shortest silence that a set can forbid.
const listenEvery = 250 * time.Millisecond

// pings follows the game's own pings, by the agent's rule, and says what is news. A line for each would bury the rest.
type pings struct {
	mu            sync.Mutex
	monitor       health.Monitor
	heard, silent bool
}

func newPings(spec *agentpb.Health) pings { return pings{monitor: health.New(spec)} }

func (p *pings) ping(now time.Time) (news string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.monitor.Ping(now)
	switch {
	case p.silent:
		news = "Health: pings have resumed"
	case !p.heard:
		news = "Health (further pings are not shown)"
	}
	p.heard, p.silent = true, false
	return news
}

// fellSilent is true once for each silence that would end the run on a cluster.
func (p *pings) fellSilent(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.monitor.SetRunning(true, now)
	p.monitor.Listen(now)
	was := p.silent
	p.silent = p.monitor.Silent()
	return p.silent && !was
}

// games is the core as the SDK's server sees it.
type games struct {
	core.Games
	node *Node
}

// Ping credits no time in advance, or the relay would drop the first pings of the next run.
func (g games) Ping(token string) time.Duration {
	g.Games.Ping(token)
	if r := g.node.present.Load(); r != nil && r.token == token && r.running() && !r.Record().Phase().Ended() {
		if news := r.pings.ping(time.Now()); news != "" {
			g.node.cfg.Say("sdk", news)
		}
	}
	return 0
}

// Silence is dropped, since this relay outlives the runs and does not hear the pings that are made for the game.
func (games) Silence(string, int, bool) {}

// listenForPings pings in the game's place, so that a breakpoint does not end it. The game still sees its own
// health settings, as it would not if they were disabled. Under Strict it vouches instead that any silence is the game's.
func (n *Node) listenForPings(ctx context.Context) {
	for tick := time.Tick(listenEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		r := n.present.Load()
		if r == nil || !r.running() {
			continue
		}
		if n.cfg.Strict {
			core.Games{Core: n.core}.Silence(r.token, int(r.Record().GetSpec().GetHealth().GetFailureThreshold()), true)
			continue
		}
		core.Games{Core: n.core}.Ping(r.token)
		if s := r.Record(); s.GetSpec().GetSdk() && !s.GetSpec().GetHealth().GetDisabled() && !s.Phase().Ended() && r.pings.fellSilent(time.Now()) {
			n.cfg.Say("note", "The game sends no health pings. A cluster would end it now, and so would --strict.")
		}
	}
}
