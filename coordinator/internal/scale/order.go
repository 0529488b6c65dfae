package scale

import (
	"cmp"

	"berth.dev/berth/api/v1alpha1"
)

// leaveOrder sorts first the server that a scale-down takes first.
func (p *planner) leaveOrder(a, b *Server) int {
	if c := cmp.Or(operatorOrder(a, b), falseFirst(a.State == v1alpha1.Ready, b.State == v1alpha1.Ready)); c != 0 {
		return c
	}
	if p.Spec.Scheduling != v1alpha1.Distributed && a.NodeServers != b.NodeServers {
		return cmp.Compare(a.NodeServers, b.NodeServers)
	}
	return cmp.Compare(b.ID, a.ID)
}

// operatorOrder is the part of the leave order that users set.
func operatorOrder(a, b *Server) int {
	return cmp.Or(cmp.Compare(opsRank(a.OpsState), opsRank(b.OpsState)), cmp.Compare(b.DeletionPriority, a.DeletionPriority))
}

func opsRank(ops v1alpha1.OpsState) int {
	switch ops {
	case v1alpha1.OpsWaitToBeDeleted:
		return -1
	case v1alpha1.OpsMaintaining:
		return 1
	default:
		return 0
	}
}

// updateOrder sorts first the server that a rollout takes first. Unavailable ones lead, since they cost nothing.
func (p *planner) updateOrder(a, b *Server) int {
	if c := cmp.Or(falseFirst(a.available(), b.available()), cmp.Compare(b.UpdatePriority, a.UpdatePriority)); c != 0 {
		return c
	}
	if p.maxSurge > 0 {
		// The last in line give way to the surge, so they should be the ones that users would miss least.
		return cmp.Or(operatorOrder(b, a), cmp.Compare(a.ID, b.ID))
	}
	return cmp.Compare(b.ID, a.ID)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
