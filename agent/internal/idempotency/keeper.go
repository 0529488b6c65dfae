package idempotency

import (
	"cmp"
	"iter"
	"maps"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
)

// batchClaims keeps a batch far below gRPC's limit on a message, and its write short.
const batchClaims = 500

// checkJournal keeps an agent that has lost its journal from voting as if it still knew its earlier votes.
func (m *Memory) checkJournal(expected int64) error {
	if expected != m.state.GetJournal() {
		return status.Errorf(codes.Aborted, "node %s has a new journal, and has yet to be given its idempotency keys again", m.node)
	}
	return nil
}

// Keep votes on a key, and returns the claims that stand. A key that is already held needs no room.
func (m *Memory) Keep(req *agentpb.KeepRequest, now time.Time) (*agentpb.KeptClaim, error) {
	if err := cmp.Or(m.checkJournal(req.GetJournal()), m.CheckEpoch(req.GetEpoch())); err != nil {
		return nil, err
	}
	kept := &agentpb.KeptClaim{}
	held := m.claims.get(req.GetKey(), kept)
	switch {
	case !kept.Vote(req, now):
		return kept, nil
	case kept.GetClaim() == nil:
		if err := m.journal(journal.Entry{Kind: journal.Claims, Key: req.GetKey()}); err != nil {
			return nil, err
		}
		m.claims.drop(req.GetKey())
		return kept, nil
	case !held:
		if err := m.checkRoomFor(kept.GetClaim()); err != nil {
			return nil, err
		}
	}
	if err := m.save(m.claims, req.GetKey(), kept); err != nil {
		return nil, err
	}
	m.noteVote(req.GetKey())
	return kept, nil
}

// PrepareVote fails with AlreadyExists if this keeper holds another claim for the request's key.
//
// A vote and an outcome are two records. If there is room for only one, it votes at once, as Keep would have. The
// namespace is then full, so CheckRoom refuses the allocation and coordinators send their keys elsewhere.
func (m *Memory) PrepareVote(req *agentpb.AllocateRequest, now time.Time) error {
	claim := req.GetClaim()
	if err := m.checkJournal(claim.GetJournal()); err != nil {
		return err
	}
	kept := &agentpb.KeptClaim{}
	switch held := m.claims.get(claim.GetKey(), kept); {
	case held && !kept.IsFor(claim):
		return status.Error(codes.AlreadyExists, "the key has another claim")
	case !held && m.room.left(claim.GetNamespace()) == 1:
		_, err := m.Keep(&agentpb.KeepRequest{Key: claim.GetKey(), Claim: claim, Epoch: req.GetEpoch(), Journal: claim.GetJournal()}, now)
		return err
	}
	return nil
}

// VoteAndCommit is Commit for a claim that has passed PrepareVote, and keeps that claim. In the journal, the outcome stands for both.
func (m *Memory) VoteAndCommit(req *agentpb.AllocateRequest, s *agentpb.Server, now time.Time, commit func(...journal.Entry) error) error {
	key, kept := req.GetClaim().GetKey(), &agentpb.KeptClaim{}
	if m.claims.get(key, kept) {
		return m.Commit(req, s, now, commit)
	}
	m.room.beginBatch()
	defer m.room.endBatch()
	if err := m.commitKeyed(req, s, true, now, commit); err != nil {
		return err
	}
	kept.Vote(&agentpb.KeepRequest{Claim: req.GetClaim()}, now)
	m.claims.put(m.claims.entry(key, kept), kept)
	m.noteVote(key)
	return nil
}

// restoreVote takes in the claim of an outcome that was also a vote. Another record of the key came later,
// unless it had expired by then.
func (m *Memory) restoreVote(attempt string, outcome *agentpb.Outcome, journalID int64, now time.Time) {
	kept := m.claimOf(attempt, outcome, journalID)
	key := kept.GetClaim().GetKey()
	if kept.GetExpires() > now.UnixNano() && m.claims.records[key].expires <= kept.GetClaim().GetAt() {
		m.claims.put(m.claims.entry(key, kept), kept)
		m.noteVote(key)
	}
}

// Arbitrate keeps a claim if its try is the latest, and returns the claim that stands.
func (m *Memory) Arbitrate(claim *agentpb.Claim, now time.Time) (*agentpb.Claim, error) {
	if err := m.CheckEpoch(0); err != nil {
		return nil, err
	}
	standing := &agentpb.KeptClaim{}
	if m.claims.get(claim.GetKey(), standing); claim.GetTry() <= standing.GetClaim().GetTry() {
		return cmp.Or(dated(standing).GetClaim(), &agentpb.Claim{}), nil
	}
	if err := m.CheckRoom(claim.GetNamespace()); err != nil {
		return nil, err
	}
	return claim, m.save(m.claims, claim.GetKey(), &agentpb.KeptClaim{Expires: now.Add(agentpb.KeyLife).UnixNano(), Claim: claim})
}

// dated gives an earlier coordinator's claim the time at which it was kept. Such a claim names no journal, so its node
// has only that to go by. A claim is not dated for its proposer, or a slow clock here could have new keys refused.
func dated(kept *agentpb.KeptClaim) *agentpb.KeptClaim {
	if claim := kept.GetClaim(); claim.GetTry() > 0 && claim.GetAt() == 0 {
		claim.At = kept.GetExpires() - int64(agentpb.KeyLife)
	}
	return kept
}

// HandOver refuses every earlier epoch from now on, and returns the claims as they are at this moment.
// Reading them needs no lock.
func (m *Memory) HandOver(req *agentpb.HandOverRequest) (iter.Seq[*agentpb.KeptClaims], error) {
	if err := cmp.Or(m.checkJournal(req.GetJournal()), m.CheckEpoch(req.GetEpoch())); err != nil {
		return nil, err
	}
	if err := m.journal(m.claims.entry(epochKey, &agentpb.KeptClaim{Epoch: req.GetEpoch()})); err != nil {
		return nil, err
	}
	m.state = proto.CloneOf(m.state)
	m.state.Epoch = req.GetEpoch()
	claims := maps.Clone(m.claims.records)
	var outcomes map[string]encoded
	if req.GetCommitted() {
		outcomes = maps.Clone(m.outcomes.records)
	}
	return batches(func(yield func(*agentpb.KeptClaim) bool) {
		for _, e := range claims {
			kept := &agentpb.KeptClaim{}
			if proto.Unmarshal(e.value, kept) == nil && !yield(dated(kept)) {
				return
			}
		}
		for attempt, e := range outcomes {
			outcome := &agentpb.Outcome{}
			_ = proto.Unmarshal(e.value, outcome) // this process has encoded or read it
			if kept := m.claimOf(attempt, outcome, req.GetJournal()); kept != nil && !yield(kept) {
				return
			}
		}
	}), nil
}

// claimOf returns the claim that led to an outcome, or nil if it had no key or got no server.
func (m *Memory) claimOf(attempt string, outcome *agentpb.Outcome, journalID int64) *agentpb.KeptClaim {
	if outcome.GetRun() == "" || outcome.GetClaim().GetKey() == "" {
		return nil
	}
	claim := proto.CloneOf(outcome.GetClaim())
	claim.Attempt, claim.Node, claim.Run, claim.Journal = attempt, m.node, outcome.GetRun(), journalID
	claim.At = outcome.GetExpires() - int64(outcomeLife)
	return &agentpb.KeptClaim{Expires: claim.GetAt() + int64(agentpb.KeyLife), Claim: claim}
}

func batches(all iter.Seq[*agentpb.KeptClaim]) iter.Seq[*agentpb.KeptClaims] {
	return func(yield func(*agentpb.KeptClaims) bool) {
		var batch []*agentpb.KeptClaim
		flush := func() bool {
			full := &agentpb.KeptClaims{Kept: batch, Now: time.Now().UnixNano()}
			batch = nil
			return yield(full)
		}
		for kept := range all {
			if batch = append(batch, kept); len(batch) == batchClaims && !flush() {
				return
			}
		}
		if len(batch) > 0 {
			flush()
		}
	}
}

// TakeOver adds other keepers' claims. It takes all or none, whatever their namespaces' limits, since dropping one could
// give its key a second server.
func (m *Memory) TakeOver(req *agentpb.TakeOverRequest, now time.Time) error {
	if err := m.checkJournal(req.GetJournal()); err != nil {
		return err
	}
	skew := now.Sub(time.Unix(0, req.GetClaims().GetNow()))
	changed, added := map[string]*agentpb.KeptClaim{}, 0
	for _, other := range req.GetClaims().GetKept() {
		key := other.GetClaim().GetKey()
		if key == "" || key == epochKey {
			return status.Error(codes.InvalidArgument, "a claim has no valid key")
		}
		kept := changed[key]
		if kept == nil {
			kept = &agentpb.KeptClaim{}
			if !m.claims.get(key, kept) {
				added++
			}
		}
		if kept.Merge(other, skew) {
			changed[key] = kept
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if err := m.checkCeiling(added); err != nil {
		return err
	}
	entries := make([]journal.Entry, 0, len(changed))
	for key, kept := range changed {
		entries = append(entries, m.claims.entry(key, kept))
	}
	if err := m.journal(entries...); err != nil {
		return err
	}
	m.room.beginBatch()
	defer m.room.endBatch()
	for _, e := range entries {
		m.claims.put(e, changed[e.Key])
	}
	return nil
}
