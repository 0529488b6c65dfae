package agentpb

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

// JoinedSince reports whether a caller or the game has taken the server again, within its present allocation and after the
// time that a release's author saw. Under inUseWhile a release waits for such a caller, so none counts.
func (s *Server) JoinedSince(saw int64) bool {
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
