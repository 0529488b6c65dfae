package regions

import (
	"cmp"
	"maps"
	"slices"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

const maxGroups, maxKeys = peerpb.MaxGroups, peerpb.MaxKeys

// Holdings is what one namespace of this cluster has.
type Holdings struct {
	Sets []demand.Supply
	// Pools has the servers that can be handed out. Those of one pool have the same state and labels, and none is empty.
	Pools [][]*agentpb.Server
	// Silent has, likewise, those that could be when their agents were last heard.
	Silent [][]*agentpb.Server
	// Partial says that servers were left out. Free counts the Ready ones, with those.
	Partial bool
	Free    int
}

// Summarize describes each set's Ready servers, its Allocated ones, and those that it may yet start.
func Summarize(h Holdings) *peerpb.Stock {
	type setIn struct {
		set   string
		state peerpb.Group_State
		// place is 1 for silent servers, which are the first to be left out.
		place int
	}
	groups := map[setIn]*peerpb.Group{}
	for _, s := range h.Sets {
		fresh := demand.TemplateOf(s.Set).Server()
		g := &peerpb.Group{
			State: peerpb.Group_STARTABLE, Count: uint32(s.Room()), Labels: fresh.AllLabels(), Troubled: s.Trouble() != nil, WaitSeconds: s.Set.Spec.AllocationWaitSeconds,
		}
		addRoom(g, fresh)
		groups[setIn{set: s.Set.Name, state: g.GetState()}] = g
	}
	for i, pool := range slices.Concat(h.Pools, h.Silent) {
		key, labels := setIn{set: pool[0].GetSpec().GetSet(), state: peerpb.Group_READY}, pool[0].AllLabels()
		if i >= len(h.Pools) {
			key.place = 1
		}
		if pool[0].Phase() == v1alpha1.Allocated {
			key.state = peerpb.Group_ALLOCATED
		}
		g := groups[key]
		if g == nil {
			g = &peerpb.Group{State: key.state, Labels: labels, Silent: key.place == 1}
			groups[key] = g
		}
		keepCommon(g, labels)
		g.Count += uint32(len(pool))
		for _, s := range pool {
			addRoom(g, s)
		}
	}
	stock := &peerpb.Stock{Free: uint32(h.Free), Partial: h.Partial || len(groups) > maxGroups}
	order := slices.SortedFunc(maps.Keys(groups), func(a, b setIn) int {
		return cmp.Or(a.place-b.place, cmp.Compare(a.set, b.set), cmp.Compare(a.state, b.state))
	})
	for _, key := range order[:min(len(order), maxGroups)] {
		g := groups[key]
		if len(g.GetLabels()) > maxKeys {
			for _, extra := range slices.Sorted(maps.Keys(g.GetLabels()))[maxKeys:] {
				delete(g.Labels, extra)
			}
			g.Open = true
		}
		stock.Groups = append(stock.Groups, g)
	}
	return stock
}

// keepCommon leaves a group with the labels that one more server has too.
func keepCommon(g *peerpb.Group, labels map[string]string) {
	vary := func(key string) {
		delete(g.Labels, key)
		switch {
		case slices.Contains(g.GetVaried(), key):
		case len(g.GetVaried()) < maxKeys:
			g.Varied = append(g.Varied, key)
		default:
			g.Open = true
		}
	}
	for key, value := range g.GetLabels() {
		if other, has := labels[key]; !has || other != value {
			vary(key)
		}
	}
	for key := range labels {
		if _, common := g.GetLabels()[key]; !common {
			vary(key)
		}
	}
}

func addRoom(g *peerpb.Group, s *agentpb.Server) {
	raise := func(most *map[string]int64, key string, room int64) {
		if *most == nil {
			*most = map[string]int64{}
		}
		(*most)[key] = max((*most)[key], room)
	}
	for key, c := range s.GetCounters() {
		raise(&g.Counters, key, c.GetCapacity()-c.GetCount())
	}
	for key, l := range s.GetLists() {
		raise(&g.Lists, key, l.GetCapacity()-int64(len(l.GetValues())))
	}
}
