package agentpb

import "time"

// evictionTime is the API server's limit on a request. An eviction that has not deleted its pod by then never will.
const evictionTime = time.Minute

// EvictionLeft is for how much longer an eviction that was allowed may still delete the server's pod.
func (s *Server) EvictionLeft(now time.Time) time.Duration {
	if s.GetEvictedAt() == 0 {
		return 0
	}
	return max(0, time.Unix(0, s.GetEvictedAt()).Add(evictionTime).Sub(now))
}
