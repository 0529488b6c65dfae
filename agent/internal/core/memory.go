package core

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
)

const (
	// claimLife is how long an idempotency key lasts.
	claimLife = 10 * time.Minute
	// keyLife is longer, so that no live claim names an attempt whose outcome is forgotten.
	keyLife = claimLife + time.Minute

	maxClaims       = 100_000
	maxOutcomeBytes = 32 << 20
	// keptOverhead stands for a record's key and map slot.
	keptOverhead = 128
)

// expiring is an agentpb.Outcome or an agentpb.KeptClaim.
type expiring interface {
	proto.Message
	GetExpires() int64
}

// kept is a record as the journal has it. Decoded, it would take four times the room, and few are ever read.
type kept struct {
	expires int64
	value   []byte
}

// shelf holds one table of the journal until its records expire.
type shelf struct {
	kind    journal.Kind
	records map[string]kept
	bytes   int
}

// get decodes a record into m, and reports whether there is one.
func (s *shelf) get(key string, m expiring) bool {
	record, ok := s.records[key]
	_ = proto.Unmarshal(record.value, m) // this process has encoded it, or has decoded it before
	return ok
}

// put takes an entry that has been journalled.
func (s *shelf) put(e journal.Entry, expires int64) {
	s.drop(e.Key)
	s.records[e.Key] = kept{expires, e.Value}
	s.bytes += len(e.Value) + keptOverhead
}

func (s *shelf) drop(key string) {
	if old, ok := s.records[key]; ok {
		delete(s.records, key)
		s.bytes -= len(old.value) + keptOverhead
	}
}

// restore checks each record by decoding it into m.
func (s *shelf) restore(contents journal.Contents, m expiring) error {
	for key, value := range contents.Tables[s.kind] {
		if err := proto.Unmarshal(value, m); err != nil {
			return fmt.Errorf("decoding the journal's %s: %w", s.kind, err)
		}
		s.put(journal.Entry{Key: key, Value: value}, m.GetExpires())
	}
	return nil
}

// memory holds what makes a keyed allocation safe to retry.
type memory struct {
	outcomes *shelf // by attempt
	claims   *shelf // by key
}

func newMemory() memory {
	return memory{&shelf{kind: journal.Outcomes, records: map[string]kept{}}, &shelf{kind: journal.Claims, records: map[string]kept{}}}
}

func (m memory) room() error {
	if len(m.claims.records) >= maxClaims || m.outcomes.bytes >= maxOutcomeBytes {
		return status.Errorf(codes.Unavailable, "this node remembers all the idempotency keys that it can (%d claims or %d MiB of replies in ten minutes)", maxClaims, maxOutcomeBytes>>20)
	}
	return nil
}

// expire forgets what has had its time, and returns the deletions for the journal.
func (m memory) expire(now time.Time) []journal.Entry {
	var entries []journal.Entry
	for _, s := range []*shelf{m.outcomes, m.claims} {
		for key, record := range s.records {
			if record.expires < now.UnixNano() {
				s.drop(key)
				entries = append(entries, journal.Entry{Kind: s.kind, Key: key})
			}
		}
	}
	return entries
}
