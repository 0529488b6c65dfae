package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"berth.dev/berth/api/v1alpha1"
)

func TestUndoBringsBackTheRevisionsProbes(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"apps/v1","kind":"ControllerRevision","metadata":{"name":"arena-berth-old",
			"annotations":{"berth.dev/service-qualities":"[{\"name\":\"for-old-game\"}]"}},"data":{}}`)
	}))
	defer api.Close()
	set := &v1alpha1.GameServerSet{}
	set.Name, set.Namespace, set.Spec.ServiceQualities = "arena", "games", []v1alpha1.ServiceQuality{{Name: "for-new-game"}}
	patch, err := (&app{config: &rest.Config{Host: api.URL}}).undoPatch(t.Context(), set, "old")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(patch), "for-old-game") {
		t.Errorf("the old game becomes the present revision with the new game's probes: %s", patch)
	}
}
