package chaos

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

func TestAnOldStatusOverwritesNoLaterRelease(t *testing.T) {
	at := time.Now().Add(-time.Hour)
	s := &servers{unanswered: map[string]bool{"t1": true}, matches: map[*match]bool{}, begun: map[string]time.Time{"earlier": at.Add(-time.Minute)}}
	for _, id := range []string{"later", ""} {
		m := &match{}
		m.op.ID = id
		s.open(m)
	}
	for released, want := range map[string]bool{"": true, "earlier": true, "later": false} {
		gs := &v1alpha1.GameServer{Status: v1alpha1.GameServerStatus{AllocationID: "empty", AllocatedTime: &metav1.Time{Time: at}}}
		gs.Annotations = map[string]string{ticketKey: "t1", v1alpha1.AnnotationRelease: released}
		if got := s.suspect(gs); got != want {
			t.Errorf("after a release of %q, suspect is %t", released, got)
		}
	}
}
