package forewarn

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// killing gives the replica the pod, and returns an Event that stops its game.
func (w *world) killing() *corev1.Event {
	w.Cluster.Pods.OnAdd(w.pod, false)
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace}, LastTimestamp: metav1.NewTime(time.Now().Add(time.Second)),
		InvolvedObject: corev1.ObjectReference{
			Namespace: w.pod.Namespace, Name: w.pod.Name, UID: w.pod.UID, FieldPath: "spec.containers{" + w.server().GetSpec().GetContainer() + "}",
		},
	}
}

func TestAKillingEventStopsOnlyItsOwnGame(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Event){
		"the game":             func(*corev1.Event) {},
		"a native sidecar":     func(e *corev1.Event) { e.InvolvedObject.FieldPath = "spec.initContainers{proxy}" },
		"no container":         func(e *corev1.Event) { e.InvolvedObject.FieldPath = "" },
		"no time":              func(e *corev1.Event) { e.LastTimestamp = metav1.Time{} },
		"an earlier container": func(e *corev1.Event) { e.LastTimestamp = metav1.Unix(9, 0) },
		"another namespace":    func(e *corev1.Event) { e.Namespace = "rivals" },
		"an earlier pod":       func(e *corev1.Event) { e.InvolvedObject.UID = "older" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			event := w.killing()
			w.connect()
			w.wantStopping(false)
			edit(event)
			w.noteStop(event)
			w.wantStopping(name == "the game")
			if _, told := w.server().GetForewarning().GetStops()["proxy"]; told != (name == "a native sidecar") {
				t.Errorf("the agent was told %v", w.server().GetForewarning())
			}
		})
	}
}

func TestAPodsStopsAreBoundedAndGoWithIt(t *testing.T) {
	w := newWorld(t)
	event, run := w.killing(), keyOf(w.server().GetSpec())
	for i := range 100 {
		event.InvolvedObject.FieldPath = fmt.Sprintf("spec.containers{c%d}", i)
		w.noteStop(event)
	}
	if got := len(w.stopsOf(run).GetStops()); got != 32 {
		t.Errorf("%d stops are held", got)
	}
	if w.Cluster.Pods.OnDelete(w.pod); w.stopsOf(run) != nil {
		t.Error("they outlive the pod")
	}
}

func TestAStopIsSeenWheneverItWasStored(t *testing.T) {
	for name, storedAtRequest := range map[string]int32{"before the term": 0, "during the first watch": 3, "between two watches": 4} {
		w := newWorld(t)
		event := w.killing()
		event.APIVersion, event.Kind, event.ResourceVersion = "v1", "Event", "11"
		body, _ := json.Marshal(event)
		var requests atomic.Int32
		api := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			out.Header().Set("Content-Type", "application/json")
			switch stored := requests.Add(1) >= storedAtRequest; {
			case r.FormValue("watch") != "":
				if stored && r.FormValue("resourceVersion") == "10" {
					fmt.Fprintf(out, `{"type":"ADDED","object":%s}`, body)
				}
			case r.FormValue("continue") == "":
				fmt.Fprint(out, `{"metadata":{"continue":"more"}}`)
			case stored:
				fmt.Fprintf(out, `{"metadata":{"resourceVersion":"11"},"items":[%s]}`, body)
			default:
				fmt.Fprint(out, `{"metadata":{"resourceVersion":"10"}}`)
			}
		}))
		w.Cluster.Kube = kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		go func() { w.queue.Get(); cancel() }()
		w.followStops(ctx)
		if api.Close(); len(w.stopsOf(keyOf(w.server().GetSpec())).GetStops()) != 1 {
			t.Errorf("%s: the stop was missed", name)
		}
	}
}
