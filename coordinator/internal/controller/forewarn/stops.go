package forewarn

import (
	"context"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

var containerPath = regexp.MustCompile(`^spec\.(?:initC|c)ontainers\{([a-z0-9-]{1,63})\}$`)

// followStops reads the kubelets' Killing Events until ctx ends. While a container that has failed a probe is given its
// grace period, nothing else shows that it is being stopped.
func (c *Controller) followStops(ctx context.Context) {
	failing := false
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := c.watchStops(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			c.log.Warn("a game that the kubelet is stopping may be handed out", "error", err)
		}
		failing = err != nil
	}, time.Second)
}

// watchStops has no informer, which would keep the Events of every pod that was deleted in the last hour.
func (c *Controller) watchStops(ctx context.Context) error {
	const killing = "reason=Killing"
	events := c.Cluster.Kube.CoreV1().Events(metav1.NamespaceAll)
	var page *corev1.EventList
	for options := (metav1.ListOptions{FieldSelector: killing, Limit: 500}); page == nil || page.Continue != ""; options.Continue = page.Continue {
		var err error
		if page, err = events.List(ctx, options); err != nil {
			return fmt.Errorf("listing Events: %w", err)
		}
		for i := range page.Items {
			c.noteStop(&page.Items[i])
		}
	}
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, page.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = killing
			return events.Watch(ctx, options)
		},
	})
	if err != nil {
		return fmt.Errorf("watching Events: %w", err)
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if event, ok := change.Object.(*corev1.Event); ok {
			c.noteStop(event)
		}
	}
	return nil
}

// noteStop goes by the Event's own namespace, since its author chooses that of the object.
func (c *Controller) noteStop(event *corev1.Event) {
	pod := c.Cluster.Pods.Get(types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name})
	container := containerPath.FindStringSubmatch(event.InvolvedObject.FieldPath)
	if pod == nil || pod.UID != event.InvolvedObject.UID || pod.DeletionTimestamp != nil || container == nil {
		return
	}
	run := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelRun]}
	c.stops.Store(run, c.stopsOf(run).With(&agentpb.Forewarning{PodUid: string(pod.UID), Stops: map[string]int64{container[1]: event.LastTimestamp.Unix()}}))
	c.queue.Add(run)
}

func (c *Controller) stopsOf(run types.NamespacedName) *agentpb.Forewarning {
	stored, _ := c.stops.Load(run)
	stops, _ := stored.(*agentpb.Forewarning)
	return stops
}
