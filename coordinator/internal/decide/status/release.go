package status

import (
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// releaseWrittenAt reads what the cache keeps of a GameServer's managed fields. It is 0 if that is unknown.
func releaseWrittenAt(gs *v1alpha1.GameServer) int64 {
	for _, entry := range gs.ManagedFields {
		if entry.Manager == v1alpha1.AnnotationRelease {
			return entry.Time.UnixNano()
		}
	}
	return 0
}

// dropOvertakenRelease takes away a release that the agent will never carry out, so that it can be written again.
func dropOvertakenRelease(s classify.Server) {
	d := s.Record.GetDirectives()
	if s.Record.ReleaseOvertaken() && d.GetRelease() == s.GS.Annotations[v1alpha1.AnnotationRelease] && d.GetReleaseWrittenAt() == releaseWrittenAt(s.GS) {
		delete(s.GS.Annotations, v1alpha1.AnnotationRelease)
	}
}
