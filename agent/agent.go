// Package agent wires together the process that owns one node's ports and game servers.
package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/debug"
	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/kube"
	"berth.dev/berth/agent/internal/kubelet"
	"berth.dev/berth/agent/internal/rpc"
	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/health"
	"berth.dev/berth/api/identity"
	"berth.dev/berth/api/mesh"
)

// Agent is one node's agent.
type Agent struct {
	cfg      Config
	settings settings
	keys     identity.Credentials
	registry *prometheus.Registry
	core     *core.Core
	mesh     *mesh.Mesh
}

// New checks cfg, naming the flag at fault.
func New(cfg Config) (*Agent, error) {
	s, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	return &Agent{cfg: cfg, settings: s, registry: health.NewRegistry()}, nil
}

// Run restores the journal and serves until ctx ends. Games keep running after it returns. Call it once.
func (a *Agent) Run(ctx context.Context) error {
	cfg, log := a.cfg, a.cfg.Log
	// The ports come first: they also keep a second agent away from the journal.
	var listeners [3]net.Listener
	for i, at := range []netip.AddrPort{a.at(cfg.RPCPort), a.at(cfg.MetricsPort), netip.AddrPortFrom(a.loopback(), uint16(cfg.DebugPort))} {
		listener, err := net.Listen("tcp", at.String())
		if err != nil {
			return fmt.Errorf("%w: free that port, or set another in the chart's agent values", err)
		}
		defer func() { _ = listener.Close() }()
		listeners[i] = listener
	}
	if err := os.MkdirAll(cfg.StateDir, 0o755); err != nil {
		return fmt.Errorf("--state-dir: %w", err)
	}
	book, contents, err := journal.Open(filepath.Join(cfg.StateDir, "journal.db"), time.Now())
	if err != nil {
		return err
	}
	defer func() { _ = book.Close() }()
	pods, err := kubelet.New(cfg.PodResourcesSocket)
	if err != nil {
		return fmt.Errorf("--pod-resources-socket: %w", err)
	}
	defer func() { _ = pods.Close() }()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the pods' status still shows a restart

	host := hostnet.New(log)
	if host.LegacyNAT() {
		log.Warn("This node has a nat table in legacy iptables; a host port's leftover rule there will not be found")
	}
	games := newGames()
	a.core = core.New(core.Config{
		Node: cfg.NodeName, BootID: strings.TrimSpace(string(bootID)), Ranges: a.settings.ranges, Forbidden: a.settings.forbidden,
		Quarantine: cfg.Quarantine, Addresses: a.settings.addresses, ExecProbes: cfg.RuntimeSocket != "",
		DrainTaints: strings.FieldsFunc(cfg.DrainTaints, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }),
		Host:        host, Kubelet: pods, Changed: games.changed, Registerer: a.registry, Log: log,
	})
	peers, err := a.core.Restore(book, contents)
	if err != nil {
		return err
	}
	a.core.AskKubelet(ctx)
	a.mesh, err = mesh.New(mesh.Config{
		Name: cfg.NodeName, Role: mesh.RoleAgent, Bind: a.at(cfg.GossipPort), RPCPort: uint16(cfg.RPCPort),
		Keys: a.keys.Gossip, Peers: peers, Logger: log,
	})
	if err != nil {
		return err
	}
	a.registry.MustRegister(a.mesh.Collectors()...)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { a.keys.WatchDir(ctx, cfg.KeysDir, log); return nil })
	group.Go(func() error { a.core.Run(ctx); return nil })
	group.Go(func() error { games.run(ctx, a.core, cfg); return nil })
	group.Go(func() error { return kube.Watch(ctx, cfg.Kubernetes, cfg.NodeName, a.core) })
	group.Go(func() error { return a.mesh.Run(ctx) })
	group.Go(func() error { return a.gossip(ctx) })
	group.Go(func() error { return rpc.Serve(ctx, listeners[0], a.keys.AgentServer(), a.core, a.inspect) })
	group.Go(func() error {
		return health.Serve(ctx, listeners[1], health.Handler(a.registry, a.core.Alive, a.ready))
	})
	group.Go(func() error { return health.Serve(ctx, listeners[2], debug.Handler(a.inspect)) })
	return group.Wait()
}

func (a *Agent) at(port int) netip.AddrPort { return netip.AddrPortFrom(a.settings.ip, uint16(port)) }

// loopback lets several agents share a machine, each on a loopback address of its own.
func (a *Agent) loopback() netip.Addr {
	if a.settings.ip.IsLoopback() {
		return a.settings.ip
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// gossip publishes the counts as they change. It fails when the node's address does, so that the kubelet starts
// the agent again on the new one.
func (a *Agent) gossip(ctx context.Context) error {
	w := a.core.Watch()
	defer w.Close()
	for {
		if report := w.Next(); report.GetSynced() {
			c := report.GetCounts()
			a.mesh.Publish(mesh.Counts{Seq: c.GetSeq(), Servers: c.GetServers(), Ready: c.GetReady(), Allocated: c.GetAllocated(), FreePorts: c.GetFreePorts()})
		}
		if peers := a.mesh.Peers(); len(peers) > 0 {
			a.core.SetPeers(peers)
		}
		if a.core.Readdressed(a.settings.ip) {
			return fmt.Errorf("the node no longer has address %s; restarting to listen on its new one", a.settings.ip)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-w.Changed:
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (a *Agent) ready() error {
	select {
	case <-a.mesh.Started():
		return a.core.Ready()
	default:
		return errors.New("gossip has not started: the keys in --keys-dir are not loaded")
	}
}

func (a *Agent) inspect() *agentpb.Inspection {
	look := a.core.Inspect()
	for _, m := range a.mesh.Members() {
		look.Members = append(look.Members, &agentpb.Member{
			Name: m.Name, Role: m.Role.String(), Address: m.Addr.String(), Alive: m.Alive, Heard: m.Heard.UnixNano(),
			Counts: &agentpb.Counts{Seq: m.Counts.Seq, Servers: m.Counts.Servers, Ready: m.Counts.Ready, Allocated: m.Counts.Allocated, FreePorts: m.Counts.FreePorts},
		})
	}
	return look
}
