package agents

import "berth.dev/berth/api/impl/agentpb"

// Pools is a namespace's servers, with those of one state and one set of labels together.
type Pools struct {
	// Open has those that can be handed out, and Silent those that could until their agents lately fell silent.
	Open, Silent [][]*agentpb.Server
	// Partial says that servers were left out. Free counts the Ready ones that can be handed out, with those.
	Partial bool
	Free    int
}

// Pools stops at limit servers in each state.
func (v *View) Pools(namespace string, limit int) (out Pools) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, allocated := range []bool{false, true} {
		g, left := v.groups[groupKey{namespace, allocated}], limit
		if g == nil {
			continue
		}
		take := func(servers []*agentpb.Server, sl *slot) []*agentpb.Server {
			taken := min(left, len(sl.entries))
			for _, e := range sl.entries[:taken] {
				servers = append(servers, e.server)
			}
			left, out.Partial = left-taken, out.Partial || taken < len(sl.entries)
			return servers
		}
		for _, p := range g.pools {
			var open, silent []*agentpb.Server
			for _, sl := range p.slots {
				switch {
				case sl.node.open:
					if open = take(open, sl); !allocated {
						out.Free += len(sl.entries)
					}
				case sl.node.fellSilent():
					silent = take(silent, sl)
				}
			}
			if len(open) > 0 {
				out.Open = append(out.Open, open)
			}
			if len(silent) > 0 {
				out.Silent = append(out.Silent, silent)
			}
			if allocated && left == 0 && out.Partial {
				break
			}
		}
	}
	return out
}
