// Package rpc serves the agent's gRPC contract to coordinators.
package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fence"
	"berth.dev/berth/api/impl/agentpb"
)

const (
	heartbeat = time.Second
	// gather lets changes join one report, and lets a reply leave before the report of it.
	gather = 10 * time.Millisecond
	// reportBytes keeps a report well under gRPC's limit on a message.
	reportBytes = 1 << 20
	// streamWorkers keep their stacks from call to call. A call beyond them has to grow one.
	streamWorkers = 32
)

// Matches is a node's records of matches. It is nil on a node that keeps none.
type Matches interface {
	Read(ctx context.Context, after string) (*agentpb.MatchPage, error)
	Exited(context.Context, *agentpb.Exit) (*agentpb.ExitResponse, error)
	Remind(context.Context, *agentpb.Server) error
}

var errNoRecords = status.Error(codes.Unimplemented, "this agent keeps no records of matches")

type service struct {
	agentpb.UnimplementedAgentServer
	core     *core.Core
	inspect  func() *agentpb.Inspection
	matches  Matches
	stopping <-chan struct{}
}

// NewService returns the calls that Serve answers. Each Watch ends when stopping is closed.
func NewService(c *core.Core, inspect func() *agentpb.Inspection, stopping <-chan struct{}) agentpb.AgentServer {
	return &service{core: c, inspect: inspect, stopping: stopping}
}

// Serve answers coordinators until ctx ends, and finishes the calls in flight. Interceptors that are chained in options
// run before the fence.
func Serve(ctx context.Context, listener net.Listener, config *tls.Config, c *core.Core, leader *fence.Fence, inspect func() *agentpb.Inspection,
	matches Matches, options ...grpc.ServerOption,
) error {
	server := grpc.NewServer(append(options, grpc.Creds(credentials.NewTLS(config)), grpc.ConnectionTimeout(10*time.Second),
		grpc.ChainUnaryInterceptor(leader.Intercept), grpc.ChainStreamInterceptor(leader.InterceptStream),
		grpc.NumStreamWorkers(streamWorkers), grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(4<<20),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))...)
	agentpb.RegisterAgentServer(server, &service{core: c, inspect: inspect, matches: matches, stopping: ctx.Done()})
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(2*time.Second, server.Stop).Stop()
		server.GracefulStop()
	})()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *service) Watch(_ *agentpb.WatchRequest, stream grpc.ServerStreamingServer[agentpb.Report]) error {
	w := s.core.Watch()
	defer w.Close()
	informed := false
	for {
		report := w.Next()
		for proto.Size(report) > reportBytes && len(report.GetServers()) > 1 {
			n := min(2, len(report.GetServers())-1)
			if err := stream.Send(&agentpb.Report{Servers: report.GetServers()[:n], Counts: report.GetCounts()}); err != nil {
				return err
			}
			report.Servers = report.GetServers()[n:]
		}
		if err := stream.Send(report); err != nil {
			return err
		}
		if report.GetSynced() && !informed {
			informed = true
			defer s.core.Follow()()
		}
		select {
		case <-w.Changed:
			time.Sleep(gather)
		case <-time.After(heartbeat):
		case <-stream.Context().Done():
			return stream.Context().Err()
		case <-s.stopping:
			return status.Error(codes.Unavailable, "the agent is stopping")
		}
	}
}

func (s *service) Lease(_ context.Context, req *agentpb.LeaseRequest) (*agentpb.LeaseResponse, error) {
	return s.core.Lease(req.GetItems()), nil
}

func (s *service) Cancel(_ context.Context, req *agentpb.RunRequest) (*agentpb.ServerResponse, error) {
	return s.core.Cancel(req.GetRun()), nil
}

func (s *service) Direct(_ context.Context, req *agentpb.DirectRequest) (*agentpb.ServerResponse, error) {
	if req.GetDirectives() == nil {
		return nil, missing("directives")
	}
	reply, err := s.core.Direct(req.GetRun(), req.GetDirectives())
	if err != nil || reply.GetRefusal() != nil || len(req.GetRemoveLabels())+len(req.GetRemoveAnnotations()) == 0 {
		return reply, err
	}
	return s.core.RemoveMetadata(req.GetRun(), req.GetRemoveLabels(), req.GetRemoveAnnotations())
}

func (s *service) Allocate(ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	if req.GetAttempt() == "" {
		return nil, missing("attempt")
	}
	return s.core.Allocate(ctx, req)
}

func (s *service) Abandon(_ context.Context, req *agentpb.AbandonRequest) (*agentpb.ServerResponse, error) {
	if req.GetAttempt() == "" {
		return nil, missing("attempt")
	}
	return &agentpb.ServerResponse{}, s.core.Abandon(req.GetAttempt())
}

func (s *service) Arbitrate(_ context.Context, claim *agentpb.Claim) (*agentpb.Claim, error) {
	if claim.GetKey() == "" {
		return nil, missing("key")
	}
	return s.core.Arbitrate(claim)
}

func (s *service) Retire(_ context.Context, req *agentpb.RetireRequest) (*agentpb.ServerResponse, error) {
	if req.GetReason() == "" {
		return nil, missing("reason")
	}
	return s.core.Retire(req)
}

func (s *service) Reinstate(_ context.Context, req *agentpb.ReinstateRequest) (*agentpb.ServerResponse, error) {
	return s.core.Reinstate(req)
}

func (s *service) Forewarn(_ context.Context, req *agentpb.ForewarnRequest) (*agentpb.ServerResponse, error) {
	return s.core.Forewarn(req)
}

func (s *service) Edit(_ context.Context, req *agentpb.EditRequest) (*agentpb.ServerResponse, error) {
	return s.core.Edit(req)
}

func (s *service) Inspect(context.Context, *agentpb.InspectRequest) (*agentpb.Inspection, error) {
	return s.inspect(), nil
}

func (s *service) ReadMatches(ctx context.Context, req *agentpb.MatchesRequest) (*agentpb.MatchPage, error) {
	if s.matches == nil {
		return nil, errNoRecords
	}
	return s.matches.Read(ctx, req.GetAfter())
}

func (s *service) Exited(ctx context.Context, exit *agentpb.Exit) (*agentpb.ExitResponse, error) {
	if s.matches == nil {
		return nil, errNoRecords
	}
	return s.matches.Exited(ctx, exit)
}

func (s *service) Remind(ctx context.Context, was *agentpb.Server) (*agentpb.RemindResponse, error) {
	if s.matches == nil {
		return nil, errNoRecords
	}
	if was.GetSpec().GetRun() == "" {
		return nil, missing("spec.run")
	}
	return &agentpb.RemindResponse{}, s.matches.Remind(ctx, was)
}

func missing(field string) error { return status.Error(codes.InvalidArgument, field+" is required") }
