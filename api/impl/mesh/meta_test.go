package mesh

import (
	"bytes"
	"net/netip"
	"testing"
	"time"
)

func TestMetaFormat(t *testing.T) {
	want := meta{RoleAgent, 0x249b, Counts{Seq: 1, Servers: 2, Ready: 3, Allocated: 4, FreePorts: 5}}
	wire := []byte{1, 1, 0x24, 0x9b, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0, 5}
	if got := want.encode(); !bytes.Equal(got, wire) {
		t.Fatalf("encoded as %v, which older members would misread", got)
	}
	wire[0] = 2
	if got, err := decodeMeta(append(wire, 9, 9)); err != nil || got != want {
		t.Errorf("a newer format gave %+v, %v", got, err)
	}
	if _, err := decodeMeta(wire[:metaSize-1]); err == nil {
		t.Error("short metadata was accepted")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(meta{RoleAgent, 1, Counts{Seq: 7}}.encode())
	f.Add([]byte("node@1z"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, err := decodeMeta(b); err == nil && !bytes.Equal(m.encode()[1:], b[1:metaSize]) {
			t.Errorf("%v decoded as %+v", b, m)
		}
		if name, started, err := parseWireName(string(b)); err == nil {
			if n, s, err := parseWireName(wireName(name, started)); err != nil || n != name || !s.Equal(started) {
				t.Errorf("%q does not survive a round trip", b)
			}
		}
	})
}

func TestTableShowsTheLiveProcess(t *testing.T) {
	type event struct {
		apply   func(*table, Member)
		started int64
	}
	alive, gone, answered := (*table).alive, (*table).gone, (*table).answered
	for name, c := range map[string]struct {
		events  []event
		started int64
		alive   bool
	}{
		"the old one's death is ignored":   {[]event{{alive, 1}, {alive, 2}, {gone, 1}}, 2, true},
		"late news of the old one":         {[]event{{alive, 2}, {alive, 1}}, 2, true},
		"the old one does not come back":   {[]event{{alive, 1}, {alive, 2}, {gone, 2}}, 2, false},
		"both die":                         {[]event{{alive, 2}, {alive, 1}, {gone, 1}, {gone, 2}}, 2, false},
		"clock set back":                   {[]event{{alive, 2}, {alive, 1}, {gone, 2}}, 1, true},
		"clock set back, heard in reverse": {[]event{{alive, 1}, {alive, 2}, {gone, 2}, {answered, 1}}, 1, true},
	} {
		tb := newTable()
		for _, e := range c.events {
			e.apply(tb, Member{Name: "a", Alive: true, Started: time.Unix(e.started, 0)})
		}
		if got := tb.list(); len(got) != 1 || got[0].Started.Unix() != c.started || got[0].Alive != c.alive {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestRosterFollowsMembershipAndNotCounts(t *testing.T) {
	tb := newTable()
	m := Member{Name: "a", Alive: true, Addr: netip.MustParseAddrPort("127.0.0.1:1")}
	expect := func(after string, live, lost int) *roster {
		t.Helper()
		r := tb.roster()
		if len(r.live) != live || len(r.lost) != lost || r.isLive(m.Addr) != (live > 0) {
			t.Fatalf("after %s: got %+v", after, r)
		}
		return r
	}
	expect("nothing", 0, 0)
	tb.alive(m)
	joined := expect("a join", 1, 0)
	tb.takeChanges()
	m.Counts.Seq++
	tb.alive(m)
	if tb.roster() != joined || len(tb.takeChanges()) != 1 {
		t.Error("new counts made a new roster, or were not passed on")
	}
	m.Addr = netip.MustParseAddrPort("127.0.0.1:2")
	tb.alive(m)
	expect("a move", 1, 0)
	tb.gone(m)
	expect("a loss", 0, 1)
	tb.alive(m)
	expect("a return", 1, 0)
	tb.gone(m)
	expect("another loss", 0, 1)
	tb.takeChanges()
	tb.forgetLostBefore(time.Now())
	expect("forgetting", 0, 0)
}
