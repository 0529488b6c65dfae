package status

import (
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

func awaitsRelease(s classify.Server) bool {
	id := s.Record.AllocationID()
	return id != "" && id == s.GS.Annotations[v1alpha1.AnnotationRelease]
}

// releaseSaw is the latest allocation that a waiting release covers.
func releaseSaw(s classify.Server) int64 {
	if !awaitsRelease(s) {
		return 0
	}
	return agentpb.LastAllocated(s.GS.Annotations)
}

// dropOvertakenRelease must come before applyMetadata. The write that shows a later join then also takes the release away,
// so a GameServer never has a release beside a join that it did not show when that was written.
func dropOvertakenRelease(s classify.Server) {
	if awaitsRelease(s) && s.Record.JoinedSince(releaseSaw(s)) {
		delete(s.GS.Annotations, v1alpha1.AnnotationRelease)
	}
}
