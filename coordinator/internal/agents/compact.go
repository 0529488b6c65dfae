package agents

import (
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/share"
)

// compact makes the servers of a report, which nobody else holds yet, share what is the same for a whole set.
func compact(r *agentpb.Report) {
	for _, s := range r.GetServers() {
		share.Value(&s.Directives)
		share.Value(&s.Counters)
		share.Value(&s.Lists)
		share.Text(&s.State, &s.Address)
		if spec := s.GetSpec(); spec != nil {
			share.Value(&spec.Health)
			share.Value(&spec.Ports)
			share.Value(&spec.Counters)
			share.Value(&spec.Lists)
			share.Value(&spec.Requests)
			share.Text(&spec.Namespace, &spec.Set, &spec.Container)
		}
	}
}
