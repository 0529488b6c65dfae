package kubecache

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func wholePod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "arena-0", UID: "a", ResourceVersion: "1", Labels: map[string]string{v1alpha1.LabelRun: "r"},
			Annotations: map[string]string{v1alpha1.AnnotationRunSpec: "{}", v1alpha1.AnnotationStatus: "{}"},
		},
		Spec: corev1.PodSpec{NodeName: node, Affinity: &corev1.Affinity{}, Containers: []corev1.Container{
			{Name: "game", Image: "game", Ports: []corev1.ContainerPort{{HostPort: 7000}}},
		}},
		Status: corev1.PodStatus{
			Phase: corev1.PodFailed, Message: "evicted", Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "game", Image: "game", ContainerID: "c", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}},
		},
	}
}

func TestOnlyAPlacedPodIsCutDown(t *testing.T) {
	provisional, updating, placed := wholePod("n"), wholePod("n"), wholePod("n")
	updating.Annotations[agentpb.AnnotationReplacing] = "{}"
	provisional.Annotations[v1alpha1.AnnotationProvisional] = "true"
	delete(placed.Annotations, v1alpha1.AnnotationRunSpec)
	placed.Spec.Affinity, placed.Spec.Containers[0].Image, placed.Status.Conditions, placed.Status.ContainerStatuses[0].Image = nil, "", nil, ""
	for name, c := range map[string]struct{ pod, want *corev1.Pod }{
		"unbound": {wholePod(""), wholePod("")}, "provisional": {provisional.DeepCopy(), provisional}, "placed": {wholePod("n"), placed}, "again": {placed.DeepCopy(), placed},
		"updating": {updating.DeepCopy(), updating},
	} {
		s := NewStore[*corev1.Pod]()
		s.Wrote(c.pod)
		if diff := cmp.Diff(c.want, s.Get(Key(c.pod))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestGameServersShareWhatIsEqualAndLoseNothing(t *testing.T) {
	server := func(count int64) *v1alpha1.GameServer {
		return &v1alpha1.GameServer{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelSet: "arena"}},
			Status:     v1alpha1.GameServerStatus{NodeName: "n", Counters: map[string]v1alpha1.Counter{"rooms": {Count: count, Capacity: 5}}},
		}
	}
	a, b := server(1), server(2)
	compactServer(a)
	compactServer(b)
	if diff := cmp.Diff([]any{server(1), server(2)}, []any{a, b}); diff != "" {
		t.Error(diff)
	}
	if reflect.ValueOf(a.Labels).Pointer() != reflect.ValueOf(b.Labels).Pointer() {
		t.Error("equal labels are held twice")
	}
}

func TestOnNodeFollowsAPod(t *testing.T) {
	s := NewStore[*corev1.Pod]()
	s.OnAdd(wholePod(""), false)
	bound := wholePod("n")
	bound.ResourceVersion = "2"
	s.OnUpdate(nil, bound)
	if on := s.OnNode("n"); len(on) != 1 || on[0] != bound || len(s.OnNode("")) != 0 {
		t.Errorf("got %v", s.byNode)
	}
	s.Deleted(bound)
	if len(s.byNode) != 0 {
		t.Errorf("after the deletion, got %v", s.byNode)
	}
}
