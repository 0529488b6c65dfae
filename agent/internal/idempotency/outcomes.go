package idempotency

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
)

// outcomeLife is longer than a key's, so that no live claim names an attempt whose outcome is forgotten.
const outcomeLife = agentpb.KeyLife + time.Minute

// Outcome returns how an attempt ended, or nil if that is not remembered.
func (m *Memory) Outcome(attempt string) *agentpb.Outcome {
	if _, ok := m.outcomes.records[attempt]; !ok {
		return m.acted.find(attempt)
	}
	outcome := &agentpb.Outcome{}
	m.outcomes.get(attempt, outcome)
	return outcome
}

// Bar makes sure that an attempt which has no outcome never gets a server. claim is nil if it has no key.
// It may pass its namespace's limit: an attempt that cannot be barred would hold up its key, or leave a server
// Allocated and empty.
func (m *Memory) Bar(attempt string, claim *agentpb.Claim, now time.Time) error {
	if m.Outcome(attempt) != nil {
		return nil
	}
	if err := m.checkExcess(claim.GetNamespace(), m.room.excessLimit(claim.GetNamespace())); err != nil {
		return err
	}
	outcome := &agentpb.Outcome{Expires: now.Add(outcomeLife).UnixNano()}
	if claim != nil {
		outcome.Claim = &agentpb.Claim{Namespace: claim.GetNamespace()}
	}
	return m.save(m.outcomes, attempt, outcome)
}

// Commit calls commit, which must journal the allocated server s together with the entries that it is given, and
// remembers that the request got s.
func (m *Memory) Commit(req *agentpb.AllocateRequest, s *agentpb.Server, now time.Time, commit func(...journal.Entry) error) error {
	if req.GetClaim() != nil {
		return m.commitKeyed(req, s, false, now, commit)
	}
	// An attempt without a key is noted outside the journal, where it costs next to nothing.
	err := commit()
	if err == nil && req.Acts() {
		m.acted.add(req.GetAttempt(), s)
	}
	return err
}

func (m *Memory) commitKeyed(req *agentpb.AllocateRequest, s *agentpb.Server, voted bool, now time.Time, commit func(...journal.Entry) error) error {
	outcome := outcomeOf(s, req.GetClaim().GetKey(), req.GetClaim().GetFingerprint(), now.Add(outcomeLife).UnixNano())
	outcome.Voted = voted
	e := m.outcomes.entry(req.GetAttempt(), outcome)
	if err := commit(e); err != nil {
		return err
	}
	m.outcomes.put(e, outcome)
	return nil
}

func outcomeOf(s *agentpb.Server, key, fingerprint string, expires int64) *agentpb.Outcome {
	return &agentpb.Outcome{
		Expires: expires, Claim: &agentpb.Claim{Key: key, Fingerprint: fingerprint, Namespace: s.GetSpec().GetNamespace()},
		Run: s.GetSpec().GetRun(), Allocation: s.GetAllocation().GetId(), Restarts: s.GetRestarts(),
	}
}

// shrink converts an outcome that holds its whole reply. The reply names the key only if the attempt began the
// match or left a share on it.
func shrink(attempt string, whole *agentpb.Outcome) *agentpb.Outcome {
	s := whole.GetServer()
	if a := s.GetAllocation(); a.GetId() == attempt {
		return outcomeOf(s, a.GetClaim().GetKey(), a.GetClaim().GetFingerprint(), whole.GetExpires())
	}
	for _, share := range s.GetAllocation().GetShares() {
		if share.GetAt()+int64(outcomeLife) == whole.GetExpires() {
			return outcomeOf(s, share.GetKey(), share.GetFingerprint(), whole.GetExpires())
		}
	}
	return outcomeOf(s, "", "", whole.GetExpires())
}

// CheckMatch fails with FailedPrecondition, and says why, if the match that an attempt got has ended.
// s is the present record of the outcome's run, or nil.
func CheckMatch(outcome *agentpb.Outcome, s *agentpb.Server) error {
	var why string
	switch {
	case s == nil:
		why = "its game server is gone"
	case s.Phase().Ended():
		why = "game server " + s.Key() + " ended with the reason " + s.GetReason()
	case s.GetPod().GetExitedAt() != 0:
		why = "the game of server " + s.Key() + " has exited"
	case s.AllocationID() == outcome.GetAllocation() && s.Forfeited():
		why = "it was taken back"
	case s.AllocationID() == outcome.GetAllocation():
		return nil
	case s.GetRestarts() != outcome.GetRestarts():
		why = "game server " + s.Key() + " restarted"
	default:
		why = "game server " + s.Key() + " was released"
	}
	return status.Errorf(codes.FailedPrecondition, "allocation %s has ended: %s", outcome.GetAllocation(), why)
}
