package launch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/placement"
	"berth.dev/berth/coordinator/internal/decide/plan"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/status"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/observe"
)

// placing finds nodes and ports for runs of one revision, within one call.
type placing struct {
	*Launcher
	group    Group
	revision string
	spec     *v1alpha1.ServerSpec
	// relay has the namespace's settings, unless unprepared says why not.
	relay      podspec.Relay
	unprepared error
	needs      placement.Needs
	// bindable says that Berth knows all that the pods ask of a node.
	bindable bool
	nodes    []placement.Node
	placer   *placement.Placer
	// full is set once the placer has run out of nodes, and short once it has said why.
	full  bool
	short reasons.Cause
	// waiting counts the group's unpinned pods that have no node.
	waiting int
	// daemons and pending hold the host ports of DaemonSets and of provisional pods. They are filled on first use.
	daemons, pending map[int32]bool
	// exclusions is made on first use.
	exclusions *placement.Exclusions
}

// newPlacing takes any one of the servers to be placed.
func (l *Launcher) newPlacing(ctx context.Context, g Group, revision string, like *v1alpha1.GameServer) *placing {
	pl := &placing{Launcher: l, group: g, revision: revision, spec: g.Specs[revision], nodes: l.Nodes()}
	for i, n := range pl.nodes {
		pl.nodes[i].Avoid = slices.Contains(g.Avoid, n.Node.Name) || l.Emptying(n.Node.Name)
	}
	pl.relay, pl.unprepared = l.relayFor(ctx, like.Namespace, pl.spec)
	run := g.newRun(pl.spec, like)
	pod := podspec.Pod(podspec.Input{Spec: pl.spec, Run: run, Revision: revision, Relay: pl.relay})
	pl.needs, pl.bindable = placement.Needs{Pod: pod, Ports: run.GetPorts(), Requests: podspec.Requests(&pod.Spec, pl.relay.Limits)}, placement.Modelled(pl.spec)
	if a, known := g.Memory.admissions[revision]; known {
		pl.needs, pl.bindable = a.needs, a.bindable
	}
	scheduling := v1alpha1.Packed
	if g.Set != nil {
		scheduling = g.Set.Spec.Scheduling
	}
	pl.placer = placement.New(pl.nodes, pl.needs, scheduling)
	for _, s := range g.Servers {
		if s.Provisional() && !s.Bound() {
			pl.waiting++
		}
	}
	return pl
}

func (pl *placing) newRun(gs *v1alpha1.GameServer) *agentpb.RunSpec {
	run := pl.group.newRun(pl.spec, gs)
	run.Requests = pl.needs.Requests
	return run
}

func (pl *placing) pinnable(name string) bool {
	past := pl.group.Memory.exchanges[name]
	return pl.bindable && (!past.unpin || past.revision != pl.revision)
}

// place gives each start a lease, or provisional ports, or a reason why it has neither.
func (pl *placing) place(ctx context.Context, batch []*start) {
	var open []*start
	for _, s := range batch {
		switch pod := pl.Cluster.Pods.Get(kubecache.Key(s.GS)); {
		case s.Spec == nil:
		case pod == nil:
			open = append(open, s)
		case observe.MayOwn(s.GS, pod): // an orphan, which the new GameServer adopts
		case pod.DeletionTimestamp != nil || kubecache.SetKey(pod) == kubecache.SetKey(s.GS):
			s.outcome.Cause = reasons.Cause{Reason: reasons.PreviousPod, Message: "the previous pod of this name is still being deleted"}
		default:
			s.outcome.Result, s.outcome.Cause = plan.Failed, reasons.Cause{Reason: reasons.NameTaken, Message: "another server's pod has this name"}
		}
	}
	for pinning := slices.DeleteFunc(slices.Clone(open), func(s *start) bool { return !pl.pinnable(s.GS.Name) }); len(pinning) > 0 && !pl.full; {
		byNode := map[string][]*start{}
		for _, s := range pinning {
			node, ok := pl.placer.Next()
			if pl.full = !ok; pl.full {
				break
			}
			s.run = pl.newRun(s.GS)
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
				pl.placer.Drop(node, refused.Cause())
			}
		})
	}
	group.Wait()
	// A refusal comes with a newer report, which an unpinned pod needs in order to avoid that node.
	for i, n := range pl.nodes {
		if byNode[n.Node.Name] != nil {
			node, _ := pl.Agents.Node(n.Node.Name)
			pl.nodes[i].State = node.State
		}
	}
}

func (pl *placing) lease(ctx context.Context, node string, starts []*start) (refused *agentpb.Refusal) {
	req := &agentpb.LeaseRequest{}
	for _, s := range starts {
		req.Items = append(req.Items, &agentpb.LeaseRequest_Item{
			Spec: s.run, Directives: status.Directives(classify.Server{GS: s.GS, Set: pl.group.Set}, status.Desired{Spec: s.Spec, Qualities: pl.group.Qualities[s.Revision], Revision: s.Revision}),
		})
	}
	var reply *agentpb.LeaseResponse
	_, err := pl.Ask(ctx, node, func(ctx context.Context, agent agentpb.AgentClient) (_ *agentpb.ServerResponse, err error) {
		if reply, err = agent.Lease(ctx, req); err == nil && len(reply.GetResults()) != len(starts) {
			err = errors.New("the reply has the wrong number of results")
		}
		return nil, err
	})
	if err != nil {
		return &agentpb.Refusal{Reason: string(reasons.NoAgent), Message: err.Error()}
	}
	pl.Agents.ObserveNode(node, reply.GetNode(), reply.GetCounts())
	for i, result := range reply.GetResults() {
		if result.GetServer() == nil {
			refused = &agentpb.Refusal{Reason: result.GetRefusal().GetReason(), Message: result.GetRefusal().GetMessage()}
			continue
		}
		pl.Agents.Observe(node, result.GetServer())
		starts[i].node, starts[i].lease, starts[i].run = node, result.GetServer(), result.GetServer().GetSpec()
	}
	return refused
}

func (pl *placing) placeUnpinned(s *start) {
	wait := func(why reasons.Cause) { s.outcome.Cause, s.outcome.NoRoom = why, true }
	if pl.pinnable(s.GS.Name) {
		// No new node is needed for what passes by itself.
		if wait(pl.shortage()); slices.Contains([]reasons.Reason{reasons.PortsQuarantined, reasons.AgentsPaused, reasons.PortsUnknown}, s.outcome.Reason) {
			return
		}
	}
	if pl.waiting >= pl.MaxPendingPods {
		wait(cmp.Or(s.outcome.Cause, reasons.Cause{Reason: reasons.TooManyPending, Message: "the set has as many pods waiting for a node as it may"}))
		return
	}
	run, exclude, err := pl.provisional(pl.newRun(s.GS))
	if refusal := (*placement.Refusal)(nil); errors.As(err, &refusal) {
		wait(reasons.Cause(*refusal))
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

// shortage says why the placer has no node.
func (pl *placing) shortage() reasons.Cause {
	if pl.short.Reason == "" {
		pl.short.Reason, pl.short.Message = pl.placer.Why()
	}
	return pl.short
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
