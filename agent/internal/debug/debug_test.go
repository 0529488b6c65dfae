package debug

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

const hostile = "<script>x</script>"

func request(in *agentpb.Inspection, method, host, path, accept string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	r.Host = host
	r.Header.Set("Accept", accept)
	Handler(func() *agentpb.Inspection { return in }).ServeHTTP(w, r)
	return w
}

func TestEachPageShowsItsPartInBothForms(t *testing.T) {
	private := map[string]string{"password": "private"}
	in := &agentpb.Inspection{
		Node:  &agentpb.NodeState{Name: "n1", Closed: "upgrade" + hostile},
		Ports: []*agentpb.PortStatus{{Port: 7001, State: "socket", Holder: "user 998" + hostile}},
		Servers: []*agentpb.Server{{
			Reason: "Crashed", Message: hostile, Annotations: private, Directives: &agentpb.Directives{Annotations: private},
			PastMatch: &agentpb.PastMatch{Shown: &agentpb.Remembered{Annotations: private}},
			Lists:     map[string]*agentpb.List{"players": {Values: []string{"private"}}},
		}},
		Members:   []*agentpb.Member{{Name: "peer" + hostile}},
		Decisions: []*agentpb.Decision{{Action: "retire", Message: hostile}},
	}
	before := proto.Clone(in)
	for path, want := range map[string]string{"": "upgrade", "ports": "user 998", "servers": "Crashed", "members": "peer", "decisions": "retire"} {
		for accept, wantJSON := range map[string]bool{"": false, "text/html,*/*;q=0.8": false, "application/json": true, "text/html;q=0.5, application/json": true, "application/json;q=0": false} {
			w := request(in, http.MethodGet, "127.0.0.1:9373", "/debug/"+path, accept)
			body := w.Body.String()
			if w.Code != http.StatusOK || json.Valid(w.Body.Bytes()) != wantJSON || !strings.Contains(body, want) || strings.Contains(body, hostile) || strings.Contains(body, "private") {
				t.Errorf("/debug/%s as %q: %d\n%s", path, accept, w.Code, body)
			}
			if w := request(&agentpb.Inspection{}, http.MethodGet, "localhost", "/debug/"+path, accept); w.Code != http.StatusOK {
				t.Errorf("/debug/%s of an empty agent: %d %s", path, w.Code, w.Body)
			}
		}
	}
	if !proto.Equal(in, before) {
		t.Error("the inspection was changed")
	}
}

func TestGuards(t *testing.T) {
	for _, c := range []struct {
		method, host, path string
		want               int
	}{
		{"GET", "[::1]:9373", "/debug/pprof/goroutine", 200},
		{"GET", "LocalHost", "/debug/style.css", 200},
		{"GET", "localhost", "/", 302},
		{"GET", "localhost", "/debug/ports", 503},
		{"GET", "localhost", "/debug/nothing", 404},
		{"POST", "localhost", "/debug/ports", 405},
		{"GET", "games.example:9373", "/debug/ports", 403},
		{"GET", "127.0.0.1.example", "/debug/pprof/", 403},
		{"GET", "localhost.example", "/debug/", 403},
		{"GET", "10.0.0.1", "/debug/", 403},
		{"GET", "", "/debug/", 403},
	} {
		if w := request(nil, c.method, c.host, c.path, ""); w.Code != c.want {
			t.Errorf("%+v: got %d", c, w.Code)
		}
	}
}
