package agentpb

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

// AnnotationLastReserved on a GameServer is the RFC 3339 time of its game's latest Reserve, within the present allocation.
const AnnotationLastReserved = "berth.dev/last-reserved"

// LastTaken is what a GameServer shows of the latest time that its server was allocated or reserved.
func LastTaken(gs *v1alpha1.GameServer) int64 {
	return max(LastAllocated(gs.Annotations), nanos(gs.Annotations[AnnotationLastReserved]))
}

// TakenSince reports whether a caller or the game has taken the server again, within its present allocation, since its
// GameServer showed saw. Under inUseWhile a release waits for a caller, so none counts.
func (s *Server) TakenSince(saw int64) bool {
	saw = max(saw, s.GetAllocation().GetAt())
	return s.GetAllocation().GetReservedAt() > saw || s.InUseWhile() == nil && LastAllocated(s.GetAnnotations()) > saw
}

// Released reports whether the directives release the present allocation, and nothing has overtaken that.
func (s *Server) Released() bool {
	d := s.GetDirectives()
	return d.GetRelease() != "" && d.GetRelease() == s.GetAllocation().GetId() && !s.TakenSince(d.GetReleaseSaw())
}

// LastAllocated reads the time of the latest allocation from a server's annotations. It is 0 if there has been none.
func LastAllocated(annotations map[string]string) int64 {
	return nanos(annotations[v1alpha1.AnnotationLastAllocated])
}

func nanos(text string) int64 {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return 0
	}
	return at.UnixNano()
}
