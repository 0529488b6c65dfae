package server

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
)

// replying is an agent whose reply to Retire is a given record.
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
			s := classify.Server{
				GS: &v1alpha1.GameServer{}, Set: &v1alpha1.GameServerSet{}, Live: true,
				Pod:    &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelRun: "run"}}, Spec: corev1.PodSpec{NodeName: "a"}},
				Record: &agentpb.Server{State: string(c.state), Allocation: &agentpb.Allocation{Overdue: true}},
			}
			s.Set.Spec.ServiceQualities = []v1alpha1.ServiceQuality{{Name: "players", Actions: []v1alpha1.QualityAction{{State: true, OpsState: v1alpha1.OpsAllocated}}}}
			reply := proto.CloneOf(s.Record)
			reply.Qualities = []*agentpb.Quality{{Name: "players", Ok: players}}
			p := &pass{Controller: &Controller{World: act.World{Agents: replying{record: reply}}}, s: s}
			p.desired.Order = c.order.For(s)
			if step, next := p.choose(t.Context(), time.Now()); step != want || (next.Spec.OpsState == v1alpha1.OpsAllocated) != players {
				t.Errorf("%s, with players %t: got step %d and opsState %q", name, players, step, next.Spec.OpsState)
			}
		}
	}
}
