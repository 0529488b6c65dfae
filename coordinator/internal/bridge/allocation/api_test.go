package allocation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/agones/allocationv1"
	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/waiting"
)

const path = "/apis/allocation.agones.dev/v1/namespaces/games/gameserverallocations"

// rig is an API whose allocator gives a fixed answer, and records what it was asked.
type rig struct {
	*API
	mux *http.ServeMux
	err error

	req       *allocator.Request
	terms     waiting.Terms
	limit     time.Duration
	published []string
	takenBack int
}

func newRig() *rig {
	r := &rig{mux: http.NewServeMux()}
	r.API = &API{
		Admit: func(*http.Request, string) error { return nil }, Ready: func() bool { return true },
		Allocator: r, Stop: make(chan struct{}), Log: slog.New(slog.DiscardHandler),
		Publish: func(_ context.Context, s *agentpb.Server, _ *agentpb.NodeState) error {
			r.published = append(r.published, s.Key())
			return nil
		},
	}
	r.Register(r.mux)
	return r
}

func (r *rig) Allocate(ctx context.Context, req *allocator.Request, terms waiting.Terms) (*allocator.Result, error) {
	deadline, _ := ctx.Deadline()
	if r.req, r.terms, r.limit = req, terms, time.Until(deadline); r.err != nil {
		return nil, r.err
	}
	return &allocator.Result{
		TakeBack: func() { r.takenBack++ },
		Node:     &agentpb.NodeState{Name: "n", Addresses: []*agentpb.Address{{Type: "ExternalIP", Address: "192.0.2.1"}}},
		Server: &agentpb.Server{
			Spec:  &agentpb.RunSpec{Namespace: req.Namespace, Name: "arena-0", Set: "arena", Ports: []*agentpb.Port{{Name: "game", HostPort: 7001, Count: 1}}},
			State: "Allocated", Address: "192.0.2.1", Allocation: &agentpb.Allocation{Id: "id"},
			Counters: map[string]*agentpb.Counter{"rooms": {Count: 1, Capacity: 4}},
			Lists:    map[string]*agentpb.List{"guests": {Capacity: 2}, v1alpha1.PlayersList: {Capacity: 8}},
		},
	}, nil
}

// post sends a body, with headers as names and values by turns.
func (r *rig) post(query, body string, headers ...string) *httptest.ResponseRecorder {
	req, reply := httptest.NewRequest(http.MethodPost, path+query, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	r.mux.ServeHTTP(reply, req)
	return reply
}

func decode[T any](t *testing.T, reply *httptest.ResponseRecorder) (out T) {
	t.Helper()
	if err := json.Unmarshal(reply.Body.Bytes(), &out); err != nil {
		t.Fatalf("%v: %s", err, reply.Body)
	}
	return out
}

func (r *rig) listen(t *testing.T) *rest.Config {
	server := httptest.NewServer(r.mux)
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestAClientGetsAServerAndCanSendTheReplyBack(t *testing.T) {
	r := newRig()
	agones, err := client.NewAgones(r.listen(t))
	if err != nil {
		t.Fatal(err)
	}
	got, err := agones.Allocate(t.Context(), "games", &allocationv1.GameServerAllocation{}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	want := allocationv1.Status{
		State: allocationv1.Allocated, GameServerName: "arena-0", Address: "192.0.2.1", NodeName: "n", Source: "local",
		Ports: []agonesv1.StatusPort{{Name: "game", Port: 7001}}, Addresses: []corev1.NodeAddress{{Type: "ExternalIP", Address: "192.0.2.1"}},
		Metadata: &agonesv1.Metadata{Labels: map[string]string{"agones.dev/fleet": "arena"}, Annotations: map[string]string{"berth.dev/allocation-id": "id"}},
		Counters: map[string]agonesv1.Counter{"rooms": {Count: 1, Capacity: 4}}, Lists: map[string]agonesv1.List{"guests": {Capacity: 2, Values: []string{}}},
	}
	if diff := cmp.Diff(want, got.Status); diff != "" || got.Name != "arena-0" || got.Namespace != "games" || fmt.Sprint(r.published) != "[games/arena-0]" {
		t.Errorf("%s/%s, published %v\n%s", got.Namespace, got.Name, r.published, diff)
	}

	r.err = &allocator.Refusal{Code: codes.ResourceExhausted, Cause: reasons.Cause{Reason: reasons.AtMaximum, Message: "full"}}
	if got, err = agones.Allocate(t.Context(), "games", got, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(allocationv1.Status{State: allocationv1.UnAllocated}, got.Status); diff != "" || got.Annotations["berth.dev/reason"] != "AtMaximum: full" {
		t.Errorf("with no server: %v\n%s", got.Annotations, diff)
	}
	r.err = nil
	if got, err = agones.Allocate(t.Context(), "games", got, metav1.CreateOptions{}); err != nil || len(got.Annotations) > 0 {
		t.Errorf("after a refusal: %v, %v", got, err)
	}

	r.req = nil
	if got, err = agones.Allocate(t.Context(), "games", got, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil || r.req != nil || got.Status.State != allocationv1.UnAllocated {
		t.Errorf("a dry run asked for %v, and gave %v, %v", r.req, got, err)
	}
}

func TestRequestForms(t *testing.T) {
	labelled := func(value string) *agentpb.Selector { return &agentpb.Selector{Labels: map[string]string{"a": value}} }
	for _, tc := range []struct {
		name, format, body string
		want               allocator.Request
	}{
		{"as a Go client sends it", "application/json", `{"kind":"GameServerAllocation","apiVersion":"allocation.agones.dev/v1",
			"metadata":{"generateName":"a-","creationTimestamp":null},"status":{"state":"","gameServerName":"","source":""},
			"spec":{"multiClusterSetting":{"policySelector":{}},"required":{},"selectors":[{"matchLabels":{"a":"b"},"players":{}}],"scheduling":"","metadata":{}}}`,
			allocator.Request{Selectors: []*agentpb.Selector{labelled("b")}}},
		{"older selectors", "", `{"metadata":{"namespace":"other"},"spec":{"required":{"matchLabels":{"a":"c"}},"preferred":[{"matchLabels":{"a":"b"}}]}}`,
			allocator.Request{Selectors: []*agentpb.Selector{labelled("b"), labelled("c")}}},
		{"an alias", "application/yaml", `spec: {selectors: [&first {matchLabels: {a: b}}, *first]}`,
			allocator.Request{Selectors: []*agentpb.Selector{labelled("b"), labelled("b")}}},
		{"every field", "application/yaml; charset=utf-8", `
spec:
  scheduling: Distributed
  selectors:
    - gameServerState: Allocated
      matchExpressions: [{key: c, operator: NotIn, values: [d]}]
      players: {minAvailable: 5, maxAvailable: 6}
      counters: {rooms: {minCount: 1, maxCount: 2, minAvailable: 3, maxAvailable: 4}}
      lists: {guests: {containsValue: zoë, minAvailable: 1, maxAvailable: 2}}
  priorities: [{type: List, key: guests, order: Descending}, {type: Counter, key: rooms}]
  metadata: {labels: {e: f}, annotations: {g: any text}}
  counters: {rooms: {action: Decrement, amount: 2}, seats: {capacity: 0}}
  lists: {guests: {addValues: [ann], deleteValues: [bob], capacity: 5}}`,
			allocator.Request{
				Distributed: true,
				Selectors: []*agentpb.Selector{{
					Allocated: true, Expressions: []*agentpb.Expression{{Key: "c", Operator: agentpb.Expression_NOT_IN, Values: []string{"d"}}},
					Counters: map[string]*agentpb.Bounds{"rooms": {MinCount: 1, MaxCount: 2, MinAvailable: 3, MaxAvailable: 4}},
					Lists:    map[string]*agentpb.Bounds{"guests": {Contains: "zoë", MinAvailable: 1, MaxAvailable: 2}, v1alpha1.PlayersList: {MinAvailable: 5, MaxAvailable: 6}},
				}},
				Priorities: []*agentpb.Priority{{List: true, Key: "guests", Descending: true}, {Key: "rooms"}},
				Labels:     map[string]string{"e": "f"}, Annotations: map[string]string{"g": "any text"},
				Counters: map[string]*agentpb.CounterAction{"rooms": {Add: -2}, "seats": {Capacity: new(int64(0))}},
				Lists:    map[string]*agentpb.ListAction{"guests": {Add: []string{"ann"}, Delete: []string{"bob"}, Capacity: new(int64(5))}},
			}},
	} {
		r := newRig()
		reply := r.post("?fieldManager=kubectl-create&fieldValidation=Strict", tc.body, "Content-Type", tc.format)
		tc.want.Namespace = "games"
		if diff := cmp.Diff(&tc.want, r.req, protocmp.Transform()); diff != "" || reply.Code != http.StatusCreated {
			t.Errorf("%s: %d %s\n%s", tc.name, reply.Code, reply.Body, diff)
		}
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	spec := func(fields string) string { return `{"spec":{` + fields + `}}` }
	for _, tc := range []struct {
		query, format, body string
		code                int
		want                string
	}{
		{"", "", spec(`"selectors":[{"matchLabel":{}}]`), 400, `unknown field "spec.selectors[0].matchLabel"`},
		{"", "", spec(`"Selectors":[]`), 400, `unknown field "spec.Selectors"`},
		{"", "", spec(`"selectors":[],"selectors":[]`), 400, `duplicate field "spec.selectors"`},
		{"", "application/yaml", "spec: {}\nspec: {}", 400, `"spec" already set`},
		{"", "", `{"kind":"Fleet"}`, 400, `kind "Fleet"`},
		{"", "", ``, 400, "not a GameServerAllocation"},
		{"", "", spec(`"selectors":[` + strings.Repeat("{},", 40_000) + `{}]`), 400, "objects"},
		{"", "", strings.Repeat(" ", 1<<20+1), 413, "1 MiB"},
		{"", "application/yaml", "metadata: {finalizers: [&a " + strings.Repeat("a", 1<<15) + strings.Repeat(", *a", 64) + "]}", 413, "1 MiB"},
		{"", "application/yaml", "spec: &a {selectors: [*a]}", 413, "1 MiB"},
		{"", "application/vnd.kubernetes.protobuf", `{}`, 415, "Content-Type"},
		{"?dryRun=true", "", `{}`, 400, "dryRun"},
		{"?timeout=soon", "", `{}`, 400, "timeout"},
		{"?dryRun=All", "", spec(`"scheduling":"Random"`), 422, "spec.scheduling:"},
		{"", "", spec(`"metadata":{"labels":{"$":"a"}}`), 422, `GameServerAllocation.allocation.agones.dev "" is invalid: spec.metadata.labels:`},
		{"", "", spec(`"selectors":[{},{"counters":{"a":{"minCount":2,"maxCount":1}}}]`), 422, `spec.selectors[1].counters["a"].maxCount:`},
		{"", "", spec(`"preferred":[{"gameServerState":"Reserved"},{}]`), 422, "spec.preferred[0].gameServerState: Invalid value: must be Ready or Allocated"},
		{"", "", spec(`"required":{"matchExpressions":[{"key":"a","values":["b"]}]}`), 422, "spec.required.matchExpressions[0].operator:"},
		{"", "", spec(`"required":{"players":{"minAvailable":-1}}`), 422, "spec.required.players.minAvailable: Invalid value: is -1"},
		{"", "", spec(`"priorities":[{"key":"a"}]`), 422, "spec.priorities[0].type:"},
		{"", "", spec(`"counters":{"a":{"action":"Increment","amount":-1}}`), 422, `spec.counters["a"].amount:`},
		{"", "", spec(`"multiClusterSetting":{"enabled":true,"policySelector":{"matchExpressions":[{"key":"a","operator":"Near"}]}}`), 422, "spec.multiClusterSetting.policySelector:"},
		{"", "", spec(`"latency":{"players":[{"ms":{"eu":-1}}]}`), 422, `spec.latency.players[0].ms["eu"]:`},
	} {
		r := newRig()
		reply := r.post(tc.query, tc.body, "Content-Type", tc.format)
		if got := decode[metav1.Status](t, reply); reply.Code != tc.code || int(got.Code) != tc.code || got.Kind != "Status" || !strings.Contains(got.Message, tc.want) || r.req != nil {
			t.Errorf("%s %.80s: %d %s; want %d %s", tc.query, tc.body, reply.Code, reply.Body, tc.code, tc.want)
		}
	}
}

func TestHeadersReachTheAllocator(t *testing.T) {
	r := newRig()
	reply := r.post("", `{}`, "Idempotency-Key", "k", "Prefer", "wait=7", "Accept", "application/yaml")
	if r.req.Key != "k" || *r.terms.Wait != 7*time.Second || r.terms.Stop != r.Stop || !strings.Contains(reply.Body.String(), "state: Allocated") {
		t.Errorf("%+v, %+v, %s", r.req, r.terms, reply.Body)
	}
	if r.post("", `{}`); r.terms.Wait != nil {
		t.Errorf("with no preference the wait is the set's, and not %s", r.terms.Wait)
	}
	if got := decode[metav1.Status](t, r.post("", `{}`, "Prefer", "wait=soon")); !strings.Contains(got.Message, "invalid: Prefer:") {
		t.Error(got.Message)
	}
}

func TestAWaitEndsBeforeTheRequestTimesOut(t *testing.T) {
	for query, want := range map[string]time.Duration{"": 55 * time.Second, "?timeout=10m": 55 * time.Second, "?timeout=0s": 55 * time.Second, "?timeout=10s": 8 * time.Second} {
		r, began := newRig(), time.Now()
		if r.post(query, `{}`); r.limit > want || r.limit < want-time.Since(began) {
			t.Errorf("%q: %s, want %s", query, r.limit, want)
		}
	}
}

// Kubernetes's clients repeat a request whose reply has Retry-After.
func TestOnlyWhatIsSafeToRepeatHasRetryAfter(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*rig)
		code   int
		retry  string
	}{
		"stopping":    {func(r *rig) { r.err = &allocator.Refusal{Code: codes.Unavailable, RetryAfter: new(time.Duration)} }, 503, "0"},
		"not ready":   {func(r *rig) { r.Ready = func() bool { return false } }, 503, "1"},
		"no answer":   {func(r *rig) { r.err = status.Error(codes.Unavailable, "the outcome is unknown") }, 503, ""},
		"match ended": {func(r *rig) { r.err = status.Error(codes.FailedPrecondition, "ended") }, 410, ""},
		"no user": {func(r *rig) {
			r.Admit = func(*http.Request, string) error { return apierrors.NewUnauthorized("who?") }
		}, 401, ""},
	} {
		r := newRig()
		tc.change(r)
		reply := r.post("", `{}`)
		if got := decode[metav1.Status](t, reply); reply.Code != tc.code || got.Reason == "" || reply.Header().Get("Retry-After") != tc.retry || r.err == nil && r.req != nil {
			t.Errorf("%s: %d %v %s", name, reply.Code, reply.Header(), reply.Body)
		}
	}
}

func TestAFailedWriteDoesNotFailTheAllocation(t *testing.T) {
	r := newRig()
	r.Publish = func(context.Context, *agentpb.Server, *agentpb.NodeState) error { return errors.New("etcd is down") }
	if got := decode[allocationv1.GameServerAllocation](t, r.post("", `{}`)); got.Status.State != allocationv1.Allocated {
		t.Errorf("%+v", got)
	}
}

func TestDiscovery(t *testing.T) {
	r := newRig()
	found, err := discovery.NewDiscoveryClientForConfigOrDie(r.listen(t)).ServerPreferredNamespacedResources()
	if err != nil || len(found) != 1 || found[0].GroupVersion != "allocation.agones.dev/v1" || fmt.Sprint(found[0].APIResources[0].Name, found[0].APIResources[0].Verbs) != "gameserverallocations[create]" {
		t.Errorf("%v, %v", found, err)
	}
	for path, want := range map[string]string{
		"/apis/allocation.agones.dev": `"kind":"APIGroup"`, "/openapi/v2": `"swagger":"2.0"`, "/openapi/v3": `"paths":{}`,
		path: `"reason":"MethodNotAllowed"`, path + "/mine": `"reason":"NotFound"`,
	} {
		reply := httptest.NewRecorder()
		if r.mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil)); !strings.Contains(reply.Body.String(), want) {
			t.Errorf("%s: %s", path, reply.Body)
		}
	}
}

func TestACallerWhoLeavesWhileTheGameServerIsWrittenLeavesNoServer(t *testing.T) {
	for _, leaves := range []bool{false, true} {
		r, reply := newRig(), httptest.NewRecorder()
		ctx, leave := context.WithCancel(t.Context())
		r.Publish = func(context.Context, *agentpb.Server, *agentpb.NodeState) error {
			if leaves {
				leave()
			}
			return context.DeadlineExceeded
		}
		r.mux.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader("{}")))
		leave()
		if sent := strings.Contains(reply.Body.String(), "arena-0"); sent == leaves || sent == (r.takenBack == 1) {
			t.Errorf("the caller leaves: %t, sent: %t, taken back %d times", leaves, sent, r.takenBack)
		}
	}
}
