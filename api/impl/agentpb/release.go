package agentpb

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

// ReleaseOvertaken reports whether a caller or the game took the server again after its release was written, and so
// counts on a match that the release's author had not seen. Under inUseWhile a release waits for such a caller instead.
func (s *Server) ReleaseOvertaken() bool {
	d, a := s.GetDirectives(), s.GetAllocation()
	written := d.GetReleaseWrittenAt() + int64(time.Second) // which is cut to the second
	return d.GetReleaseWrittenAt() != 0 && s.AllocationID() == d.GetRelease() && s.InUseWhile() == nil && s.GetHandedOutAt() > max(written, a.GetAt())
}

// LastAllocated reads the time of the latest allocation from a server's annotations. It is 0 if there has been none.
func LastAllocated(annotations map[string]string) int64 {
	at, err := time.Parse(time.RFC3339Nano, annotations[v1alpha1.AnnotationLastAllocated])
	if err != nil {
		return 0
	}
	return at.UnixNano()
}
