package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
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
)

// maxStops bounds what a team's own Events can make the leader hold for one pod.
const maxStops = 32

var containerPath = regexp.MustCompile(`^spec\.(?:initC|c)ontainers\{([a-z0-9-]{1,63})\}$`)

// podStops is what the Events of this term have said of one pod. It is not changed once stored.
type podStops struct {
	uid types.UID
	at  agentpb.Stops
}

// FollowStops reads the kubelets' Killing Events until ctx ends. While a container that has failed a probe is given its
// grace period, nothing else shows that it is being stopped.
func (c *Controller) FollowStops(ctx context.Context, log *slog.Logger) {
	failing := false
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := c.watchStops(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("a game that the kubelet is stopping may be handed out", "error", err)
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
	key := types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name}
	pod, container := c.Cluster.Pods.Get(key), containerPath.FindStringSubmatch(event.InvolvedObject.FieldPath)
	if pod == nil || pod.UID != event.InvolvedObject.UID || pod.DeletionTimestamp != nil || container == nil {
		return
	}
	stops := c.stopsOf(key, pod)
	if _, known := stops[container[1]]; !known && len(stops) >= maxStops || event.LastTimestamp.Unix() <= stops[container[1]] {
		return
	}
	stops[container[1]] = event.LastTimestamp.Unix()
	c.stops.Store(key, podStops{pod.UID, stops})
	c.Queue.Add(key)
}

// stopsOf returns a copy of what is known of a pod's stops.
func (c *Controller) stopsOf(key types.NamespacedName, pod *corev1.Pod) agentpb.Stops {
	stops := agentpb.Stops{}
	maps.Copy(stops, agentpb.StopsOf(pod.Annotations))
	if stored, ok := c.stops.Load(key); ok && stored.(podStops).uid == pod.UID {
		maps.Copy(stops, stored.(podStops).at)
	}
	return stops
}

// stopsAnnotation is empty for a pod that has had no stop.
func (p *pass) stopsAnnotation() string {
	stops := p.stopsOf(p.key, p.s.Pod)
	if len(stops) == 0 {
		return ""
	}
	text, _ := json.Marshal(stops) // a map of numbers always encodes
	return string(text)
}
