package agenttest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

// Hook stands between the network and the agent for each unary call. It delivers the request by calling do, which it
// may leave out or put off until after it has returned. Its error replaces the reply.
type Hook func(ctx context.Context, req any, do func()) error

// faults is what goes wrong on the way to and from an agent.
type faults struct {
	hook          atomic.Pointer[Hook]
	muted, frozen atomic.Bool
}

// SetHook replaces the hook. nil removes it.
func (f *faults) SetHook(h Hook) { f.hook.Store(&h) }

// Mute holds reports back without ending their streams, or lets them go on.
func (f *faults) Mute(muted bool) { f.muted.Store(muted) }

// Freeze empties each report that follows a stream's first whole one, as if the stream lagged without end.
func (f *faults) Freeze() { f.frozen.Store(true) }

// interceptors applies the faults. No fault holds a call up once serving has ended.
func (f *faults) interceptors(serving context.Context) []grpc.ServerOption {
	unary := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		hook := f.hook.Load()
		if hook == nil || *hook == nil {
			return handler(ctx, req)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(serving, cancel)()
		var reply any
		err := status.Error(codes.Unavailable, "the request was lost")
		// The agent does not hear that the caller has given up, which is the harder case for the caller.
		if failure := (*hook)(ctx, req, func() { reply, err = handler(context.WithoutCancel(ctx), req) }); failure != nil {
			return nil, failure
		}
		return reply, err
	}
	stream := func(service any, s grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return handler(service, &faultyStream{ServerStream: s, faults: f, serving: serving})
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(stream)}
}

type faultyStream struct {
	grpc.ServerStream
	faults  *faults
	serving context.Context
	synced  bool
}

func (s *faultyStream) SendMsg(message any) error {
	report, ok := message.(*agentpb.Report)
	if !ok {
		return s.ServerStream.SendMsg(message)
	}
	for s.faults.muted.Load() {
		if s.serving.Err() != nil || s.Context().Err() != nil {
			return status.Error(codes.Unavailable, "the stream ended while it was muted")
		}
		time.Sleep(5 * time.Millisecond)
	}
	if s.synced && s.faults.frozen.Load() {
		report = &agentpb.Report{}
	}
	s.synced = s.synced || report.GetSynced()
	return s.ServerStream.SendMsg(report)
}

// UseUpKeys brings a namespace to its limit of records on this node.
func (a *Agent) UseUpKeys(namespace string) {
	const records, batch = 100_000, 2000
	for first := 0; first < records; first += batch {
		now := time.Now()
		claims := &agentpb.KeptClaims{Now: now.UnixNano()}
		for i := range batch {
			claims.Kept = append(claims.Kept, &agentpb.KeptClaim{
				Expires: now.Add(time.Hour).UnixNano(), Claim: &agentpb.Claim{Key: fmt.Sprintf("%06d", first+i), Attempt: "a", Namespace: namespace},
			})
		}
		if !a.ok(a.process().TakeOver(&agentpb.TakeOverRequest{Journal: a.Keys().GetJournal(), Claims: claims})) {
			return
		}
	}
}
