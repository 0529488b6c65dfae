package packing

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/autoscale"
	"berth.dev/berth/coordinator/internal/decide/placement"
	"berth.dev/berth/coordinator/internal/decide/scale"
)

const (
	step      = 10 * time.Second
	warmUp    = 3 * time.Hour
	day       = 24 * time.Hour
	startTime = 20 * time.Second
	trough    = 0.2 // of the peak
	sigma     = 0.5
)

// A game is the demand on one set.
type game struct {
	peak   float64       // matches at once
	length time.Duration // of a match, on average
}

type scenario struct {
	name    string
	perNode int
	games   []game
}

// A bill is what a day cost. The first four are node-hours.
type bill struct {
	paid, ideal, matchesAlone float64
	empty                     float64 // the part of paid for nodes with no server, which boot or await removal
	requests, delayed         int
}

func (b bill) overIdeal() float64 { return 100 * (b.paid/b.ideal - 1) }

type server struct {
	state v1alpha1.State
	node  *node
	// until is when a Starting server is Ready, or an Allocated one's match ends.
	until time.Duration
}

type set struct {
	game
	spec    v1alpha1.GameServerSetSpec
	window  autoscale.Window
	servers []*server // by id, with nil for a free id
	facts   []scale.Server
	// random decides only the demand, which is therefore the same under each policy.
	random *rand.Rand
	// queue holds the match length of each request that has no server yet.
	queue []time.Duration
}

type world struct {
	cluster
	bill
	sets []*set
}

func simulate(sc scenario, scheduling v1alpha1.Scheduling, seed uint64) bill {
	w := &world{cluster: cluster{perNode: sc.perNode, now: -warmUp, lastOrder: -day}}
	for i, g := range sc.games {
		s := &set{game: g, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		s.spec.Scheduling = scheduling
		s.spec.Autoscaling = &v1alpha1.Autoscaling{BufferSize: intstr.FromString("10%"), MinReplicas: 10, MaxReplicas: v1alpha1.MaxReplicas}
		w.sets = append(w.sets, s)
	}
	for ; w.now < day; w.now += step {
		if w.now == 0 {
			w.bill = bill{}
		}
		var matches, wanted, waiting int
		for _, s := range w.sets {
			w.advance(s)
		}
		for _, s := range w.sets {
			inUse := w.allocate(s)
			want := autoscale.Want(&s.spec, autoscale.Demand{InUse: inUse})
			matches, wanted, waiting = matches+inUse, wanted+want, waiting+w.reconcile(s, want)
		}
		w.autoscale(waiting)
		for _, n := range w.nodes {
			if w.paid += step.Hours(); len(n.servers) == 0 {
				w.empty += step.Hours()
			}
		}
		w.ideal += float64(w.nodesFor(wanted)) * step.Hours()
		w.matchesAlone += float64(w.nodesFor(matches)) * step.Hours()
	}
	return w.bill
}

// advance is what games and kube-scheduler do by themselves.
func (w *world) advance(s *set) {
	for _, gs := range s.servers {
		switch {
		case gs == nil:
		case gs.state == v1alpha1.Pending:
			if n := w.emptiest(); n != nil {
				gs.become(v1alpha1.Starting, n, w.now+startTime)
			}
		case gs.state == v1alpha1.Starting && w.now >= gs.until:
			gs.become(v1alpha1.Ready, gs.node, 0)
		case gs.state == v1alpha1.Allocated && w.now >= gs.until:
			gs.become(v1alpha1.Shutdown, nil, 0)
		}
	}
}

// allocate serves this step's requests, and returns how many of the set's servers are then in use.
func (w *world) allocate(s *set) (inUse int) {
	level := trough + (1-trough)*(1-math.Cos(2*math.Pi*w.now.Hours()/day.Hours()))/2
	expected, arrived := s.peak*level*step.Seconds()/s.length.Seconds(), 0
	for t := s.random.ExpFloat64(); t < expected; t += s.random.ExpFloat64() {
		s.queue = append(s.queue, time.Duration(float64(s.length)*math.Exp(sigma*s.random.NormFloat64()-sigma*sigma/2)))
		arrived++
	}
	var ready []*server
	for _, gs := range s.servers {
		switch {
		case gs == nil:
		case gs.state == v1alpha1.Ready:
			ready = append(ready, gs)
		case gs.state == v1alpha1.Allocated:
			inUse++
		}
	}
	for ; len(s.queue) > 0 && len(ready) > 0; s.queue = s.queue[1:] {
		best := 0
		for i, gs := range ready {
			a, b := gs.node, ready[best].node
			if order := a.load().Compare(b.load(), s.spec.Scheduling == v1alpha1.Distributed); order < 0 || order == 0 && a.Name < b.Name {
				best = i
			}
		}
		ready[best].become(v1alpha1.Allocated, ready[best].node, w.now+s.queue[0])
		ready = slices.Delete(ready, best, best+1)
		inUse++
	}
	w.requests, w.delayed = w.requests+arrived, w.delayed+min(arrived, len(s.queue))
	return inUse
}

func (n *node) load() agents.Load { return agents.Load{InUse: n.inUse, Idle: n.idle} }

// reconcile is a pass of the set controller. It returns how many servers wait for a node.
func (w *world) reconcile(s *set, want int) (waiting int) {
	target, _ := s.window.Apply(s.spec.Autoscaling, want, time.Unix(0, 0).Add(w.now))
	s.facts = s.facts[:0]
	for id, gs := range s.servers {
		if gs == nil {
			continue
		}
		fact := scale.Server{ID: id, State: gs.state, InUse: gs.state == v1alpha1.Allocated, Available: gs.state == v1alpha1.Ready, Updated: true}
		if gs.node != nil {
			fact.NodeServers = len(gs.node.servers)
		}
		s.facts = append(s.facts, fact)
	}
	plan := scale.Make(scale.Facts{Spec: &s.spec, Target: target, Servers: s.facts})
	for _, action := range plan.Remove {
		s.servers[action.ID].become(v1alpha1.Shutdown, nil, 0)
		s.servers[action.ID] = nil
	}
	for _, id := range plan.Create {
		if id == len(s.servers) {
			s.servers = append(s.servers, nil)
		}
		s.servers[id] = &server{state: v1alpha1.Shutdown}
	}

	var placer *placement.Placer
	for _, gs := range s.servers {
		if gs != nil && gs.state == v1alpha1.Shutdown {
			if placer == nil {
				run := &agentpb.RunSpec{Requests: map[string]int64{"cpu": serverMilliCPU}}
				placer = placement.New(w.reports(), &corev1.PodSpec{}, run, s.spec.Scheduling)
			}
			if name, ok := placer.Next(); ok {
				gs.become(v1alpha1.Starting, w.named(name), w.now+startTime)
			} else {
				gs.become(v1alpha1.Pending, nil, 0)
			}
		}
		if gs != nil && gs.state == v1alpha1.Pending {
			waiting++
		}
	}
	return waiting
}
