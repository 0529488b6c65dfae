package ports

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"berth.dev/berth/api/impl/portrange"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500"), flag.Set("rapid.steps", "80")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const modelPorts = 16

// model keeps the facts with no index, and answers every question by looking through all of them.
type model struct {
	now      time.Time
	ranges   []portrange.Range
	leases   map[string][]Block
	pods     map[string]pod
	sockets  []Socket
	benched  []int
	released []Released
	idle     map[int]time.Time
}

func (m *model) state(port int, r Request, owner string) State {
	for _, blocks := range m.leases {
		for _, b := range blocks {
			if b.Port <= port && port < b.Port+b.Count && b.Protocol&r.Protocol != 0 {
				return StateLeased
			}
		}
	}
	for _, p := range m.pods {
		if p.owner != owner && p.ports[0].Port == port && p.ports[0].Protocol&r.Protocol != 0 {
			return StatePod
		}
	}
	switch {
	case !r.IgnoreSockets && slices.ContainsFunc(m.sockets, func(s Socket) bool { return s.Port == port && s.Protocol&r.Protocol != 0 }):
		return StateSocket
	case slices.Contains(m.benched, port):
		return StateBenched
	case slices.ContainsFunc(m.released, func(x Released) bool {
		return x.Port == port && x.Protocol&r.Protocol != 0 && m.now.Sub(x.At) < quarantine
	}):
		return StateQuarantined
	}
	return StateFree
}

func (m *model) whole(port int) State { return m.state(port, Request{Protocol: TCPUDP}, "nobody") }

// grantable returns the first ports at which r could be granted, the longest idle first.
func (m *model) grantable(r Request, owner string) []int {
	span := portrange.Range{First: r.Port, Last: r.Port + r.Count - 1}
	if r.Port == 0 {
		i := slices.IndexFunc(m.ranges, func(x portrange.Range) bool { return x.Name == r.Range })
		if i < 0 {
			return nil
		}
		span, r, owner = m.ranges[i], Request{Protocol: TCPUDP, Count: r.Count}, "nobody"
	}
	var out []int
	used := map[int]time.Time{}
	for first := span.First; first+r.Count-1 <= span.Last; first++ {
		free := true
		for port := first; port < first+r.Count; port++ {
			free = free && m.state(port, r, owner) == StateFree
			if m.idle[port].After(used[first]) {
				used[first] = m.idle[port]
			}
		}
		if free {
			out = append(out, first)
		}
	}
	slices.SortStableFunc(out, func(a, b int) int { return used[a].Compare(used[b]) })
	return out
}

func (m *model) release(port int, p Protocol) {
	m.released, m.idle[port] = append(m.released, Released{port, p, m.now}), m.now
}

func TestModel(t *testing.T) {
	port, protocol := rapid.IntRange(1, modelPorts), rapid.SampledFrom([]Protocol{TCP, UDP, TCPUDP})
	owners, uids := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}), rapid.SampledFrom([]string{"p", "q", "r"})
	request := rapid.Custom(func(t *rapid.T) Request {
		r := Request{Protocol: protocol.Draw(t, "protocol"), Count: rapid.IntRange(1, 3).Draw(t, "count")}
		if r.Range = rapid.SampledFrom([]string{"default", "tools", ""}).Draw(t, "range"); r.Range == "" {
			r.Port, r.IgnoreSockets = port.Draw(t, "port"), rapid.Bool().Draw(t, "ignore")
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		m := &model{now: t0, ranges: parse(t, "1-10,tools=11-14"), leases: map[string][]Block{}, pods: map[string]pod{}, idle: map[int]time.Time{}}
		table := newTable(t, "1-10,tools=11-14")
		lease := func(t *rapid.T) {
			owner, requests := owners.Draw(t, "owner"), rapid.SliceOfN(request, 1, 3).Draw(t, "requests")
			if m.leases[owner] != nil {
				return
			}
			blocks, err := table.Lease(owner, requests, m.now)
			if want := m.grantable(requests[0], owner); len(requests) == 1 && len(want) > 0 && (err != nil || blocks[0].Port != want[0]) {
				t.Fatalf("got %v, %v; want port %d", blocks, err, want[0])
			}
			for i, b := range blocks {
				if !satisfies(b, requests[i]) || !slices.Contains(m.grantable(requests[i], owner), b.Port) {
					t.Fatalf("block %v is not free for %+v", b, requests[i])
				}
				m.leases[owner] = append(m.leases[owner], b)
			}
			if again, _ := table.Lease(owner, requests, m.now); !slices.Equal(again, blocks) {
				t.Fatalf("got %v, then %v", blocks, again)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"lease": lease, "lease more": lease,
			"release": func(t *rapid.T) {
				owner := owners.Draw(t, "owner")
				table.Release(owner, m.now)
				for _, b := range m.leases[owner] {
					for i := range b.Count {
						m.release(b.Port+i, b.Protocol)
					}
				}
				delete(m.leases, owner)
			},
			"cancel": func(t *rapid.T) {
				owner := owners.Draw(t, "owner")
				table.Cancel(owner)
				delete(m.leases, owner)
			},
			"wait": func(t *rapid.T) {
				m.now = m.now.Add(time.Duration(rapid.IntRange(1, 4).Draw(t, "tens")) * 10 * time.Second)
			},
			"sockets": func(t *rapid.T) {
				var next []Socket
				for _, p := range rapid.SliceOfN(port, 0, 3).Draw(t, "ports") {
					next = append(next, Socket{Port: p, Protocol: protocols[rapid.IntRange(0, 1).Draw(t, "protocol")]})
				}
				for _, old := range m.sockets {
					if !slices.ContainsFunc(next, func(s Socket) bool { return s.Port == old.Port }) {
						m.idle[old.Port] = m.now
					}
				}
				m.sockets = next
				table.SetSockets(next, m.now)
			},
			"pod": func(t *rapid.T) {
				uid := uids.Draw(t, "uid")
				p := pod{uid, rapid.OneOf(rapid.Just(""), owners).Draw(t, "owner"), []HostPort{{Port: port.Draw(t, "port"), Protocol: protocol.Draw(t, "protocol")}}}
				m.pods[uid] = p
				table.SetPod(uid, p.name, p.owner, p.ports)
			},
			"drop pod": func(t *rapid.T) {
				uid := uids.Draw(t, "uid")
				table.DropPod(uid, m.now)
				for _, hp := range m.pods[uid].ports {
					m.release(hp.Port, hp.Protocol)
				}
				delete(m.pods, uid)
			},
			"bench": func(t *rapid.T) {
				m.benched = rapid.SliceOfN(port, 0, 2).Draw(t, "ports")
				table.SetBenched(m.benched)
			},
			"ranges": func(t *rapid.T) {
				m.ranges = parse(t, rapid.SampledFrom([]string{"1-16", "3-8,tools=9-16", "9-14,tools=1-4"}).Draw(t, "ranges"))
				must(t, table.SetRanges(m.ranges))
			},
			"restart": func(t *rapid.T) {
				old := table
				table = New(quarantine)
				table.RestoreReleases(old.Releases(time.Time{}), m.now)
				for _, owner := range old.Owners() {
					blocks := old.leases[owner]
					table.Restore(owner, blocks)
				}
				must(t, table.SetRanges(m.ranges))
				for uid, p := range m.pods {
					table.SetPod(uid, p.name, p.owner, p.ports)
				}
				table.SetSockets(m.sockets, m.now)
				table.SetBenched(m.benched)
				clear(m.idle) // when a socket closed is not journalled
				for _, r := range m.released {
					m.idle[r.Port] = r.At
				}
			},
			"": func(t *rapid.T) { m.compare(t, table) },
		})
		for owner := range m.leases {
			table.Release(owner, m.now)
		}
		for uid := range m.pods {
			table.DropPod(uid, m.now)
		}
		table.SetSockets(nil, m.now)
		table.SetBenched(nil)
		if left := table.List(m.now.Add(quarantine)); len(left) > 0 {
			t.Fatalf("leaked %v", left)
		}
	})
}

func (m *model) compare(t *rapid.T, table *Table) {
	equal(t, table.Owners(), slices.Sorted(maps.Keys(m.leases)))
	for i, r := range m.ranges {
		var n [numStates]int
		bitmap := make([]byte, (r.Size()+7)/8)
		for j := range r.Size() {
			state := m.whole(r.First + j)
			if n[state]++; state == StateFree {
				bitmap[j/8] |= 1 << (j % 8)
			}
		}
		equal(t, table.Counts(m.now)[i], Counts{r, n[0], n[1], n[2], n[3], n[4], n[5]})
		equal(t, table.Bitmap(r.Name, m.now), bitmap)
	}
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("got %s, want %s", g, w)
	}
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Releases returns, in order of port, the last release of each port that was released at or after since.
// The zero time gives all of them, and so the whole order of reuse.
func (t *Table) Releases(since time.Time) []Released {
	var out []Released
	from := t.instant(since)
	for port := 1; port <= maxPort; port++ {
		s := t.peek(port)
		if s == nil {
			continue
		}
		for i, at := range s.released {
			if at >= from {
				out = append(out, Released{Port: port, Protocol: protocols[i], At: t.time(at)})
			}
		}
	}
	return out
}
