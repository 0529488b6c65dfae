package frontend

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/waiting"
)

// Host is this cluster as other clusters use it.
type Host interface {
	Summarize(namespaces []string) (*peerpb.Summary, error)
	// Try returns the server of a forwarded request, or else the Outcome that closes it.
	Try(context.Context, *allocator.Request, *peerpb.Try, waiting.Terms) (*allocator.Result, *peerpb.Outcome, error)
}

func (f *Frontend) registerPeers(server *grpc.Server) {
	if f.Host != nil {
		server.RegisterService(&grpc.ServiceDesc{
			ServiceName: peerpb.Peer_ServiceDesc.ServiceName, Methods: []grpc.MethodDesc{method(f, "Summarize", f.summarize), method(f, "Forward", f.forwarded)},
		}, nil)
	}
}

func (f *Frontend) summarize(_ context.Context, c *conn, in *peerpb.SummaryRequest, _ func()) (*peerpb.Summary, error) {
	if err := atMost("namespaces", len(in.GetNamespaces()), maxItems); err != nil {
		return nil, err
	}
	var allowed []string
	for _, namespace := range in.GetNamespaces() {
		if len(validation.IsDNS1123Label(namespace)) == 0 && f.admit(c, namespace) == nil {
			allowed = append(allowed, namespace)
		}
	}
	return f.Host.Summarize(allowed)
}

func (f *Frontend) forwarded(ctx context.Context, c *conn, in *peerpb.Try, release func()) (_ *peerpb.Outcome, err error) {
	ctx, span := f.Tracer.JoinGRPC(ctx, SpanName)
	defer func() { span.End(err) }()
	req, err := convertRequest(in.GetRequest(), []string{string(in.GetKey())})
	switch {
	case err != nil:
		return nil, err
	case req.Reach != nil:
		return nil, invalid("request", "a request that has been forwarded cannot be forwarded again")
	case in.GetNumber() == 0:
		return nil, invalid("number", "must be at least 1")
	}
	if err := cmp.Or(checkValue("origin", in.GetOrigin()), f.admit(c, req.Namespace)); err != nil {
		return nil, err
	}
	terms, done := f.terms(c, new(time.Duration(min(in.GetWaitMs(), waiting.MaxWait.Milliseconds()))*time.Millisecond), release)
	defer done()
	result, closed, err := f.Host.Try(ctx, req, in, terms)
	if Describe(span, req, result); result != nil {
		return &peerpb.Outcome{Server: Response(result)}, nil
	}
	return closed, err
}
