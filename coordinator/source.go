package coordinator

import (
	"context"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/dashboard"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/observe"
)

// source shows the dashboard what this replica knows.
type source struct{ c *Coordinator }

func (s source) Sets() []*v1alpha1.GameServerSet { return s.c.cluster.Sets.List() }

func (s source) GameServers() []*v1alpha1.GameServer { return s.c.cluster.Servers.List() }

func (s source) Classify(gs *v1alpha1.GameServer) (v1alpha1.Class, reasons.Cause) {
	v := classify.Classify(observe.Servers{Cluster: s.c.cluster, Records: s.c.view}.Of(gs), time.Now())
	return v.Class, v.Cause
}

func (s source) ServersOn(node string) []*agentpb.Server { return s.c.view.ServersOn(node) }

func (s source) Leader() string { return s.c.election.Holder() }

func (s source) Nodes() []dashboard.Node {
	var nodes []dashboard.Node
	for _, n := range s.c.view.Nodes() {
		nodes = append(nodes, dashboard.Node(n))
	}
	return nodes
}

func (s source) Inspect(ctx context.Context, node string) (*agentpb.Inspection, error) {
	agent, err := s.c.view.Client(node)
	if err != nil {
		return nil, err
	}
	return agent.Inspect(ctx, &agentpb.InspectRequest{})
}
