package frontend

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // lets clients compress
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/agones/allocation"
)

const (
	// maxMessageBytes is where grpc-go stops reading. It is above our own limit because grpc-go's refusal is
	// ResourceExhausted, which matchmakers take to mean that no server is free.
	maxMessageBytes = 2 * maxRequestBytes
	// streamWorkers keep their stacks from call to call. Calls beyond them get goroutines of their own.
	streamWorkers = 64
)

func (f *Frontend) newGRPCServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options,
		grpc.Creds(endedTLS{}), grpc.InTapHandle(stoppable),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxReading),
		// Fixed windows spare the ping with which grpc-go otherwise measures the link after each request.
		grpc.StaticStreamWindowSize(64<<10), grpc.StaticConnWindowSize(1<<20),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
		// By default grpc-go hangs up on a client that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 100 * time.Millisecond, PermitWithoutStream: true}),
	)...)
	// The generated handler would read the message before any limit could apply.
	service := allocation.AllocationService_ServiceDesc
	service.Methods = []grpc.MethodDesc{{
		MethodName: service.Methods[0].MethodName,
		Handler: func(_ any, ctx context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // grpc-go fixes the order
			return f.allocateProto(ctx, read)
		},
	}}
	server.RegisterService(&service, nil)
	grpc_health_v1.RegisterHealthServer(server, health{frontend: f})
	return server
}

func (f *Frontend) allocateProto(ctx context.Context, read func(any) error) (*allocation.AllocationResponse, error) {
	defer f.open.Add(-1)
	if !f.admit() {
		return nil, errOverloaded
	}
	in := &allocation.AllocationRequest{}
	if err := f.receive(ctx, read, in); err != nil {
		return nil, err
	}
	size := int64(proto.Size(in))
	defer f.buffered.Add(-size)
	switch {
	case f.buffered.Add(size) > maxBufferedBytes:
		return nil, errOverloaded
	case size > maxRequestBytes:
		return nil, errTooLarge
	}
	if err := checkKnown(in.ProtoReflect()); err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	secure, ok := caller.AuthInfo.(credentials.TLSInfo)
	if !ok || len(secure.State.PeerCertificates) == 0 {
		return nil, status.Error(codes.Unauthenticated, "the connection has no client certificate")
	}
	return f.allocate(ctx, secure.State.PeerCertificates[0], in, metadata.ValueFromIncomingContext(ctx, "idempotency-key"))
}

// receive reads a call's message. grpc-go does not say how much of one has come, so memory is bounded by reading only
// a few at once, each for a limited time. Flow control holds the others back.
func (f *Frontend) receive(ctx context.Context, read func(any) error, in proto.Message) error {
	if call, ok := ctx.Value(callKey{}).(*callContext); ok { // otherwise net/http limits the time
		defer time.AfterFunc(f.readTimeout, func() { call.stop(errStalled) }).Stop()
	}
	select {
	case f.receiving <- struct{}{}:
		defer func() { <-f.receiving }()
		return read(in)
	case <-ctx.Done():
		return errOverloaded
	}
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
	return c, credentials.TLSInfo{State: c.(*conn).state, CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}}, nil
}

func (endedTLS) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.ErrUnsupported
}

func (endedTLS) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (endedTLS) Clone() credentials.TransportCredentials { return endedTLS{} }

func (endedTLS) OverrideServerName(string) error { return errors.ErrUnsupported }

// health answers gRPC's standard check. It has no Watch, whose open streams would hold up a graceful stop.
type health struct {
	grpc_health_v1.UnimplementedHealthServer
	frontend *Frontend
}

func (h health) Check(_ context.Context, in *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	switch in.GetService() {
	case "", allocation.AllocationService_ServiceDesc.ServiceName, grpc_health_v1.Health_ServiceDesc.ServiceName:
	default:
		return nil, status.Errorf(codes.NotFound, "there is no service %.64q", in.GetService())
	}
	if h.frontend.draining.Load() {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}
