package daemon

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/probes"
	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/api/impl/agentpb"
)

// games carries changes from under the core's lock to the SDK sockets and the probes.
type games struct {
	mu      sync.Mutex
	pending map[string]game // by run token
	wake    chan struct{}
}

type game struct {
	server *agentpb.Server
	pod    *corev1.Pod
}

func newGames() *games { return &games{pending: map[string]game{}, wake: make(chan struct{}, 1)} }

func (g *games) changed(run string, s *agentpb.Server, pod *corev1.Pod) {
	g.mu.Lock()
	g.pending[run] = game{s, pod}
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
		g.pending = map[string]game{}
		g.mu.Unlock()
		for run, game := range batch {
			if game.server == nil {
				sockets.Drop(run)
				runner.Remove(run)
				continue
			}
			if game.server.GetSpec().GetSdk() {
				if err := sockets.Open(run); err != nil {
					cfg.Core.Log.Error("cannot open the SDK socket", "server", game.server.Key(), "error", err)
				}
				sockets.Notify(run)
			}
			if list := probesOf(game); len(list) > 0 {
				runner.Set(run, targetOf(game), list)
			} else {
				runner.Remove(run)
			}
		}
	}
}

func probesOf(g game) []probes.Probe {
	if g.server.Phase().Ended() || !g.server.GetPod().GetRunning() {
		return nil
	}
	var list []probes.Probe
	for _, p := range g.server.GetDirectives().GetProbes() {
		probe := probes.Probe{Name: p.GetName(), Container: p.GetContainer()}
		if json.Unmarshal(p.GetJson(), &probe.Probe) == nil {
			list = append(list, probe)
		}
	}
	return list
}

// targetOf makes do with the record in an agent that has started without the API server.
func targetOf(g game) probes.Target {
	pod, known := g.pod, g.server.GetPod()
	target := probes.Target{
		ContainerIDs: map[string]string{g.server.GetSpec().GetContainer(): known.GetContainerId()}, Ports: map[string]int{},
		Started: map[string]time.Time{}, GameStarted: time.Unix(0, known.GetStartedAt()), Partial: pod == nil,
	}
	if ips := known.GetIps(); len(ips) > 0 {
		target.PodIP = ips[0]
	}
	if pod == nil {
		return target
	}
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if target.ContainerIDs[c.Name] = c.ContainerID; c.State.Running != nil {
			target.Started[c.Name] = c.State.Running.StartedAt.Time
		}
	}
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range c.Ports {
			target.Ports[port.Name] = int(port.ContainerPort)
		}
	}
	return target
}
