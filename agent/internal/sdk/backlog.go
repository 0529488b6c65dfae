package sdk

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// backlog holds the records of a run that its watches must not skip and have yet to send: those of each allocation,
// and of each change of state. All of a run's watches share it, and the slowest decides what is kept.
type backlog struct {
	// nodeBytes is the size of all backlogs of the node.
	nodeBytes *atomic.Int64
	// resumeUntil is the time until which nothing is dropped for having been sent. A new agent allocates before the
	// relays have found it, and their watches go on from the first entry.
	resumeUntil time.Time

	mu      sync.Mutex
	entries []entry
	bytes   int
	// latest describes the last record that add took, and first the earliest one of the game's present process.
	first, latest summary
	readers       []*position
}

type summary struct {
	version, allocations uint64
	restarts             int32
	state                string
}

// position is the version up to which a watch needs no entry.
type position struct{ version uint64 }

type entry struct {
	version uint64
	// record is encoded, so that the limit is the memory that it takes.
	record []byte
}

// add takes each record of the run, in order.
func (b *backlog) add(s *agentpb.Server, now time.Time) {
	// What stands in for a lost record is not shown to the game until it is restored, and is never allocated.
	if s.Cause().Reason == reasons.JournalLost {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	was := b.latest
	b.latest = summary{version: s.GetVersion(), allocations: s.GetAllocations(), restarts: s.GetRestarts(), state: s.GetState()}
	if was.version == 0 || was.restarts != b.latest.restarts {
		b.first = b.latest
	}
	changed := was.allocations != b.latest.allocations || was.state != b.latest.state
	if !changed || len(b.readers) == 0 && now.After(b.resumeUntil) {
		return
	}
	e := entry{version: s.GetVersion()}
	e.record, _ = proto.Marshal(s) // it has just been journalled
	b.entries, b.bytes = append(b.entries, e), b.bytes+len(e.record)
	limit := maxBacklogBytes
	if b.nodeBytes.Add(int64(len(e.record))) > maxNodeBacklogBytes {
		limit = minBacklogBytes
	}
	// The newest entry stays, so that the latest allocation has a message of its own.
	for len(b.entries) > 1 && b.bytes > limit {
		b.dropFirst()
	}
}

func (b *backlog) dropFirst() {
	size := len(b.entries[0].record)
	b.entries[0] = entry{}
	if b.entries, b.bytes = b.entries[1:], b.bytes-size; len(b.entries) == 0 {
		b.entries = nil
	}
	b.nodeBytes.Add(-int64(size))
}

// tidy drops what no watch needs. The caller holds the lock.
func (b *backlog) tidy(now time.Time) {
	for now.After(b.resumeUntil) && len(b.entries) > 0 {
		if b.needed(b.entries[0]) {
			return
		}
		b.dropFirst()
	}
}

func (b *backlog) needed(e entry) bool {
	return slices.ContainsFunc(b.readers, func(at *position) bool { return at.version < e.version })
}

// expire drops what was kept only for watches that might resume.
func (b *backlog) expire(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tidy(now)
}

// unsent reports whether any watch has yet to take an entry.
func (b *backlog) unsent() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.entries) > 0 && b.needed(b.entries[len(b.entries)-1])
}

// discard drops everything, for a run that is gone.
func (b *backlog) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.entries) > 0 {
		b.dropFirst()
	}
	b.resumeUntil = time.Time{}
}

// open returns a watch's position, which it must close. A resumed watch goes on after the version that it has sent,
// or from the first entry if that is 0 and the agent is new.
func (b *backlog) open(resumed bool, sent uint64, now time.Time) *position {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := &position{b.latest.version}
	if resumed && (sent > 0 || !now.After(b.resumeUntil)) {
		at.version = min(at.version, sent)
	}
	b.readers = append(b.readers, at)
	return at
}

// countAtStart returns how many allocations a record had when this agent first saw the game's process.
func (b *backlog) countAtStart(s *agentpb.Server) uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.first.version == 0 || b.first.restarts != s.GetRestarts() {
		return s.GetAllocations()
	}
	return b.first.allocations
}

func (b *backlog) close(at *position, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readers = slices.DeleteFunc(b.readers, func(other *position) bool { return other == at })
	b.tidy(now)
}

// next returns a watch's next record, unless that is later than a version.
func (b *backlog) next(at *position, upTo uint64, now time.Time) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := sort.Search(len(b.entries), func(i int) bool { return b.entries[i].version > at.version })
	if i == len(b.entries) || b.entries[i].version > upTo {
		return nil
	}
	e := b.entries[i]
	at.version = e.version
	b.tidy(now)
	return e.record
}
