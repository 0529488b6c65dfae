package kubecache

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Fate says whether a run's pod is known, and if so whether it is being deleted or will go with its GameServer.
func (c *Cluster) Fate(spec *agentpb.RunSpec) (known, deleted bool) {
	key := types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()}
	pod, gs := c.Pods.Get(key), c.Servers.Get(key)
	if pod == nil || pod.Labels[v1alpha1.LabelRun] != spec.GetRun() {
		return false, false
	}
	withOwner := gs != nil && gs.DeletionTimestamp != nil && metav1.IsControlledBy(pod, gs) && !slices.Contains(gs.Finalizers, metav1.FinalizerOrphanDependents)
	return true, pod.DeletionTimestamp != nil || withOwner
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
}
