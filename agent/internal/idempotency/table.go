package idempotency

import (
	"time"
	"unique"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
)

// record is an agentpb.Outcome or an agentpb.KeptClaim.
type record interface {
	proto.Message
	GetExpires() int64
	GetClaim() *agentpb.Claim
}

// encoded is a record as the journal has it. Decoded, it would take four times the room, and few are ever read.
type encoded struct {
	expires   int64
	namespace unique.Handle[string]
	value     []byte
}

// table holds one table of the journal until its records expire, and counts them in their namespace's room.
type table struct {
	kind    journal.Kind
	room    *room
	records map[string]encoded
}

func newTable(kind journal.Kind, r *room) *table {
	return &table{kind: kind, room: r, records: map[string]encoded{}}
}

// get decodes a record into r, and reports whether there is one.
func (t *table) get(key string, r record) bool {
	e, ok := t.records[key]
	if ok {
		_ = proto.Unmarshal(e.value, r) // this process has encoded it
	}
	return ok
}

func (t *table) entry(key string, r record) journal.Entry { return journal.Encode(t.kind, key, r) }

// put takes the entry of a record, once it has been journalled.
func (t *table) put(e journal.Entry, r record) {
	namespace := unique.Make(r.GetClaim().GetNamespace())
	if old, ok := t.records[e.Key]; !ok || old.namespace != namespace { // one that is only replaced must not become excess
		t.drop(e.Key)
		t.room.count(namespace.Value(), 1)
	}
	t.records[e.Key] = encoded{r.GetExpires(), namespace, e.Value}
}

func (t *table) drop(key string) {
	if old, ok := t.records[key]; ok {
		delete(t.records, key)
		t.room.count(old.namespace.Value(), -1)
	}
}

// expire drops the records that have had their time, and returns their deletions for the journal.
func (t *table) expire(now time.Time) (deletions []journal.Entry) {
	for key, e := range t.records {
		if e.expires < now.UnixNano() {
			t.drop(key)
			deletions = append(deletions, journal.Entry{Kind: t.kind, Key: key})
		}
	}
	return deletions
}
