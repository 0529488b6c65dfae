package idempotency

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

// vote is one keeper's answer.
type vote struct {
	keeper Keeper
	kept   *agentpb.KeptClaim
	err    error
}

// poll offers the proposal to all of the key's keepers at once, and returns as soon as a majority has answered, so
// that a dead keeper costs no time. held is every claim that those hold, and chosen is the one that has a majority.
//
// It leaves out r.last for as long as every answer is for the proposal, and counts that keeper's vote for it too.
// If r.last is still set afterwards, the commit has to get that vote.
func (r *resolution) poll(ctx context.Context, table *Table) (chosen *agentpb.Claim, held []*agentpb.Claim, err error) {
	groups := table.groups(r.Key)
	var keepers []Keeper
	for _, k := range slices.Concat(groups...) {
		if !slices.Contains(keepers, k) {
			keepers = append(keepers, k)
		}
	}
	answers := make(chan vote, len(keepers))
	r.late = answers
	start := func(k Keeper) {
		req := &agentpb.KeepRequest{Key: r.Key, Claim: r.proposal, Barred: slices.Clip(r.barred), Epoch: table.Epoch, Journal: k.Journal}
		r.asking.Go(func() { answers <- r.ask(k, req) })
	}
	var votes []vote
	for _, k := range keepers {
		if r.last != nil && k == *r.last {
			votes = append(votes, vote{keeper: k, kept: &agentpb.KeptClaim{Claim: r.proposal}})
		} else {
			start(k)
		}
	}

	var failed []Keeper
	for !everyGroup(groups, func(k Keeper) bool { return voteOf(votes, k) != nil }) {
		select {
		case <-ctx.Done():
			return nil, nil, status.FromContextError(ctx.Err()).Err()
		case v := <-answers:
			if r.last != nil && !v.kept.IsFor(r.proposal) {
				start(*r.last)
				votes, r.last = votes[1:], nil
			}
			if v.err == nil {
				votes = append(votes, v)
				continue
			}
			if failed = append(failed, v.keeper); !errors.Is(err, errChanging) {
				err = keeperFailed(v.keeper.Node, v.err)
			}
			if !everyGroup(groups, func(k Keeper) bool { return !slices.Contains(failed, k) }) {
				return nil, nil, err
			}
		}
	}
	chosen, held = tally(groups, votes)
	return chosen, held, nil
}

// lastToVote is the keeper that is also the node of a request's first proposal, or nil. Its vote can travel with the commit.
func (r *resolution) lastToVote(table *Table) *Keeper {
	k := Keeper{Node: r.proposal.GetNode(), Journal: r.proposal.GetJournal()}
	first := !r.polled && r.clusters == nil && r.proposal != nil
	if r.polled = true; !first || !slices.Contains(slices.Concat(table.groups(r.Key)...), k) {
		return nil
	}
	return &k
}

// lateRivals waits for the answers that the latest poll did without, and returns the other claims that they hold.
func (r *resolution) lateRivals() (rivals []*agentpb.Claim) {
	r.asking.Wait()
	var votes []vote
	for len(r.late) > 0 {
		votes = append(votes, <-r.late)
	}
	_, held := tally(nil, votes)
	return slices.DeleteFunc(held, func(c *agentpb.Claim) bool { return c.GetAttempt() == r.proposal.GetAttempt() || isClosure(c) })
}

// voting is the client of a keeper whose vote is still needed.
type voting struct{ agentpb.AgentClient }

func (v voting) Allocate(ctx context.Context, req *agentpb.AllocateRequest, options ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	return v.KeepAndAllocate(ctx, req, options...)
}

// ask outlasts the poll, so that the slowest keeper gets its copy too.
func (r *resolution) ask(k Keeper, req *agentpb.KeepRequest) vote {
	client, err := liveClient(r.View, k.Node)
	if err != nil {
		return vote{keeper: k, err: err}
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.Timeout)
	defer cancel()
	kept, err := client.Keep(ctx, req)
	return vote{k, kept, err}
}

func tally(groups [][]Keeper, votes []vote) (chosen *agentpb.Claim, held []*agentpb.Claim) {
	for _, v := range votes {
		for _, claim := range v.kept.Claims() {
			if !slices.ContainsFunc(held, func(c *agentpb.Claim) bool { return c.GetAttempt() == claim.GetAttempt() }) {
				held = append(held, claim)
			}
		}
	}
	for _, claim := range held {
		if everyGroup(groups, func(k Keeper) bool {
			v := voteOf(votes, k)
			return v != nil && v.kept.IsFor(claim)
		}) {
			return claim, held
		}
	}
	return nil, held
}

func voteOf(votes []vote, k Keeper) *vote {
	for i := range votes {
		if votes[i].keeper == k {
			return &votes[i]
		}
	}
	return nil
}

// everyGroup reports whether something holds for a majority of each group.
func everyGroup(groups [][]Keeper, holds func(Keeper) bool) bool {
	for _, group := range groups {
		n := 0
		for _, k := range group {
			if holds(k) {
				n++
			}
		}
		if n < majority(len(group)) {
			return false
		}
	}
	return true
}
