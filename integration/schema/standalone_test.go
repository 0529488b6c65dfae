package schema

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/v1alpha1"
)

// standalone returns the smallest GameServer that stands alone, with more fields of its template.
func standalone(t *testing.T, spec string) []byte {
	t.Helper()
	if !strings.Contains(spec, "gameServerTemplate") {
		spec = template("") + ", " + spec
	}
	body, err := yaml.YAMLToJSON([]byte(`{apiVersion: berth.dev/v1alpha1, kind: GameServer, metadata: {name: duel}, spec: {template: {` + spec + `}}}`))
	if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	return body
}

func (s server) testStandalone(t *testing.T) {
	hostNetwork := template("hostNetwork: true") + ", ports: [{name: a, portPolicy: Static, containerPort: 1, hostPort: "
	for _, rule := range []struct{ good, bad, field, advice string }{
		{"container: game", "container: other", "spec.template.container", "must name one of"},
		{"ports: [{name: a, containerPort: 1, container: game}]", "ports: [{name: a, containerPort: 1, container: other}]", "spec.template.ports", "a container or a native sidecar"},
		{hostNetwork + "1}]", hostNetwork + "2}]", "spec.template.ports", "must be equal"},
		{"counters: {c: {capacity: 2, count: 2}}", "counters: {c: {capacity: 2, count: 3}}", "spec.template.counters[c].count", "must not exceed capacity"},
		{"", claims("{metadata: {name: save}, spec: {}}"), "spec.template.gameServerTemplate", "need a GameServerSet"},
	} {
		if err := s.try(t.Context(), "gameservers", standalone(t, rule.good)); err != nil {
			t.Errorf("%s: %v", rule.good, err)
		}
		refused(t, rule.bad, s.try(t.Context(), "gameservers", standalone(t, rule.bad)), rule.field, rule.advice)
	}

	const pod = `containers: [{name: game, image: game, resources: {limits: {cpu: 0.5m, memory: 1024Mi}}, readinessProbe: {httpGet: {port: 80}}}], hostNetwork: false`
	for _, body := range [][]byte{
		standalone(t, "health: {}, lists: {l: {values: []}}, gameServerTemplate: {spec: {"+pod+"}}"),
		[]byte(`{"apiVersion":"berth.dev/v1alpha1","kind":"GameServer","metadata":{"name":"arena-0"}}`),
	} {
		if err := s.client.Post().AbsPath(group + "gameservers").Body(body).Do(t.Context()).Error(); err != nil {
			t.Fatal(err)
		}
	}
	patch := func(name, body string) error {
		return s.client.Patch(types.MergePatchType).AbsPath(group + "gameservers/" + name).Body([]byte(body)).Do(t.Context()).Error()
	}
	if err := patch("duel", `{"spec":{"opsState":"Kill"},"status":{"state":"Ready","class":"Ending"}}`); err != nil {
		t.Error(err)
	}
	refused(t, "a change", patch("duel", `{"spec":{"template":{"sdk":"Agones"}}}`), "spec.template", "cannot be changed")
	refused(t, "a removal", patch("duel", `{"spec":{"template":null}}`), "spec.template", "cannot be added or removed")
	refused(t, "an addition", patch("arena-0", `{"spec":{"template":{"gameServerTemplate":{"spec":{"containers":[{"name":"a","image":"a"}]}}}}}`), "spec.template", "cannot be added or removed")

	// A Go client writes the template back in its own spelling, which must not count as a change.
	gs, err := s.servers.Get(t.Context(), "duel", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	gs.Labels, gs.Spec.OpsState, gs.Status = map[string]string{"a": "b"}, v1alpha1.OpsNone, v1alpha1.GameServerStatus{State: v1alpha1.Shutdown}
	got, err := s.servers.Update(t.Context(), gs, metav1.UpdateOptions{})
	if err != nil || got.Labels["a"] != "b" || !equality.Semantic.DeepEqual(got.Spec, gs.Spec) || !equality.Semantic.DeepEqual(got.Status, gs.Status) {
		t.Errorf("an Update gave %+v, %v", got, err)
	}
	gs.Status.State = v1alpha1.Ready
	if _, err := s.servers.Update(t.Context(), gs, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("an Update of an old version gave %v", err)
	}
}
