package idempotency

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// namespaceRecords is the most that one namespace may have.
	namespaceRecords = 100_000
	// nodeRecords is what the namespaces share. It keeps an agent well within the chart's limit on its memory.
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

// limit is what the other namespaces have left, but never less than an equal share, whatever they have taken.
func (r *room) limit(namespace string) int {
	used, present := r.used[namespace]
	namespaces := len(r.used)
	if !present {
		namespaces++
	}
	return min(r.perNamespace, max(r.perNode-(r.total-used), r.perNode/namespaces))
}

// CheckRoom fails with ResourceExhausted if a namespace may add no record.
func (m *Memory) CheckRoom(namespace string) error {
	if limit := m.room.limit(namespace); m.room.used[namespace] >= limit {
		return status.Errorf(codes.ResourceExhausted,
			"namespace %q has reached its limit of %d records of idempotency keys on node %s, and each lasts about ten minutes", namespace, limit, m.node)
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
