package placement

import (
	"cmp"
	"container/heap"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Placer picks nodes for a batch of like servers. It is not safe for concurrent use.
type Placer struct {
	run *agentpb.RunSpec
	// resources are the names in the run's requests, sorted.
	resources []string
	// nodes is keyed by name.
	nodes map[string]*candidate
	queue queue
}

// candidate is a node, and what earlier picks have taken from it.
type candidate struct {
	Node
	picks int64
	// ports is nil until the node is first tried.
	ports *ledger
	// refusal is set once the node is out.
	refusal *Refusal
}

// New returns a Placer for servers with the given pod spec, and the ports and requests of run.
func New(nodes []Node, pod *corev1.PodSpec, run *agentpb.RunSpec, scheduling v1alpha1.Scheduling) *Placer {
	p := &Placer{
		run:       run,
		resources: slices.Sorted(maps.Keys(run.GetRequests())),
		nodes:     make(map[string]*candidate, len(nodes)),
		queue:     queue{spread: scheduling == v1alpha1.Distributed},
	}
	affinity := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity)
	for _, n := range nodes {
		if n.Node == nil {
			continue
		}
		c := &candidate{Node: n, refusal: admit(n, pod, affinity)}
		p.nodes[n.name()] = c
		if c.refusal == nil {
			p.queue.nodes = append(p.queue.nodes, c)
		}
	}
	heap.Init(&p.queue)
	return p
}

// admit applies the filters that picks do not affect. Taints come after the states that cause them, which say more.
func admit(n Node, pod *corev1.PodSpec, affinity nodeaffinity.RequiredNodeAffinity) *Refusal {
	if ok, err := affinity.Match(n.Node); err != nil {
		return &Refusal{reasons.NoMatchingNode, "the template's node affinity is invalid: " + err.Error()}
	} else if !ok {
		return &Refusal{reasons.NoMatchingNode, "it does not match the template's nodeSelector or node affinity"}
	}
	if refusal := n.closed(); refusal != nil {
		return refusal
	}
	if !slices.ContainsFunc(n.Node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		return &Refusal{reasons.NodesNotReady, "it is not Ready"}
	}
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, n.Node.Spec.Taints, pod.Tolerations, repels, true); found {
		return &Refusal{reasons.NoMatchingNode, "the template does not tolerate its taint " + taint.ToString()}
	}
	return n.agentless()
}

// Next returns the best node for one more server, and counts that server as placed there.
func (p *Placer) Next() (node string, ok bool) {
	for p.queue.Len() > 0 {
		c := p.queue.nodes[0]
		if c.refusal == nil {
			c.refusal = p.take(c)
		}
		if c.refusal == nil {
			heap.Fix(&p.queue, 0)
			return c.name(), true
		}
		heap.Pop(&p.queue)
	}
	return "", false
}

func (p *Placer) take(c *candidate) *Refusal {
	for _, name := range p.resources {
		want := p.run.GetRequests()[name]
		allocatable := c.Node.Node.Status.Allocatable[corev1.ResourceName(name)]
		if want > 0 && want > allocatable.MilliValue()-c.State.GetRequested()[name]-c.picks*want {
			return &Refusal{reasons.InsufficientResources, fmt.Sprintf("it is short of %s", name)}
		}
	}
	if c.ports == nil {
		c.ports = newLedger(c.State)
	}
	if refusal := c.ports.take(p.run.GetPorts()); refusal != nil {
		return refusal
	}
	c.picks++
	return nil
}

// Drop rules a node out for the rest of the batch, because its agent refused. Why reports the given cause.
func (p *Placer) Drop(node string, why reasons.Cause) {
	if c := p.nodes[node]; c != nil {
		c.refusal = &Refusal{cmp.Or(tableReasons[why.Reason], why.Reason), why.Message}
	}
}

// queue is a heap with the best node first.
type queue struct {
	nodes  []*candidate
	spread bool
}

func (q *queue) Len() int      { return len(q.nodes) }
func (q *queue) Swap(i, j int) { q.nodes[i], q.nodes[j] = q.nodes[j], q.nodes[i] }
func (q *queue) Push(x any)    { q.nodes = append(q.nodes, x.(*candidate)) }

func (q *queue) Pop() any {
	last := q.nodes[len(q.nodes)-1]
	q.nodes = q.nodes[:len(q.nodes)-1]
	return last
}

func (q *queue) Less(i, j int) bool {
	a, b := q.nodes[i], q.nodes[j]
	if a.Avoid != b.Avoid {
		return b.Avoid
	}
	emptier := cmp.Or(
		cmp.Compare(int64(a.Counts.GetServers())+a.picks, int64(b.Counts.GetServers())+b.picks),
		cmp.Compare(a.Counts.GetAllocated(), b.Counts.GetAllocated()))
	if emptier == 0 {
		return a.name() < b.name()
	}
	return (emptier < 0) == q.spread
}
