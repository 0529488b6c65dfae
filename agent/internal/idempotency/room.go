package idempotency

import (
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
)

// room counts records by namespace. Those of no namespace, which are bars on attempts without a key and claims from
// coordinators that name none, have a room of their own.
type room struct {
	perNamespace, perNode int // tests lower these
	used                  map[string]int
	total                 int
}

func newRoom() *room {
	return &room{perNamespace: namespaceRecords, perNode: nodeRecords, used: map[string]int{}}
}

func (r *room) count(namespace string, delta int) {
	r.total += delta
	if r.used[namespace] += delta; r.used[namespace] == 0 {
		delete(r.used, namespace)
	}
}

// reserve is where new keys stop. What lies above perNode is for namespaces that have less than an equal share.
func (r *room) reserve() int { return r.perNode * 3 / 2 }

// ceiling is where every record stops, which keeps an agent well within the chart's limit on its memory. What lies
// above the reserve is for bars, closures and handovers.
func (r *room) ceiling() int { return r.perNode * 7 / 4 }

// limit is what the other namespaces have left, or an equal share if that is more. A share takes at most half of
// what they have left of the reserve, so that some remains for the next namespace.
func (r *room) limit(namespace string) int {
	used, present := r.used[namespace]
	namespaces := len(r.used)
	if !present {
		namespaces++
	}
	others := r.total - used
	share := min(r.perNode/namespaces, (r.reserve()-others)/2)
	return min(r.perNamespace, max(r.perNode-others, share, 0))
}

// full lists the namespaces that may add no record, unless that holds even for one that has none.
func (r *room) full() (namespaces []string, all bool) {
	switch {
	case r.total < min(r.perNamespace, r.perNode):
		return nil, false
	case r.reserve()-r.total < 2: // half of which is no record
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

// noteRoom follows each change in the number of records, so that the state says which namespaces are full.
func (m *Memory) noteRoom() {
	if full, all := m.room.full(); all != m.state.GetAllFull() || !slices.Equal(full, m.state.GetFull()) {
		m.state = &agentpb.KeyState{Journal: m.state.GetJournal(), Process: m.state.GetProcess(), Epoch: m.state.GetEpoch(), Full: full, AllFull: all}
		if m.RoomChanged != nil {
			m.RoomChanged()
		}
	}
}

// checkRoomFor lets a closure pass its namespace's limit, since another cluster's request cannot move on without one.
// It stops a tenth above the most that a namespace may have, so that one cannot fill the node with them.
func (m *Memory) checkRoomFor(claim *agentpb.Claim) error {
	if claim.GetAttempt() == agentpb.Closure && m.room.used[claim.GetNamespace()] < m.room.perNamespace+m.room.perNamespace/10 {
		return m.checkCeiling(1)
	}
	return m.CheckRoom(claim.GetNamespace())
}

// CheckRoom fails with ResourceExhausted if a namespace may add no record.
func (m *Memory) CheckRoom(namespace string) error {
	if limit := m.room.limit(namespace); m.room.used[namespace] >= limit {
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
