// Package controller runs the controllers of the Lease holder, and tells each of the changes that concern it.
//
// The autoscaler gives each set a target. The set controller decides which servers exist, and starts them. The server
// controller keeps one GameServer, its pod and its agent's directives in step, and carries out the set's orders.
// Packing chooses the nodes that the sets' idle servers leave.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/autoscaler"
	"berth.dev/berth/coordinator/internal/controller/forewarn"
	"berth.dev/berth/coordinator/internal/controller/launch"
	"berth.dev/berth/coordinator/internal/controller/packing"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/controller/server"
	"berth.dev/berth/coordinator/internal/controller/set"
	"berth.dev/berth/coordinator/internal/controller/webhook"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const (
	serverDelay = 100 * time.Millisecond
	// A change of counters, lists or metadata alone waits longer. The set may scale by it, so it hears sooner.
	detailDelay    = server.DetailsEvery
	setDetailDelay = 250 * time.Millisecond
	// A pass looks at every server of its set, and any change of a server asks for one. So busy sets would take every
	// core from the allocator, were it not that each controller's passes look at no more than so many servers a second.
	serversEachSecond = 20_000
)

// Callers knows whom each set has no server for.
type Callers interface {
	autoscaler.Callers
	OnChange(func(set types.NamespacedName))
}

// Config is what the controllers need.
type Config struct {
	Cluster *kubecache.Cluster
	Agents  forewarn.Agents
	Callers Callers
	Launch  launch.Config
	// EmptyNodes lets idle servers be moved to save nodes.
	EmptyNodes bool
	// Namespace is Berth's own.
	Namespace string
	// EnsureBudget makes sure that a namespace has its disruption budget.
	EnsureBudget func(ctx context.Context, namespace string) error
	Registerer   prometheus.Registerer
	Log          *slog.Logger
}

// Controllers listens from the start, and acts only during Run.
type Controllers struct {
	cfg      Config
	queues   atomic.Pointer[queues] // nil outside a term
	failures *prometheus.CounterVec
	// Forewarner is for every replica to run, whether or not it leads.
	Forewarner *forewarn.Controller
}

type queues struct {
	targets, sets, servers queue.Queue
	// autoscaler counts what callers take, which no later look at the servers could tell.
	autoscaler *autoscaler.Controller
}

// New registers with the caches and the view of the agents, so it must come before they run.
func New(cfg Config) *Controllers {
	c := &Controllers{cfg: cfg, failures: promauto.With(cfg.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_controller_errors_total", Help: "Passes of a controller that failed and will be repeated.",
	}, []string{"controller"})}
	for _, name := range []string{"autoscaler", "set", "server"} {
		c.failures.WithLabelValues(name) // a rate needs a series that was there at zero
	}
	c.Forewarner = forewarn.New(cfg.Cluster, cfg.Agents, c.failures.WithLabelValues("forewarn"), cfg.Log.With("controller", "forewarn"))
	cfg.Registerer.MustRegister(setCollector{c}, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "berth_controller_backlog", Help: "GameServers whose status is waiting to be written.",
	}, func() float64 {
		if q := c.queues.Load(); q != nil {
			return float64(q.servers.Len())
		}
		return 0
	}))
	cfg.Cluster.Sets.OnChange(func(s *v1alpha1.GameServerSet) { c.touchSet(kubecache.Key(s), set.Delay) })
	cfg.Cluster.Servers.OnChange(func(gs *v1alpha1.GameServer) {
		c.touch(kubecache.SetKey(gs), set.Delay, kubecache.Key(gs), serverDelay)
	})
	cfg.Cluster.Pods.OnChange(func(pod *corev1.Pod) { c.touch(kubecache.SetKey(pod), set.Delay, kubecache.Key(pod), serverDelay) })
	cfg.Agents.OnServer(c.serverChanged)
	cfg.Agents.OnNode(c.nodeChanged)
	cfg.Callers.OnChange(func(key types.NamespacedName) {
		if q := c.queues.Load(); q != nil {
			q.targets.Add(key)
		}
	})
	cfg.Cluster.Nodes.OnChange(func(node *corev1.Node) {
		if cfg.Cluster.Nodes.Get(kubecache.Key(node)) == nil {
			c.touchNode(node.Name)
		}
	})
	return c
}

func (c *Controllers) touchSet(key types.NamespacedName, delay time.Duration) {
	if q := c.queues.Load(); q != nil && key.Name != "" {
		q.targets.AddAfter(key, delay/2)
		q.sets.AddAfter(key, delay)
	}
}

func (c *Controllers) touch(set types.NamespacedName, setAfter time.Duration, server types.NamespacedName, delay time.Duration) {
	c.touchSet(set, setAfter)
	if q := c.queues.Load(); q != nil {
		q.servers.AddAfter(server, delay)
	}
}

func (c *Controllers) serverChanged(_ string, old, cur *agentpb.Server) {
	if q := c.queues.Load(); q != nil {
		q.autoscaler.ServerChanged(old, cur)
	}
	spec, delay, setAfter := cur.GetSpec(), serverDelay, set.Delay
	if cur == nil {
		spec = old.GetSpec()
	}
	if cur.Phase() == v1alpha1.Allocated && old.GetState() == cur.GetState() && old.GetWithheld() == cur.GetWithheld() {
		delay, setAfter = detailDelay, setDetailDelay
	}
	c.touch(types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetSet()}, setAfter,
		types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()}, delay)
}

func (c *Controllers) nodeChanged(old, cur agents.Node) {
	switch {
	case old.State.GetClosed() != cur.State.GetClosed(): // node autoscalers read the pods' annotations within a second
		c.touchNodeAfter(cur.Name, 0)
	case old.Live != cur.Live || old.State.GetPaused() != cur.State.GetPaused() || len(old.State.GetAddresses()) != len(cur.State.GetAddresses()):
		c.touchNode(cur.Name)
	}
}

func (c *Controllers) touchNode(name string) { c.touchNodeAfter(name, detailDelay) }

func (c *Controllers) touchNodeAfter(name string, delay time.Duration) {
	if c.queues.Load() == nil {
		return
	}
	for _, pod := range c.cfg.Cluster.Pods.OnNode(name) {
		c.touch(kubecache.SetKey(pod), set.Delay, kubecache.Key(pod), delay)
	}
}

// Run drives every set and server until ctx ends. The caches must have synced. Nothing of one term outlives it.
func (c *Controllers) Run(ctx context.Context) {
	scheme := runtime.NewScheme()
	_ = v1alpha1.AddToScheme(scheme) // it only registers types
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.cfg.Cluster.Kube.CoreV1().Events("")})

	q := &queues{targets: queue.New(), sets: queue.New(), servers: queue.New()}
	world := act.World{
		Cluster: c.cfg.Cluster, Agents: c.cfg.Agents, EnsureBudget: c.cfg.EnsureBudget,
		Events: broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "berth"}),
	}
	packer := &packing.Controller{World: world, Log: c.cfg.Log, Changed: c.touchNode}
	launcher := &launch.Launcher{World: world, Config: c.cfg.Launch, Emptying: packer.Emptying}
	webhooks := &webhook.Poller{Changed: q.targets.Add}
	targets := &autoscaler.Controller{World: world, Queue: q.targets, Callers: c.cfg.Callers, Webhooks: webhooks, Changed: q.sets.Add}
	q.autoscaler = targets
	sets := &set.Controller{World: world, Queue: q.sets, Targets: targets, Launcher: launcher, OwnNamespace: c.cfg.Namespace, Wake: q.servers.Add}
	servers := &server.Controller{World: world, Queue: q.servers, Sets: sets, Launcher: launcher}
	c.queues.Store(q)
	defer c.queues.Store(nil)

	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { webhooks.Run(ctx) })
	if c.cfg.EmptyNodes {
		group.Go(func() { packer.Run(ctx) })
	}
	serve := func(name string, q queue.Queue, count int, pass func(context.Context, types.NamespacedName) error) {
		workers := queue.Workers{Count: count, Pass: pass, Failures: c.failures.WithLabelValues(name), Log: c.cfg.Log.With("controller", name)}
		group.Go(func() { workers.Serve(ctx, q) })
	}
	serve("autoscaler", q.targets, 2, c.paced(targets.Sync, func(s *v1alpha1.GameServerSet) bool { return s.Spec.Autoscaling != nil }))
	serve("set", q.sets, 4, c.paced(sets.Sync, func(*v1alpha1.GameServerSet) bool { return true }))
	serve("server", q.servers, 8, servers.Sync)
	q.resync(ctx, c.cfg.Cluster)
}

// paced makes each pass that looks at a set's servers wait its turn. The changes that come meanwhile are served by that same pass.
func (c *Controllers) paced(pass func(context.Context, types.NamespacedName) error, looks func(*v1alpha1.GameServerSet) bool) func(context.Context, types.NamespacedName) error {
	pace := rate.NewLimiter(serversEachSecond, v1alpha1.MaxReplicas)
	return func(ctx context.Context, key types.NamespacedName) error {
		if s := c.cfg.Cluster.Sets.Get(key); s != nil && looks(s) {
			if err := pace.WaitN(ctx, min(c.cfg.Cluster.Servers.CountOf(key), pace.Burst())); err != nil {
				return err
			}
		}
		return pass(ctx, key)
	}
}
