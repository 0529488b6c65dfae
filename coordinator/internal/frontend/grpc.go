package frontend

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // lets clients compress
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/agones/allocation"
)

const (
	// maxMessageBytes is where grpc-go stops reading. It is above our own limit because grpc-go's refusal is
	// ResourceExhausted, which matchmakers take to mean that no server is free.
	maxMessageBytes = 2 * MaxRequestBytes
	// streamWorkers keep their stacks from call to call. Calls beyond them get goroutines of their own.
	streamWorkers = 64
)

func (f *Frontend) newGRPCServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options,
		grpc.Creds(endedTLS{}), grpc.InTapHandle(stoppable), grpc.ForceServerCodecV2(checkingCodec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxCalls),
		grpc.StreamInterceptor(f.limitStream),
		// Fixed windows spare the ping with which grpc-go otherwise measures the link after each request.
		grpc.StaticStreamWindowSize(64<<10), grpc.StaticConnWindowSize(1<<20),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
		// By default grpc-go hangs up on a client that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 100 * time.Millisecond, PermitWithoutStream: true}),
	)...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: allocation.AllocationService_ServiceDesc.ServiceName, Methods: []grpc.MethodDesc{method(f, "Allocate", f.allocateProto)},
	}, nil)
	f.registerUsual(server)
	f.registerPeers(server)
	return server
}

// method describes a unary call. A generated handler would read the message before any limit could apply.
// serve gets a function that takes the message's bytes off the account early.
func method[In any, PIn interface {
	*In
	proto.Message
}, Out any](f *Frontend, name string, serve func(context.Context, *conn, PIn, func()) (Out, error)) grpc.MethodDesc {
	handler := func(_ any, ctx context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // grpc-go fixes the order
		c := connOf(ctx)
		defer c.account.leave()
		if !c.account.admit() {
			return nil, errOverloaded
		}
		in := PIn(new(In))
		got := &received{message: in}
		if err := f.receive(ctx, c.account, func() error { return read(got) }); err != nil {
			return nil, err
		}
		if got.refusal != nil {
			_, span := f.Tracer.JoinGRPC(ctx, SpanName)
			span.End(got.refusal)
			return nil, got.refusal
		}
		defer func() { c.account.charge(-got.bytes) }()
		if !c.account.charge(got.bytes) {
			return nil, errOverloaded
		}
		return serve(ctx, c, in, func() {
			c.account.charge(-got.bytes)
			got.bytes = 0
			if body, ok := ctx.Value(bodyKey{}).(*meteredBody); ok {
				body.release()
			}
		})
	}
	return grpc.MethodDesc{MethodName: name, Handler: handler}
}

func connOf(ctx context.Context) *conn {
	caller, _ := peer.FromContext(ctx)
	if info, ok := caller.AuthInfo.(connInfo); ok {
		return info.conn
	}
	return ctx.Value(connKey{}).(*conn) // the call came through net/http
}

func (f *Frontend) allocateProto(ctx context.Context, c *conn, in *allocation.AllocationRequest, release func()) (_ *allocation.AllocationResponse, err error) {
	ctx, span := f.Tracer.JoinGRPC(ctx, SpanName)
	defer func() { span.End(err) }()
	result, err := f.allocate(ctx, c, in, metadata.ValueFromIncomingContext(ctx, "idempotency-key"), metadata.ValueFromIncomingContext(ctx, "prefer"), release)
	if seconds := RetryAfter(err); seconds != "" {
		_ = grpc.SetTrailer(ctx, metadata.Pairs("retry-after", seconds)) // it fails only if the call is over
	}
	if err != nil {
		return nil, err
	}
	out := Response(result)
	if err := TakeBackIfLeft(ctx, result); err != nil {
		return nil, err
	}
	return out, nil
}

// receive reads a call's message. grpc-go does not say how much of one has come, so memory is bounded by reading only
// a few at once, each for a limited time. Flow control holds the others back.
func (f *Frontend) receive(ctx context.Context, a *account, read func() error) error {
	if call, ok := ctx.Value(callKey{}).(*callContext); ok { // otherwise net/http limits the time
		defer time.AfterFunc(f.readTimeout, func() { call.stop(errStalled) }).Stop()
	}
	return a.inSlot(ctx, f.receiving, read)
}

var errStalled = errors.New("the request did not arrive in time")

type callKey struct{}

// callContext lets a handler interrupt grpc-go's wait for a message.
type callContext struct {
	context.Context
	stop context.CancelCauseFunc
}

// stoppable needs no clean-up, because grpc-go cancels the parent when the call ends.
func stoppable(ctx context.Context, _ *tap.Info) (context.Context, error) {
	call := &callContext{}
	call.Context, call.stop = context.WithCancelCause(ctx)
	return call, nil
}

func (c *callContext) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Err makes a stalled call end with DeadlineExceeded, which callers retry, and not with Canceled.
func (c *callContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), errStalled) {
		return context.DeadlineExceeded
	}
	return err
}

// endedTLS shows grpc-go the handshake that the port has already made.
type endedTLS struct{}

func (endedTLS) ServerHandshake(c net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c, connInfo{credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}, c.(*conn)}, nil
}

// connInfo leads from a call to its connection.
type connInfo struct {
	credentials.CommonAuthInfo
	conn *conn
}

func (connInfo) AuthType() string { return "tls" }

func (endedTLS) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.ErrUnsupported
}

func (endedTLS) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (endedTLS) Clone() credentials.TransportCredentials { return endedTLS{} }

func (endedTLS) OverrideServerName(string) error { return errors.ErrUnsupported }
