package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// stopScene is a pass over a pod whose proxy an earlier leader saw stopped, and an Event that stops its game.
func stopScene(t *testing.T) (*pass, *corev1.Event) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "games", Name: "arena-0", UID: "first", Annotations: map[string]string{agentpb.AnnotationStops: `{"proxy":5}`},
	}}
	c := &Controller{World: act.World{Cluster: kubecache.New(nil, nil)}, Queue: queue.New()}
	t.Cleanup(c.Queue.ShutDown)
	c.Cluster.Pods.OnAdd(pod, false)
	return &pass{Controller: c, key: kubecache.Key(pod), s: classify.Server{Pod: pod}}, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "games"}, LastTimestamp: metav1.Unix(9, 0),
		InvolvedObject: corev1.ObjectReference{Namespace: "games", Name: "arena-0", UID: "first", FieldPath: "spec.containers{game}"},
	}
}

func TestAKillingEventMarksOnlyItsOwnPod(t *testing.T) {
	const unchanged = `{"proxy":5}`
	for name, test := range map[string]struct {
		edit func(*corev1.Event, *corev1.Pod)
		want string
	}{
		"the game":          {func(*corev1.Event, *corev1.Pod) {}, `{"game":9,"proxy":5}`},
		"a native sidecar":  {func(e *corev1.Event, _ *corev1.Pod) { e.InvolvedObject.FieldPath = "spec.initContainers{proxy}" }, `{"proxy":9}`},
		"no container":      {func(e *corev1.Event, _ *corev1.Pod) { e.InvolvedObject.FieldPath = "" }, unchanged},
		"no time":           {func(e *corev1.Event, _ *corev1.Pod) { e.LastTimestamp = metav1.Time{} }, unchanged},
		"another namespace": {func(e *corev1.Event, _ *corev1.Pod) { e.Namespace = "rivals" }, unchanged},
		"an earlier pod":    {func(e *corev1.Event, _ *corev1.Pod) { e.InvolvedObject.UID = "older" }, unchanged},
		"a deleted pod":     {func(_ *corev1.Event, pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }, unchanged},
	} {
		p, event := stopScene(t)
		test.edit(event, p.s.Pod)
		p.noteStop(event)
		if got := p.stopsAnnotation(); got != test.want || (p.Queue.Len() == 0) != (got == unchanged) {
			t.Errorf("%s: the pod gets %s, in %d passes", name, got, p.Queue.Len())
		}
		if p.s.Pod = (&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "next"}}); p.stopsAnnotation() != "" {
			t.Errorf("%s: the next pod gets %s", name, p.stopsAnnotation())
		}
	}
}

func TestAPodsStopsAreBounded(t *testing.T) {
	p, event := stopScene(t)
	for i := range 2 * maxStops {
		event.InvolvedObject.FieldPath = fmt.Sprintf("spec.containers{c%d}", i)
		p.noteStop(event)
	}
	if got := len(p.stopsOf(p.key, p.s.Pod)); got != maxStops {
		t.Errorf("%d stops are held", got)
	}
}

func TestAStopIsSeenWheneverItWasStored(t *testing.T) {
	for name, storedAtRequest := range map[string]int32{"before the term": 0, "during the first watch": 3, "between two watches": 4} {
		p, event := stopScene(t)
		event.APIVersion, event.Kind, event.ResourceVersion = "v1", "Event", "11"
		body, _ := json.Marshal(event)
		var requests atomic.Int32
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch stored := requests.Add(1) >= storedAtRequest; {
			case r.FormValue("watch") != "":
				if stored && r.FormValue("resourceVersion") == "10" {
					fmt.Fprintf(w, `{"type":"ADDED","object":%s}`, body)
				}
			case r.FormValue("continue") == "":
				fmt.Fprint(w, `{"metadata":{"continue":"more"}}`)
			case stored:
				fmt.Fprintf(w, `{"metadata":{"resourceVersion":"11"},"items":[%s]}`, body)
			default:
				fmt.Fprint(w, `{"metadata":{"resourceVersion":"10"}}`)
			}
		}))
		p.Cluster.Kube = kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		go func() { p.Queue.Get(); cancel() }()
		p.FollowStops(ctx, slog.New(slog.DiscardHandler))
		if api.Close(); p.stopsAnnotation() != `{"game":9,"proxy":5}` {
			t.Errorf("%s: the pod gets %s", name, p.stopsAnnotation())
		}
	}
}
