package servers

import (
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/v1alpha1"
)

// Allocate commits a server that matches the request.
func Allocate(s *agentpb.Server, req *agentpb.AllocateRequest, now time.Time) {
	sessions := s.Sessions()
	match.Apply(s, req)
	stampAllocated(s, now)
	if s.Phase() == v1alpha1.Allocated {
		s.Allocation.Share(req, now)
	} else {
		enter(s, v1alpha1.Allocated, now)
		s.Allocation = &agentpb.Allocation{Id: req.GetAttempt(), At: now.UnixNano(), Claim: req.ArbitratedClaim()}
		if timeout := s.Directives.GetClaimTimeoutSeconds(); timeout > 0 {
			s.Allocation.ClaimDeadline = now.Add(time.Duration(timeout) * time.Second).UnixNano()
		}
	}
	if s.InUseWhile() != nil && s.Sessions() <= sessions {
		s.Allocation.AwaitedSince = now.UnixNano()
	}
}
