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
	pod := c.Pods.Get(types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()})
	if pod == nil || pod.Labels[v1alpha1.LabelRun] != spec.GetRun() {
		return false, false
	}
	deleted, owner := c.Deletion(pod)
	return true, deleted || owner != ""
}

// Deletion says whether a pod or its namespace is being deleted, and names its GameServer if the pod is about to go with that.
func (c *Cluster) Deletion(pod *corev1.Pod) (deleted bool, owner types.UID) {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && (c.Servers.Gone(ref.UID) || c.ending(c.Servers.Get(Key(pod)), ref.UID)) {
		owner = ref.UID
	}
	// A younger pod is in a new namespace of the same name.
	namespace := c.Terminating.Get(types.NamespacedName{Name: pod.Namespace})
	return pod.DeletionTimestamp != nil || namespace != nil && !namespace.DeletionTimestamp.Before(&pod.CreationTimestamp), owner
}

func (c *Cluster) ending(gs *v1alpha1.GameServer, uid types.UID) bool {
	if gs == nil || gs.UID != uid {
		return false
	}
	if gs.DeletionTimestamp != nil {
		return !slices.Contains(gs.Finalizers, metav1.FinalizerOrphanDependents)
	}
	return c.Condemned != nil && c.Condemned(gs)
}

// OnFate registers, before any use, a function to hear of each run whose Fate may have changed.
func (c *Cluster) OnFate(listener func(namespace, name, run string)) {
	tell := func(pod *corev1.Pod) { listener(pod.Namespace, pod.Name, pod.Labels[v1alpha1.LabelRun]) }
	c.Pods.OnChange(tell)
	c.Servers.OnChange(func(gs *v1alpha1.GameServer) {
		if pod := c.Pods.Get(Key(gs)); pod != nil && (c.Servers.Gone(gs.UID) || gs.DeletionTimestamp != nil || c.ending(gs, gs.UID)) {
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
