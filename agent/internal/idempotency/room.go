package idempotency

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

const (
	// namespaceRecords is the most that one namespace may have.
	namespaceRecords = 100_000
	// nodeRecords is what the namespaces share.
	nodeRecords = 200_000
	// looksPerChange is how many namespaces a change of the counts may look at, on average.
	looksPerChange = 32
)

// room counts records by namespace. Those of no namespace, which are bars on attempts without a key and claims from
// coordinators that name none, have a room of their own.
//
// Bars, closures and handovers may pass a namespace's limit. That excess is charged to the spare room above the reserve,
// so it takes nothing from the limits of other namespaces.
type room struct {
	perNamespace, perNode int // tests lower these

	used, excess       map[string]int // by namespace; used includes excess
	total, totalExcess int

	changed func() // follows each count, or each batch of them
	batches int    // how many are open
}

func newRoom(changed func()) *room {
	return &room{perNamespace: namespaceRecords, perNode: nodeRecords, used: map[string]int{}, excess: map[string]int{}, changed: changed}
}

// count takes in records that a namespace has gained or lost. The first to go are its excess.
func (r *room) count(namespace string, delta int) {
	excess := max(delta, -r.excess[namespace])
	if delta > 0 {
		excess = max(delta-r.left(namespace), 0)
	}
	r.total, r.totalExcess = r.total+delta, r.totalExcess+excess
	addTo(r.used, namespace, delta)
	addTo(r.excess, namespace, excess)
	if r.batches == 0 {
		r.changed()
	}
}

// beginBatch puts changed off until endBatch, since it may look at every namespace.
func (r *room) beginBatch() { r.batches++ }

func (r *room) endBatch() {
	if r.batches--; r.batches == 0 {
		r.changed()
	}
}

func addTo(counts map[string]int, namespace string, delta int) {
	if delta == 0 {
		return
	}
	if counts[namespace] += delta; counts[namespace] == 0 {
		delete(counts, namespace)
	}
}

// recount works out the excess of records that were counted in no order, as the journal's are. Taking the largest
// namespace first finds none where each had kept to its limit.
func (r *room) recount() {
	used := r.used
	r.used, r.excess, r.total, r.totalExcess = map[string]int{}, map[string]int{}, 0, 0
	for _, namespace := range slices.SortedFunc(maps.Keys(used), func(a, b string) int { return cmp.Compare(used[b], used[a]) }) {
		r.count(namespace, used[namespace])
	}
}

// reserve is where new keys stop. What lies above perNode is for namespaces that have less than an equal share.
func (r *room) reserve() int { return r.perNode * 3 / 2 }

// ceiling is where every record stops, which keeps an agent well within the chart's limit on its memory.
func (r *room) ceiling() int { return r.perNode * 7 / 4 }

// spare is the room for excess. What a handover brings beyond it counts against the limits, so that they end at the ceiling.
func (r *room) spare() int { return r.ceiling() - r.reserve() }

// limit is what the other namespaces have left, or an equal share if that is more. A share takes at most half of
// what they have left of the reserve, so that some remains for the next namespace.
func (r *room) limit(namespace string) int {
	used, present := r.used[namespace]
	namespaces := len(r.used)
	if !present {
		namespaces++
	}
	others := r.total - used - min(r.totalExcess-r.excess[namespace], r.spare())
	share := min(r.perNode/namespaces, (r.reserve()-others)/2)
	return min(r.perNamespace, max(r.perNode-others, share, 0))
}

// left is how many records a namespace may add within its limit.
func (r *room) left(namespace string) int { return max(r.limit(namespace)-r.used[namespace], 0) }

// excessLimit is half of what the other namespaces have left of the spare room, so that some remains for the next.
func (r *room) excessLimit(namespace string) int {
	return (r.spare() - r.totalExcess + r.excess[namespace]) / 2
}

// full lists the namespaces that may add no record, unless that holds even for one that has none.
func (r *room) full() (namespaces []string, all bool) {
	switch {
	case r.total < min(r.perNamespace, r.perNode):
		return nil, false
	case r.reserve()-r.total+min(r.totalExcess, r.spare()) < 2: // half of which is no record
		return nil, true
	}
	for namespace, used := range r.used {
		if used >= r.limit(namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	slices.Sort(namespaces)
	return namespaces, false
}

// countsChanged follows each change in the number of records. Finding the full namespaces can take a look at every one,
// so with many the state lags by some changes. It only steers coordinators, and follows any refusal at once.
func (m *Memory) countsChanged() {
	if m.unnoted++; m.unnoted*looksPerChange >= len(m.room.used) {
		m.noteRoom()
	}
}

// noteRoom makes the state say which namespaces are full.
func (m *Memory) noteRoom() {
	m.unnoted = 0
	if full, all := m.room.full(); all != m.state.GetAllFull() || !slices.Equal(full, m.state.GetFull()) {
		m.state = &agentpb.KeyState{Journal: m.state.GetJournal(), Process: m.state.GetProcess(), Epoch: m.state.GetEpoch(), Full: full, AllFull: all}
		if m.RoomChanged != nil {
			m.RoomChanged()
		}
	}
}

// checkRoomFor lets a closure pass its namespace's limit, since another cluster's request cannot move on without one.
// It stops at a tenth of the most that a namespace may have, and leaves half of the namespace's excess for bars.
func (m *Memory) checkRoomFor(claim *agentpb.Claim) error {
	namespace := claim.GetNamespace()
	if claim.GetAttempt() == agentpb.Closure {
		return m.checkExcess(namespace, min(m.room.perNamespace/10, m.room.excessLimit(namespace)/2))
	}
	return m.CheckRoom(namespace)
}

// checkExcess is CheckRoom for a record that may pass the limit while its namespace has less excess than most.
func (m *Memory) checkExcess(namespace string, most int) error {
	if m.room.excess[namespace] < most {
		return m.checkCeiling(1)
	}
	return m.CheckRoom(namespace)
}

// CheckRoom fails with ResourceExhausted if a namespace may add no record.
func (m *Memory) CheckRoom(namespace string) error {
	if limit := m.room.limit(namespace); m.room.used[namespace] >= limit {
		if m.unnoted > 0 && !m.state.IsFull(namespace) {
			m.noteRoom()
		}
		return status.Errorf(codes.ResourceExhausted,
			"namespace %q has reached its limit of %d records of idempotency keys on node %s, and each lasts about ten minutes", namespace, limit, m.node)
	}
	return nil
}

func (m *Memory) checkCeiling(more int) error {
	if more > 0 && m.room.total+more > m.room.ceiling() {
		return status.Errorf(codes.ResourceExhausted,
			"node %s has reached its limit of %d records of idempotency keys, and each lasts about ten minutes", m.node, m.room.ceiling())
	}
	return nil
}

// Use is how much of its room a namespace has taken.
type Use struct {
	Namespace      string
	Records, Limit int
}

// Uses lists the namespaces that have records, in no order.
func (m *Memory) Uses() []Use {
	uses := make([]Use, 0, len(m.room.used))
	for namespace, records := range m.room.used {
		uses = append(uses, Use{namespace, records, m.room.limit(namespace)})
	}
	return uses
}
