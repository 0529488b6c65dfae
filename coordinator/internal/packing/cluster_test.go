package packing

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/placement"
)

const (
	serverMilliCPU = 500
	bootTime       = 2 * time.Minute

	// These are the defaults of cluster-autoscaler's flags of the same names.
	scaleDownUnneededTime         = 10 * time.Minute
	scaleDownDelayAfterAdd        = 10 * time.Minute
	unremovableNodeRecheckTimeout = 5 * time.Minute
	scaleDownUtilizationThreshold = 0.5
	maxScaleDownParallelism       = 10
	maxDrainParallelism           = 1
)

type node struct {
	corev1.Node
	state  agentpb.NodeState
	counts agentpb.Counts

	servers        []*server
	inUse, idle    int
	booted, needed time.Duration // when it takes servers, and when it was last needed
	recheck        time.Duration // when the autoscaler next asks whether its servers could leave
}

type cluster struct {
	perNode   int
	now       time.Duration
	nodes     []*node // those that are booting too
	ordered   int
	lastOrder time.Duration
}

// become changes a server, and keeps its nodes' counts.
func (gs *server) become(state v1alpha1.State, on *node, until time.Duration) {
	if n := gs.node; n != nil {
		n.servers = slices.DeleteFunc(n.servers, func(other *server) bool { return other == gs })
		n.count(gs.state, -1)
	}
	if *gs = (server{state, on, until}); on != nil {
		on.servers = append(on.servers, gs)
		on.count(state, 1)
	}
}

func (n *node) count(state v1alpha1.State, delta int) {
	if state == v1alpha1.Allocated {
		n.inUse += delta
	}
	if state == v1alpha1.Ready {
		n.idle += delta
	}
	n.counts.Servers, n.counts.Ready, n.counts.Allocated = uint32(len(n.servers)), uint32(n.idle), uint32(n.inUse)
	n.state.Requested["cpu"] = int64(len(n.servers)) * serverMilliCPU
}

func (c *cluster) nodesFor(servers int) int { return (servers + c.perNode - 1) / c.perNode }

func (c *cluster) named(name string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.Name == name })]
}

// room is how many more servers a node takes now.
func (c *cluster) room(n *node) int {
	if c.now < n.booted {
		return 0
	}
	return c.perNode - len(n.servers)
}

// emptiest is kube-scheduler's choice, or nil.
func (c *cluster) emptiest() (best *node) {
	for _, n := range c.nodes {
		if c.room(n) > 0 && (best == nil || c.room(n) > c.room(best)) {
			best = n
		}
	}
	return best
}

func (c *cluster) reports() []placement.Node {
	reports := make([]placement.Node, len(c.nodes))
	for i, n := range c.nodes {
		reports[i] = placement.Node{Node: &n.Node, Live: c.now >= n.booted, State: &n.state, Counts: &n.counts}
	}
	return reports
}

func (c *cluster) order() {
	n := &node{booted: c.now + bootTime, recheck: c.now + bootTime}
	// As in a cloud, a name says nothing of a node's age. Names break ties.
	n.Name = fmt.Sprintf("%08x-%d", crc32.ChecksumIEEE(fmt.Append(nil, c.ordered)), c.ordered)
	n.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(c.perNode)*serverMilliCPU, resource.DecimalSI)}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	n.state.Requested = map[string]int64{}
	c.nodes, c.ordered, c.lastOrder = append(c.nodes, n), c.ordered+1, c.now
}

// autoscale is one scan of the node autoscaler.
func (c *cluster) autoscale(waiting int) {
	room, coming := 0, 0
	for _, n := range c.nodes {
		if room += c.room(n); c.now < n.booted {
			coming += c.perNode
		}
	}
	for range c.nodesFor(max(0, waiting-room-coming)) {
		c.order()
	}
	room -= waiting
	removed, drained := 0, 0
	c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool {
		if c.now < n.recheck || float64(len(n.servers)) > scaleDownUtilizationThreshold*float64(c.perNode) {
			n.needed = c.now
			return false
		}
		// Giving a node up costs the cluster all of its places: the free ones, and those that its servers take elsewhere.
		if n.inUse > 0 || room < c.perNode {
			n.needed, n.recheck = c.now, c.now+unremovableNodeRecheckTimeout
			return false
		}
		room -= c.perNode
		if c.now-n.needed < scaleDownUnneededTime || c.now-c.lastOrder < scaleDownDelayAfterAdd ||
			removed == maxScaleDownParallelism || len(n.servers) > 0 && drained == maxDrainParallelism {
			return false
		}
		removed, drained = removed+1, drained+min(1, len(n.servers))
		for len(n.servers) > 0 {
			n.servers[0].become(v1alpha1.Shutdown, nil, 0)
		}
		return true
	})
}
