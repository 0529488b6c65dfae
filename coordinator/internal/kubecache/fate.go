package kubecache

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Fate says whether a run's pod is known, and if so whether it is being deleted or will go with its GameServer or namespace.
func (c *Cluster) Fate(spec *agentpb.RunSpec) (known, deleted bool) {
	key := types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()}
	pod := c.Pods.Get(key)
	if pod == nil || pod.Labels[v1alpha1.LabelRun] != spec.GetRun() {
		return false, false
	}
	return true, Deleted(pod, c.Servers.Get(key)) || c.Terminating.Get(types.NamespacedName{Name: key.Namespace}) != nil
}

// Deleted reports whether a pod is being deleted, or will go with a GameServer, which may be nil.
func Deleted(pod *corev1.Pod, gs *v1alpha1.GameServer) bool {
	return pod.DeletionTimestamp != nil ||
		gs != nil && gs.DeletionTimestamp != nil && metav1.IsControlledBy(pod, gs) && !slices.Contains(gs.Finalizers, metav1.FinalizerOrphanDependents)
}

// OnFate registers, before any use, a function to hear of each run whose Fate may have changed.
func (c *Cluster) OnFate(listener func(namespace, name, run string)) {
	tell := func(pod *corev1.Pod) { listener(pod.Namespace, pod.Name, pod.Labels[v1alpha1.LabelRun]) }
	c.Pods.OnChange(tell)
	c.Servers.OnChange(func(gs *v1alpha1.GameServer) {
		if pod := c.Pods.Get(Key(gs)); pod != nil && gs.DeletionTimestamp != nil {
			tell(pod)
		}
	})
	c.Terminating.OnChange(func(namespace *corev1.Namespace) {
		for _, pod := range c.Pods.List() {
			if pod.Namespace == namespace.Name {
				tell(pod)
			}
		}
	})
}
