package kubecache

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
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

// compactPod keeps whole a pod that may still have to be placed, or is being updated in place. Of any other it keeps the metadata without the
// run's description, the node, the ports, the phase and the containers' states, with the game's first. So a stored pod
// may be patched, but never written back.
func compactPod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || pod.Annotations[v1alpha1.AnnotationProvisional] != "" || pod.Annotations[agentpb.AnnotationReplacing] != "" {
		return
	}
	game := gameIndex(pod)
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
	if all := status.ContainerStatuses; game >= 0 {
		all[game].LastTerminationState = pod.Status.ContainerStatuses[game].LastTerminationState
		all[0], all[game] = all[game], all[0]
	}
	share.Value(&spec.Containers)
	share.Text(&pod.Namespace, &spec.NodeName)
	pod.Spec, pod.Status = spec, status
}

// GameStatus is the status of the game's container in a stored pod. It is empty until the kubelet reports one.
func GameStatus(pod *corev1.Pod) corev1.ContainerStatus {
	if i := gameIndex(pod); i >= 0 {
		return pod.Status.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{}
}

func gameIndex(pod *corev1.Pod) int {
	all := pod.Status.ContainerStatuses
	if len(all) < 2 || pod.Annotations[v1alpha1.AnnotationRunSpec] == "" {
		return min(len(all)-1, 0)
	}
	game := agentpb.RunOf(pod.Annotations).GetContainer()
	return slices.IndexFunc(all, func(c corev1.ContainerStatus) bool { return c.Name == game })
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
