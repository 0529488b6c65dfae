package status

import (
	"strings"
	"testing"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func probeSays(state v1alpha1.OpsState, result string) step {
	return func(s *scene) {
		s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q", Actions: []v1alpha1.QualityAction{{State: true, OpsState: state}}}}
		s.Record.Qualities = []*agentpb.Quality{{Name: "q", Ok: true, Result: result}}
	}
}

func TestAVaryingResultUnprotectsNoMatch(t *testing.T) {
	s := play(t, probeSays(v1alpha1.OpsNone, "up 1s"), ops(v1alpha1.OpsAllocated), probeSays(v1alpha1.OpsNone, "up 4s"))
	if got := s.GS.Spec.OpsState; got != v1alpha1.OpsAllocated {
		t.Errorf("opsState became %s", got)
	}
}

func TestEscapedMetadataStillFitsAPod(t *testing.T) {
	server := &agentpb.Server{State: string(v1alpha1.Allocated), Annotations: map[string]string{"map": strings.Repeat("<", 60<<10)}}
	_, annotations := PodMetadata(server, true, nil)
	if text := annotations[v1alpha1.AnnotationStatus]; len(text) > maxPodStatus || !strings.Contains(text, `"Allocated"`) {
		t.Errorf("the annotation has %d bytes: %.80s", len(text), text)
	}
}

func TestAPodSaysThatItsMetadataIsLeftOut(t *testing.T) {
	for size, want := range map[int]bool{160 << 10: false, maxPodStatus: true} {
		_, annotations := PodMetadata(&agentpb.Server{Annotations: map[string]string{"map": strings.Repeat("a", size)}}, true, nil)
		text := annotations[v1alpha1.AnnotationStatus]
		if strings.Contains(text, `"metadataOmitted":true`) != want || strings.Contains(text, `"map"`) == want {
			t.Errorf("with %d bytes: %.80s", size, text)
		}
	}
}

func TestPodMetadataExposesNoMatch(t *testing.T) {
	spec := &v1alpha1.ServerSpec{}
	spec.GameServerTemplate.Metadata.Annotations = map[string]string{SafeToEvict: "false"}
	spec.GameServerTemplate.PodMetadata.Annotations = map[string]string{SafeToEvict: "true", DoNotDisrupt: "false"}
	for inUse, want := range map[bool]string{false: "true false", true: "false true"} {
		if _, got := PodMetadata(&agentpb.Server{}, inUse, spec); got[SafeToEvict]+" "+got[DoNotDisrupt] != want {
			t.Errorf("in use %v: got %v", inUse, got)
		}
	}
}
