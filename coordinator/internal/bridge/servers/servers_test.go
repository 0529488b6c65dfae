package servers

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/translate"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/bridge/objects"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// emptyCluster has no objects. It counts the requests with one method.
func emptyCluster(t *testing.T, method string) (*objects.Objects, objects.Clients, *atomic.Int32) {
	t.Helper()
	var calls atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method {
			calls.Add(1)
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(api.Close)
	clients, err := objects.NewClients(&rest.Config{Host: api.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return objects.New(kubecache.New(nil, nil), nil), clients, &calls
}

func TestPublishDoesNotWaitForAFleetThatHasGone(t *testing.T) {
	o, clients, reads := emptyCluster(t, http.MethodGet)
	o.Core.Sets.Wrote(&v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "arena", Labels: map[string]string{translate.LabelFleet: "arena"}}})
	o.Core.Servers.Wrote(&v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "arena-x", Labels: map[string]string{v1alpha1.LabelSet: "arena"}}})
	record := &agentpb.Server{Spec: &agentpb.RunSpec{Namespace: "games", Name: "arena-x"}}
	if err := (Publisher{o, clients}).Publish(t.Context(), record, nil); err != nil || reads.Load() != 0 {
		t.Errorf("it looked %d times for a GameServer that nobody will make: %v", reads.Load(), err)
	}
}

func TestOrphanGoesOnlyIfItCannotBeInUse(t *testing.T) {
	for name, c := range map[string]struct {
		node    string
		state   v1alpha1.State
		deleted bool
	}{
		"on no node":       {deleted: true},
		"on a silent node": {node: "a", state: v1alpha1.Ready},
		"ended":            {node: "a", state: v1alpha1.Shutdown, deleted: true},
	} {
		o, clients, deletions := emptyCluster(t, http.MethodDelete)
		gs := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "lone", Annotations: map[string]string{translate.AnnotationServer: "gone"}}}
		gs.Spec.Template, gs.Status.NodeName, gs.Status.State = &v1alpha1.ServerSpec{}, c.node, c.state
		o.Core.Servers.Wrote(gs)
		if err := (&Controller{Objects: o, Clients: clients}).Sync(t.Context(), kubecache.Key(gs)); err != nil || (deletions.Load() > 0) != c.deleted {
			t.Errorf("%s: %d deletions: %v", name, deletions.Load(), err)
		}
	}
}

// oneRecord is a view of the agents that has the same record for every run.
type oneRecord struct {
	objects.Agents
	record *agentpb.Server
}

func (o oneRecord) Server(string, string) (*agentpb.Server, agents.Node, bool) {
	return o.record, agents.Node{}, true
}

func TestADeletionThatOnlyTheAgentRemembersIsPassedOn(t *testing.T) {
	for owner, deleted := range map[string]bool{"": false, "earlier": false, "own": true} {
		o, clients, deletions := emptyCluster(t, http.MethodDelete)
		gs := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "arena-x", UID: "own"}}
		o.Core.Servers.Wrote(gs)
		o.Core.Pods.Wrote(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: gs.Namespace, Name: gs.Name, OwnerReferences: []metav1.OwnerReference{{UID: gs.UID, Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: "a"},
		})
		o.Agents = oneRecord{record: &agentpb.Server{Spec: &agentpb.RunSpec{Namespace: gs.Namespace, Name: gs.Name}, Forewarning: &agentpb.Forewarning{DeletedOwner: owner}}}
		if err := (&Controller{Objects: o, Clients: clients}).Sync(t.Context(), kubecache.Key(gs)); err != nil || (deletions.Load() > 0) != deleted {
			t.Errorf("owner %q: %d deletions: %v", owner, deletions.Load(), err)
		}
	}
}
