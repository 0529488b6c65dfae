package feed

import (
	"context"
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
)

// An agent replies before it writes a match's record, and its record reaches the store later still. If the node dies or
// loses its files in between, the replica that passed the reply on may be the only one to know of the match. So every
// replica tells the store of the matches on a node that falls silent, and tells a node of what it has forgotten.

// storedAtOnce keeps a request under the store's limit, whatever labels its servers have.
const storedAtOnce = 50

func inMatch(s *agentpb.Server) bool {
	return s.Phase() == v1alpha1.Allocated && s.GetAllocation() != nil && !s.Guessed()
}

// NodeChanged takes an event of the view.
func (f *Feed) NodeChanged(old, cur agents.Node) {
	if old.Live && !cur.Live {
		f.unstored.add(cur.Name, slices.DeleteFunc(f.agents.ServersOn(cur.Name), func(s *agentpb.Server) bool { return !inMatch(s) })...)
	}
}

func (f *Feed) witness(node string, old, cur *agentpb.Server) {
	if cur != nil && cur.GetCreatedAt() == old.GetCreatedAt() {
		return
	}
	// The server has gone without an ending, or has been adopted afresh.
	if inMatch(old) {
		f.unstored.add(node, old)
	}
	if inMatch(old) || old.Phase() == v1alpha1.Ready && old.GetFreed() != "" {
		f.forgotten.add(node, old)
	}
}

func (f *Feed) putMissing(node string, servers []*agentpb.Server) bool {
	records := make([]matches.Record, len(servers))
	for i, s := range servers {
		records[i] = outline(node, s)
	}
	_, err := call[struct{}](context.Background(), f.store, "missing", records)
	return err == nil
}

// outline has what finds a match. It has no annotations, since only the agents know which to omit.
func outline(node string, s *agentpb.Server) matches.Record {
	spec, labels, began := s.GetSpec(), s.AllLabels(), time.Unix(0, s.GetAllocation().GetAt()).UTC()
	r := matches.Record{
		ID: s.AllocationID(), Kind: matches.KindMatch, Namespace: spec.GetNamespace(), Server: spec.GetName(), Set: spec.GetSet(),
		Revision: s.GetDirectives().GetLabels()[v1alpha1.LabelRevision], Pod: s.GetPod().GetUid(), Node: node, Address: s.GetAddress(),
		Origin: s.GetAnnotations()[v1alpha1.AnnotationOrigin], Labels: labels, Started: began, Steps: []matches.Step{{Time: began, What: "Allocated"}},
	}
	for _, p := range spec.PublicPorts() {
		r.Ports = append(r.Ports, matches.Port{Name: p.Name, Port: p.Port})
	}
	return r
}

func (f *Feed) playing(node string) (pods []string) {
	for _, s := range f.agents.ServersOn(node) {
		if s.InUse() {
			pods = append(pods, s.GetPod().GetUid())
		}
	}
	return pods
}

func (f *Feed) remind(node string, servers []*agentpb.Server) bool {
	return f.tellNode(node, func(ctx context.Context, agent agentpb.AgentClient) (bool, error) {
		_, err := agent.Remind(ctx, servers[0])
		return true, err
	})
}
