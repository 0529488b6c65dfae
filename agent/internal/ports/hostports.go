package ports

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// HostPorts returns the ports that a pod takes on its node, whatever its phase.
//
// It is stricter than kube-scheduler in two ways. It counts every init container, not only native sidecars, since
// one on the host network binds its port while it runs. And an SCTP port takes its number in both TCP and UDP,
// so that the number is never shared.
func HostPorts(pod *corev1.Pod) []HostPort {
	var out []HostPort
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, p := range containers[i].Ports {
				hp := HostPort{Port: int(p.HostPort), Protocol: TCPUDP, IP: p.HostIP, HostNetwork: pod.Spec.HostNetwork}
				if hp.Port == 0 && hp.HostNetwork {
					hp.Port = int(p.ContainerPort)
				}
				switch p.Protocol {
				case "", corev1.ProtocolTCP:
					hp.Protocol = TCP
				case corev1.ProtocolUDP:
					hp.Protocol = UDP
				default:
				}
				if valid(hp.Port) && !slices.Contains(out, hp) {
					out = append(out, hp)
				}
			}
		}
	}
	return out
}
