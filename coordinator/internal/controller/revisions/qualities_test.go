package revisions

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"berth.dev/berth/api/v1alpha1"
)

func TestARevisionKeepsItsLastQualitiesThroughAChangeOfLeader(t *testing.T) {
	huge := strings.Repeat("a", maxQualities)
	for last, want := range map[string]string{"edited": "edited", "": "", huge: "later"} {
		client := fake.NewClientset().AppsV1().ControllerRevisions("games")
		store, set := &Store{Client: client}, &v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Name: "arena", UID: "set"}}
		var revisions []string
		edit := func(sdk v1alpha1.SDK, quality string) {
			set = set.DeepCopy()
			if set.Spec.SDK, set.Spec.ServiceQualities = sdk, nil; quality != "" {
				set.Spec.ServiceQualities = []v1alpha1.ServiceQuality{{Name: quality}}
			}
			revisions = append(revisions, store.Add(set))
			if err := store.Keep(t.Context(), set, slices.Compact(slices.Sorted(slices.Values(revisions)))); err != nil {
				t.Fatal(err)
			}
		}
		edit("", "first")
		edit("", last)
		edit(v1alpha1.SDKAgones, "later")

		next, got := &Store{Client: client}, ""
		if _, err := next.Spec(t.Context(), set, revisions[0]); err != nil {
			t.Fatal(err)
		}
		for _, quality := range next.Qualities(revisions[0]) {
			got += quality.Name
		}
		if got != want {
			t.Errorf("got %.20q, want %q", got, want)
		}
	}
}
