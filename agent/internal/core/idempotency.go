package core

import (
	"bytes"
	"cmp"
	"iter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/internal/idempotency"
	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Settle returns the server that an attempt was given, or else bars the attempt and refuses.
func (c *Core) Settle(req *agentpb.SettleRequest) (*agentpb.ServerResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	outcome := c.memory.Outcome(req.GetAttempt())
	if outcome.GetRun() != "" {
		return c.repeat(outcome)
	}
	switch claim, before, state := req.GetClaim(), req.GetKeys(), c.memory.State(); {
	case claim != nil:
		if outcome == nil && c.mayHaveForgotten(claim, req.GetNamespace(), now) {
			return c.forgotten(req.GetAttempt(), req.GetNamespace())
		}
	case outcome == nil:
		sameJournal := before.GetJournal() == state.GetJournal()
		if sameJournal && !req.GetJoin() {
			if r := c.allocatedBy(req.GetAttempt()); r != nil {
				return c.repeatOf(r)
			}
		}
		// An earlier process may have applied the attempt to a match that has ended since.
		if !sameJournal || before.GetProcess() != state.GetProcess() {
			return nil, status.Errorf(codes.DataLoss, "the agent of node %s has restarted, and does not remember the attempt", c.cfg.Node)
		}
	}
	if err := c.memory.Bar(req.GetAttempt(), req.GetClaim(), now); err != nil {
		return nil, err
	}
	return barred(), nil
}

// Abandon marks an allocation that reached no caller. The game may have seen it, so the leader replaces the server.
func (c *Core) Abandon(attempt string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if r := c.allocatedBy(attempt); r != nil && !r.server.GetAllocation().GetShared() {
		return c.change(r, now, func(s *agentpb.Server) { s.Allocation.Abandoned = true })
	}
	return c.memory.Bar(attempt, nil, now)
}

// allocatedBy returns the run whose allocation an attempt began, or nil.
func (c *Core) allocatedBy(attempt string) *run {
	for _, r := range c.runs {
		if r.server.GetAllocation().GetId() == attempt {
			return r
		}
	}
	return nil
}

func barred() *agentpb.ServerResponse {
	return refusal(reasons.Barred, "this attempt will never be committed")
}

// repeat answers an attempt that has an outcome. The end of its match is an error and not a refusal, since a refusal
// would let the key try for another server.
func (c *Core) repeat(outcome *agentpb.Outcome) (*agentpb.ServerResponse, error) {
	if outcome.GetRun() == "" {
		return barred(), nil
	}
	var s *agentpb.Server
	var untold error
	if r := c.runs[outcome.GetRun()]; r != nil {
		c.exited(r) // puts an exit on the record before the kubelet reports it
		if s = r.server; r.file.err != nil && !bytes.Equal(r.file.shown, statusfile.Render(s, r.file.shown)) {
			untold = r.file.err
		}
	}
	if err := cmp.Or(idempotency.CheckMatch(outcome, s), unavailable(untold)); err != nil {
		return nil, err
	}
	return &agentpb.ServerResponse{Server: s, Repeat: true}, nil
}

// repeatOf answers the attempt that began a run's allocation.
func (c *Core) repeatOf(r *run) (*agentpb.ServerResponse, error) {
	return c.repeat(&agentpb.Outcome{Run: r.server.GetSpec().GetRun(), Allocation: r.server.GetAllocation().GetId()})
}

// mayHaveForgotten reports whether a lost journal may have held a claim's outcome.
func (c *Core) mayHaveForgotten(claim *agentpb.Claim, namespace string, now time.Time) bool {
	if claim.GetJournal() != 0 {
		return claim.GetJournal() != c.memory.State().GetJournal()
	}
	// A claim from an earlier coordinator names no journal, but on a retry its arbiter says when it was made. Beyond that, a
	// candidate that is Ready or in use by this journal's own word, and not a spare record's, shows that its attempt is a new one.
	r := c.runs[claim.GetRun()]
	switch {
	case !c.complete:
		return true
	case now.Sub(c.journalCreated) > agentpb.KeyLife+time.Minute:
		return false
	case claim.GetAt() != 0 && claim.GetAt() < c.journalCreated.UnixNano():
		return true
	case r != nil && r.server.GetCreatedAt() >= c.journalCreated.UnixNano() && (r.server.Phase() == v1alpha1.Ready || r.server.Phase().InUse()):
		return r.server.Predates(c.memory.State().GetJournal())
	}
	return c.hasEarlierMatch(namespace)
}

// forgotten answers for an attempt whose outcome went with the journal. It is never carried out again.
// A spare record may still show its match. An id that was recalled from a GameServer proves nothing,
// since that may not have heard of a later match.
func (c *Core) forgotten(attempt, namespace string) (*agentpb.ServerResponse, error) {
	if r := c.allocatedBy(attempt); r != nil && r.server.Cause().Reason != reasons.JournalLost {
		return c.repeatOf(r)
	}
	if !c.complete || c.hasEarlierMatch(namespace) {
		return nil, status.Errorf(codes.Unavailable, "node %s lost its journal, and with it this attempt's outcome", c.cfg.Node)
	}
	return nil, status.Errorf(codes.FailedPrecondition, "the allocation has ended: node %s rebooted or lost its journal, and no match from before goes on there", c.cfg.Node)
}

// hasEarlierMatch reports whether a namespace has a match that may have begun under a lost journal.
func (c *Core) hasEarlierMatch(namespace string) bool {
	for _, r := range c.runs {
		if r.server.GetSpec().GetNamespace() == namespace && r.server.Predates(c.memory.State().GetJournal()) {
			return true
		}
	}
	return false
}

// Keep is this node's vote on an idempotency key.
func (c *Core) Keep(req *agentpb.KeepRequest) (*agentpb.KeptClaim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.Keep(req, time.Now())
}

// Arbitrate keeps a claim if its try is the latest, and returns the claim that stands.
func (c *Core) Arbitrate(claim *agentpb.Claim) (*agentpb.Claim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.Arbitrate(claim, time.Now())
}

// HandOver refuses every earlier table of keepers from now on, and returns this node's claims.
func (c *Core) HandOver(req *agentpb.HandOverRequest) (iter.Seq[*agentpb.KeptClaims], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.nodeChanged() // the node's description has the epoch
	return c.memory.HandOver(req)
}

// TakeOver adds other keepers' claims to this node's.
func (c *Core) TakeOver(req *agentpb.TakeOverRequest) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.TakeOver(req, time.Now())
}

// Votes returns a page of the claims that this node has voted for.
func (c *Core) Votes(req *agentpb.VotesRequest) *agentpb.VotesResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.Votes(req, time.Now())
}

// CatchUp adds the claims that other keepers have voted for, as far as there is room.
func (c *Core) CatchUp(req *agentpb.TakeOverRequest) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.CatchUp(req, time.Now())
}

// newMemory gives the Core a memory that writes to its journal, and exports its use.
func (c *Core) newMemory() *idempotency.Memory {
	c.cfg.Registerer.MustRegister(idempotency.Collector(func() []idempotency.Use {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.memory.Uses()
	}))
	memory := idempotency.New(c.cfg.Node, c.write)
	memory.RoomChanged = c.nodeChanged
	return memory
}
