// Package local runs the real allocator and dashboard for "berth dev": for one set, with one server, on one node.
// It keeps the set and the GameServer in memory, and fills them in with the controllers' own decisions.
package local

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/health"
	"berth.dev/berth/api/impl/mesh"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/dashboard"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/waiting"
)

// Config is a Coordinator's settings and surroundings.
type Config struct {
	// Set has a namespace, one replica, and fixed ports.
	Set *v1alpha1.GameServerSet
	// Node names the one node, whose agent listens at Agent. TLS is this side of that connection.
	Node  string
	Agent netip.AddrPort
	TLS   *tls.Config
	// Allocator and Dashboard are served without TLS or a password.
	Allocator, Dashboard net.Listener
	Log                  *slog.Logger
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	cfg       Config
	revision  string
	view      *agents.View
	allocator *allocator.Allocator
	room      *waiting.Room
	board     *dashboard.Dashboard
	// live is closed once the agent has reported, and changed holds word of a new record.
	live, changed chan struct{}

	mu sync.Mutex
	// These are replaced, and never changed. pod is nil until the first Launch.
	set    *v1alpha1.GameServerSet
	server *v1alpha1.GameServer
	pod    *corev1.Pod
}

// New fails for a set that a cluster's coordinator would start no server of.
func New(cfg Config) (*Coordinator, error) {
	if err := podspec.Validate(&cfg.Set.Spec.ServerSpec); err != nil {
		return nil, err
	}
	c := &Coordinator{
		cfg: cfg, revision: podspec.Revision(&cfg.Set.Spec.ServerSpec), view: agents.New(agents.Config{TLS: cfg.TLS, Log: cfg.Log}),
		live: make(chan struct{}), changed: make(chan struct{}, 1),
	}
	c.set, c.server = firstObjects(cfg.Set)
	c.allocator = allocator.New(c.view, soleKeeper{c}, allocator.Config{Log: cfg.Log})
	c.room = waiting.New(waiting.Config{Allocator: c.allocator, View: c.view})
	c.board = dashboard.New(dashboard.Config{Source: source{c}, Local: true, Log: cfg.Log})
	c.room.OnResult(c.board.Allocation)
	c.room.OnWait(c.board.Wait)
	c.view.OnServer(func(node string, old, cur *agentpb.Server) {
		c.observe()
		c.board.ServerChanged(node, old, cur)
		c.room.ServerChanged(node, old, cur)
		c.wake()
	})
	goLive := sync.OnceFunc(func() { close(c.live) })
	c.view.OnNode(func(old, cur agents.Node) {
		if c.room.NodeChanged(old, cur); cur.Live {
			goLive()
		}
	})
	c.view.SetNode(cfg.Node, true)
	c.view.SetMember(mesh.Member{Name: cfg.Node, Role: mesh.RoleAgent, Addr: cfg.Agent, RPCPort: cfg.Agent.Port(), Alive: true})
	c.observe()
	return c, nil
}

// Serve answers matchmakers and browsers until ctx ends. Call it once.
func (c *Coordinator) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{c.view.Run, c.allocator.Run, c.room.Run, c.direct} {
		group.Go(func() error { return run(ctx) })
	}
	group.Go(func() error { c.board.Run(ctx); return nil })
	group.Go(func() error {
		select {
		case <-c.live: // until then, a caller would be told that nothing is free
		case <-ctx.Done():
		}
		return frontend.NewPlain(c.room, c.cfg.Log).Serve(ctx, c.cfg.Allocator)
	})
	pages := c.board.Handler()
	group.Go(func() error {
		return health.Serve(ctx, c.cfg.Dashboard, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			pages.ServeHTTP(w, r.WithContext(dashboard.WithRights(r.Context(), owner{})))
		}))
	})
	return group.Wait()
}

// soleKeeper has the one agent keep every idempotency key.
type soleKeeper struct{ *Coordinator }

func (k soleKeeper) Table() *idempotency.Table {
	node, _ := k.view.Node(k.cfg.Node)
	return &idempotency.Table{Epoch: 1, Keepers: []idempotency.Keeper{{Node: k.cfg.Node, Journal: node.State.GetKeys().GetJournal()}}}
}
