package mesh

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Member is what gossip last said about one agent or coordinator.
type Member struct {
	Name    string         `json:"name"`
	Role    Role           `json:"role"`
	Addr    netip.AddrPort `json:"addr"` // for gossip
	RPCPort uint16         `json:"rpcPort"`
	Counts  Counts         `json:"counts"`
	Alive   bool           `json:"alive"`
	// Started tells one process of a member from the next. It is by the member's own clock.
	Started time.Time `json:"started"`
	// Heard is when the member last joined, changed its counts or answered our own probe. Each
	// member probes one other a second, so in a large mesh a quiet, live member is heard rarely.
	Heard time.Time `json:"heard"`
}

// RPCAddr is where the member serves gRPC.
func (m Member) RPCAddr() netip.AddrPort { return netip.AddrPortFrom(m.Addr.Addr(), m.RPCPort) }

// wireName is unique to one start of a member. memberlist refuses a known name on a new address
// and prefers a dead process's higher incarnation; a name that never returns meets neither rule.
func wireName(name string, started time.Time) string {
	return name + "@" + strconv.FormatInt(started.UnixNano(), 36)
}

func parseWireName(wire string) (name string, started time.Time, err error) {
	at := strings.LastIndexByte(wire, '@')
	nanos, err := strconv.ParseInt(wire[at+1:], 36, 64)
	if at < 1 || err != nil {
		return "", time.Time{}, fmt.Errorf("member name %q is not NAME@START", wire)
	}
	return wire[:at], time.Unix(0, nanos), nil
}

// memberID has the role because a pod and a node may have the same name.
type memberID struct {
	role Role
	name string
}

type entry struct {
	Member
	lost time.Time
	// rival is a process that appeared after the shown one but claims an earlier start, as
	// happens when a clock is set back. It takes over if it outlives the shown one.
	rival *Member
}

// table folds memberlist's processes into one Member for each name.
type table struct {
	mu      sync.Mutex
	entries map[memberID]*entry
	dirty   map[memberID]struct{} // changed since takeChanges
	changed chan struct{}
	cached  *roster // nil once a member has come, gone or moved
}

func newTable() *table {
	return &table{entries: map[memberID]*entry{}, dirty: map[memberID]struct{}{}, changed: make(chan struct{}, 1)}
}

// mark notes a change of who is a member, or where.
func (t *table) mark(id memberID) {
	t.cached = nil
	t.markNews(id)
}

func (t *table) markNews(id memberID) {
	t.dirty[id] = struct{}{}
	signal(t.changed)
}

// alive records that a process joined or published.
func (t *table) alive(m Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := memberID{m.Role, m.Name}
	switch e := t.entries[id]; {
	case e != nil && e.Started.Equal(m.Started) && e.Alive && e.Addr == m.Addr:
		e.Member = m
		t.markNews(id)
		return
	case e != nil && e.Started.Equal(m.Started):
		e.Member = m
	case e != nil && e.Alive && m.Started.Before(e.Started):
		e.rival = &m
		return
	default:
		t.entries[id] = &entry{Member: m}
	}
	t.mark(id)
}

// answered records a probe's reply.
func (t *table) answered(m Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := memberID{m.Role, m.Name}
	switch e := t.entries[id]; {
	case e == nil:
	case e.Started.Equal(m.Started):
		e.Heard = m.Heard
	case !e.Alive:
		*e = entry{Member: m}
		t.mark(id)
	}
}

// gone records that a process left or was declared dead.
func (t *table) gone(m Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := memberID{m.Role, m.Name}
	switch e := t.entries[id]; {
	case e == nil:
	case e.rival != nil && e.rival.Started.Equal(m.Started):
		e.rival = nil
	case !e.Started.Equal(m.Started):
	case e.rival != nil:
		*e = entry{Member: *e.rival}
		t.mark(id)
	default:
		e.Alive, e.lost = false, m.Heard
		t.mark(id)
	}
}

func (t *table) loseAll(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.entries {
		if e.Alive {
			e.Alive, e.lost, e.rival = false, now, nil
			t.mark(id)
		}
	}
}

func (t *table) forgetLostBefore(limit time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.entries {
		if _, unreported := t.dirty[id]; !e.Alive && !unreported && e.lost.Before(limit) {
			delete(t.entries, id)
			t.cached = nil
		}
	}
}

func (t *table) takeChanges() []Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	out := make([]Member, 0, len(t.dirty))
	for id := range t.dirty {
		out = append(out, t.entries[id].Member)
	}
	clear(t.dirty)
	return out
}

func (t *table) size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.entries)
}

func (t *table) list() []Member {
	t.mu.Lock()
	out := make([]Member, 0, len(t.entries))
	for _, e := range t.entries {
		out = append(out, e.Member)
	}
	t.mu.Unlock()
	slices.SortFunc(out, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Role, b.Role))
	})
	return out
}

// roster is the members' addresses, sorted. It is never changed. Every member reads it several times a second, so
// making it each time would cost the mesh as a whole the square of its size.
type roster struct{ live, lost []netip.AddrPort }

func (r *roster) isLive(addr netip.AddrPort) bool {
	_, found := slices.BinarySearchFunc(r.live, addr, netip.AddrPort.Compare)
	return found
}

func (t *table) roster() *roster {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cached == nil {
		r := &roster{}
		for _, e := range t.entries {
			if e.Alive {
				r.live = append(r.live, e.Addr)
			} else {
				r.lost = append(r.lost, e.Addr)
			}
		}
		slices.SortFunc(r.live, netip.AddrPort.Compare)
		slices.SortFunc(r.lost, netip.AddrPort.Compare)
		t.cached = r
	}
	return t.cached
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
