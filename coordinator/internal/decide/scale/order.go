package scale

import (
	"cmp"
	"slices"

	"berth.dev/berth/api/v1alpha1"
)

// sortToLeave orders a scale-down.
func (p *planner) sortToLeave(servers []*Server) {
	packed, rolling := p.Spec.Scheduling != v1alpha1.Distributed, p.active() && p.maxSurge == 0 && p.outdated() > 0
	slices.SortFunc(servers, func(a, b *Server) int {
		emptier := 0
		if packed {
			emptier = cmp.Compare(a.NodeServers, b.NodeServers)
		}
		return cmp.Or(
			cmp.Compare(opsRank(a), opsRank(b)),
			cmp.Compare(b.DeletionPriority, a.DeletionPriority),
			trueFirst(a.Lost, b.Lost),
			trueFirst(a.StandIn, b.StandIn),
			trueFirst(a.State != v1alpha1.Ready, b.State != v1alpha1.Ready),
			trueFirst(rolling && !a.Updated, rolling && !b.Updated),
			emptier,
			cmp.Compare(b.ID, a.ID))
	})
}

// sortToUpdate orders a rollout. Unavailable servers come first, since they cost nothing.
func (p *planner) sortToUpdate(servers []*Server) {
	slices.SortFunc(servers, func(a, b *Server) int {
		tie := cmp.Compare(b.ID, a.ID)
		if p.maxSurge > 0 { // the last in line give way to the surge, so ties go the other way round from a scale-down
			tie = cmp.Or(cmp.Compare(opsRank(b), opsRank(a)), cmp.Compare(a.DeletionPriority, b.DeletionPriority), -tie)
		}
		return cmp.Or(trueFirst(!a.available(), !b.available()), cmp.Compare(b.UpdatePriority, a.UpdatePriority), tie)
	})
}

func opsRank(s *Server) int {
	switch s.OpsState {
	case v1alpha1.OpsWaitToBeDeleted:
		return -1
	case v1alpha1.OpsMaintaining:
		return 1
	}
	return 0
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
