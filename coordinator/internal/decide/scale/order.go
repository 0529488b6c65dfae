package scale

import (
	"cmp"
	"math"
	"slices"

	"berth.dev/berth/api/v1alpha1"
)

// rank packs a server's sort criteria into two words, the most significant first. The lower rank goes first.
// Sorting these is several times faster than comparing servers field by field.
type rank struct{ major, minor uint64 }

func sortBy(servers []*Server, rankOf func(*Server) rank) {
	type ranked struct {
		rank
		server *Server
	}
	all := make([]ranked, len(servers))
	for i, s := range servers {
		all[i] = ranked{rankOf(s), s}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if a.major != b.major {
			return cmp.Compare(a.major, b.major)
		}
		return cmp.Compare(a.minor, b.minor)
	})
	for i := range all {
		servers[i] = all[i].server
	}
}

// leaveRank orders a scale-down: by opsState, higher deletionPriority, not Ready, emptier node if Packed, and higher id.
func (p *planner) leaveRank(s *Server) rank {
	r := rank{opsRank(s.OpsState)<<33 | descending(s.DeletionPriority)<<1 | bit(s.State == v1alpha1.Ready), descending(int32(s.ID))}
	if p.Spec.Scheduling != v1alpha1.Distributed {
		r.minor |= uint64(s.NodeServers) << 32
	}
	return r
}

// updateRank orders a rollout: unavailable servers, which cost nothing, then by higher updatePriority and higher id.
func (p *planner) updateRank(s *Server) rank {
	r := rank{bit(s.available())<<34 | descending(s.UpdatePriority)<<2, descending(int32(s.ID))}
	if p.maxSurge > 0 {
		// The last in line give way to the surge, so ties go the other way round from a scale-down.
		r.major |= opsRank(v1alpha1.OpsMaintaining) - opsRank(s.OpsState)
		r.minor = ^(descending(s.DeletionPriority)<<32 | r.minor)
	}
	return r
}

// opsRank takes two bits.
func opsRank(ops v1alpha1.OpsState) uint64 {
	switch ops {
	case v1alpha1.OpsWaitToBeDeleted:
		return 0
	case v1alpha1.OpsMaintaining:
		return 2
	default:
		return 1
	}
}

// descending takes 32 bits, and is lower for a higher n.
func descending(n int32) uint64 { return uint64(math.MaxInt32 - int64(n)) }

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
