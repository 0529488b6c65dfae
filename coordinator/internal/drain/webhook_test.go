package drain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// oneServer is a view whose view is empty, as in a replica that has just started, and whose agent has one server.
type oneServer struct {
	agentpb.AgentClient
	mu     sync.Mutex
	server *agentpb.Server
	silent bool
	asked  chan struct{}
}

func (*oneServer) Server(string, string) (*agentpb.Server, agents.Node, bool) {
	return nil, agents.Node{}, false
}
func (*oneServer) Node(name string) (agents.Node, bool) {
	return agents.Node{State: &agentpb.NodeState{Closed: map[string]string{"drained": "cordoned"}[name]}}, true
}
func (*oneServer) Gone(string) bool                             { return false }
func (o *oneServer) Client(string) (agentpb.AgentClient, error) { return o, nil }

func (o *oneServer) Retire(_ context.Context, req *agentpb.RetireRequest, _ ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.asked <- struct{}{}:
	default:
	}
	reply := &agentpb.ServerResponse{}
	switch {
	case o.silent:
		return nil, errors.New("no answer")
	case req.GetRun() != o.server.GetSpec().GetRun():
		return &agentpb.ServerResponse{Refusal: &agentpb.Refusal{Message: "no record of the run"}}, nil
	case o.server.InUse():
		reply.Refusal = &agentpb.Refusal{Message: "it is in use"}
	case !req.GetDryRun():
		o.server.Retired, o.server.EvictedAt = req.GetReason(), time.Now().UnixNano()
	}
	reply.Server = proto.CloneOf(o.server)
	return reply, nil
}

// setup has the pod red/arena-0, and a copy of it in the namespace blue.
func setup(t *testing.T, state v1alpha1.State) (*Webhook, *oneServer) {
	api := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(api.Close)
	berth, err := client.New(&rest.Config{Host: api.URL})
	if err != nil {
		t.Fatal(err)
	}
	pod := func(namespace string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: "arena-0", Labels: map[string]string{v1alpha1.LabelRun: "run"},
				Annotations: map[string]string{v1alpha1.AnnotationRunSpec: `{"run":"run","name":"arena-0","namespace":"` + namespace + `"}`},
			},
			Spec: corev1.PodSpec{NodeName: "n"},
		}
	}
	agent := &oneServer{asked: make(chan struct{}, 1), server: &agentpb.Server{Spec: &agentpb.RunSpec{Run: "run", Namespace: "red", Name: "arena-0"}, State: string(state)}}
	cluster := kubecache.New(fake.NewClientset(pod("red"), pod("blue")), berth)
	return NewWebhook(cluster, agent, func() []string { return []string{"new", "old"} }, prometheus.NewRegistry()), agent
}

// review returns the refusal's message, or nothing.
func review(t *testing.T, w *Webhook, path, namespace string, dryRun bool) string {
	body, _ := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{Namespace: namespace, Name: "arena-0", DryRun: &dryRun}})
	out := httptest.NewRecorder()
	w.Handler().ServeHTTP(out, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, bytes.NewReader(body)))
	var reply admissionv1.AdmissionReview
	if err := json.Unmarshal(out.Body.Bytes(), &reply); err != nil {
		return out.Body.String()
	}
	if reply.Response.Allowed {
		return ""
	}
	return reply.Response.Result.Message
}

func TestOnlyTheAPIServerWithholdsAServer(t *testing.T) {
	for name, c := range map[string]struct {
		path, namespace         string
		state                   v1alpha1.State
		dryRun, silent, retired bool
		refusal                 string
	}{
		"the token":           {path: "/evict/new", namespace: "red", state: v1alpha1.Ready, retired: true},
		"the token before":    {path: "/evict/old", namespace: "red", state: v1alpha1.Ready, retired: true},
		"no token":            {path: "/evict", namespace: "red", state: v1alpha1.Ready, refusal: "not been withheld"},
		"a wrong token":       {path: "/evict/ne", namespace: "red", state: v1alpha1.Ready, refusal: "not been withheld"},
		"a dry run":           {path: "/evict/new", namespace: "red", state: v1alpha1.Ready, dryRun: true},
		"no token, a dry run": {path: "/evict", namespace: "red", state: v1alpha1.Ready, dryRun: true},
		"a match":             {path: "/evict/new", namespace: "red", state: v1alpha1.Allocated, refusal: "in use"},
		"no token, a match":   {path: "/evict", namespace: "red", state: v1alpha1.Allocated, refusal: "in use"},
		"a silent agent":      {path: "/evict/new", namespace: "red", state: v1alpha1.Ready, silent: true, refusal: "does not answer"},
		"a copy":              {path: "/evict/new", namespace: "blue", state: v1alpha1.Ready},
		"a copy of a match":   {path: "/evict/new", namespace: "blue", state: v1alpha1.Allocated},
	} {
		w, agent := setup(t, c.state)
		agent.silent, w.withheldWithin = c.silent, 20*time.Millisecond
		got := review(t, w, c.path, c.namespace, c.dryRun)
		if (got == "") != (c.refusal == "") || !strings.Contains(got, c.refusal) || (agent.server.GetRetired() != "") != c.retired {
			t.Errorf("%s: got the refusal %q, and the server is retired for %q", name, got, agent.server.GetRetired())
		}
	}
}

func TestAReviewWithoutTheTokenWaitsForTheOneWithIt(t *testing.T) {
	w, agent := setup(t, v1alpha1.Ready)
	first := make(chan string, 1)
	go func() { first <- review(t, w, "/evict", "red", false) }()
	<-agent.asked
	if got := review(t, w, "/evict/new", "red", false) + <-first; got != "" {
		t.Errorf("the eviction was refused: %s", got)
	}
}

func TestAPodThatHasOnlyTheLabelMayBeEvicted(t *testing.T) {
	w, _ := setup(t, v1alpha1.Ready)
	if _, err := w.cluster.Kube.CoreV1().Pods("green").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "arena-0", Labels: map[string]string{v1alpha1.LabelRun: "other"}},
		Spec:       corev1.PodSpec{NodeName: "n"},
	}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if got := review(t, w, "/evict/new", "green", false); got != "" {
		t.Errorf("the eviction was refused: %s", got)
	}
}

func TestAnEarlierEvictionDoesNotCoverAReviewWithoutTheToken(t *testing.T) {
	ago := func(d time.Duration) int64 { return time.Now().Add(-d).UnixNano() }
	for name, c := range map[string]struct {
		state     v1alpha1.State
		evictedAt int64
		allowed   bool
	}{
		"just now":                      {v1alpha1.Ready, ago(0), true},
		"about to run out":              {v1alpha1.Ready, ago(55 * time.Second), false},
		"long ago":                      {v1alpha1.Ready, ago(time.Hour), false},
		"an agent that ends the server": {v1alpha1.Shutdown, 0, true},
	} {
		w, agent := setup(t, c.state)
		agent.server.Retired, agent.server.EvictedAt, w.withheldWithin = string(reasons.Evicted), c.evictedAt, 20*time.Millisecond
		if got := review(t, w, "/evict", "red", false); (got == "") != c.allowed {
			t.Errorf("%s: got the refusal %q", name, got)
		}
	}
}

func TestARepeatedEvictionDoesNotMeetTheSuccessor(t *testing.T) {
	for _, c := range []struct {
		left             string
		cordoned, spared bool
	}{{"drained", false, true}, {"open", false, false}, {"drained", true, false}} {
		w, agent := setup(t, v1alpha1.Ready)
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Spec: corev1.NodeSpec{Unschedulable: c.cordoned}}
		if _, err := w.cluster.Kube.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		former := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "red", Name: "arena-0", UID: "former", ResourceVersion: "1"}, Spec: corev1.PodSpec{NodeName: c.left}}
		w.cluster.Pods.OnAdd(former, false)
		w.cluster.Pods.OnDelete(former)
		if got := review(t, w, "/evict/new", "red", false); (got == alreadyGone) != c.spared || (agent.server.GetRetired() == "") != c.spared {
			t.Errorf("%+v: the refusal is %q", c, got)
		}
	}
}
