package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// replying is an agent whose reply to Retire is a given record, and whose Direct fails.
type replying struct {
	act.Agents
	agentpb.AgentClient
	record *agentpb.Server
}

func (r replying) Client(string) (agentpb.AgentClient, error) { return r, nil }
func (replying) Observe(string, *agentpb.Server)              {}

func (r replying) Retire(_ context.Context, req *agentpb.RetireRequest, _ ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	r.record.Retired = req.GetReason()
	return &agentpb.ServerResponse{Server: r.record}, nil
}

func (replying) Direct(context.Context, *agentpb.DirectRequest, ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	return nil, errors.New("no answer")
}

// behind returns a pass over a server whose claim, if it is Allocated, is overdue. The API server has an opsState that the
// pass lacks, and the agent's reply to Retire is the record that is returned.
func behind(t *testing.T, state v1alpha1.State, ops v1alpha1.OpsState) (*pass, *agentpb.Server) {
	s := classify.Server{
		GS: &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "arena-0"}}, Set: &v1alpha1.GameServerSet{}, Live: true,
		Pod:    &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelRun: "run"}}, Spec: corev1.PodSpec{NodeName: "a"}},
		Record: &agentpb.Server{State: string(state), Allocation: &agentpb.Allocation{Overdue: true}},
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(v1alpha1.GameServer{Spec: v1alpha1.GameServerSpec{OpsState: ops}})
	}))
	t.Cleanup(api.Close)
	berth, err := client.New(&rest.Config{Host: api.URL})
	if err != nil {
		t.Fatal(err)
	}
	reply := proto.CloneOf(s.Record)
	return &pass{Controller: &Controller{World: act.World{Cluster: kubecache.New(nil, berth), Agents: replying{record: reply}}}, s: s}, reply
}

func TestAProbeInTheReplyToARetirementStopsTheStep(t *testing.T) {
	for name, c := range map[string]struct {
		order lifecycle.Order
		state v1alpha1.State
		step  lifecycle.Step
	}{
		"a removal":          {lifecycle.Order{Action: lifecycle.Remove}, v1alpha1.Ready, lifecycle.Delete},
		"a replacement":      {lifecycle.Order{Action: lifecycle.Replace}, v1alpha1.Ready, lifecycle.EndRun},
		"an update in place": {lifecycle.Order{Action: lifecycle.Patch, Revision: "new"}, v1alpha1.Ready, lifecycle.PatchPod},
		"a take-back":        {lifecycle.Order{}, v1alpha1.Allocated, lifecycle.EndRun},
	} {
		for players, want := range map[bool]lifecycle.Step{false: c.step, true: lifecycle.Wait} {
			p, reply := behind(t, c.state, v1alpha1.OpsNone)
			p.desired.Spec = &v1alpha1.ServerSpec{}
			p.desired.Qualities = []v1alpha1.ServiceQuality{{Name: "players", Actions: []v1alpha1.QualityAction{{State: true, OpsState: v1alpha1.OpsAllocated}}}}
			reply.Qualities = []*agentpb.Quality{{Name: "players", Ok: players}}
			p.desired.Order = c.order.For(p.s)
			if step, next := p.choose(t.Context(), time.Now()); step != want || (next.Spec.OpsState == v1alpha1.OpsAllocated) != players {
				t.Errorf("%s, with players %t: got step %d and opsState %q", name, players, step, next.Spec.OpsState)
			}
		}
	}
}

func TestPlayersBeneathAHoldStopTheStepToo(t *testing.T) {
	p, reply := behind(t, v1alpha1.Ready, v1alpha1.OpsNone)
	p.s.GS.Spec.OpsState, p.desired.Spec = v1alpha1.OpsWaitToBeDeleted, &v1alpha1.ServerSpec{}
	p.desired.Qualities = []v1alpha1.ServiceQuality{{Name: "players", Actions: []v1alpha1.QualityAction{{State: true, OpsState: v1alpha1.OpsAllocated}}}}
	reply.Qualities = []*agentpb.Quality{{Name: "players", Ok: true}}
	p.desired.Order = lifecycle.Order{Action: lifecycle.Remove}.For(p.s)
	if step, next := p.choose(t.Context(), time.Now()); step != lifecycle.Wait || !agentpb.Marked(next) {
		t.Errorf("got step %d, with %q beneath", step, next.Status.OpsStateBeneath)
	}
}

func TestATakeBackRetiresNoServerThatTheAPIServerShowsAsClaimed(t *testing.T) {
	p, reply := behind(t, v1alpha1.Allocated, v1alpha1.OpsAllocated)
	if step, _ := p.choose(t.Context(), time.Now()); step != lifecycle.Wait || reply.GetRetired() != "" {
		t.Errorf("got step %d, and the server is retired for %q", step, reply.GetRetired())
	}
}

func TestAnEndingWaitsAFewPassesForItsAgentToHearOfTheMatch(t *testing.T) {
	for failures, want := range map[int]bool{0: false, patience: true} {
		p, _ := behind(t, v1alpha1.Shutdown, v1alpha1.OpsNone)
		p.s.GS.Status = v1alpha1.GameServerStatus{Run: "run", State: v1alpha1.Allocated, AllocationID: "match", AllocatedTime: new(metav1.Now())}
		p.Queue = queue.New()
		t.Cleanup(p.Queue.ShutDown)
		for range failures {
			p.Queue.AddRateLimited(p.key)
		}
		before := p.s.GS
		if err := p.act(t.Context()); err != nil || len(p.errs) != 1 {
			t.Fatalf("got %v, and the failures %v", err, p.errs)
		}
		if written := p.s.GS != before; written != want {
			t.Errorf("after %d failed passes, the GameServer is written: %t", failures, written)
		}
	}
}
