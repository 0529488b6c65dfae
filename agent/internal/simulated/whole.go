package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"

	"berth.dev/berth/agent/internal/daemon"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/api/v1alpha1"
)

// matches counts the games that were told of an allocation and have ended.
var matches atomic.Int64

// startWhole registers each node with the API server, and runs on it all that a real node's agent runs.
func startWhole(ctx context.Context, group *errgroup.Group, nodes []*fakenode.Node, keys string) error {
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	own := rest.CopyConfig(config)
	own.QPS, own.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := typedcorev1.NewForConfig(own)
	if err != nil {
		return err
	}
	k := &kubelets{client: client, nodes: map[string]*fakenode.Node{}}
	for _, n := range nodes {
		if _, err := client.Nodes().Create(ctx, n.Object(), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("registering %s: %w", n.Name, err)
		}
		k.nodes[n.Name] = n
		group.Go(func() error {
			return daemon.Run(ctx, daemon.Config{
				Core: n.CoreConfig(), IP: n.IP, GossipPort: gossipPort, RPCPort: rpcPort, MetricsPort: metricsPort, DebugPort: debugPort,
				KeysDir: keys, StateDir: n.Dir, Kubernetes: config,
			})
		})
	}
	group.Go(func() error { k.run(ctx); return nil })
	return nil
}

// kubelets does the work of every node's kubelet from one watch. A pod starts at once, with one write of its status.
type kubelets struct {
	client *typedcorev1.CoreV1Client
	nodes  map[string]*fakenode.Node // by name
	pods   cache.Store
	queue  workqueue.TypedRateLimitingInterface[types.NamespacedName]
	ends   sync.Map // the time.Time at which each match ends, by its pod's UID
}

func (k *kubelets) run(ctx context.Context) {
	k.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](20*time.Millisecond, time.Second))
	changed := func(o any) { k.queue.Add(keyOf(o.(*corev1.Pod))) }
	var informer cache.Controller
	k.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.client.RESTClient(), "pods", metav1.NamespaceAll, fields.OneTermNotEqualSelector("spec.nodeName", "")),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, o any) { changed(o) }},
	})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for key, stopped := k.queue.Get(); !stopped; key, stopped = k.queue.Get() {
				if err := k.sync(ctx, key); err != nil && !apierrors.IsNotFound(err) {
					k.queue.AddRateLimited(key)
				} else {
					k.queue.Forget(key)
				}
				k.queue.Done(key)
			}
		})
	}
	informer.RunWithContext(ctx)
	k.queue.ShutDown()
	group.Wait()
}

func (k *kubelets) sync(ctx context.Context, key types.NamespacedName) error {
	found, exists, err := k.pods.GetByKey(key.String())
	if !exists {
		return err
	}
	pod := found.(*corev1.Pod)
	n, pods := k.nodes[pod.Spec.NodeName], k.client.Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		n.Unlist(pod)
		k.ends.Delete(pod.UID)
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	case pod.Status.Phase == corev1.PodPending:
		pod = pod.DeepCopy()
		n.Start(pod)
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	case pod.Status.Phase == corev1.PodSucceeded:
		n.Unlist(pod)
		k.ends.Delete(pod.UID)
	case matchTime.get() > 0 && pod.Labels[v1alpha1.LabelInUse] != "":
		end, _ := k.ends.LoadOrStore(pod.UID, time.Now().Add(matchTime.get()))
		if wait := time.Until(end.(time.Time)); wait > 0 {
			k.queue.AddAfter(key, wait)
			return nil
		}
		pod = pod.DeepCopy()
		fakenode.Finish(pod)
		// The write is conditional on the pod's version, so a match is counted once.
		if _, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err == nil {
			matches.Add(1)
		}
	}
	return err
}

func keyOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
