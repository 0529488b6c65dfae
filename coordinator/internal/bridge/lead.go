package bridge

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/agones/autoscalingv1"
	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/bridge/fleets"
	"berth.dev/berth/coordinator/internal/bridge/metrics"
	"berth.dev/berth/coordinator/internal/bridge/objects"
	"berth.dev/berth/coordinator/internal/bridge/servers"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/controller/webhook"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// Each delay joins the changes that come during it into one write.
const (
	serverDelay = 100 * time.Millisecond
	// detailDelay is for a change of a match's counters, lists or metadata alone.
	detailDelay = time.Second
	fleetDelay  = 500 * time.Millisecond
	// editDelay is for a user's change of a Fleet or its autoscaler.
	editDelay = 20 * time.Millisecond
	// resyncEvery makes good any event that was missed.
	resyncEvery = 5 * time.Minute
)

// term is one spell of the controllers.
type term struct {
	servers *servers.Controller
	fleets  *fleets.Controller
	metrics *metrics.Leader
}

// Lead runs the controllers until ctx ends, for as long as Agones's own are away. The holder of the Lease calls it.
func (b *Bridge) Lead(ctx context.Context) {
	for {
		changed, active := b.awaitActive(ctx)
		if !active {
			return
		}
		spell, stop := context.WithCancel(ctx)
		go func() {
			select {
			case <-changed:
				stop()
			case <-spell.Done():
			}
		}()
		select {
		case <-b.objects.Synced():
			b.control(spell)
		case <-spell.Done():
		}
		stop()
	}
}

func (b *Bridge) control(ctx context.Context) {
	scheme := runtime.NewScheme()
	_ = client.AddAgonesToScheme(scheme) // it only registers types
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: b.leader.Kube.CoreV1().Events("")})
	events, o := broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "berth"}), b.objects

	t := &term{
		servers: &servers.Controller{Objects: o, Clients: b.leader, Queue: queue.New(), Events: events},
		fleets:  &fleets.Controller{Objects: o, Clients: b.leader, Queue: queue.New(), Events: events, Allocations: fleets.NewAllocations(o.Servers.List())},
		metrics: metrics.NewLeader(o),
	}
	t.fleets.Webhooks = &fleets.Webhooks{Term: ctx, Ask: webhook.Ask, Changed: t.fleets.Queue.Add}
	b.term.Store(t)
	defer b.term.Store(nil)

	var group sync.WaitGroup
	defer group.Wait()
	serve := func(name string, q queue.Queue, count int, pass func(context.Context, types.NamespacedName) error) {
		workers := queue.Workers{Count: count, Pass: pass, Failures: b.failures.WithLabelValues(name), Log: b.cfg.Log.With("controller", "agones-"+name)}
		group.Go(func() { workers.Serve(ctx, q) })
	}
	serve("server", t.servers.Queue, 8, t.servers.Sync)
	serve("fleet", t.fleets.Queue, 4, t.fleets.Sync)
	group.Go(func() {
		if err := t.metrics.Run(ctx, b.cfg.Registerer); err != nil {
			b.cfg.Log.Error("cannot serve Agones's metrics", "error", err)
		}
	})
	for tick := time.Tick(resyncEvery); ctx.Err() == nil; {
		t.resync(o)
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

func (t *term) resync(o *objects.Objects) {
	for _, fleet := range o.Fleets.List() {
		t.fleets.Queue.Add(kubecache.Key(fleet))
	}
	for _, a := range o.Autoscalers.List() {
		t.touchFleet(types.NamespacedName{Namespace: a.Namespace, Name: a.Spec.FleetName}, 0)
	}
	for _, gs := range o.Servers.List() {
		t.servers.Queue.Add(kubecache.Key(gs))
	}
	for _, gs := range o.Core.Servers.List() {
		t.servers.Queue.Add(kubecache.Key(gs))
	}
}

func (t *term) touchFleet(key types.NamespacedName, delay time.Duration) {
	if key.Name != "" {
		t.fleets.Queue.AddAfter(key, delay)
	}
}

// during returns a listener that does nothing outside a term.
func during[T any](b *Bridge, listener func(*term, T)) func(T) {
	return func(changed T) {
		if t := b.term.Load(); t != nil {
			listener(t, changed)
		}
	}
}

// listen tells the controllers of each change that concerns them.
func (b *Bridge) listen() {
	o := b.objects
	o.Condemn(func() bool { active, _ := b.state(); return active })
	var generations sync.Map // of Fleets, by key
	o.Fleets.OnChange(during(b, func(t *term, fleet *agonesv1.Fleet) {
		key := kubecache.Key(fleet)
		if seen, _ := generations.Swap(key, fleet.Generation); seen == fleet.Generation && o.Fleets.Get(key) != nil {
			t.touchFleet(key, fleetDelay)
			return
		}
		if t.touchFleet(key, editDelay); o.Fleets.Get(key) == nil {
			generations.Delete(key)
		} else if fleet.Spec.AllocationOverflow != nil {
			for _, gs := range o.Servers.OfSet(key) {
				t.servers.Queue.AddAfter(kubecache.Key(gs), detailDelay)
			}
		}
	}))
	o.Autoscalers.OnChange(during(b, func(t *term, a *autoscalingv1.FleetAutoscaler) {
		t.touchFleet(types.NamespacedName{Namespace: a.Namespace, Name: a.Spec.FleetName}, editDelay)
	}))
	o.Sets.OnChange(during(b, func(t *term, set *agonesv1.GameServerSet) { t.touchFleet(objects.FleetKey(set), fleetDelay) }))
	o.Servers.OnChange(during(b, func(t *term, gs *agonesv1.GameServer) {
		now := o.Servers.Get(kubecache.Key(gs))
		t.fleets.Allocations.Observe(gs, now == nil || now.UID != gs.UID)
		t.metrics.ServerChanged(gs)
		delay := serverDelay
		if gs.DeletionTimestamp != nil { // which is how many backends end a match
			delay = 0
		}
		t.servers.Queue.AddAfter(kubecache.Key(gs), delay)
		t.touchFleet(objects.FleetKey(gs), fleetDelay)
	}))
	o.Core.Sets.OnChange(during(b, func(t *term, set *v1alpha1.GameServerSet) { t.touchFleet(fleets.FleetOf(set), fleetDelay) }))
	o.Core.Servers.OnChange(during(b, func(t *term, gs *v1alpha1.GameServer) {
		if now := o.Core.Servers.Get(kubecache.Key(gs)); now == nil || now.UID != gs.UID {
			t.servers.Deleted(gs)
		}
		t.servers.Queue.AddAfter(kubecache.Key(gs), serverDelay)
		t.touchFleet(o.FleetBehind(gs), fleetDelay)
	}))
	podChanged := during(b, func(t *term, pod *corev1.Pod) { t.servers.Queue.AddAfter(kubecache.Key(pod), serverDelay) })
	o.Core.Pods.OnChange(podChanged)
	o.InheritedPods.OnChange(podChanged)
	b.cfg.Agents.OnServer(func(_ string, old, cur *agentpb.Server) {
		if t := b.term.Load(); t != nil && cur != nil {
			delay := serverDelay
			if cur.Phase() == v1alpha1.Allocated && old.GetState() == cur.GetState() {
				delay = detailDelay
			}
			t.servers.Queue.AddAfter(types.NamespacedName{Namespace: cur.GetSpec().GetNamespace(), Name: cur.GetSpec().GetName()}, delay)
		}
	})
}
