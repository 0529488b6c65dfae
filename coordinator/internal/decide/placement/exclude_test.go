package placement

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyNeededNodesAreNamed(t *testing.T) {
	var nodes []Node
	for _, name := range []string{"agentless", "draining", "full", "game", "socket", "tainted", "unselected"} {
		n := node(name, "f", 0)
		n.Node.Labels = map[string]string{"pool": "games"}
		switch name {
		case "agentless":
			n.Live = false
		case "draining":
			n.State.Closed, n.State.Requested = "drain requested", map[string]int64{"cpu": 4000}
		case "full":
			n.State.Requested = map[string]int64{"cpu": 3500}
		case "tainted":
			n.Live, n.Node.Spec.Taints = false, []corev1.Taint{{Key: "control", Effect: corev1.TaintEffectNoSchedule}}
		case "unselected":
			n.Live, n.Node.Labels = false, nil
		}
		nodes = append(nodes, n)
	}
	game := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}, Spec: corev1.PodSpec{
		NodeName: "game", Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 7000, Protocol: corev1.ProtocolUDP}}}},
	}}
	check := func(want ...string) {
		t.Helper()
		run := runOf(static(7000))
		x := NewExclusions(nodes, []*corev1.Pod{game}, &corev1.PodSpec{NodeSelector: map[string]string{"pool": "games"}})
		if got := x.Needed(run, Cannot(nodes, run)); !slices.Equal(got, want) {
			t.Errorf("the pod names %v, want %v", got, want)
		}
	}
	check("agentless", "draining", "game", "socket")
	nodes[0].Node.Labels[karpenterLabel] = "default"
	check("agentless", "draining", "socket")
	game.Status.Phase = corev1.PodSucceeded
	check("agentless", "draining", "game", "socket")
}
