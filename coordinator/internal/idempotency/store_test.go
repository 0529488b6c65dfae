package idempotency

import (
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"berth.dev/berth/agent/agenttest"
)

// The API server is client-go's fake.
func TestTheStoreMovesKeysFromArbitersAndRepairsItsTable(t *testing.T) {
	arbiters := map[string]string{arbitersKey: `{"version":1,"arbiters":[{"node":"a","since":"2020-01-02T15:04:05Z"}]}`}
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "berth", Name: ConfigMapName}, Data: arbiters}
	client := fake.NewClientset(cm.DeepCopy())
	configMaps := client.CoreV1().ConfigMaps("berth")
	n := newNetwork(t, 1, 2, "a", "b", "c")
	defer n.inFlight.Wait()
	r := replica{n, "x"}
	s := NewStore(client, "berth", r, nil)
	agenttest.Go(t, s.Run)
	agenttest.Eventually(t, "it watches", func() bool {
		return s.intact.Load() && slices.ContainsFunc(client.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() == "watch" })
	})
	earlier := s.Table()
	first, err := r.resolve(t.Context(), s, "k", "b")
	if err != nil {
		t.Fatal(err)
	}
	repair := func() {
		t.Helper()
		if err := s.maintain(t.Context(), absences{}); err != nil {
			t.Fatal(err)
		}
		agenttest.Eventually(t, "the keepers are stored", func() bool {
			table := s.Table()
			return s.intact.Load() && table.Epoch == 1 && table.Next == nil && names(table.Keepers) == "a b c"
		})
	}
	repair()
	if again, err := r.resolve(t.Context(), s, "k", "c"); err != nil || !again.Repeat || again.Server.Key() != first.Server.Key() {
		t.Fatalf("the key got %v, and from the keepers %v, %v", first, again, err)
	}
	late := &resolution{Request: Request{Key: "new", Attempts: attempts{r, []string{"c"}}, View: r, Timeout: batchTimeout}}
	if grant, err := late.askArbiters(t.Context(), earlier.Arbiters); !errors.Is(err, errChanging) {
		t.Fatalf("a replica that still follows the arbiters got %v, %v", grant, err)
	}

	client.ClearActions()
	if err := s.maintain(t.Context(), absences{}); err != nil || len(client.Actions()) > 0 {
		t.Fatalf("with nothing to change: %v, %v", err, client.Actions())
	}
	overwrite := func(data map[string]string) {
		t.Helper()
		cm.Data = data
		if _, err := configMaps.Update(t.Context(), cm, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		agenttest.Eventually(t, "the edit is seen", func() bool { return !s.intact.Load() })
	}
	for _, damage := range []map[string]string{
		arbiters, nil, {keepersKey: "{"}, {keepersKey: "null"}, {keepersKey: `{"version":1,"epoch":1,"keepers":[{"node":"a"},{"node":"a"}]}`},
	} {
		overwrite(damage)
		repair()
	}
	overwrite(map[string]string{keepersKey: `{"version":2,"keepers":{}}`})
	if err := s.maintain(t.Context(), absences{}); !errors.Is(err, errLaterFormat) || len(s.Table().Keepers) != 3 {
		t.Fatalf("a later format should be left alone, and the last table kept: %v, %v", err, s.Table())
	}
	if err := configMaps.Delete(t.Context(), ConfigMapName, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	repair()
}
