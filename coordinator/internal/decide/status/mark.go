package status

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// AnnotationMarked is on a pod whose GameServer has opsState Allocated, so that an orphaned pod's next GameServer gets that too.
const AnnotationMarked = "berth.dev/marked"

// byPerson is that annotation's value unless a probe set the opsState. It is then status.opsStateAuthor.
const byPerson = "true"

// Marked is the value of AnnotationMarked, or empty.
func Marked(s classify.Server) string {
	switch probe, beneath := agentpb.Beneath(s.GS); {
	case beneath == v1alpha1.OpsAllocated:
		return authorOf(probe, beneath)
	case s.GS.Spec.OpsState != v1alpha1.OpsAllocated:
		return ""
	case s.OpsStateByProbe():
		return s.GS.Status.OpsStateAuthor
	}
	return byPerson
}

// InheritMark marks a new GameServer if the pod of its name is an orphan that was marked.
func InheritMark(gs *v1alpha1.GameServer, pod *corev1.Pod) {
	mark := pod.Annotations[AnnotationMarked]
	if mark == "" || pod.DeletionTimestamp != nil || metav1.GetControllerOfNoCopy(pod) != nil {
		return
	}
	if gs.Spec.OpsState = v1alpha1.OpsAllocated; mark != byPerson {
		gs.Status.OpsStateAuthor = mark
	}
}
