package kubecache

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/share"
)

// compact shrinks an object that nobody else holds yet. It is safe to repeat.
func compact(object any) (any, error) {
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	switch o := object.(type) {
	case *corev1.Node:
		o.Status.Images = nil
	case *corev1.Pod:
		compactPod(o)
	case *v1alpha1.GameServer:
		compactServer(o)
	}
	return object, nil
}

// compactPod keeps whole a pod that may still have to be placed. Of any other it keeps the metadata without the
// run's description, the node, the ports, the phase and the containers' states. So a stored pod may be patched,
// but never written back.
func compactPod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || pod.Annotations[v1alpha1.AnnotationProvisional] != "" {
		return
	}
	pod.Labels, pod.Annotations = share.Keys(pod.Labels, ""), share.Keys(pod.Annotations, v1alpha1.AnnotationRunSpec)
	spec, status := corev1.PodSpec{NodeName: pod.Spec.NodeName}, corev1.PodStatus{Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message}
	for _, c := range pod.Spec.Containers {
		if len(c.Ports) > 0 {
			spec.Containers = append(spec.Containers, corev1.Container{Name: c.Name, Ports: c.Ports})
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, ContainerID: c.ContainerID, State: c.State})
	}
	share.Value(&spec.Containers)
	share.Text(&pod.Namespace, &spec.NodeName)
	pod.Spec, pod.Status = spec, status
}

// compactServer drops nothing, since a GameServer is written back whole.
func compactServer(gs *v1alpha1.GameServer) {
	status := &gs.Status
	share.Value(&gs.Labels)
	share.Value(&gs.OwnerReferences)
	share.Value(&status.Counters)
	share.Value(&status.Lists)
	share.Value(&status.Ports)
	share.Value(&status.Conditions)
	share.Text(&gs.Namespace, &status.Revision, &status.NodeName, &status.Address)
}
