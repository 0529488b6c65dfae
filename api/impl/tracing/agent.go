package tracing

import (
	"context"
	"path"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"berth.dev/berth/api/impl/agentpb"
)

// CallsToPeer is CallsToAgent for another cluster's allocator.
func (t *Tracer) CallsToPeer() grpc.DialOption { return t.CallsToAgent("") }

// CallsToAgent gives each call that is made within a span a span of its own, and passes the trace on to the node's agent.
func (t *Tracer) CallsToAgent(node string) grpc.DialOption {
	if t == nil {
		return grpc.EmptyDialOption{}
	}
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if From(ctx).span == nil {
			return invoke(ctx, method, req, reply, conn, options...)
		}
		ctx, span := start(ctx, "berth.call."+nameOf(method), trace.SpanKindClient)
		headers := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, headers)
		for name, value := range headers {
			ctx = metadata.AppendToOutgoingContext(ctx, name, value)
		}
		err := invoke(ctx, method, req, reply, conn, options...)
		span.endCall(node, reply, err)
		return err
	})
}

// CallsFromCoordinators is the agent's side of CallsToAgent.
func (t *Tracer) CallsFromCoordinators(node string) grpc.ServerOption {
	if t == nil {
		return grpc.EmptyServerOption{}
	}
	return grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		ctx, span := t.JoinGRPC(ctx, "berth.agent."+nameOf(info.FullMethod))
		reply, err := handle(ctx, req)
		span.endCall(node, reply, err)
		return reply, err
	})
}

// nameOf gives every call that commits a server one name, whether or not it also stores a key.
func nameOf(method string) string {
	if method == agentpb.Agent_KeepAndAllocate_FullMethodName {
		method = agentpb.Agent_Allocate_FullMethodName
	}
	return path.Base(method)
}

// endCall takes an agent's refusal for an answer and no failure, since the search goes on.
func (s Span) endCall(node string, reply any, err error) {
	s.Set(Node, node)
	if r, ok := reply.(*agentpb.ServerResponse); ok {
		s.SetServer(r.GetServer())
		s.Set(refusalReason, r.GetRefusal().GetReason())
	}
	s.End(err)
}
