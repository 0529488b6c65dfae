// Package daemon runs one node's agent, on whatever kernel and kubelet it is given.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/debug"
	"berth.dev/berth/agent/internal/fence"
	gamehealth "berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/kube"
	"berth.dev/berth/agent/internal/recorder"
	"berth.dev/berth/agent/internal/rpc"
	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/health"
	"berth.dev/berth/api/impl/heap"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/mesh"
	"berth.dev/berth/api/impl/tracing"
)

// Config is an agent's checked settings.
type Config struct {
	// Core has the kernel and the kubelet. Run sets its StatusDir, Contact, GossipFault, Changed and Registerer.
	Core core.Config
	// Records has no Dir on a node that keeps none.
	Records recorder.Config
	// Tracer may be nil.
	Tracer *tracing.Tracer

	IP                                          netip.Addr
	GossipPort, RPCPort, MetricsPort, DebugPort int
	KeysDir, StateDir, SpareDir, RuntimeSocket  string
	Kubernetes                                  *rest.Config
}

type daemon struct {
	cfg  Config
	keys identity.Credentials
	core *core.Core
	mesh *mesh.Mesh

	startup startupGate
}

// Run restores the journal and serves until ctx ends. Games keep running after it returns.
func Run(ctx context.Context, cfg Config) error {
	d, log, registry := &daemon{cfg: cfg}, cfg.Core.Log, health.NewRegistry()
	// The ports come first: they also keep a second agent away from the journal.
	var listeners [3]net.Listener
	for i, at := range []netip.AddrPort{d.at(cfg.RPCPort), d.at(cfg.MetricsPort), netip.AddrPortFrom(d.loopback(), uint16(cfg.DebugPort))} {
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
	// Under SELinux, what is made in the folder takes this label, which lets a game's pod use its own part. Elsewhere the call fails.
	_ = unix.Setxattr(cfg.StateDir, "security.selinux", []byte("system_u:object_r:container_file_t:s0"), 0)
	bounding, stopBounding := context.WithCancel(context.WithoutCancel(ctx)) // closing the journal reads all of it
	defer stopBounding()
	go heap.Bound(bounding)
	book, contents, err := journal.OpenWithSpares(filepath.Join(cfg.StateDir, "journal.db"), cfg.SpareDir, time.Now())
	if err != nil {
		return err
	}
	defer func() { _ = book.Close() }()
	games := newGames()
	cfg.Core.StatusDir, cfg.Core.Registerer = statusfile.Dir(filepath.Join(cfg.StateDir, agentpb.FolderStatus)), registry
	var sockets *sdk.Server
	var records *recorder.Recorder
	if cfg.Records.Dir != "" {
		if records, err = recorder.New(cfg.Records, registry, log); err != nil {
			log.Error("--records-dir cannot be used; this node's matches will leave no record", "error", err)
		}
	}
	cfg.Core.Changed = func(run string, s *agentpb.Server, pod *corev1.Pod) {
		if s.GetSpec().GetSdk() { // games merges changes, and a watch must have each allocation
			sockets.Record(s)
		}
		games.changed(run, s)
		if records != nil {
			records.Changed(run, s, pod)
		}
	}
	cfg.Core.Contact = func(run string) gamehealth.Contact { return sockets.Contact(run, time.Now()) }
	cfg.Core.GossipFault = func() error { return d.mesh.UDPBlocked() }
	d.core = core.New(cfg.Core)
	sockets = sdk.New(filepath.Join(cfg.StateDir, agentpb.FolderSDK), core.Games{Core: d.core}, log)
	peers, err := d.core.Restore(book, contents)
	if err != nil {
		return err
	}
	d.core.AskKubelet(ctx)
	d.mesh, err = mesh.New(mesh.Config{
		Name: cfg.Core.Node, Role: mesh.RoleAgent, Bind: d.at(cfg.GossipPort), RPCPort: uint16(cfg.RPCPort),
		Keys: d.keys.Gossip, Peers: peers, Logger: log,
	})
	if err != nil {
		return err
	}
	registry.MustRegister(d.mesh.Collectors()...)
	readLease, err := fence.InOwnNamespace(cfg.Kubernetes)
	if err != nil {
		return err
	}
	leader := fence.New(readLease, registry, log)

	group, ctx := errgroup.WithContext(ctx)
	// Games and records must hear of the last allocation, and some relays listen through the metrics port.
	allocating, allocated := context.WithCancel(context.WithoutCancel(ctx))
	telling, told := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { d.keys.WatchDir(ctx, cfg.KeysDir, log); return nil })
	group.Go(func() error { d.core.Run(ctx); return nil })
	group.Go(func() error { defer told(); games.run(allocating, d.core, sockets, cfg); return nil })
	group.Go(func() error { return kube.Watch(ctx, cfg.Kubernetes, cfg.Core.Node, d.core) })
	group.Go(func() error { return d.mesh.Run(ctx) })
	group.Go(func() error { return d.gossip(ctx) })
	var matches rpc.Matches
	if records != nil {
		matches = records
		group.Go(func() error { records.Run(allocating, d.core.Knows); return nil })
	}
	group.Go(func() error {
		defer allocated()
		return rpc.Serve(ctx, listeners[0], d.keys.AgentServer(), d.core, leader, d.inspect, matches, cfg.Tracer.CallsFromCoordinators(cfg.Core.Node))
	})
	group.Go(func() error {
		return health.Serve(telling, listeners[1], sockets.Beside(health.Handler(registry, d.core.Alive, d.ready)))
	})
	group.Go(func() error { return health.Serve(ctx, listeners[2], debug.Handler(d.inspect)) })
	return group.Wait()
}

func (d *daemon) at(port int) netip.AddrPort { return netip.AddrPortFrom(d.cfg.IP, uint16(port)) }

// loopback lets several agents share a machine, each on a loopback address of its own.
func (d *daemon) loopback() netip.Addr {
	if d.cfg.IP.IsLoopback() {
		return d.cfg.IP
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// gossip publishes the counts as they change. It fails when the node's address does, so that the kubelet starts
// the agent again on the new one.
func (d *daemon) gossip(ctx context.Context) error {
	w := d.core.Watch()
	defer w.Close()
	for {
		if report := w.Next(); report.GetSynced() {
			c := report.GetCounts()
			d.mesh.Publish(mesh.Counts{Seq: c.GetSeq(), Servers: c.GetServers(), Ready: c.GetReady(), Allocated: c.GetAllocated(), FreePorts: c.GetFreePorts()})
		}
		if peers := d.mesh.Peers(); len(peers) > 0 {
			d.core.SetPeers(peers)
		}
		if d.core.Readdressed(d.cfg.IP) {
			return fmt.Errorf("the node no longer has address %s; restarting to listen on its new one", d.cfg.IP)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-w.Changed:
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (d *daemon) ready() error {
	select {
	case <-d.mesh.Started():
		if err := d.core.Ready(); err != nil {
			return err
		}
		return d.startup.check(d.core.Followers(), d.mesh.Members(), time.Now())
	default:
		return errors.New("gossip has not started: the keys in --keys-dir are not loaded")
	}
}

func (d *daemon) inspect() *agentpb.Inspection {
	look := d.core.Inspect()
	for _, m := range d.mesh.Members() {
		look.Members = append(look.Members, &agentpb.Member{
			Name: m.Name, Role: m.Role.String(), Address: m.Addr.String(), Alive: m.Alive, Heard: m.Heard.UnixNano(),
			Counts: &agentpb.Counts{Seq: m.Counts.Seq, Servers: m.Counts.Servers, Ready: m.Counts.Ready, Allocated: m.Counts.Allocated, FreePorts: m.Counts.FreePorts},
		})
	}
	return look
}
