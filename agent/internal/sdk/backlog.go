package sdk

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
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
	// last is where a watch stands that has sent everything. state and stamp are those of the latest record.
	last         position
	state, stamp string
	readers      []*position
}

// position counts a run's entries, and the allocations among them.
type position struct{ entries, allocations uint64 }

type entry struct {
	before, after position
	version       uint64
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
	stamp := s.GetAnnotations()[v1alpha1.AnnotationLastAllocated]
	allocated := stamp != "" && stamp != b.stamp
	changed := allocated || s.GetState() != b.state
	b.state, b.stamp = s.GetState(), stamp
	if !changed || len(b.readers) == 0 && now.After(b.resumeUntil) {
		return
	}
	e := entry{before: b.last, version: s.GetVersion()}
	e.record, _ = proto.Marshal(s) // it has just been journalled
	if b.last.entries++; allocated {
		b.last.allocations++
	}
	e.after = b.last
	b.entries, b.bytes = append(b.entries, e), b.bytes+len(e.record)
	limit := maxBacklogBytes
	if b.nodeBytes.Add(int64(len(e.record))) > maxNodeBacklogBytes {
		limit = minBacklogBytes
	}
	// The newest entry stays, so that a watch which has missed some is told so.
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
		if slices.ContainsFunc(b.readers, func(at *position) bool { return at.entries < b.entries[0].after.entries }) {
			return
		}
		b.dropFirst()
	}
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
	return slices.ContainsFunc(b.readers, func(at *position) bool { return at.entries < b.last.entries })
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

// open returns a watch's position, which it must close.
func (b *backlog) open(resumed bool, now time.Time) *position {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := new(b.last)
	if resumed && !now.After(b.resumeUntil) {
		*at = position{}
	}
	b.readers = append(b.readers, at)
	return at
}

func (b *backlog) close(at *position, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readers = slices.DeleteFunc(b.readers, func(other *position) bool { return other == at })
	b.tidy(now)
}

// next returns a watch's next record, unless that is later than a version. Either way it tells how many allocations
// were dropped before it.
func (b *backlog) next(at *position, upTo uint64, now time.Time) (record []byte, missed uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.entries) == 0 || at.entries == b.last.entries {
		return nil, 0
	}
	first := b.entries[0].before.entries
	e := b.entries[max(at.entries, first)-first]
	if missed = e.before.allocations - at.allocations; e.version > upTo {
		return nil, missed
	}
	*at = e.after
	b.tidy(now)
	return e.record, missed
}
