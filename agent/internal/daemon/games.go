package daemon

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/probes"
	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/api/impl/agentpb"
)

// games carries changes from under the core's lock to the SDK sockets and the probes.
type games struct {
	mu      sync.Mutex
	pending map[string]*agentpb.Server // by run token
	wake    chan struct{}
}

func newGames() *games {
	return &games{pending: map[string]*agentpb.Server{}, wake: make(chan struct{}, 1)}
}

func (g *games) changed(run string, s *agentpb.Server) {
	g.mu.Lock()
	g.pending[run] = s
	g.mu.Unlock()
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

func (g *games) run(ctx context.Context, c *core.Core, sockets *sdk.Server, cfg Config) {
	defer sockets.Close()
	runner := probes.New(cfg.RuntimeSocket, c.Probed, cfg.Core.Log)
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { runner.Run(ctx) })
	prune := time.NewTicker(time.Minute)
	defer prune.Stop()
	mend := time.NewTicker(5 * time.Second)
	defer mend.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-prune.C:
			sockets.Prune(c.Knows)
		case <-mend.C:
			sockets.Mend()
		case <-g.wake:
		}
		g.mu.Lock()
		batch := g.pending
		g.pending = map[string]*agentpb.Server{}
		g.mu.Unlock()
		for run, s := range batch {
			if s == nil {
				sockets.Drop(run)
				runner.Remove(run)
				continue
			}
			if s.GetSpec().GetSdk() {
				if err := sockets.Open(run); err != nil {
					cfg.Core.Log.Error("cannot open the SDK socket", "server", s.Key(), "error", err)
				}
				sockets.Notify(run)
			}
			if list := probesOf(s); len(list) > 0 {
				runner.Set(run, s.GetPod(), list)
			} else {
				runner.Remove(run)
			}
		}
	}
}

// probesOf finds none in a record of release af62b01, until the agent has seen its pod.
func probesOf(s *agentpb.Server) []probes.Probe {
	if s.Phase().Ended() || !s.GetPod().GetRunning() || len(s.GetPod().GetContainers()) == 0 {
		return nil
	}
	var list []probes.Probe
	for _, p := range s.GetDirectives().GetProbes() {
		probe := probes.Probe{Name: p.GetName(), Container: p.GetContainer()}
		if json.Unmarshal(p.GetJson(), &probe.Probe) == nil {
			list = append(list, probe)
		}
	}
	return list
}
