package sets

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/placement"
	"berth.dev/berth/coordinator/internal/mirror"
)

const (
	// lookAgain is how often a set that is short of room looks for some.
	lookAgain = time.Second
	// agentWait is how long a provisional pod stays on a node whose agent does not come.
	agentWait = 3 * time.Minute
)

// placing finds nodes and ports for runs of one revision, within one pass.
type placing struct {
	*pass
	spec   *v1alpha1.ServerSpec
	nodes  []placement.Node
	placer *placement.Placer
	// full is set once the placer has run out of nodes.
	full bool
	// waiting counts the set's unpinned pods that have no node.
	waiting int
	// daemons and pending hold the host ports of DaemonSets and of provisional pods. They are filled on first use.
	daemons, pending map[int32]bool
	// exclusions is made on first use.
	exclusions *placement.Exclusions
}

func (p *pass) newPlacing(spec *v1alpha1.ServerSpec) *placing {
	pl := &placing{pass: p, spec: spec}
	for _, object := range p.Cluster.Nodes.List() {
		node, _ := p.View.Node(object.Name)
		pl.nodes = append(pl.nodes, placement.Node{Node: object, Live: node.Live, State: node.State, Counts: node.Counts})
	}
	pl.placer = placement.New(pl.nodes, &spec.GameServerTemplate.Spec, p.newRun(spec, p.set.Name), p.set.Spec.Scheduling)
	for _, m := range p.members {
		if m.Provisional() && m.Pod.Spec.NodeName == "" {
			pl.waiting++
		}
	}
	return pl
}

func (pl *placing) pinnable(id int) bool { return placement.Modelled(pl.spec) && !pl.memo.refused[id] }

// place gives each start a lease, or provisional ports, or a note of why it has neither.
func (pl *placing) place(ctx context.Context, batch []*start) {
	var open []*start
	for _, s := range batch {
		if pl.nameBusy(s.gs.Name) {
			pl.notes[s.id] = note{reason: "PreviousPod", message: "the previous pod of this name is still being deleted"}
			continue
		}
		open = append(open, s)
	}
	for pinning := slices.DeleteFunc(slices.Clone(open), func(s *start) bool { return !pl.pinnable(s.id) }); len(pinning) > 0 && !pl.full; {
		byNode := map[string][]*start{}
		for _, s := range pinning {
			node, ok := pl.placer.Next()
			if pl.full = !ok; pl.full {
				break
			}
			s.run = pl.newRun(s.spec, s.gs.Name)
			byNode[node] = append(byNode[node], s)
		}
		pl.leaseAll(ctx, byNode)
		pinning = slices.DeleteFunc(pinning, func(s *start) bool { return s.lease != nil })
	}
	for _, s := range open {
		if s.lease == nil {
			pl.placeUnpinned(s)
		}
	}
}

// leaseAll drops from the placer each node that does not grant all that it is asked for.
func (pl *placing) leaseAll(ctx context.Context, byNode map[string][]*start) {
	var mu sync.Mutex
	var group sync.WaitGroup
	for node, starts := range byNode {
		group.Go(func() {
			if refused := pl.lease(ctx, node, starts); refused != nil {
				mu.Lock()
				defer mu.Unlock()
				pl.placer.Drop(node, refused.GetReason(), refused.GetMessage())
			}
		})
	}
	group.Wait()
	// A refusal comes with a newer report, which an unpinned pod needs in order to avoid that node.
	for i, n := range pl.nodes {
		if byNode[n.Node.Name] != nil {
			node, _ := pl.View.Node(n.Node.Name)
			pl.nodes[i].State = node.State
		}
	}
}

func (pl *placing) lease(ctx context.Context, node string, starts []*start) (refused *agentpb.Refusal) {
	req := &agentpb.LeaseRequest{}
	for _, s := range starts {
		req.Items = append(req.Items, &agentpb.LeaseRequest_Item{
			Spec: s.run, Directives: mirror.Directives(mirror.Member{GS: s.gs}, wishesOf(pl.set, s.spec)),
		})
	}
	var reply *agentpb.LeaseResponse
	_, err := pl.ask(ctx, node, func(ctx context.Context, agent agentpb.AgentClient) (_ *agentpb.ServerResponse, err error) {
		if reply, err = agent.Lease(ctx, req); err == nil && len(reply.GetResults()) != len(starts) {
			err = errors.New("the reply has the wrong number of results")
		}
		return nil, err
	})
	if err != nil {
		return &agentpb.Refusal{Reason: placement.NoAgent, Message: err.Error()}
	}
	pl.View.ObserveNode(node, reply.GetNode(), reply.GetCounts())
	for i, result := range reply.GetResults() {
		if result.GetServer() == nil {
			refused = &agentpb.Refusal{Reason: result.GetRefusal().GetReason(), Message: result.GetRefusal().GetMessage()}
			continue
		}
		pl.View.Observe(node, result.GetServer())
		starts[i].node, starts[i].lease, starts[i].run = node, result.GetServer(), result.GetServer().GetSpec()
	}
	return refused
}

func (pl *placing) placeUnpinned(s *start) {
	pl.again(lookAgain)
	why := note{reason: "TooManyPending", message: "the set has as many pods waiting for a node as it may"}
	if pl.pinnable(s.id) {
		why = pl.shortage()
		pl.notes[s.id] = why
		// No new node is needed for what passes by itself.
		if why.reason == placement.PortsQuarantined || why.reason == placement.AgentsPaused || why.reason == "PortsUnknown" {
			return
		}
	}
	if pl.waiting >= pl.MaxPendingPods {
		pl.notes[s.id] = why
		return
	}
	run, exclude, err := pl.provisional(pl.newRun(s.spec, s.gs.Name))
	if refusal := (*placement.Refusal)(nil); errors.As(err, &refusal) {
		pl.blocked = note{reason: refusal.Reason, message: refusal.Message}
		pl.notes[s.id] = pl.blocked
		return
	}
	pl.avoidRun(run)
	pl.waiting++
	s.run, s.exclude, s.unpinned = run, pl.mustName(run, exclude), true
}

// mustName narrows the nodes that cannot grant the ports of run to those that its pod's affinity has to rule out.
func (pl *placing) mustName(run *agentpb.RunSpec, cannot []string) []string {
	if pl.exclusions == nil {
		pl.exclusions = placement.NewExclusions(pl.nodes, pl.Cluster.Pods.List(), &pl.spec.GameServerTemplate.Spec)
	}
	return pl.exclusions.Needed(run, cannot)
}

// shortage records why the placer has no node.
func (pl *placing) shortage() note {
	if pl.blocked.reason == "" {
		pl.blocked.reason, pl.blocked.message = pl.placer.Why()
	}
	return pl.blocked
}

func (pl *placing) provisional(run *agentpb.RunSpec) (*agentpb.RunSpec, []string, error) {
	if pl.daemons == nil {
		pl.daemons, pl.pending = map[int32]bool{}, map[int32]bool{}
		// Every new node would bring a DaemonSet's port with it, and an autoscaler would add nodes without end.
		for _, ds := range pl.Cluster.DaemonSets.List() {
			spec := &ds.Spec.Template.Spec
			for _, c := range slices.Concat(spec.Containers, spec.InitContainers) {
				for _, port := range c.Ports {
					pl.daemons[port.HostPort] = true
					pl.daemons[port.ContainerPort] = pl.daemons[port.ContainerPort] || spec.HostNetwork
				}
			}
		}
		for _, pod := range pl.Cluster.Pods.List() {
			if pod.Annotations[v1alpha1.AnnotationProvisional] != "" {
				pl.avoidRun(agentpb.RunOf(pod.Annotations))
			}
		}
	}
	return placement.Provisional(pl.nodes, run, pl.Ranges, func(port int32) bool {
		// A fixed port has no other number to move to, so another waiting pod must not block it.
		return pl.daemons[port] || pl.pending[port] && !slices.ContainsFunc(run.GetPorts(), func(p *agentpb.Port) bool {
			return p.GetHostPort() != 0 && p.GetHostPort() <= port && port < p.GetHostPort()+p.GetCount()
		})
	})
}

// avoidRun keeps waiting pods on different ports, so that one new node can take them all.
func (pl *placing) avoidRun(run *agentpb.RunSpec) {
	for _, port := range run.GetPorts() {
		for i := int32(0); i < port.GetCount() && port.GetRange() != ""; i++ {
			pl.pending[port.GetHostPort()+i] = true
		}
	}
}
