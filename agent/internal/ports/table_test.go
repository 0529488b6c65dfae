package ports

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/reasons"
)

const quarantine = 30 * time.Second

var t0 = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func parse(t failer, s string) []portrange.Range {
	ranges, err := portrange.Parse(s)
	must(t, err)
	return ranges
}

func newTable(t failer, ranges string) *Table {
	table := New(quarantine)
	must(t, table.SetRanges(parse(t, ranges)))
	return table
}

func udp(numbers ...int) (out []Socket) {
	for _, n := range numbers {
		out = append(out, Socket{Port: n, Protocol: UDP, Addr: netip.IPv6Unspecified(), UID: 53})
	}
	return out
}

func TestLease(t *testing.T) {
	type R = []Request
	sockets := func(n ...int) func(*Table) { return func(t *Table) { t.SetSockets(udp(n...), t0) } }
	released := func(t *Table) { t.Restore("old", []Block{{7000, 6, UDP}}); t.Release("old", t0) }
	pod := func(owner string) func(*Table) {
		return func(t *Table) { t.SetPod("uid", "ns/dns", owner, []HostPort{{Port: 7000, Protocol: UDP}}) }
	}
	for _, c := range []struct {
		name     string
		setup    func(*Table)
		requests R
		want     []int
		reason   reasons.Reason
		message  string
	}{
		{"around a socket", sockets(7000), R{{Protocol: TCP}}, []int{7001}, "", ""},
		{"adjacent", sockets(7001), R{{Protocol: UDP, Count: 3}}, []int{7002}, "", ""},
		{"fragmented", sockets(7001, 7004), R{{Protocol: UDP, Count: 3}}, nil, reasons.PortsFragmented, "7001: a UDP socket of uid 53"},
		{"all or nothing", pod(""), R{{Protocol: UDP, Count: 5}, {Protocol: UDP}}, nil, reasons.PortsExhausted, "6 needed, 5 free; 1 held by pods"},
		{"two ranges", sockets(), R{{Protocol: UDP}, {Range: "tools", Protocol: TCP}}, []int{7000, 9000}, "", ""},
		{"exact goes first", sockets(), R{{Protocol: UDP}, {Protocol: UDP, Port: 7000}}, []int{7001, 7000}, "", ""},
		{"other protocol", sockets(7000), R{{Protocol: TCP, Port: 7000}}, []int{7000}, "", ""},
		{"both protocols", sockets(7000), R{{Protocol: TCPUDP, Port: 7000}}, nil, reasons.PortHeld, "uid 53"},
		{"own socket", sockets(7000), R{{Protocol: UDP, Port: 7000, IgnoreSockets: true}}, []int{7000}, "", ""},
		{"socket outside the ranges", sockets(53), R{{Protocol: UDP, Port: 53}}, nil, reasons.PortHeld, "port 53"},
		{"foreign pod", pod(""), R{{Protocol: UDP, Port: 7000}}, nil, reasons.PortHeld, "pod ns/dns"},
		{"own pod", pod("me"), R{{Protocol: UDP, Port: 7000}}, []int{7000}, "", ""},
		{"benched", func(t *Table) { t.SetBenched([]int{7000}) }, R{{Protocol: UDP, Port: 7000}}, nil, reasons.PortHeld, "NAT rule"},
		{"quarantined", released, R{{Protocol: UDP}}, nil, reasons.PortsQuarantined, "00:00:30Z"},
		{"exact quarantined", released, R{{Protocol: UDP, Port: 7000}}, nil, reasons.PortsQuarantined, "00:00:30Z"},
		{"quarantine waived", released, R{{Protocol: UDP, Port: 7000, IgnoreQuarantine: true}}, []int{7000}, "", ""},
		{"packs when idle order does not fit", func(t *Table) {
			t.RestoreReleases([]Released{{7000, UDP, t0.Add(-time.Hour)}}, t0)
		}, R{{Protocol: UDP, Count: 3}, {Protocol: UDP, Count: 3}}, []int{7000, 7003}, "", ""},
		{"unknown range", sockets(), R{{Range: "x", Protocol: UDP}}, nil, reasons.UnknownRange, "tools=9000-9001"},
		{"leaves its range", sockets(), R{{Range: "tools", Protocol: UDP, Port: 9001, Count: 2}}, nil, reasons.OutOfRange, "9000-9001"},
		{"past the last port", sockets(), R{{Protocol: UDP, Port: 65535, Count: 2}}, nil, reasons.OutOfRange, "1-65535"},
		{"twice", sockets(), R{{Protocol: UDP, Port: 80}, {Protocol: TCPUDP, Port: 80}}, nil, reasons.Invalid, "twice"},
		{"no protocol", sockets(), R{{}}, nil, reasons.Invalid, "protocol"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table := newTable(t, "7000-7005,tools=9000-9001")
			c.setup(table)
			before := table.List(t0)
			blocks, err := table.Lease("me", c.requests, t0)
			var got []int
			for _, b := range blocks {
				got = append(got, b.Port)
			}
			equal(t, got, c.want)
			if c.reason != "" {
				if r, ok := errors.AsType[*Refusal](err); !ok || r.Reason != c.reason || !strings.Contains(r.Message, c.message) {
					t.Fatalf("got %#v, want %s with %q", err, c.reason, c.message)
				}
				equal(t, table.List(t0), before)
			}
		})
	}
}

func TestConflicts(t *testing.T) {
	table := newTable(t, "7000-7005")
	for i, owner := range []string{"socket", "pod", "host network", "closing", "other protocol"} {
		table.Restore(owner, []Block{{7000 + i, 1, []Protocol{UDP, UDP, UDP, TCP, TCP}[i]}})
	}
	table.SetSockets(append(udp(7000, 7000, 7002, 7004), Socket{Port: 7003, Protocol: TCP, Closing: true}), t0)
	table.SetPod("1", "ns/own", "pod", []HostPort{{Port: 7001, Protocol: UDP}})
	table.SetPod("2", "ns/other", "", []HostPort{{Port: 7001, Protocol: UDP}})
	table.SetPod("3", "ns/host", "host network", []HostPort{{Port: 7002, Protocol: UDP, HostNetwork: true}})
	equal(t, table.Conflicts(), map[string][]Conflict{
		"socket": {{7000, Holder{State: StateSocket, Protocol: UDP, Addr: "::", UID: 53}}},
		"pod":    {{7001, Holder{State: StatePod, Protocol: UDP, Pod: "ns/other"}}},
	})
}

func TestHostPorts(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 1, HostIP: "::"}}}},
		Containers:     []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 2, Protocol: "SCTP"}, {ContainerPort: 3, Protocol: "UDP"}}}},
	}}
	equal(t, HostPorts(pod), []HostPort{{1, TCP, "::", false}, {2, TCPUDP, "", false}})
	pod.Spec.HostNetwork = true
	equal(t, HostPorts(pod), []HostPort{{1, TCP, "::", true}, {2, TCPUDP, "", true}, {3, UDP, "", true}})
}

// BenchmarkTable works on 50,000 ports, 99% of them leased.
func BenchmarkTable(b *testing.B) {
	table, now, one := newTable(b, "10000-59999"), t0, []Request{{Protocol: UDP}}
	owners := make([]string, 49500)
	for i := range owners {
		owners[i] = strconv.Itoa(i)
		_, err := table.Lease(owners[i], one, now)
		must(b, err)
	}
	b.Run("ReleaseAndLease", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			now = now.Add(time.Second)
			table.Release(owners[i%len(owners)], now)
			_, err := table.Lease(owners[i%len(owners)], one, now)
			if err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("LeaseAndCancel", func(b *testing.B) {
		for b.Loop() {
			if _, err := table.Lease("x", one, now); err != nil {
				b.Fatal(err)
			}
			table.Cancel("x")
		}
	})
	b.Run("Same1000Sockets", func(b *testing.B) {
		var dump []Socket
		for i := range 1000 {
			dump = append(dump, udp(10000+i)...)
		}
		for b.Loop() {
			table.SetSockets(dump, now)
		}
	})
	b.Run("Bitmap", func(b *testing.B) {
		for b.Loop() {
			table.Bitmap("default", now)
		}
	})
}

func TestUnlisted(t *testing.T) {
	table := newTable(t, "7000-7001")
	table.SetSockets(udp(53, 7000, 9000), t0)
	table.SetPod("uid", "games/other", "", []HostPort{{Port: 9000, Protocol: TCP}})
	table.SetBenched([]int{7001, 9001})
	equal(t, table.Unlisted(), []Block{{53, 1, UDP}, {9001, 1, TCPUDP}})

	listener := Socket{Port: 22, Protocol: TCP, Addr: netip.IPv4Unspecified(), UID: 7}
	connection := listener
	connection.Addr = netip.MustParseAddr("10.0.0.1")
	table.SetSockets([]Socket{connection, listener, connection}, t0)
	equal(t, table.Explain(table.Unlisted()), []Entry{
		{Port: 22, State: StateSocket, Holders: []Holder{{State: StateSocket, Protocol: TCP, Addr: "0.0.0.0", UID: 7}}},
		{Port: 9001, State: StateBenched, Holders: []Holder{{State: StateBenched, Protocol: TCPUDP}}},
	})
}
