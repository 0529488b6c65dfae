package agentpb

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

// LastTaken is what a GameServer shows of the latest time that its server was taken: for a reservation its end, if it has one,
// and otherwise the time of the latest allocation.
func LastTaken(gs *v1alpha1.GameServer) int64 {
	switch status := &gs.Status; {
	case status.State != v1alpha1.Reserved:
		return LastAllocated(gs.Annotations)
	case status.ReservedUntil != nil:
		return status.ReservedUntil.UnixNano()
	}
	return 0
}

// TakenSince reports whether a caller or the game has taken the server again, within its present allocation, since its
// GameServer showed saw. Under inUseWhile a release waits for a caller, so none counts.
func (s *Server) TakenSince(saw int64) bool {
	if s.Phase() == v1alpha1.Reserved {
		return time.Unix(0, s.GetAllocation().GetReservedUntil()).Unix() != time.Unix(0, saw).Unix()
	}
	return s.InUseWhile() == nil && LastAllocated(s.GetAnnotations()) > max(saw, s.GetAllocation().GetAt())
}

// LastAllocated reads the time of the latest allocation from a server's annotations. It is 0 if there has been none.
func LastAllocated(annotations map[string]string) int64 {
	at, err := time.Parse(time.RFC3339Nano, annotations[v1alpha1.AnnotationLastAllocated])
	if err != nil {
		return 0
	}
	return at.UnixNano()
}
