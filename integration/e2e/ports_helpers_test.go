//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

// portsFrom takes the demo set's port from one of the ranges in rig.TestValues.
func portsFrom(name string) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) { set.Spec.Ports[0].Range = name }
}

func portsStatic(port int32) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) {
		set.Spec.Ports[0].PortPolicy, set.Spec.Ports[0].HostPort = v1alpha1.Static, port
	}
}

func portsTemplate(edit func(*corev1.PodSpec)) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) { edit(&set.Spec.GameServerTemplate.Spec) }
}

func portsFirst(gs *v1alpha1.GameServer) int { return int(gs.Status.Ports[0].Port) }

// portsReach requires that the server itself answers at its first port.
func portsReach(e *rig.Env, gs *v1alpha1.GameServer) {
	e.T.Helper()
	if got := e.Play("udp", rig.ServerAddress(gs), "hello"); got.Name != gs.Name {
		e.T.Errorf("%s answered in place of %s", got.Name, gs.Name)
	}
}

// portsExpect waits until a server is Ready, and requires it to answer on the given port.
func portsExpect(e *rig.Env, name string, port int) *v1alpha1.GameServer {
	e.T.Helper()
	gs := e.WaitState(name, v1alpha1.Ready)
	if portsFirst(gs) != port {
		e.Fatalf("%s has port %d, want %d", name, portsFirst(gs), port)
	}
	portsReach(e, gs)
	return gs
}

// portsWinner waits until one of a set's two servers is Ready, and names it and the other.
func portsWinner(e *rig.Env, set string) (ready, other string) {
	e.T.Helper()
	e.Eventually("one of two servers to be Ready", func(context.Context) error {
		servers := e.Servers(set)
		i := slices.IndexFunc(servers, func(gs v1alpha1.GameServer) bool { return gs.Status.State == v1alpha1.Ready })
		if i < 0 || len(servers) != 2 {
			return fmt.Errorf("there are %d servers, or none is", len(servers))
		}
		ready, other = servers[i].Name, servers[1-i].Name
		return nil
	})
	return ready, other
}

// portsCondition waits until a set's condition is true with a reason, and with words in its message.
func portsCondition(e *rig.Env, set, kind string, reason reasons.Reason, words string) {
	e.T.Helper()
	e.WaitSet(set, fmt.Sprintf("%s is %s, saying %q", kind, reason, words), func(set *v1alpha1.GameServerSet) bool {
		c := meta.FindStatusCondition(set.Status.Conditions, kind)
		return c != nil && c.Status == metav1.ConditionTrue && c.Reason == string(reason) && strings.Contains(c.Message, words)
	})
}

func portsBlocked(e *rig.Env, set string, reason reasons.Reason, words string) {
	e.T.Helper()
	portsCondition(e, set, v1alpha1.ConditionPlacementBlocked, reason, words)
}

// portsState waits until a node's agent shows a port in a state, which may be "free".
func portsState(e *rig.Env, node string, port int, state string) (entry rig.Port) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("port %d on %s to be %s", port, node, state), func(ctx context.Context) error {
		list, err := e.AgentPorts(ctx, node)
		entry = rig.Port{State: "free"}
		if i := slices.IndexFunc(list, func(p rig.Port) bool { return p.Port == port }); i >= 0 {
			entry = list[i]
		}
		if err == nil && entry.State != state {
			return fmt.Errorf("it is %+v", entry)
		}
		return err
	})
	return entry
}

// portsLeases waits until the test's servers hold exactly so many ports on a node.
func portsLeases(e *rig.Env, node string, want int) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%d leased ports on %s", want, node), func(ctx context.Context) error {
		list, err := e.AgentPorts(ctx, node)
		list = slices.DeleteFunc(list, func(p rig.Port) bool { return !strings.HasPrefix(p.Server, e.Namespace+"/") })
		if err == nil && len(list) != want {
			return fmt.Errorf("they are %+v", list)
		}
		return err
	})
}

// portsPending waits until exactly so many pods of a set are unschedulable, and returns them.
func portsPending(e *rig.Env, set string, want int) (pods []corev1.Pod) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%d unschedulable pods of %s", want, set), func(ctx context.Context) error {
		list, err := e.Kube.CoreV1().Pods(e.Namespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelSet + "=" + set})
		if err != nil {
			return err
		}
		pods = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
		})
		if len(pods) != want {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	return pods
}

func portsHostPort(pod *corev1.Pod) int { return int(pod.Spec.Containers[0].Ports[0].HostPort) }

func portsNode(e *rig.Env, name string) *cluster.Node {
	e.T.Helper()
	node, err := e.Cluster.Node(name)
	e.Must(err)
	return node
}

// portsSleeper is a container that declares ports and opens none.
func portsSleeper(name string, ports ...corev1.ContainerPort) corev1.Container {
	return corev1.Container{Name: name, Image: cluster.BusyboxImage, Ports: ports}
}

// portsForeignPod creates a pod that is not Berth's on a node.
func portsForeignPod(e *rig.Env, namespace, name, node string, spec corev1.PodSpec) {
	e.T.Helper()
	spec.NodeName, spec.AutomountServiceAccountToken = node, new(false)
	_, err := e.Kube.CoreV1().Pods(namespace).Create(e.Ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	e.Must(err)
}
