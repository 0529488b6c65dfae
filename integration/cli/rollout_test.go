package cli

import (
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
)

// rollout plays the coordinator's part: it writes the set's status and stores its revisions.
func rollout(l *lab) {
	get := func() *v1alpha1.GameServerSet { return must(l.sets.Get(l.Context(), "arena", metav1.GetOptions{})) }
	edit := func(spec string) {
		must(l.sets.Patch(l.Context(), "arena", types.MergePatchType, []byte(`{"spec":{`+spec+`}}`), metav1.PatchOptions{}))
	}
	// A revision's name is a hash of these bytes.
	shape := func() string { return string(must(json.Marshal(get().Spec.ServerSpec))) }
	store := func(revision string) string {
		must(l.kube.AppsV1().ControllerRevisions("default").Create(l.Context(), &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Name: "arena-berth-" + revision}, Data: runtime.RawExtension{Raw: []byte(shape())},
		}, metav1.CreateOptions{}))
		return shape()
	}
	observe := func(update, working, previous, reason string) {
		set := get()
		set.Status = v1alpha1.GameServerSetStatus{ObservedGeneration: set.Generation, Replicas: 2, UpdateRevision: update, WorkingRevision: working, PreviousRevision: previous}
		for kind, holds := range map[string]bool{v1alpha1.ConditionUpdated: reason == "Complete", v1alpha1.ConditionProgressing: reason == "Trial"} {
			status := map[bool]metav1.ConditionStatus{true: "True", false: "False"}[holds]
			set.Status.Conditions = append(set.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: "details", LastTransitionTime: metav1.Now()})
		}
		must(l.sets.UpdateStatus(l.Context(), set, metav1.UpdateOptions{}))
	}
	// With no controller manager to gather them, these are the parts of the role edit that matter.
	for i, role := range []string{"berth-edit-ops", "berth-view-ops", "system:aggregate-to-view"} {
		l.tool("", "kubectl", "create", "rolebinding", fmt.Sprint("editor-", i), "--clusterrole", role, "--user", "editor")
	}

	l.start("rollout status aerna").ends(1, "there is no set aerna")
	l.start("rollout undo arena --request-timeout 2s").ends(1, "no coordinator has seen")
	edit(`"counters":{"rooms":{"count":1}}`)
	first := store("one")
	observe("one", "one", "", "Complete")
	l.start("rollout undo arena").ends(1, "no earlier revision")
	l.start("rollout status arena -o json").ends(0, `"done":true`)

	// The status of the old spec must not pass for the new one's.
	l.start("rollout restart arena --as editor").ends(0, "berth rollout status default/arena")
	if get().Spec.GameServerTemplate.Metadata.Annotations[v1alpha1.AnnotationRestartedAt] == "" {
		l.Error("the restart left no annotation")
	}
	l.start("rollout status arena --timeout 1ms").ends(1, "Waiting for a coordinator", "timed out")
	second, p := store("two"), l.start("rollout status arena")
	observe("two", "one", "", "Trial")
	p.until("0 of 2 servers run revision two. Trial")
	observe("two", "two", "one", "Complete")
	p.ends(0, "Complete")

	edit(`"replicas":7,"sdk":"Agones","counters":null,"ports":[{"name":"game","containerPort":1}],"gameServerTemplate":{"spec":{"containers":[{"name":"game","image":"typo"}]}}`)
	observe("three", "two", "one", "Stalled")
	l.start("rollout status arena").ends(1, "has stopped: Stalled: details", "rollout undo")
	for _, back := range []struct{ revision, shape string }{{"two", second}, {"one", first}} {
		l.start("rollout undo arena --as editor").ends(0, "to "+back.revision)
		if got := shape(); got != back.shape || *get().Spec.Replicas != 7 {
			l.Errorf("undo gave %s, want %s with 7 replicas", got, back.shape)
		}
		observe("two", "two", "one", "Complete")
	}
	observe("one", "one", "lost", "Complete")
	l.start("rollout undo arena").ends(1, "no longer stored")

	edit(`"updateStrategy":{"type":"OnDelete"}`)
	l.start("rollout restart arena").ends(0, "OnDelete")
	edit(`"updateStrategy":{"type":null,"rollingUpdate":{"paused":true}}`)
	l.start("rollout restart arena").ends(0, "paused")
	edit(`"updateStrategy":{"rollingUpdate":{"podUpdatePolicy":"InPlaceOnly"}}`)
	before := shape()
	if l.start("rollout restart arena").ends(1, "InPlaceOnly"); shape() != before {
		l.Error("a refused restart changed the template")
	}
}
