// Package coordinator wires together one replica of the process that drives GameServerSets and serves allocations.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/health"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/mesh"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/bridge"
	"berth.dev/berth/coordinator/internal/controller"
	"berth.dev/berth/coordinator/internal/controller/launch"
	"berth.dev/berth/coordinator/internal/drain"
	"berth.dev/berth/coordinator/internal/feed"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/keys"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/leader"
	"berth.dev/berth/coordinator/internal/takeback"
	"berth.dev/berth/coordinator/internal/waiting"
)

// agentsWait is how long a new replica waits for silent agents before it acts without them.
const agentsWait = 8 * time.Second

// Coordinator is one replica.
type Coordinator struct {
	cfg         Config
	settings    settings
	credentials identity.Credentials
	registry    *prometheus.Registry
	tracer      *tracing.Tracer

	cluster     *kubecache.Cluster
	reviews     kubernetes.Interface
	keeper      *keys.Keeper
	evictions   *drain.Registration
	budgets     *drain.Budgets
	mesh        *mesh.Mesh
	view        *agents.View
	keyTable    *idempotency.Store
	allocator   *allocator.Allocator
	takeBacks   *takeback.Store
	callers     *waiting.Board
	room        *waiting.Room
	controllers *controller.Controllers
	election    *leader.Election
	bridge      *bridge.Bridge // nil unless Agones's resources are served
	records     *feed.Client   // nil, like feed, unless match records are kept
	feed        *feed.Feed
	regions     regions

	// informed is closed once the stores have synced and each agent has reported or timed out.
	informed chan struct{}
	stopping atomic.Bool
	// lastBeat is when the view and the stores last answered, in Unix nanoseconds.
	lastBeat atomic.Int64
}

// New checks cfg, naming the flag at fault.
func New(cfg Config) (*Coordinator, error) {
	s, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	tracer, err := tracing.New(tracing.Config{Endpoint: cfg.TracingEndpoint, Service: "berth-coordinator", Instance: cfg.PodName, Log: cfg.Log})
	if err != nil {
		return nil, err
	}
	if cfg.Kubernetes == nil {
		return nil, errors.New("the coordinator runs in a pod, from the Helm chart, and found no service account")
	}
	config := rest.CopyConfig(cfg.Kubernetes)
	// The controllers bound their own concurrency, and the API server's fairness does the rest.
	config.UserAgent, config.QPS, config.ContentType = "berth-coordinator", -1, runtime.ContentTypeProtobuf
	registry := health.NewRegistry()
	election, err := newElection(cfg, config, registry)
	if err != nil {
		return nil, err
	}
	unguarded := rest.CopyConfig(config)
	config.Wrap(election.GuardWrites)
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	berth, err := client.New(config)
	if err != nil {
		return nil, err
	}

	log := cfg.Log
	c := &Coordinator{cfg: cfg, settings: s, registry: registry, tracer: tracer, election: election, cluster: kubecache.New(kube, berth), informed: make(chan struct{})}
	// A review is a POST, which every replica makes, whether or not it leads.
	if c.reviews, err = kubernetes.NewForConfig(unguarded); err != nil {
		return nil, err
	}
	// A replica saves its take-backs after it has given up the Lease, so that client serves them too.
	c.takeBacks = &takeback.Store{Client: c.reviews.CoreV1().ConfigMaps(cfg.Namespace), Log: log}
	cfg.keys.Namespace, cfg.keys.WebhookConfig = cfg.Namespace, cfg.WebhookConfig
	if c.keeper, err = keys.New(cfg.keys, kube, &c.credentials, log); err != nil {
		return nil, err
	}
	c.evictions = drain.NewRegistration(cfg.WebhookConfig, c.cluster, c.credentials.WebhookTokens, log)
	c.view = agents.New(agents.Config{TLS: c.credentials.AgentClient(), Fate: c.cluster.Fate, Log: log, Registerer: c.registry, Tracer: tracer})
	c.cluster.OnFate(c.view.Recheck)
	// A Node's name cannot hold a slash, so no replica can collide with an agent.
	name := "coordinator/" + cfg.PodName
	c.callers = waiting.NewBoard(waiting.BoardConfig{
		Replica: name, Secrets: c.credentials.WebhookTokens,
		Peers: func() []string { return c.mesh.Live(mesh.RoleCoordinator) },
		Send:  func(replica string, message []byte) error { return c.mesh.Send(mesh.RoleCoordinator, replica, message) },
	})
	c.mesh, err = mesh.New(mesh.Config{
		Name: name, Role: mesh.RoleCoordinator, Bind: netip.AddrPortFrom(s.ip, uint16(cfg.GossipPort)),
		Keys: c.credentials.Gossip, Seeds: c.seeds, OnChange: c.view.SetMember, OnMessage: c.callers.Receive, Logger: log,
	})
	if err != nil {
		return nil, err
	}
	c.cluster.Nodes.OnChange(func(node *corev1.Node) { c.view.SetNode(node.Name, c.cluster.Nodes.Get(kubecache.Key(node)) != nil) })
	c.keyTable = idempotency.NewStore(kube, cfg.Namespace, c.view, log)
	c.allocator = allocator.New(c.view, c.keyTable, allocator.Config{
		Log: log, Registerer: c.registry, MaxInFlight: cfg.MaxInFlight, TakeBacks: c.takeBacks,
	})
	c.connectRecords()
	c.room = c.newRoom()
	c.view.OnServer(c.room.ServerChanged)
	c.view.OnNode(c.room.NodeChanged)
	c.cluster.Sets.OnChange(func(set *v1alpha1.GameServerSet) { c.room.SetChanged(kubecache.Key(set), c.cluster.Sets.Get) })
	c.budgets = &drain.Budgets{Client: kube, ClusterRole: cfg.ClusterRole, Off: !cfg.Budgets, Log: log}
	c.controllers = controller.New(controller.Config{
		Cluster: c.cluster, Agents: c.view, Callers: c.callers, Namespace: cfg.Namespace, Registerer: c.registry, Log: log,
		Launch: launch.Config{
			Ranges: s.ranges, Forbidden: s.forbidden, MaxPendingPods: cfg.MaxPendingPods,
			Relay: s.relay, PullSecret: types.NamespacedName{Namespace: cfg.Namespace, Name: cfg.RelayPullSecret},
		},
		EmptyNodes: cfg.EmptyNodes, EnsureBudget: c.budgets.Ensure,
	})
	if cfg.AgonesClusterRole != "" {
		if c.bridge, err = bridge.New(bridge.Config{
			Cluster: c.cluster, Agents: c.view, Allocator: c.room, Front: &c.regions, Informed: c.informed, Replica: unguarded, Leader: config,
			Namespace: cfg.Namespace, ClusterRole: cfg.AgonesClusterRole, EvictionConfig: cfg.WebhookConfig,
			TLS: c.credentials.WebhookServer(), Tokens: c.credentials.WebhookTokens, Registerer: c.registry, Log: log, Tracer: tracer,
		}); err != nil {
			return nil, err
		}
	}
	c.connectRegions()
	c.registry.MustRegister(c.mesh.Collectors()...)
	c.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_leader", Help: "1 on the replica that runs the controllers."}, func() float64 {
		if c.election.Leading() {
			return 1
		}
		return 0
	}))
	return c, nil
}

// newElection gives the election clients of its own, since it must write outside any term.
func newElection(cfg Config, config *rest.Config, registerer prometheus.Registerer) (*leader.Election, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	election := leader.Config{
		Leases: kube.CoordinationV1().Leases(cfg.Namespace), Namespace: cfg.Namespace, Identity: cfg.PodName, Registerer: registerer, Log: cfg.Log,
	}
	if cfg.ClusterRole != "" { // which only the chart sets, and the fence is made of the chart's roles
		if election.Fence, err = leader.NewRoleFence(config, cfg.Namespace); err != nil {
			return nil, err
		}
	}
	return leader.New(election), nil
}

// seeds lists where each node's agent should be.
func (c *Coordinator) seeds() []netip.AddrPort {
	var seeds []netip.AddrPort
	for _, node := range c.cluster.Nodes.List() {
		if ip := hostIP(node); ip.IsValid() {
			seeds = append(seeds, netip.AddrPortFrom(ip, uint16(c.cfg.AgentGossipPort)))
		}
	}
	return seeds
}

// hostIP is the address that the kubelet gives a node's pods as their host's: the first internal one, or else the first external one.
func hostIP(node *corev1.Node) netip.Addr {
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, a := range node.Status.Addresses {
			if ip, err := netip.ParseAddr(a.Address); err == nil && a.Type == kind {
				return ip
			}
		}
	}
	return netip.Addr{}
}

// lead is one term as the Lease holder. The keys come first, because nothing else can start without them.
func (c *Coordinator) lead(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { _ = c.keeper.Maintain(ctx) })
	select {
	case <-c.informed:
		told := make(chan struct{})
		group.Go(func() { c.view.Announce(ctx, told) })
		<-told
		group.Go(func() { _ = c.keyTable.Maintain(ctx) })
		group.Go(func() { c.evictions.Maintain(ctx) })
		group.Go(func() { c.budgets.Align(ctx) })
		group.Go(func() { c.regions.statuses.Run(ctx) })
		group.Go(func() { c.takeBacks.Deliver(ctx, c.resume) })
		if c.feed != nil {
			group.Go(func() { c.feed.Run(ctx) })
		}
		if c.bridge != nil {
			group.Go(func() { c.bridge.Lead(ctx) })
		}
		c.controllers.Run(ctx)
	case <-ctx.Done():
	}
}

// resume tries a take-back that a stopped replica has left.
func (c *Coordinator) resume(ctx context.Context, e takeback.Entry) (done bool) {
	if e.Cluster != "" {
		return c.regions.router.Resume(ctx, e)
	}
	return c.allocator.Resume(ctx, e)
}

// watchOver closes informed, and then keeps the beat that the liveness probe reads.
func (c *Coordinator) watchOver(ctx context.Context) {
	var since time.Time
	for informed := false; ; {
		c.lastBeat.Store(time.Now().UnixNano())
		silent, pause := false, time.Second
		for _, node := range c.view.Nodes() {
			silent = silent || !node.Live
		}
		if !informed {
			pause = 50 * time.Millisecond
			if since.IsZero() && closed(c.cluster.Synced()) && closed(c.mesh.Started()) {
				since = time.Now()
				c.mesh.Nudge()
			} else if informed = !since.IsZero() && (!silent || time.Since(since) > agentsWait); informed {
				close(c.informed)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *Coordinator) alive() error {
	if gap := time.Since(time.Unix(0, c.lastBeat.Load())); gap > 30*time.Second {
		return fmt.Errorf("the view of the agents has been stuck for %s", gap.Round(time.Second))
	}
	return nil
}

// ready never fails for the API server once it has passed: allocation does not need it.
func (c *Coordinator) ready() error {
	switch err := c.keeper.Ready(); {
	case c.stopping.Load():
		return errors.New("stopping")
	case err != nil:
		return err
	case !closed(c.cluster.Synced()):
		return errors.New("still reading the cluster: are the CRDs installed, and is the API server up?")
	case !closed(c.informed):
		return errors.New("waiting for the agents' first reports")
	case c.bridge != nil:
		return c.bridge.Ready()
	}
	return nil
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
