package fakenode

import (
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// RunPod makes and starts the pod of a leased run, in place of a coordinator. The pod's UID is the run's token.
func (n *Node) RunPod(spec *agentpb.RunSpec) *corev1.Pod {
	game := corev1.Container{Name: spec.GetContainer()}
	for _, p := range spec.GetPorts() {
		game.Ports = append(game.Ports, corev1.ContainerPort{HostPort: p.GetHostPort(), ContainerPort: p.GetContainerPort(), Protocol: corev1.ProtocolUDP})
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: spec.GetNamespace(), Name: spec.GetName(), UID: types.UID(spec.GetRun()),
			Labels:      map[string]string{v1alpha1.LabelRun: spec.GetRun()},
			Annotations: map[string]string{v1alpha1.AnnotationRunSpec: protojson.Format(spec)},
		},
		Spec: corev1.PodSpec{NodeName: n.Name, Containers: []corev1.Container{game}},
	}
	n.Start(pod)
	return pod
}

// Start lists a pod, and gives it the status of one whose containers all run and are ready.
func (n *Node) Start(pod *corev1.Pod) {
	n.setListed(pod, true)
	now, status := metav1.Now(), &pod.Status
	// Nothing dials a pod, so it can have its node's address.
	status.Phase, status.StartTime, status.HostIP, status.PodIP = corev1.PodRunning, &now, n.IP.String(), n.IP.String()
	status.HostIPs, status.PodIPs = []corev1.HostIP{{IP: status.HostIP}}, []corev1.PodIP{{IP: status.PodIP}}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ContainerID: "simulated://" + string(pod.UID) + "/" + c.Name, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
}

// Finish gives a started pod the status of one whose containers have exited with code 0.
func Finish(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodSucceeded
	for i, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.ContainersReady {
			pod.Status.Conditions[i].Status = corev1.ConditionFalse
		}
	}
	for i := range pod.Status.ContainerStatuses {
		c := &pod.Status.ContainerStatuses[i]
		c.Ready, c.Started = false, new(false)
		c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			Reason: "Completed", StartedAt: c.State.Running.StartedAt, FinishedAt: metav1.Now(), ContainerID: c.ContainerID,
		}}
	}
}
