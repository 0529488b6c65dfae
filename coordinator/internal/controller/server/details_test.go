package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/status"
)

func TestOnlyAMatchsDetailsWaitForTheirTurn(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*agentpb.Server, *v1alpha1.GameServer)
		step   lifecycle.Step
		waits  bool
	}{
		"a counter": {change: func(*agentpb.Server, *v1alpha1.GameServer) {}, waits: true},
		"a step":    {change: func(*agentpb.Server, *v1alpha1.GameServer) {}, step: lifecycle.Reinstate},
		"a probe":   {change: func(_ *agentpb.Server, next *v1alpha1.GameServer) { next.Spec.OpsState = v1alpha1.OpsKill }},
		"a reason":  {change: func(_ *agentpb.Server, next *v1alpha1.GameServer) { next.Status.Reason = "NodeDrain" }},
		"a removal": {change: func(_ *agentpb.Server, next *v1alpha1.GameServer) { next.Status.RunLabels = nil }},
		"the end":   {change: func(s *agentpb.Server, _ *v1alpha1.GameServer) { s.State = string(v1alpha1.Ready) }},
		"the next":  {change: func(s *agentpb.Server, _ *v1alpha1.GameServer) { s.Allocation.Id = "next" }},
		"wind-down": {change: func(s *agentpb.Server, _ *v1alpha1.GameServer) { s.WindDown = &agentpb.WindDown{Reason: "NodeDrain"} }},
	} {
		p, _ := behind(t, v1alpha1.Allocated, v1alpha1.OpsNone)
		p.Queue = queue.New()
		t.Cleanup(p.Queue.ShutDown)
		p.s.Record.Allocation.Id, p.s.GS.Status = "match", v1alpha1.GameServerStatus{State: v1alpha1.Allocated, AllocationID: "match", RunLabels: []string{"map"}}
		earlier, writes := *p, 0
		for _, o := range []object{theGameServer, thePod} {
			_ = earlier.writeDetails(o, func() error { writes++; return nil })
		}
		if writes != 2 {
			t.Fatalf("the first pass writes %d of its two objects", writes)
		}
		was, next := p.s.GS, p.s.GS.DeepCopy()
		next.Status.Counters = map[string]v1alpha1.Counter{"rooms": {Count: 1}}
		c.change(p.s.Record, next)
		if err := p.write(t.Context(), next, c.step); err != nil || (p.s.GS == was) != c.waits {
			t.Errorf("%s: got %v, and written: %t", name, err, p.s.GS != was)
		}
	}
}

// A pass that left the write for later would count as a success, which clears ActionFailed and the queue's back-off.
func TestOnlyTheFailedWriteOfDetailsIsRepeatedWithoutATurn(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(api.Close)
	p, _ := behind(t, v1alpha1.Allocated, v1alpha1.OpsNone)
	p.Cluster.Kube, p.Queue = kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL}), queue.New()
	t.Cleanup(p.Queue.ShutDown)
	p.s.Record.Allocation.Id, p.s.GS.Status = "match", v1alpha1.GameServerStatus{State: v1alpha1.Allocated, AllocationID: "match"}
	labels, annotations := status.PodMetadata(p.s.Record, true, nil)
	p.s.Pod.ObjectMeta = metav1.ObjectMeta{
		Namespace: "games", Name: "arena-0", Labels: labels, Annotations: annotations, OwnerReferences: []metav1.OwnerReference{act.OwnerRef(p.s.GS, "GameServer")},
	}
	p.s.Record.Labels = map[string]string{"map": "dust"}
	for i := range 3 {
		if next := *p; next.markPod(t.Context()) == nil {
			t.Fatalf("pass %d succeeds, though the pod is not written", i)
		}
		p.Queue.AddRateLimited(p.key)
	}
	was, next := p.s.GS, p.s.GS.DeepCopy()
	next.Status.Counters = map[string]v1alpha1.Counter{"rooms": {Count: 1}}
	if err := p.write(t.Context(), next, lifecycle.Wait); err != nil || p.s.GS != was {
		t.Errorf("got %v, and the GameServer is written out of turn: %t", err, p.s.GS != was)
	}
}
