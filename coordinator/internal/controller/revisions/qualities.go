package revisions

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

// maxQualities keeps a revision's annotations under Kubernetes's limit of 256 KiB.
const maxQualities = 192 << 10

// Qualities returns, for a revision whose Spec is known, those that the set had when it was last its present one. A probe
// that was written for a later game could fail on this one, and so end its match.
func (s *Store) Qualities(revision string) []v1alpha1.ServiceQuality {
	stored, _ := s.qualities.Load(revision)
	qualities, _ := stored.([]v1alpha1.ServiceQuality)
	return qualities
}

func (s *Store) addQualities(revision string, qualities []v1alpha1.ServiceQuality) {
	if was, _ := s.qualities.Swap(revision, qualities); !equality.Semantic.DeepEqual(was, qualities) {
		s.kept = nil // so that Keep stores them
	}
}

// readQualities gives a revision that has none stored those of the set, which its servers have had so far.
func (s *Store) readQualities(set *v1alpha1.GameServerSet, revision string, r *appsv1.ControllerRevision) {
	var qualities []v1alpha1.ServiceQuality
	if json.Unmarshal([]byte(r.Annotations[v1alpha1.AnnotationServiceQualities]), &qualities) != nil {
		qualities = set.Spec.ServiceQualities
	}
	s.qualities.LoadOrStore(revision, qualities)
}

func (s *Store) writeQualities(revision string, r *appsv1.ControllerRevision) (changed bool) {
	qualities, known := s.qualities.Load(revision)
	text, _ := json.Marshal(qualities) // API types always encode
	if len(text) > maxQualities {
		text = nil
	}
	if changed = known && r.Annotations[v1alpha1.AnnotationServiceQualities] != string(text); changed {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.AnnotationServiceQualities, string(text))
	}
	return changed
}
