package status

import (
	"testing"

	"berth.dev/berth/api/v1alpha1"
)

func TestSelectorsSeeOnlyBerthsWordOnARevision(t *testing.T) {
	s := play(t, func(s *scene) {
		s.Pod.Labels[v1alpha1.LabelRevision] = "one"
		s.GS.Labels[v1alpha1.LabelRevision], s.GS.Labels[v1alpha1.LabelOutdated] = "forged", "true"
	})
	for outdated, want := range map[bool]string{false: "", true: "true"} {
		s.w.Outdated = outdated
		if got := Directives(s.Server, s.w).GetLabels(); got[v1alpha1.LabelRevision] != "one" || got[v1alpha1.LabelOutdated] != want {
			t.Errorf("outdated %v: %v", outdated, got)
		}
	}
}

func TestInUseWhileOutlivesTheSet(t *testing.T) {
	s := play(t, func(s *scene) { s.Set.Spec.InUseWhile = &v1alpha1.InUseWhile{List: "players", ArrivalSeconds: 9} })
	s.Record.Directives, s.Set = Directives(s.Server, s.w), nil
	if w := Directives(s.Server, s.w).GetInUseWhile(); w.GetList() != "players" || w.GetArrivalSeconds() != 9 {
		t.Errorf("got %v", w)
	}
}

func TestAFileGameIsConfirmedOnlyOnceItHasItsFile(t *testing.T) {
	s := play(t, func(s *scene) { s.w.Spec.SDK = v1alpha1.SDKFile })
	for _, has := range []bool{false, true} {
		if s.Record.HasStatusFile = has; (Directives(s.Server, s.w) != nil) != has {
			t.Errorf("with a file %v: %v", has, Directives(s.Server, s.w))
		}
	}
}
