// Package bridge serves Agones's Kubernetes resources, with Berth's own behind them. Nothing else in the coordinator knows of it.
package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/agones/multiclusterv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/health"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/bridge/admission"
	"berth.dev/berth/coordinator/internal/bridge/allocation"
	"berth.dev/berth/coordinator/internal/bridge/apart"
	"berth.dev/berth/coordinator/internal/bridge/install"
	"berth.dev/berth/coordinator/internal/bridge/objects"
	"berth.dev/berth/coordinator/internal/bridge/servers"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// startWithin is how long a replica holds back its readiness for the bridge. The allocator should not wait longer.
const startWithin = 30 * time.Second

// Agents is the view of the agents, and its events.
type Agents interface {
	objects.Agents
	OnServer(func(node string, old, cur *agentpb.Server))
	Has(agents.Query) bool
}

// Config is what the bridge needs.
type Config struct {
	Cluster *kubecache.Cluster
	Agents  Agents
	// Allocator commits Berth's own servers. It knows of them all once Informed is closed.
	Allocator frontend.Allocator
	Informed  <-chan struct{}
	// Front is what GameServerAllocations pass on their way to the bridge's own Allocator.
	Front frontend.Allocator
	// Replica is for what any replica may write, and Leader for what only the holder of the Lease may.
	Replica, Leader *rest.Config
	// Namespace is Berth's own. ClusterRole is the chart's for the bridge, and EvictionConfig its webhook configuration.
	Namespace, ClusterRole, EvictionConfig string
	// TLS has the webhook's certificate, and Tokens returns its secrets.
	TLS        *tls.Config
	Tokens     func() []string
	Registerer prometheus.Registerer
	Log        *slog.Logger
	Tracer     *tracing.Tracer
}

// Bridge listens from the start. It serves during Run, and acts during Lead.
type Bridge struct {
	cfg             Config
	objects         *objects.Objects
	replica, leader objects.Clients
	installer       *install.Installer
	allocator       *apart.Allocator
	term            atomic.Pointer[term] // nil unless the controllers run
	failures        *prometheus.CounterVec
	began           time.Time

	mu sync.Mutex
	// looked says that the installer has reported. standby is what it last said, and changed is closed when that changes.
	looked  bool
	standby string
	changed chan struct{}
}

// New registers with the caches and the view of the agents, so it must come before they run.
func New(cfg Config) (*Bridge, error) {
	b := &Bridge{cfg: cfg, objects: objects.New(cfg.Cluster, cfg.Agents), changed: make(chan struct{}), began: time.Now()}
	var err error
	if b.replica, err = objects.NewClients(cfg.Replica); err != nil {
		return nil, err
	}
	if b.leader, err = objects.NewClients(cfg.Leader); err != nil {
		return nil, err
	}
	names, err := metadata.NewForConfig(cfg.Replica)
	if err != nil {
		return nil, err
	}
	b.installer = &install.Installer{
		Kube: b.replica.Kube, Metadata: names, Namespace: cfg.Namespace, Name: cfg.ClusterRole, EvictionConfig: cfg.EvictionConfig,
		Tokens: cfg.Tokens, Report: b.report, Log: cfg.Log,
	}
	b.allocator = apart.New(apart.Config{
		Own: cfg.Allocator, HasOwn: cfg.Agents.Has, Store: b.objects.Servers, Active: b.allocates, Log: cfg.Log,
		Client: func(namespace string) apart.Client { return b.replica.Agones.Servers(namespace) },
	})
	metrics := promauto.With(cfg.Registerer)
	b.failures = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_agones_errors_total", Help: "Passes over Agones's resources that failed and will be repeated.",
	}, []string{"controller"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_agones_active", Help: "1 while Berth serves Agones's resources, and 0 while it stands by."}, func() float64 {
		if active, _ := b.state(); active {
			return 1
		}
		return 0
	})
	b.listen()
	return b, nil
}

func (b *Bridge) report(standby string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.looked && standby == b.standby {
		return
	}
	if standby == "" {
		b.cfg.Log.Info("serving Agones's resources")
	} else {
		b.cfg.Log.Warn(`leaving Agones's resources alone until "berth migrate" has run`, "because", standby)
	}
	close(b.changed)
	b.looked, b.standby, b.changed = true, standby, make(chan struct{})
}

// state reports whether Agones's resources are Berth's to serve. The channel is closed when that may have changed.
func (b *Bridge) state() (active bool, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.looked && b.standby == "", b.changed
}

// awaitActive returns the channel of state, or false if ctx ends first.
func (b *Bridge) awaitActive(ctx context.Context) (<-chan struct{}, bool) {
	for {
		active, changed := b.state()
		if active {
			return changed, ctx.Err() == nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, false
		}
	}
}

// Ready lets an install be complete only once Fleets can be applied.
func (b *Bridge) Ready() error {
	select {
	case <-b.objects.Synced():
		return nil
	default:
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.standby != "" || time.Since(b.began) > startWithin {
		return nil
	}
	return errors.New("still registering Agones's resources")
}

// Allocator adds to Berth's own servers those that have only a GameServer of Agones's.
func (b *Bridge) Allocator() frontend.Allocator { return b.allocator }

// HasApart reports whether a namespace has a server of that second kind which can be handed out.
func (b *Bridge) HasApart(namespace string) bool { return b.allocator.Has(namespace) }

// Policies is empty while the bridge stands by.
func (b *Bridge) Policies() *kubecache.Store[*multiclusterv1.GameServerAllocationPolicy] {
	return b.objects.Policies
}

// allocates reports whether Agones's resources are Berth's to serve, and this replica knows all their servers.
func (b *Bridge) allocates() bool {
	for _, signal := range []<-chan struct{}{b.cfg.Informed, b.objects.Synced()} {
		select {
		case <-signal:
		default:
			return false
		}
	}
	active, _ := b.state()
	return active
}

// Run answers the API server on a listener until ctx ends.
func (b *Bridge) Run(ctx context.Context, listener net.Listener) error {
	guard, err := allocation.NewGuard(b.replica.Kube, b.cfg.Log)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	mux := http.NewServeMux()
	(&admission.Webhook{Objects: b.objects, Clients: b.replica, Tokens: b.cfg.Tokens}).Register(mux)
	(&allocation.API{
		Admit: guard.Admit, Ready: b.allocates, Allocator: b.cfg.Front, Stop: ctx.Done(), Log: b.cfg.Log, Tracer: b.cfg.Tracer,
		Publish: servers.Publisher{Objects: b.objects, Clients: b.replica}.Publish,
	}).Register(mux)
	group.Go(func() error { guard.Run(ctx); return nil })
	group.Go(func() error { return b.installer.Run(ctx) })
	group.Go(func() error {
		if _, active := b.awaitActive(ctx); active {
			b.objects.Run(ctx, b.replica)
		}
		return nil
	})
	group.Go(func() error { return health.ServeAPIServer(ctx, listener, allocation.TLS(b.cfg.TLS), mux) })
	return group.Wait()
}
