package status

import (
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// release is the GameServer's release as its agent is told it. saw is set only while it names the present allocation,
// or each later one would cost a directive.
func release(s classify.Server) (id string, saw int64) {
	id = s.GS.Annotations[v1alpha1.AnnotationRelease]
	if id == "" || id != s.Record.AllocationID() {
		return id, 0
	}
	if saw = agentpb.LastTaken(s.GS); s.Record.TakenSince(saw) {
		return "", 0
	}
	return id, saw
}

// dropOvertakenRelease must come before the record is copied. The write that shows a later join then also takes the release
// away, so a GameServer never has a release beside a join that it did not show when that was written.
func dropOvertakenRelease(s classify.Server) {
	if id, _ := release(s); id != s.GS.Annotations[v1alpha1.AnnotationRelease] {
		delete(s.GS.Annotations, v1alpha1.AnnotationRelease)
	}
}

// showReserve lets a release's author, and the release, tell one Reserve from the next.
func showReserve(s classify.Server) {
	delete(s.GS.Annotations, agentpb.AnnotationLastReserved)
	if at := s.Record.GetAllocation().GetReservedAt(); at != 0 {
		s.GS.Annotations[agentpb.AnnotationLastReserved] = time.Unix(0, at).UTC().Format(time.RFC3339Nano)
	}
}
