package tracing

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

const scope = "berth.dev/berth"

// The attributes that other packages set. The manual lists them all.
const (
	Namespace   = "berth.namespace"
	Node        = "berth.node"
	Repeat      = "berth.repeat"
	WaitOutcome = "berth.wait.outcome"
)

const refusalReason = "berth.refusal.reason"

// Span is one step of a trace.
type Span struct{ span trace.Span }

// JoinHTTP starts a span if a request's headers name a trace that is sampled. As W3C says, a malformed one is ignored.
func (t *Tracer) JoinHTTP(r *http.Request, name string) (context.Context, Span) {
	if t == nil {
		return r.Context(), Span{}
	}
	return t.join(r.Context(), name, r.Header["Traceparent"], r.Header["Tracestate"])
}

// JoinGRPC is JoinHTTP for a call's metadata.
func (t *Tracer) JoinGRPC(ctx context.Context, name string) (context.Context, Span) {
	if t == nil {
		return ctx, Span{}
	}
	return t.join(ctx, name, metadata.ValueFromIncomingContext(ctx, "traceparent"), metadata.ValueFromIncomingContext(ctx, "tracestate"))
}

func (t *Tracer) join(ctx context.Context, name string, parent, state []string) (context.Context, Span) {
	if len(parent) != 1 {
		return ctx, Span{}
	}
	remote := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent[0], "tracestate": strings.Join(state, ",")})
	if !trace.SpanContextFromContext(remote).IsSampled() {
		return ctx, Span{}
	}
	ctx, span := t.provider.Tracer(scope).Start(remote, name, trace.WithSpanKind(trace.SpanKindServer))
	return ctx, Span{span}
}

// From returns the span that ctx is in.
func From(ctx context.Context) Span {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		return Span{span}
	}
	return Span{}
}

// Start begins a span within the one that ctx is in, if there is one.
func Start(ctx context.Context, name string) (context.Context, Span) {
	return start(ctx, name, trace.SpanKindInternal)
}

func start(ctx context.Context, name string, kind trace.SpanKind) (context.Context, Span) {
	parent := From(ctx).span
	if parent == nil {
		return ctx, Span{}
	}
	ctx, span := parent.TracerProvider().Tracer(scope).Start(ctx, name, trace.WithSpanKind(kind))
	return ctx, Span{span}
}

// Traced reports whether the span is part of a trace.
func (s Span) Traced() bool { return s.span != nil }

// Background returns a context that is in the span, and that never ends.
func (s Span) Background() context.Context {
	if s.span == nil {
		return context.Background()
	}
	return trace.ContextWithSpan(context.Background(), s.span)
}

// Set adds an attribute, unless its value is empty.
func (s Span) Set(key, value string) {
	if s.span != nil && value != "" {
		s.span.SetAttributes(attribute.String(key, value))
	}
}

// SetServer names a server and its allocation. It leaves out labels and annotations, which may hold join tokens.
func (s Span) SetServer(server *agentpb.Server) {
	if s.span == nil || server == nil {
		return
	}
	s.Set(Namespace, server.GetSpec().GetNamespace())
	s.Set("berth.set", server.GetSpec().GetSet())
	s.Set("berth.server", server.GetSpec().GetName())
	s.Set("berth.allocation.id", server.AllocationID())
}

// Fail marks the span with a gRPC status, unless that is nil, and with the reason of a refusal.
func (s Span) Fail(err error) {
	if s.span == nil || err == nil {
		return
	}
	failure := status.Convert(err)
	for _, detail := range failure.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			s.Set(refusalReason, info.GetReason())
		}
	}
	s.Set("berth.code", failure.Code().String())
	message := strings.ToValidUTF8(failure.Message(), "?") // one bad string would lose its whole batch
	if failure.Code() == codes.InvalidArgument {
		message = "the request is invalid" // the caller's own message may quote its metadata
	}
	s.span.SetStatus(otelcodes.Error, message)
}

// End is Fail, and then ends the span.
func (s Span) End(err error) {
	if s.span != nil {
		s.Fail(err)
		s.span.End()
	}
}
