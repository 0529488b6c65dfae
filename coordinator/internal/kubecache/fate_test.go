package kubecache

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestFate(t *testing.T) {
	now := new(metav1.Now())
	for name, test := range map[string]struct {
		edit           func(pod, gs *metav1.ObjectMeta)
		known, deleted bool
	}{
		"a running pod":         {func(_, _ *metav1.ObjectMeta) {}, true, false},
		"the pod of a next run": {func(pod, _ *metav1.ObjectMeta) { pod.Labels[v1alpha1.LabelRun] = "next" }, false, false},
		"a deleted pod":         {func(pod, _ *metav1.ObjectMeta) { pod.DeletionTimestamp = now }, true, true},
		"a deleted GameServer":  {func(_, gs *metav1.ObjectMeta) { gs.DeletionTimestamp = now }, true, true},
		"that is not its owner": {func(_, gs *metav1.ObjectMeta) { gs.DeletionTimestamp, gs.UID = now, "other" }, true, false},
		"that leaves its pod": {func(_, gs *metav1.ObjectMeta) {
			gs.DeletionTimestamp, gs.Finalizers = now, []string{metav1.FinalizerOrphanDependents}
		}, true, false},
	} {
		gs := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: "arena-0", UID: "owner"}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: gs.Name, Labels: map[string]string{v1alpha1.LabelRun: "run"}, OwnerReferences: []metav1.OwnerReference{{UID: gs.UID, Controller: new(true)}},
		}}
		test.edit(&pod.ObjectMeta, &gs.ObjectMeta)
		c := New(nil, nil)
		var known, deleted bool
		c.OnFate(func(_, name, _ string) { known, deleted = c.Fate(&agentpb.RunSpec{Name: name, Run: "run"}) })
		c.Pods.OnAdd(pod, false)
		if c.Servers.OnAdd(gs, false); known != test.known || deleted != test.deleted {
			t.Errorf("%s: known %v, deleted %v", name, known, deleted)
		}
	}
}

func TestAPodGoesWithAGameServerThatHasGoneOrIsCondemned(t *testing.T) {
	gs := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: "arena-0", UID: "owner"}}
	for name, end := range map[string]func(*Cluster){
		"gone":      func(c *Cluster) { c.Servers.OnDelete(gs) },
		"condemned": func(c *Cluster) { c.Condemned = func(*v1alpha1.GameServer) bool { return true }; c.Servers.Touch(gs) },
	} {
		c, deleted := New(nil, nil), false
		c.OnFate(func(_, name, _ string) { _, deleted = c.Fate(&agentpb.RunSpec{Name: name}) })
		c.Pods.OnAdd(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: gs.Name, OwnerReferences: []metav1.OwnerReference{{UID: gs.UID, Controller: new(true)}}}}, false)
		c.Servers.OnAdd(gs, false)
		if end(c); !deleted {
			t.Errorf("%s: its pod is thought to stay", name)
		}
		if c.Pods.OnAdd(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: gs.Name, ResourceVersion: "2"}}, false); deleted {
			t.Errorf("%s: an orphan is thought to go", name)
		}
	}
}

func TestAPodDoesNotGoWithAnEarlierNamespaceOfItsName(t *testing.T) {
	c := New(nil, nil)
	c.Terminating.OnAdd(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "games", DeletionTimestamp: new(metav1.Unix(100, 0))}}, false)
	for created, want := range map[int64]bool{100: true, 110: false} {
		if deleted, _ := c.Deletion(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "games", CreationTimestamp: metav1.Unix(created, 0)}}); deleted != want {
			t.Errorf("a pod of %d is deleted: %v", created, deleted)
		}
	}
}

func TestAPodReplacedInAGapOfTheWatchIsToldOf(t *testing.T) {
	c, heard := New(nil, nil), ""
	c.OnFate(func(_, _, run string) { heard += run })
	for _, run := range []string{"1", "2"} {
		c.Pods.OnAdd(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(run), ResourceVersion: run, Labels: map[string]string{v1alpha1.LabelRun: run}}}, false)
	}
	if heard != "112" {
		t.Errorf("the runs told of are %s", heard)
	}
}

func TestARunGoesOnlyWithItsOwnNamespace(t *testing.T) {
	c, deleted := New(nil, nil), false
	c.OnFate(func(namespace, name, run string) {
		_, deleted = c.Fate(&agentpb.RunSpec{Namespace: namespace, Name: name, Run: run})
	})
	c.Pods.OnAdd(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "games"}}, false)
	for _, name := range []string{"rivals", "games"} {
		if c.Terminating.OnAdd(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, false); deleted != (name == "games") {
			t.Errorf("once %s is being deleted, the run is: %v", name, deleted)
		}
	}
}
