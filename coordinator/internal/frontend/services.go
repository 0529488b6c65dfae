package frontend

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/agones/allocation"
)

// maxStreams is how many health watches and reflection calls one connection may have open.
const maxStreams = 16

// registerUsual adds the services that gRPC's tools and load balancers expect.
func (f *Frontend) registerUsual(server *grpc.Server) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: grpc_health_v1.Health_ServiceDesc.ServiceName,
		Methods:     []grpc.MethodDesc{method(f, "Check", f.checkHealth)},
		Streams:     []grpc.StreamDesc{{StreamName: "Watch", Handler: f.watchHealth, ServerStreams: true}},
	}, nil)
	reflection.Register(server)
}

func (f *Frontend) health(service string) *grpc_health_v1.HealthCheckResponse {
	switch {
	case service != "" && service != allocation.AllocationService_ServiceDesc.ServiceName && service != grpc_health_v1.Health_ServiceDesc.ServiceName:
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVICE_UNKNOWN}
	case f.draining.Err() != nil:
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}
}

func (f *Frontend) checkHealth(_ context.Context, _ *conn, in *grpc_health_v1.HealthCheckRequest, _ func()) (*grpc_health_v1.HealthCheckResponse, error) {
	reply := f.health(in.GetService())
	if reply.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Errorf(codes.NotFound, "there is no service %.64q", in.GetService())
	}
	return reply, nil
}

// watchHealth ends when the replica starts to stop, which an open stream would hold up.
func (f *Frontend) watchHealth(_ any, stream grpc.ServerStream) error {
	in := &grpc_health_v1.HealthCheckRequest{}
	if err := stream.RecvMsg(in); err != nil {
		return err
	}
	if err := stream.SendMsg(f.health(in.GetService())); err != nil {
		return err
	}
	select {
	case <-stream.Context().Done():
		return status.FromContextError(stream.Context().Err()).Err()
	case <-f.draining.Done():
		return stream.SendMsg(f.health(in.GetService()))
	}
}

// limitStream gives a streaming call the limits of a request.
func (f *Frontend) limitStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	c := connOf(stream.Context())
	defer c.streams.Add(-1)
	if c.streams.Add(1) > maxStreams {
		return errOverloaded
	}
	return handler(service, limitedStream{stream, f, c})
}

type limitedStream struct {
	grpc.ServerStream
	frontend *Frontend
	conn     *conn
}

// RecvMsg also ends a stream that has been idle for the read timeout. Clients of reflection open another.
func (s limitedStream) RecvMsg(into any) error {
	got := &received{message: into.(proto.Message)}
	if err := s.frontend.receive(s.Context(), s.conn.account, func() error { return s.ServerStream.RecvMsg(got) }); err != nil {
		return err
	}
	return got.refusal
}
