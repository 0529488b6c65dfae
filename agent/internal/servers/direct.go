package servers

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

// Direct replaces a server's directives.
func Direct(s *agentpb.Server, d *agentpb.Directives, now time.Time) {
	d = proto.CloneOf(d)
	if s.Directives == nil { // an adopted pod, whose restarts so far only the GameServer knows
		recall(s, d, now)
		s.Restarts += d.GetRestarts()
	}
	if is, was := d.GetInUseWhile(), s.Directives.GetInUseWhile(); s.Allocation != nil && (is.GetCounter() != was.GetCounter() || is.GetList() != was.GetList()) {
		// What has been learnt of the sessions holds only for the rule that it was learnt under.
		s.Allocation.EndsWhenEmpty = false
		s.Recounted()
	}
	followClaimTimeout(s.Allocation, s.Directives.GetClaimTimeoutSeconds(), d.GetClaimTimeoutSeconds())
	d.Remembered = nil
	s.Directives = d
	s.Qualities = slices.DeleteFunc(s.Qualities, func(q *agentpb.Quality) bool {
		return !slices.ContainsFunc(d.GetProbes(), func(p *agentpb.Probe) bool { return p.GetName() == q.GetName() })
	})
}

// followClaimTimeout gives a match that is under way a longer timeout, or none, and never a shorter.
func followClaimTimeout(a *agentpb.Allocation, was, is int32) {
	switch {
	case a.GetClaimDeadline() == 0:
	case is == 0:
		a.ClaimDeadline, a.Overdue = 0, false
	case is > was:
		a.ClaimDeadline = max(a.ClaimDeadline, a.At+int64(is)*int64(time.Second))
	}
}

// RemoveMetadata removes labels and annotations that the run has gathered.
func RemoveMetadata(s *agentpb.Server, labels, annotations []string) {
	for _, key := range labels {
		delete(s.Labels, key)
	}
	for _, key := range annotations {
		delete(s.Annotations, key)
	}
}
