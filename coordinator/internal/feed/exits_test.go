package feed

import (
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/kubecache"
)

func TestExitsReachTheNodeAndAStoreThatWasAwayBeforeTheReplicaStops(t *testing.T) {
	agent := &node{}
	f, client, away := withStore(t, agent)
	now := time.Now()
	exit := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.NewTime(now.Add(-5 * time.Second))}}
	}
	cases := map[string]struct {
		game, logs corev1.ContainerStatus
		deleting   bool
		want       reasons.Reason
	}{
		"exited":    {game: corev1.ContainerStatus{State: exit(0)}, want: reasons.Exited},
		"restarted": {game: corev1.ContainerStatus{LastTerminationState: exit(1)}, want: reasons.Crashed},
		"sidecar":   {logs: corev1.ContainerStatus{State: exit(1)}, want: reasons.PodDeleted},
		"deleted":   {game: corev1.ContainerStatus{State: exit(0)}, deleting: true, want: reasons.PodDeleted},
		"silent":    {game: corev1.ContainerStatus{State: exit(0)}, deleting: true, want: reasons.Exited},
	}
	for id := range cases {
		ending := &matches.Ending{Time: now, Reason: reasons.PodDeleted, Presumed: true}
		if id == "silent" {
			ending.Reason, ending.Presumed = reasons.HealthFailed, false
		}
		record, _ := json.Marshal(matches.Record{ID: id, Node: "m", Pod: id, Started: now.Add(-time.Minute), Ending: ending})
		if _, err := call[string](t.Context(), client, "put", search.Batch{Node: "m", Records: []json.RawMessage{record}}); err != nil {
			t.Fatal(err)
		}
	}
	away.Store(true)
	for id, c := range cases {
		c.game.Name, c.logs.Name = "main", "logs"
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: id, UID: types.UID(id), ResourceVersion: "1", Labels: map[string]string{v1alpha1.LabelRun: id},
				Annotations: map[string]string{v1alpha1.AnnotationRunSpec: `{"container":"main"}`},
			},
			Spec: corev1.PodSpec{NodeName: "m"}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{c.logs, c.game}},
		}
		if c.deleting {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		cache := kubecache.NewStore[*corev1.Pod]()
		cache.Wrote(pod)
		f.PodChanged(cache.Get(kubecache.Key(pod)))
	}
	time.AfterFunc(100*time.Millisecond, func() { away.Store(false) })
	f.Await()
	for id, c := range cases {
		if r, err := client.Get(t.Context(), id); err != nil || r.Ending.Reason != c.want {
			t.Errorf("%s: %+v, %v", id, r.Ending, err)
		}
		if code, _ := agent.exits.Load(id); (code == nil) != (c.want == reasons.PodDeleted) {
			t.Errorf("%s: the node has the code %v", id, code)
		}
	}
}
