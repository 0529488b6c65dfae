//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

// capacityBuffer makes a set keep one server free.
func capacityBuffer(maxReplicas int32) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) {
		set.Spec.Autoscaling = &v1alpha1.Autoscaling{BufferSize: intstr.FromInt32(1), MaxReplicas: maxReplicas}
	}
}

// The second container that capacitySidecar adds is the demo game too, on a port of its own.
const capacitySidecarName, capacitySidecarPort = "sidecar", "9000"

func capacitySidecar(args ...string) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) {
		pod := &set.Spec.GameServerTemplate.Spec
		pod.Containers = append(pod.Containers, corev1.Container{
			Name: capacitySidecarName, Image: images.DemoGame.Ref(), Args: append([]string{"-port=" + capacitySidecarPort}, args...),
		})
	}
}

// capacityServe requires that a caller gets a server of the set, and that its game answers.
func capacityServe(e *rig.Env, set string) *v1alpha1.GameServer {
	e.T.Helper()
	match := relMatch(e, set)
	portsReach(e, match)
	return match
}

// capacityWaitCause waits for a condition's status, and for each of the words in its reason or message.
func capacityWaitCause(e *rig.Env, name, kind string, holds bool, words ...string) {
	e.T.Helper()
	e.WaitSet(name, fmt.Sprintf("%s=%t, saying %q", kind, holds, words), func(set *v1alpha1.GameServerSet) bool {
		c := meta.FindStatusCondition(set.Status.Conditions, kind)
		return c != nil && (c.Status == metav1.ConditionTrue) == holds && operatorFinds(c.Reason+" "+c.Message, words...) == nil
	})
}

// capacityWaitEvent waits for an Event in the test's namespace that ok accepts.
func capacityWaitEvent(e *rig.Env, what string, ok func(corev1.Event) bool) {
	e.T.Helper()
	e.Eventually("an Event "+what, func(ctx context.Context) error {
		events, err := e.Kube.CoreV1().Events(e.Namespace).List(ctx, metav1.ListOptions{})
		if err == nil && !slices.ContainsFunc(events.Items, ok) {
			return fmt.Errorf("it is not among %d", len(events.Items))
		}
		return err
	})
}

// capacityWaitGone waits until kubectl get, with these arguments, finds nothing.
func capacityWaitGone(e *rig.Env, args ...string) {
	e.T.Helper()
	e.Eventually(fmt.Sprint(args, " to go"), func(context.Context) error {
		if left := e.Kubectl(append([]string{"get", "--ignore-not-found", "-o", "name"}, args...)...); left != "" {
			return fmt.Errorf("there is still %s", left)
		}
		return nil
	})
}

// capacityFleet is an Agones Fleet of one demo game. The arguments are further fields of its port and its pod.
func capacityFleet(port, pod string) string {
	return fmt.Sprintf(`
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: arena}
spec:
  replicas: 1
  template:
    spec:
      ports: [{name: game, containerPort: %d, protocol: TCPUDP, %s}]
      health: {disabled: true}
      template:
        spec:
          terminationGracePeriodSeconds: 1
          containers: [{name: game, image: %q, args: [-sdk]}]
          %s
`, rig.GamePort, port, images.DemoGame.Ref(), pod)
}
