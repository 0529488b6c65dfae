package core

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/agentpb"
)

const (
	// claimLife is how long an idempotency key lasts.
	claimLife = 10 * time.Minute
	// keyLife is longer, so that no live claim names an attempt whose outcome is forgotten.
	keyLife = claimLife + time.Minute

	maxClaims       = 100_000
	maxOutcomeBytes = 32 << 20
	// outcomeOverhead stands for an outcome's key and map slot.
	outcomeOverhead = 128
)

// memory holds what makes a keyed allocation safe to retry.
type memory struct {
	outcomes     map[string]*agentpb.Outcome   // by attempt
	claims       map[string]*agentpb.KeptClaim // by key
	outcomeBytes int
}

func (m *memory) room() error {
	if len(m.claims) >= maxClaims || m.outcomeBytes >= maxOutcomeBytes {
		return status.Errorf(codes.Unavailable, "this node remembers all the idempotency keys that it can (%d claims or %d MiB of replies in ten minutes)", maxClaims, maxOutcomeBytes>>20)
	}
	return nil
}

func (m *memory) keepOutcome(attempt string, outcome *agentpb.Outcome) {
	if old := m.outcomes[attempt]; old != nil {
		m.outcomeBytes -= proto.Size(old) + outcomeOverhead
	}
	m.outcomes[attempt] = outcome
	m.outcomeBytes += proto.Size(outcome) + outcomeOverhead
}

// expire forgets what has had its time, and returns the deletions for the journal.
func (m *memory) expire(now time.Time) []journal.Entry {
	var entries []journal.Entry
	for attempt, outcome := range m.outcomes {
		if outcome.GetExpires() < now.UnixNano() {
			delete(m.outcomes, attempt)
			m.outcomeBytes -= proto.Size(outcome) + outcomeOverhead
			entries = append(entries, journal.Entry{Kind: journal.Outcomes, Key: attempt})
		}
	}
	for key, claim := range m.claims {
		if claim.GetExpires() < now.UnixNano() {
			delete(m.claims, key)
			entries = append(entries, journal.Entry{Kind: journal.Claims, Key: key})
		}
	}
	return entries
}

func (m *memory) restore(contents journal.Contents) error {
	for attempt, value := range contents.Tables[journal.Outcomes] {
		outcome := &agentpb.Outcome{}
		if err := proto.Unmarshal(value, outcome); err != nil {
			return fmt.Errorf("decoding the journal's outcomes: %w", err)
		}
		m.keepOutcome(attempt, outcome)
	}
	for key, value := range contents.Tables[journal.Claims] {
		m.claims[key] = &agentpb.KeptClaim{}
		if err := proto.Unmarshal(value, m.claims[key]); err != nil {
			return fmt.Errorf("decoding the journal's claims: %w", err)
		}
	}
	return nil
}
