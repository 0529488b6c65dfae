package revisions

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

// maxQualities keeps a revision's annotations under Kubernetes's limit of 256 KiB.
const maxQualities = 192 << 10

// Qualities returns, for a revision whose Spec is known, those that the set had when it was last its present one. A probe
// that was written for a later game could fail on this one, and so end its match.
func (s *Store) Qualities(revision string) []v1alpha1.ServiceQuality {
	known, _ := s.load(revision)
	return known.qualities
}

// readQualities gives a revision that has none stored those of the set, which its servers have had so far.
func readQualities(set *v1alpha1.GameServerSet, r *appsv1.ControllerRevision) (qualities []v1alpha1.ServiceQuality) {
	if json.Unmarshal([]byte(r.Annotations[v1alpha1.AnnotationServiceQualities]), &qualities) != nil {
		return set.Spec.ServiceQualities
	}
	return qualities
}

func (s *Store) writeQualities(revision string, r *appsv1.ControllerRevision) (changed bool) {
	known, _ := s.load(revision)
	text, _ := json.Marshal(known.qualities) // API types always encode
	if len(text) > maxQualities {
		text = nil
	}
	if changed = known.spec != nil && r.Annotations[v1alpha1.AnnotationServiceQualities] != string(text); changed {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.AnnotationServiceQualities, string(text))
	}
	return changed
}
