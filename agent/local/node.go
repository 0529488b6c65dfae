// Package local runs the real agent and relay for "berth dev": on loopback, for one game at a time, with no kubelet.
// Its caller starts and stops the game, and reports that as a kubelet would.
package local

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/agent/internal/fence"
	gamehealth "berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/rpc"
	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/agent/relay"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/health"
	"berth.dev/berth/api/reasons"
)

// Config is a Node's settings and surroundings.
type Config struct {
	// Name is the node's, and Dir an empty folder for its state.
	Name, Dir string
	// RPC is where the coordinator calls, under TLS.
	RPC net.Listener
	TLS *tls.Config
	// SDK is where the game calls. It is empty for a game without an SDK.
	SDK []net.Listener
	// Attached says that somebody else starts and stops the game, so that only its SDK calls tell whether it runs.
	Attached bool
	// Strict lets missed pings and claimTimeoutSeconds end a run.
	Strict bool
	// Say hears of each SDK call and each change of the server, in order. Its text may come from the game.
	Say func(topic, text string)
	Log *slog.Logger
}

// Node is this machine, as a node with one game.
type Node struct {
	cfg     Config
	machine *fakenode.Node
	journal *journal.Journal
	core    *core.Core
	sdk     *sdk.Server
	// present is nil between two runs.
	present atomic.Pointer[Run]
}

// Open makes the node's journal. Serve closes it.
func Open(cfg Config) (*Node, error) {
	n := &Node{cfg: cfg, machine: fakenode.New(cfg.Name, netip.AddrFrom4([4]byte{127, 0, 0, 1}), cfg.Dir, 1, cfg.Log)}
	started := time.Now()
	book, contents, err := journal.Open(n.machine.JournalPath(), started)
	if err != nil {
		return nil, err
	}
	settings := n.machine.CoreConfig()
	settings.Registerer, settings.Changed, settings.Processes = prometheus.NewRegistry(), n.changed, reportedExits{n}
	// The relay is part of this process, so the path to it never breaks.
	settings.Contact = func(string) gamehealth.Contact { return gamehealth.Contact{Since: started} }
	n.journal, n.core = book, core.New(settings)
	n.sdk = sdk.New(filepath.Join(cfg.Dir, agentpb.FolderSDK), games{core.Games{Core: n.core}, n}, cfg.Log)
	if _, err := n.core.Restore(book, contents); err != nil {
		return nil, errors.Join(err, book.Close())
	}
	n.core.SetNode(n.machine.Object())
	n.core.AskKubelet(context.Background())
	n.core.PodsSynced(func() []*corev1.Pod {
		if r := n.present.Load(); r != nil {
			return []*corev1.Pod{r.pod.Load()}
		}
		return nil
	})
	return n, nil
}

// Serve answers the coordinator and the game until ctx ends. Call it once.
func (n *Node) Serve(ctx context.Context) error {
	defer func() { _ = n.journal.Close() }()
	defer n.sdk.Close()
	// The relay takes its route over the network, since a unix socket's path is short on macOS and new on Windows.
	relayed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { n.core.Run(ctx); return nil })
	group.Go(func() error { n.listenForPings(ctx); return nil })
	group.Go(func() error {
		return rpc.Serve(ctx, n.cfg.RPC, n.cfg.TLS, n.core, fence.New(nil, nil, n.cfg.Log), n.core.Inspect, nil)
	})
	group.Go(func() error { return health.Serve(ctx, relayed, n.calls()) })
	group.Go(func() error {
		// One relay serves every run, so a game that calls between two finds the port open, and waits.
		return relay.New(relay.Config{Address: relayed.Addr().String(), Run: "present"}, n.cfg.Log).Run(ctx, n.cfg.SDK...)
	})
	return group.Wait()
}

// changed runs under the core's lock.
func (n *Node) changed(token string, s *agentpb.Server, _ *corev1.Pod) {
	if s.GetSpec().GetSdk() {
		n.sdk.Record(s)
		n.sdk.Notify(token)
	}
	r := n.present.Load()
	if r == nil || r.token != token || s == nil {
		return
	}
	old := r.record.Swap(s)
	for _, text := range changes(old, s) {
		n.cfg.Say("state", text)
	}
	if why := s.Unclaimed(); why == reasons.AllocationAbandoned || why != "" && n.cfg.Strict {
		go r.takeBack()
	}
	if s.Phase().Ended() && !old.Phase().Ended() {
		close(r.ended)
	}
}

// reportedExits stands in for cgroups. An exit is reported the moment it happens, so a game runs until its pod goes.
type reportedExits struct{ node *Node }

func (reportedExits) Follow(string) error    { return nil }
func (e reportedExits) Runs(string) bool     { return e.node.present.Load() != nil }
func (reportedExits) Keep(func(string) bool) {}
