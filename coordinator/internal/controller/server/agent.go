package server

import (
	"context"
	"strconv"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/status"
)

// annotationReinstated on a GameServer is written only to change its version.
const annotationReinstated = "berth.dev/reinstated"

// ask calls the server's agent, and takes the record in its reply.
func (p *pass) ask(ctx context.Context, call func(context.Context, agentpb.AgentClient) (*agentpb.ServerResponse, error)) (refused bool, err error) {
	reply, err := p.Ask(ctx, p.s.Node, call)
	if reply.GetServer() != nil {
		p.s.Record = reply.GetServer()
	}
	return reply.GetRefusal() != nil, err
}

// tell brings the agent's directives and the pod's metadata into line.
func (p *pass) tell(ctx context.Context) {
	// The pod must lose its provisional mark before the agent can make it Ready: an agent that has lost its
	// journal takes the mark as proof that the server was never in use.
	if p.s.Provisional() && !p.did(reasons.FailedPodUpdate, p.markPod(ctx)) {
		return
	}
	p.did(reasons.FailedAgentCall, p.direct(ctx))
	if p.s.Bound() {
		p.did(reasons.FailedPodUpdate, p.markPod(ctx))
	}
}

func (p *pass) direct(ctx context.Context) error {
	s := p.s
	request := &agentpb.DirectRequest{Run: s.Run(), Directives: status.Directives(s, p.desired)}
	request.RemoveLabels, request.RemoveAnnotations = status.Removed(s)
	want, have := request.GetDirectives(), s.Record.GetDirectives()
	if want == nil {
		return nil
	}
	generation := want.GetGeneration()
	if want.Generation = have.GetGeneration(); have != nil && proto.Equal(want, have) && len(request.RemoveLabels)+len(request.RemoveAnnotations) == 0 {
		return nil
	}
	// An orphaned pod's new GameServer counts its generations from the start.
	if want.Generation = max(generation, have.GetGeneration()); metav1.IsControlledBy(s.Pod, s.GS) && !s.GS.CreationTimestamp.After(s.Pod.CreationTimestamp.Time) {
		want.Generation = generation
	}
	_, err := p.ask(ctx, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Direct(ctx, request)
	})
	return err
}

func (p *pass) askRetire(ctx context.Context, why reasons.Reason) (refused bool, err error) {
	return p.ask(ctx, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Retire(ctx, &agentpb.RetireRequest{Run: p.s.Run(), Reason: string(why)})
	})
}

// retire gets the agent's promise that nobody will come to rely on the server.
func (p *pass) retire(ctx context.Context) bool {
	refused, err := p.askRetire(ctx, p.desired.Order.Reason)
	if refused {
		p.Queue.AddAfter(p.key, lookAgain)
	}
	_, takesBack := agentpb.TakeBack(p.desired.Order.Reason)
	// An agent that does not know inUseWhile retires a server with sessions, but its reply shows them.
	return p.did(reasons.FailedAgentCall, err) && !refused && (takesBack || !p.s.Record.InUse())
}

// markReinstated changes a GameServer that is about to be reinstated. A former leader may still be about to end it for
// this retirement, and our write makes that conditional one fail.
func markReinstated(gs *v1alpha1.GameServer, s classify.Server) {
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, annotationReinstated, strconv.FormatUint(s.Record.GetVersion(), 10))
}

func (p *pass) reinstate(ctx context.Context) error {
	refused, err := p.ask(ctx, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Reinstate(ctx, &agentpb.ReinstateRequest{Run: p.s.Run(), Version: p.s.Record.GetVersion()})
	})
	if refused {
		p.Queue.AddAfter(p.key, lookAgain)
	}
	return err
}
