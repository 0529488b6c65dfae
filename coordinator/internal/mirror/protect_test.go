package mirror

import (
	"strings"
	"testing"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func probeSays(state v1alpha1.OpsState, result string) step {
	return func(s *scene) {
		s.w.Set.ServiceQualities = []v1alpha1.ServiceQuality{{Name: "q", Actions: []v1alpha1.QualityAction{{State: true, OpsState: state}}}}
		s.Server.Qualities = []*agentpb.Quality{{Name: "q", Ok: true, Result: result}}
	}
}

func TestAVaryingResultUnprotectsNoMatch(t *testing.T) {
	s := play(t, probeSays(v1alpha1.OpsNone, "up 1s"), ops(v1alpha1.OpsAllocated), probeSays(v1alpha1.OpsNone, "up 4s"))
	if got := s.GS.Spec.OpsState; got != v1alpha1.OpsAllocated {
		t.Errorf("opsState became %s", got)
	}
}

func TestAProbeSpendsOnlyAServerThatHadAMatch(t *testing.T) {
	idle := probeSays(v1alpha1.OpsWaitToBeDeleted, "")
	used := func(s *scene) { s.Server.WasUsed = true }
	if play(t, idle).Spent() {
		t.Error("a new server is spent, and so would each of its successors be")
	}
	if !play(t, used, idle).Spent() || !play(t, ops(v1alpha1.OpsWaitToBeDeleted)).Spent() {
		t.Error("a used server, or one that a person marked, is not spent")
	}
}

func TestEscapedMetadataStillFitsAPod(t *testing.T) {
	server := &agentpb.Server{State: string(v1alpha1.Allocated), Annotations: map[string]string{"map": strings.Repeat("<", 60<<10)}}
	_, annotations := PodMetadata(server, true, nil)
	if text := annotations[v1alpha1.AnnotationStatus]; len(text) > maxPodStatus || !strings.Contains(text, `"Allocated"`) {
		t.Errorf("the annotation has %d bytes: %.80s", len(text), text)
	}
}
