package simulation

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/integration/internal/controlplane"
)

// A lease expires if its pod waits too long for the scheduler, so a set must not run far ahead of that.
// No scheduler runs here, and the test binds the pods.
func TestASetWaitsForTheScheduler(t *testing.T) {
	const limit, batch = 256, 64
	c := newClusterOn(t, size{nodes: 2, servers: limit + 2*batch, sets: 1}, controlplane.Options{})
	c.createSets()

	api := c.kube.CoreV1().Pods(namespace)
	await := func(least int, each func(*corev1.Pod)) (count int) {
		eventually(t, 500*time.Millisecond, func() error {
			list, err := api.List(t.Context(), metav1.ListOptions{})
			check(t, err)
			if count = len(list.Items); count >= least {
				return nil
			}
			for i := range list.Items {
				each(&list.Items[i])
			}
			return fmt.Errorf("there are %d pods, and %d are wanted", count, least)
		})
		return count
	}
	leave := func(*corev1.Pod) {}
	waiting := await(limit, leave)
	for before := 0; waiting > before; { // until the set has stopped making pods
		time.Sleep(3 * time.Second)
		before, waiting = waiting, await(limit, leave)
	}
	if waiting >= limit+batch {
		t.Fatalf("%d pods wait for the scheduler", waiting)
	}

	await(c.servers, func(pod *corev1.Pod) {
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
			return
		}
		node := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
		// On a slow machine a lease expires, and its pod goes.
		if err := api.Bind(t.Context(), binding, metav1.CreateOptions{}); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			check(t, err)
		}
	})
}
