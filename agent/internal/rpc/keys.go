package rpc

import (
	"context"

	"google.golang.org/grpc"

	"berth.dev/berth/api/impl/agentpb"
)

func (s *service) Settle(_ context.Context, req *agentpb.SettleRequest) (*agentpb.ServerResponse, error) {
	if req.GetAttempt() == "" {
		return nil, missing("attempt")
	}
	return s.core.Settle(req)
}

func (s *service) Ping(context.Context, *agentpb.PingRequest) (*agentpb.PingResponse, error) {
	return &agentpb.PingResponse{}, nil
}

func (s *service) Keep(_ context.Context, req *agentpb.KeepRequest) (*agentpb.KeptClaim, error) {
	if req.GetKey() == "" {
		return nil, missing("key")
	}
	return s.core.Keep(req)
}

func (s *service) KeepAndAllocate(ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	if req.GetAttempt() == "" || req.GetClaim().GetKey() == "" {
		return nil, missing("an attempt with a key")
	}
	return s.core.KeepAndAllocate(ctx, req)
}

func (s *service) HandOver(req *agentpb.HandOverRequest, stream grpc.ServerStreamingServer[agentpb.KeptClaims]) error {
	batches, err := s.core.HandOver(req)
	if err != nil {
		return err
	}
	for batch := range batches {
		if err := stream.Send(batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) TakeOver(_ context.Context, req *agentpb.TakeOverRequest) (*agentpb.TakeOverResponse, error) {
	return &agentpb.TakeOverResponse{}, s.core.TakeOver(req)
}

func (s *service) Votes(_ context.Context, req *agentpb.VotesRequest) (*agentpb.VotesResponse, error) {
	return s.core.Votes(req), nil
}

func (s *service) CatchUp(_ context.Context, req *agentpb.TakeOverRequest) (*agentpb.TakeOverResponse, error) {
	return &agentpb.TakeOverResponse{}, s.core.CatchUp(req)
}
