package agenttest

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

// FirstJournal is the id of an agent's journal until it loses it.
const FirstJournal = 1

// Keys is what the agent reports of its memory.
func (a *Agent) Keys() *agentpb.KeyState {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.keys
}

// LoseJournal forgets every claim and outcome. The servers stay as they are.
func (a *Agent) LoseJournal() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.claims)
	clear(a.outcomes)
	a.keys = &agentpb.KeyState{Journal: time.Now().UnixNano()}
}

func (a *Agent) check(epoch uint64, journal int64) error {
	if epoch < a.keys.GetEpoch() || journal != a.keys.GetJournal() {
		return status.Error(codes.Aborted, "the keepers have changed")
	}
	return nil
}

// edit changes a copy of what is kept for a key, and returns it.
func (a *Agent) edit(key string, change func(*agentpb.KeptClaim)) *agentpb.KeptClaim {
	kept := &agentpb.KeptClaim{}
	if old := a.claims[key]; old != nil {
		kept = proto.CloneOf(old)
	}
	change(kept)
	if a.claims[key] = kept; kept.GetClaim() == nil {
		delete(a.claims, key)
	}
	return kept
}

// Keep votes by the rule that real agents use.
func (a *Agent) Keep(_ context.Context, req *agentpb.KeepRequest) (*agentpb.KeptClaim, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(req.GetEpoch(), req.GetJournal()); err != nil {
		return nil, err
	}
	return a.edit(req.GetKey(), func(kept *agentpb.KeptClaim) { kept.Vote(req, time.Now()) }), nil
}

// Arbitrate keeps the claim with the highest try, and of those the first.
func (a *Agent) Arbitrate(_ context.Context, c *agentpb.Claim) (*agentpb.Claim, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(0, a.keys.GetJournal()); err != nil {
		return nil, err
	}
	kept := a.edit(c.GetKey(), func(kept *agentpb.KeptClaim) {
		if c.GetTry() > kept.GetClaim().GetTry() {
			kept.Claim = c
		}
	})
	if kept.GetClaim() == nil {
		return &agentpb.Claim{}, nil
	}
	return kept.GetClaim(), nil
}

// Seal is HandOver with one batch in place of a stream.
func (a *Agent) Seal(req *agentpb.HandOverRequest) (*agentpb.KeptClaims, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(req.GetEpoch(), req.GetJournal()); err != nil {
		return nil, err
	}
	a.keys = &agentpb.KeyState{Journal: a.keys.GetJournal(), Epoch: req.GetEpoch()}
	batch := &agentpb.KeptClaims{Now: time.Now().UnixNano()}
	for _, kept := range a.claims {
		batch.Kept = append(batch.Kept, kept)
	}
	for _, o := range a.outcomes {
		if req.GetCommitted() && o.claim != nil {
			batch.Kept = append(batch.Kept, &agentpb.KeptClaim{Claim: o.claim})
		}
	}
	return batch, nil
}

// TakeOver merges by the rule that real agents use.
func (a *Agent) TakeOver(_ context.Context, req *agentpb.TakeOverRequest) (*agentpb.TakeOverResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(a.keys.GetEpoch(), req.GetJournal()); err != nil {
		return nil, err
	}
	for _, other := range req.GetClaims().GetKept() {
		a.edit(other.GetClaim().GetKey(), func(kept *agentpb.KeptClaim) { kept.Merge(other, 0) })
	}
	return &agentpb.TakeOverResponse{}, nil
}
