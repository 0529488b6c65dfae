package agenttest

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/v1alpha1"
)

// outcome has no run if its attempt was refused or barred.
type outcome struct {
	run, allocation string
	claim           *agentpb.Claim
}

func refusal(reason string) *agentpb.ServerResponse {
	return &agentpb.ServerResponse{Refusal: &agentpb.Refusal{Reason: reason}}
}

// Allocate commits the pick, or else the best other match, and repeats the outcome of an attempt that it knows.
func (a *Agent) Allocate(_ context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if o, known := a.outcomes[req.GetAttempt()]; known {
		return a.repeat(o)
	}
	if claim := req.GetClaim(); claim != nil {
		if err := a.checkClaim(claim); err != nil {
			return nil, err
		}
		if err := a.check(req.GetEpoch(), a.keys.GetJournal()); err != nil {
			return nil, err
		}
	}
	s := a.choose(req)
	if s == nil {
		a.outcomes[req.GetAttempt()] = outcome{}
		return refusal(agentpb.RefusedNoMatch), nil
	}
	s = proto.CloneOf(s)
	match.Apply(s, req)
	if s.Allocation == nil {
		s.State = string(v1alpha1.Allocated)
		s.Allocation = &agentpb.Allocation{Id: req.GetAttempt(), At: time.Now().UnixNano(), Claim: req.ArbitratedClaim()}
	} else {
		s.Allocation.Share(req, time.Now())
	}
	a.put(s)
	a.outcomes[req.GetAttempt()] = outcome{s.GetSpec().GetRun(), s.AllocationID(), req.GetClaim()}
	return &agentpb.ServerResponse{Server: s}, nil
}

func (a *Agent) choose(req *agentpb.AllocateRequest) (best *agentpb.Server) {
	if s := a.servers[req.GetRun()]; match.Matches(s, req.GetSelector()) {
		return s
	}
	for _, s := range a.servers {
		if s.GetSpec().GetNamespace() == req.GetNamespace() && match.Matches(s, req.GetSelector()) &&
			(best == nil || match.Compare(s, best, req.GetPriorities()) < 0) {
			best = s
		}
	}
	return best
}

func (a *Agent) repeat(o outcome) (*agentpb.ServerResponse, error) {
	switch s := a.servers[o.run]; {
	case o.run == "":
		return refusal(agentpb.RefusedBarred), nil
	case s.AllocationID() != o.allocation:
		return nil, status.Errorf(codes.FailedPrecondition, "allocation %s has ended", o.allocation)
	default:
		return &agentpb.ServerResponse{Server: s, Repeat: true}, nil
	}
}

func (a *Agent) checkClaim(claim *agentpb.Claim) error {
	if journal := claim.GetJournal(); journal != 0 && journal != a.keys.GetJournal() {
		return status.Error(codes.Unavailable, "the journal is lost, and with it this attempt's outcome")
	}
	return nil
}

// Settle repeats an attempt's outcome, and bars one that has none.
func (a *Agent) Settle(_ context.Context, req *agentpb.SettleRequest) (*agentpb.ServerResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkClaim(req.GetClaim()); err != nil {
		return nil, err
	}
	o := a.outcomes[req.GetAttempt()]
	a.outcomes[req.GetAttempt()] = o
	return a.repeat(o)
}

// Abandon shuts down the attempt's server unless it is shared, and bars the attempt.
func (a *Agent) Abandon(_ context.Context, req *agentpb.AbandonRequest) (*agentpb.ServerResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.servers[a.outcomes[req.GetAttempt()].run]
	a.outcomes[req.GetAttempt()] = outcome{}
	if s.GetAllocation() == nil || s.GetAllocation().GetShared() {
		return &agentpb.ServerResponse{}, nil
	}
	s = proto.CloneOf(s)
	s.State, s.Allocation = string(v1alpha1.Shutdown), nil
	a.put(s)
	return &agentpb.ServerResponse{Server: s}, nil
}

// Ping answers.
func (a *Agent) Ping(context.Context, *agentpb.PingRequest) (*agentpb.PingResponse, error) {
	return &agentpb.PingResponse{}, nil
}
