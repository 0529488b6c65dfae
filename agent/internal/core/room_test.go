package core

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"berth.dev/berth/api/impl/agentpb"
)

func TestLeasesNeverPromiseMoreThanTheNodeHas(t *testing.T) {
	w := newWorld(t, 20)
	node := w.node.Object.DeepCopy()
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourcePods: resource.MustParse("4")}
	w.SetNode(node)
	lease := func(cpu int64, runs ...string) (results []string) {
		var items []*agentpb.LeaseRequest_Item
		for _, run := range runs {
			requests := map[string]int64{"pods": 1000, "cpu": cpu, "example.com/unlisted": 1}
			items = append(items, &agentpb.LeaseRequest_Item{Spec: &agentpb.RunSpec{Run: run, Namespace: "n", Name: run, Requests: requests}})
		}
		for _, result := range w.Lease(items).GetResults() {
			results = append(results, result.GetRefusal().GetMessage())
		}
		return results
	}
	want := func(step string, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s: got refusals %q, want %q", step, got, want)
		}
	}
	want("one batch", lease(400, "a", "b", "c"), "", "", "it is short of cpu")
	want("a repeat", lease(400, "a"), "")
	want("another set's batch", lease(100, "d", "e", "f"), "", "", "it is short of cpu")
	want("no request but the pod", lease(0, "g"), "it is short of pods")
	w.Cancel("a")
	want("after a cancellation", lease(400, "h"), "")
}
