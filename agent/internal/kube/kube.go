// Package kube watches the agent's own Node and pods. It never writes, and links only the core API group to stay small.
package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/v1alpha1"
)

// Sink receives what the watches see. The objects are trimmed, and must not be changed.
type Sink interface {
	SetNode(*corev1.Node)
	SetPod(*corev1.Pod)
	DropPod(*corev1.Pod)
	// PodsSynced follows the first full list. At any later time, list returns the pods that the watch holds.
	PodsSynced(list func() []*corev1.Pod)
	// SetPodCheck comes first. Its function asks the API server whether a pod is still in the version given.
	SetPodCheck(current func(context.Context, *corev1.Pod) (bool, error))
}

// Watch feeds sink until ctx ends.
func Watch(ctx context.Context, config *rest.Config, node string, sink Sink) error {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath, config.UserAgent = &corev1.SchemeGroupVersion, "/api", "berth-agent"
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return err
	}
	sink.SetPodCheck(func(ctx context.Context, pod *corev1.Pod) (bool, error) {
		var live corev1.Pod
		err := client.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Timeout(3 * time.Second).Do(ctx).Into(&live)
		return err == nil && live.ResourceVersion == pod.ResourceVersion, err
	})
	source := func(resource, field string) cache.ListerWatcher {
		return cache.NewFilteredListWatchFromClient(client, resource, metav1.NamespaceAll, func(o *metav1.ListOptions) {
			o.FieldSelector = fields.OneTermEqualSelector(field, node).String()
			// Version "0" allows a stale list, in which a running pod would look gone.
			if !o.Watch && o.ResourceVersion == "0" {
				o.ResourceVersion = ""
			}
		})
	}
	_, nodes := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source("nodes", "metadata.name"), ObjectType: &corev1.Node{}, Transform: trim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(o any) { sink.SetNode(o.(*corev1.Node)) },
			UpdateFunc: func(_, o any) { sink.SetNode(o.(*corev1.Node)) },
		},
	})
	store, pods := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source("pods", "spec.nodeName"), ObjectType: &corev1.Pod{}, Transform: trim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(o any) { sink.SetPod(o.(*corev1.Pod)) },
			UpdateFunc: func(before, after any) {
				old, pod := before.(*corev1.Pod), after.(*corev1.Pod)
				if old.UID != pod.UID { // a missed deletion: the name has a new owner
					sink.DropPod(old)
				}
				sink.SetPod(pod)
			},
			DeleteFunc: func(o any) {
				if tombstone, ok := o.(cache.DeletedFinalStateUnknown); ok {
					o = tombstone.Obj
				}
				if pod, ok := o.(*corev1.Pod); ok {
					sink.DropPod(pod)
				}
			},
		},
	})
	var group sync.WaitGroup
	group.Go(func() { nodes.RunWithContext(ctx) })
	group.Go(func() { pods.RunWithContext(ctx) })
	if cache.WaitForCacheSync(ctx.Done(), pods.HasSynced) {
		sink.PodsSynced(func() []*corev1.Pod {
			var list []*corev1.Pod
			for _, o := range store.List() {
				list = append(list, o.(*corev1.Pod))
			}
			return list
		})
	}
	group.Wait()
	return nil
}

// trim drops what the agent never reads, other pods' secrets in the environment among it.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion, DeletionTimestamp: o.DeletionTimestamp,
				Annotations: only(o.Annotations, v1alpha1.AnnotationDrain, v1alpha1.AnnotationDrainDeadline, v1alpha1.AnnotationPortRanges, v1alpha1.AnnotationAddress),
			},
			Spec:   corev1.NodeSpec{Unschedulable: o.Spec.Unschedulable, Taints: o.Spec.Taints},
			Status: corev1.NodeStatus{Addresses: o.Status.Addresses, Allocatable: o.Status.Allocatable},
		}, nil
	case *corev1.Pod:
		owner := metav1.GetControllerOfNoCopy(o)
		if o.ManagedFields, o.OwnerReferences = nil, nil; owner != nil {
			o.OwnerReferences = []metav1.OwnerReference{{UID: owner.UID, Controller: owner.Controller}}
		}
		o.Labels = only(o.Labels, v1alpha1.LabelRun)
		status := o.Annotations[v1alpha1.AnnotationStatus]
		o.Annotations = only(o.Annotations, v1alpha1.AnnotationRunSpec, v1alpha1.AnnotationMachine, v1alpha1.AnnotationProvisional, v1alpha1.AnnotationKilled)
		if status != "" {
			o.Annotations[v1alpha1.AnnotationStatus] = onlyAddress(status)
		}
		o.Spec.Volumes, o.Spec.Tolerations = nil, nil
		if a := o.Spec.Affinity; a != nil {
			o.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: a.PodAntiAffinity}
		}
		for _, list := range [][]corev1.Container{o.Spec.Containers, o.Spec.InitContainers} {
			for i, c := range list {
				list[i] = corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
				list[i].Env = ownAddress(c.Env, o.Spec.SchedulerName == v1alpha1.SchedulerName)
				if slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == v1alpha1.EnvRelayPeriod }) {
					list[i].Env = append(list[i].Env, corev1.EnvVar{Name: v1alpha1.EnvRelayPeriod})
				}
			}
		}
	}
	return object, nil
}

// ownAddress returns the variable with the address if Berth wrote it, between the names that show so. Berth's stands after
// the server's name and before its ports. A template's survives only in a pod that Berth did not bind, after the ports.
func ownAddress(env []corev1.EnvVar, boundByBerth bool) []corev1.EnvVar {
	i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == v1alpha1.EnvAddress })
	switch {
	case i < 1 || env[i-1].Name != v1alpha1.EnvName:
	case boundByBerth:
		return []corev1.EnvVar{{Name: v1alpha1.EnvName}, env[i]}
	case i+1 < len(env) && strings.HasPrefix(env[i+1].Name, v1alpha1.EnvPortPrefix):
		return []corev1.EnvVar{{Name: v1alpha1.EnvName}, env[i], {Name: env[i+1].Name}}
	}
	return nil
}

// onlyAddress cuts a pod's status, which can be large, down to what the adoption of a match needs.
func onlyAddress(status string) string {
	var kept struct {
		Address string `json:"address"`
	}
	_ = json.Unmarshal([]byte(status), &kept) // a spoiled one names none
	text, _ := json.Marshal(kept)             // a string always encodes
	return string(text)
}

func only(all map[string]string, keys ...string) map[string]string {
	kept := map[string]string{}
	for _, key := range keys {
		if value, ok := all[key]; ok {
			kept[key] = value
		}
	}
	return kept
}
