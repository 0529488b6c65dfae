// Package idempotency is what an agent remembers so that a repeated allocation changes nothing: the claims that it
// holds as a keeper of idempotency keys, and the outcomes of the attempts that were sent to its node.
//
// A record has a small fixed size, and is journalled before anybody hears of it. Errors are gRPC statuses.
package idempotency

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
)

// epochKey names the record among the claims that holds the epoch. Every key is a hash, so none can equal it.
const epochKey = "epoch"

// Memory is not safe for concurrent use. An outcome must change together with its server, so one lock guards both.
type Memory struct {
	// RoomChanged, if set, is called when State names other namespaces as full.
	RoomChanged func()

	node  string
	write func(...journal.Entry) error
	state *agentpb.KeyState // replaced, never changed

	room     *room
	claims   *table // agentpb.KeptClaim by key
	outcomes *table // agentpb.Outcome by attempt
	acted    acted
	votes    votes
	unnoted  int // changes of the room since the state last followed it
}

// New returns the empty Memory of a node. write journals all of its entries or none.
func New(node string, write func(...journal.Entry) error) *Memory {
	m := &Memory{node: node, write: write}
	m.room = newRoom(m.countsChanged)
	m.claims, m.outcomes = newTable(journal.Claims, m.room), newTable(journal.Outcomes, m.room)
	return m
}

// Restore takes in the journal.
func (m *Memory) Restore(contents journal.Contents, now time.Time) error {
	defer m.noteRoom()
	m.room.beginBatch()
	defer m.room.endBatch()
	var epoch uint64
	for key, value := range contents.Tables[journal.Claims] {
		kept := &agentpb.KeptClaim{}
		if err := proto.Unmarshal(value, kept); err != nil {
			return fmt.Errorf("decoding the journal's claims: %w", err)
		}
		if key == epochKey {
			epoch = kept.GetEpoch()
			continue
		}
		m.claims.put(journal.Entry{Key: key, Value: value}, kept)
		m.noteVote(key) // the last process may have ended before anybody read this vote
	}
	for attempt, value := range contents.Tables[journal.Outcomes] {
		outcome := &agentpb.Outcome{}
		if err := proto.Unmarshal(value, outcome); err != nil {
			return fmt.Errorf("decoding the journal's outcomes: %w", err)
		}
		entry := journal.Entry{Key: attempt, Value: value}
		if outcome.GetServer() != nil {
			outcome = shrink(attempt, outcome)
			entry = m.outcomes.entry(attempt, outcome)
		}
		m.outcomes.put(entry, outcome)
		if outcome.GetVoted() {
			m.restoreVote(attempt, outcome, contents.Created.UnixNano(), now)
		}
	}
	m.room.recount()
	m.state = &agentpb.KeyState{Journal: contents.Created.UnixNano(), Process: now.UnixNano(), Epoch: epoch}
	return nil
}

// State says how far back the memory goes, and who has no room in it. The caller must not change it.
func (m *Memory) State() *agentpb.KeyState { return m.state }

// Expire forgets what has had its time. If the journal cannot be written, the next process forgets it again.
func (m *Memory) Expire(now time.Time) {
	defer m.noteRoom()
	m.room.beginBatch()
	defer m.room.endBatch()
	m.acted.age(now)
	_ = journal.InBatches(append(m.claims.expire(now), m.outcomes.expire(now)...), m.write)
	m.trimVotes()
}

// CheckEpoch fails if a table of keepers has been replaced. The table of arbiters has epoch 0.
func (m *Memory) CheckEpoch(epoch uint64) error {
	if epoch < m.state.GetEpoch() {
		return status.Error(codes.Aborted, "the keepers of idempotency keys have changed")
	}
	return nil
}

// save journals a record, and then holds it.
func (m *Memory) save(t *table, key string, message record) error {
	e := t.entry(key, message)
	if err := m.journal(e); err != nil {
		return err
	}
	t.put(e, message)
	return nil
}

func (m *Memory) journal(entries ...journal.Entry) error {
	if err := m.write(entries...); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return nil
}
