package status

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

func TestOnlyAnOvertakenReleaseIsDropped(t *testing.T) {
	release := func(s *scene) {
		s.GS.Annotations[v1alpha1.AnnotationRelease] = s.Record.AllocationID()
		s.GS.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: v1alpha1.AnnotationRelease, Time: new(metav1.NewTime(s.now))}}
	}
	join := func(s *scene) { s.now = s.now.Add(time.Minute); s.Record.HandedOutAt = s.now.UnixNano() }
	for name, test := range map[string]struct {
		steps []step
		kept  bool
	}{
		"a join before it":                {[]step{allocate, join, release, obeyed}, true},
		"a join after it":                 {[]step{allocate, release, join, obeyed}, false},
		"written again, and not yet told": {[]step{allocate, release, join, obeyed, release}, true},
	} {
		if _, kept := play(t, test.steps...).GS.Annotations[v1alpha1.AnnotationRelease]; kept != test.kept {
			t.Errorf("%s: the release is kept: %v", name, kept)
		}
	}
}
