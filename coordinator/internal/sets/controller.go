// Package sets holds the two controllers that the Lease holder runs.
//
// The set controller decides which servers exist, and starts, updates and removes them. The server controller keeps
// one GameServer, its pod's metadata and its agent's directives in step, and deletes the pod of a run that has ended.
// They meet only in conditional writes and in a set's notes.
package sets

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const (
	// The delays let a burst of changes cost one pass. The queues hold names, so a backlog is bounded by the servers.
	setDelay    = 50 * time.Millisecond
	serverDelay = 100 * time.Millisecond
	// A change of counters, lists or metadata alone waits longer. The set may scale by it, so it hears sooner.
	detailDelay    = time.Second
	setDetailDelay = 250 * time.Millisecond

	passLimit  = 30 * time.Second
	rpcTimeout = 3 * time.Second
	// parallel is how many writes one pass of a set makes at once.
	parallel = 8
)

// Config is what the controllers need.
type Config struct {
	Cluster *kubecache.Cluster
	View    *agents.View
	Ranges  []portrange.Range
	Relay   podspec.Relay
	// Forbidden are the ranges in which no fixed host port may lie.
	Forbidden []portrange.Range
	// MaxPendingPods is how many unpinned pods of one set may wait for a node.
	MaxPendingPods int
	// EnsureBudget makes sure that a namespace has its disruption budget.
	EnsureBudget func(ctx context.Context, namespace string) error
	Registerer   prometheus.Registerer
	Log          *slog.Logger
}

type queue = workqueue.TypedRateLimitingInterface[types.NamespacedName]

func newQueue() queue {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, 5*time.Second))
}

// Controller listens from the start, and acts only during Run.
type Controller struct {
	cfg      Config
	term     atomic.Pointer[term]
	failures *prometheus.CounterVec
	burst    burst
}

// term is the state of one spell as leader. Nothing in it needs to survive.
type term struct {
	Config
	sets, servers queue
	events        record.EventRecorder
	// memos holds a *memo for each set's key.
	memos sync.Map
	// starting holds the keys of the servers between their lease and their pod.
	starting sync.Map
	// missing holds, by name, the time.Time at which a Node was first found deleted.
	missing sync.Map
}

// New registers with the stores and the view, so it must come before they run.
func New(cfg Config) *Controller {
	c := &Controller{cfg: cfg, failures: promauto.With(cfg.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_controller_errors_total", Help: "Passes of a controller that failed and will be repeated.",
	}, []string{"controller"})}
	// A rate needs a series that was there at zero.
	c.failures.WithLabelValues("set")
	c.failures.WithLabelValues("server")
	cfg.Registerer.MustRegister(setCollector{c}, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "berth_controller_backlog", Help: "GameServers whose status is waiting to be written.",
	}, func() (n float64) {
		c.during(func(t *term) { n = float64(t.servers.Len()) })
		return n
	}))
	cfg.Cluster.Sets.OnChange(func(set *v1alpha1.GameServerSet) {
		c.during(func(t *term) { t.sets.AddAfter(kubecache.Key(set), setDelay) })
	})
	cfg.Cluster.Servers.OnChange(func(gs *v1alpha1.GameServer) { c.touch(kubecache.SetKey(gs), setDelay, kubecache.Key(gs), serverDelay) })
	cfg.Cluster.Pods.OnChange(func(pod *corev1.Pod) { c.touch(kubecache.SetKey(pod), setDelay, kubecache.Key(pod), serverDelay) })
	cfg.View.OnServer(c.serverChanged)
	cfg.View.OnNode(c.nodeChanged)
	cfg.Cluster.Nodes.OnChange(func(node *corev1.Node) {
		if cfg.Cluster.Nodes.Get(kubecache.Key(node)) == nil {
			c.touchNode(node.Name)
		}
	})
	return c
}

func (c *Controller) during(do func(*term)) {
	if t := c.term.Load(); t != nil {
		do(t)
	}
}

func (c *Controller) touch(set types.NamespacedName, setAfter time.Duration, server types.NamespacedName, delay time.Duration) {
	c.during(func(t *term) {
		t.servers.AddAfter(server, delay)
		if set.Name != "" {
			t.sets.AddAfter(set, setAfter)
		}
	})
}

func (c *Controller) serverChanged(_ string, old, cur *agentpb.Server) {
	spec, delay, setAfter := cur.GetSpec(), serverDelay, setDelay
	if cur == nil {
		spec = old.GetSpec()
	}
	switch {
	case cur.Phase() != v1alpha1.Allocated:
	case old.Phase() == v1alpha1.Ready:
		c.burst.note()
	case old.GetState() == cur.GetState() && old.GetWithheld() == cur.GetWithheld():
		delay, setAfter = detailDelay, setDetailDelay
	}
	c.touch(types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetSet()}, setAfter,
		types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()}, delay)
}

func (c *Controller) nodeChanged(old, cur agents.Node) {
	if old.Live != cur.Live || old.State.GetClosed() != cur.State.GetClosed() || len(old.State.GetAddresses()) != len(cur.State.GetAddresses()) {
		c.touchNode(cur.Name)
	}
}

func (c *Controller) touchNode(name string) {
	if c.term.Load() == nil {
		return
	}
	for _, pod := range c.cfg.Cluster.Pods.OnNode(name) {
		c.touch(kubecache.SetKey(pod), setDelay, kubecache.Key(pod), detailDelay)
	}
}

// Run drives every set and server until ctx ends. The stores must have synced.
func (c *Controller) Run(ctx context.Context) {
	scheme := runtime.NewScheme()
	_ = v1alpha1.AddToScheme(scheme) // it only registers types
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.cfg.Cluster.Kube.CoreV1().Events("")})
	t := &term{Config: c.cfg, sets: newQueue(), servers: newQueue(), events: broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "berth"})}
	c.term.Store(t)
	defer c.term.Store(nil)

	var group sync.WaitGroup
	pace := newPace()
	for range 4 {
		group.Go(func() { c.work(ctx, "set", t.sets, t.paced(pace)) })
	}
	for range 8 {
		group.Go(func() { c.work(ctx, "server", t.servers, t.syncServer) })
	}
	t.resync(ctx)
	t.sets.ShutDown()
	t.servers.ShutDown()
	group.Wait()
}

func (c *Controller) work(ctx context.Context, name string, q queue, sync func(context.Context, types.NamespacedName) error) {
	for {
		key, stopped := q.Get()
		c.burst.yield(ctx)
		if stopped || ctx.Err() != nil {
			return
		}
		pass, cancel := context.WithTimeout(ctx, passLimit)
		err := sync(pass, key)
		cancel()
		if err == nil {
			q.Forget(key)
		} else {
			// A conflict or a missing object only means that our copy was behind.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				c.failures.WithLabelValues(name).Inc()
				if q.NumRequeues(key)%12 == 0 {
					c.cfg.Log.Warn("a pass failed and will be repeated", name, key.String(), "error", err)
				}
			}
			q.AddRateLimited(key)
		}
		q.Done(key)
	}
}
