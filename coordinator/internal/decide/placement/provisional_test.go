package placement

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/reasons"
)

var ranges = []portrange.Range{{Name: "default", First: 7000, Last: 7009}}

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestProvisional(t *testing.T) {
	closed, silent, moved := node("closed", "..........", 0), node("silent", "..........", 0), node("moved", "l.", 0)
	closed.State.Closed, silent.Live = "drain", false
	moved.State.Ranges[0].First, moved.State.Ranges[0].Last = 9000, 9001
	type ports = []*agentpb.Port
	for _, c := range []struct {
		name  string
		nodes []Node
		ports ports
		avoid int32
		want  string
	}{
		{"most nodes", []Node{node("a", "l..lllllll", 0), node("b", "ll..llllll", 0), node("c", "lllllllll.", 0), silent, closed}, ports{block(1)}, 0, "7002 [c closed silent]"},
		{"avoided", []Node{node("a", "l..lllllll", 0)}, ports{block(1)}, 7001, "7002 []"},
		{"not a foreigner's", []Node{node("a", "ffff.fffff", 0), node("b", ".lllllllll", 0)}, ports{block(1)}, 0, "7004 [b]"},
		{"all on one node", []Node{node("a", "...lllllll", 0), node("b", "llll.lllll", 0), node("c", "llll.lllll", 0)}, ports{block(1), static(7000), static(7001)}, 0, "7002 7000 7001 [b c]"},
		{"node's own range", []Node{moved}, ports{block(1)}, 0, "9001 []"},
		{"no node yet", nil, ports{block(9)}, 7000, "7001 []"},
		{"DaemonSet's port", nil, ports{static(8080)}, 8080, string(reasons.PortHeld)},
		{"no room", nil, ports{block(6)}, 7005, string(reasons.PortsExhausted)},
		{"block above the range", nil, ports{block(11)}, 0, string(reasons.PortsExhausted)},
		{"unknown range", nil, ports{{Range: "voice", Count: 1}}, 0, string(reasons.UnknownRange)},
	} {
		filled, exclude, err := Provisional(c.nodes, runOf(c.ports...), ranges, func(port int32) bool { return port == c.avoid })
		got := ""
		for _, p := range filled.GetPorts() {
			got += fmt.Sprint(p.HostPort, " ")
		}
		got += fmt.Sprint(exclude)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			got = string(refusal.Reason)
		}
		if got != c.want {
			t.Errorf("%s: got %s (%v), want %s", c.name, got, err, c.want)
		}
	}
}

func TestRetriesDiffer(t *testing.T) {
	run, seen := runOf(block(1)), map[int32]bool{}
	for i := range 100 {
		run.Run = fmt.Sprint("token", i)
		filled, _, err := Provisional([]Node{node("a", "llllllllll", 0)}, run, ranges, nil)
		if err != nil {
			t.Fatal(err)
		}
		seen[filled.Ports[0].HostPort] = true
	}
	if len(seen) != 10 {
		t.Errorf("100 tokens reached only %v", seen)
	}
}

func TestProvisionalMatchesASearchOfAllBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pictures := rapid.SliceOfN(rapid.StringMatching(`[.]{0,5}[.lfq]{10}`), 0, 4).Draw(t, "nodes")
		avoided := rapid.SliceOfN(rapid.Int32Range(7000, 7009), 0, 3).Draw(t, "avoided")
		count := rapid.Int32Range(1, 4).Draw(t, "count")
		var nodes []Node
		for i, picture := range pictures {
			nodes = append(nodes, node(fmt.Sprint(i), picture[:10], 0))
		}
		// The nodes that cannot grant each block that may be chosen.
		cannot, fewest := map[int32][]string{}, len(nodes)
		for first := int32(7000); first+count <= 7010; first++ {
			if slices.ContainsFunc(avoided, func(port int32) bool { return first <= port && port < first+count }) {
				continue
			}
			cannot[first] = nil
			for i, picture := range pictures {
				if strings.Trim(picture[first-7000:first-7000+count], ".") != "" {
					cannot[first] = append(cannot[first], fmt.Sprint(i))
				}
			}
			fewest = min(fewest, len(cannot[first]))
		}
		filled, exclude, err := Provisional(nodes, runOf(block(count)), ranges, func(port int32) bool { return slices.Contains(avoided, port) })
		if (err != nil) != (len(cannot) == 0) {
			t.Fatalf("got %v with %d possible blocks", err, len(cannot))
		}
		if err != nil {
			return
		}
		if want, ok := cannot[filled.Ports[0].HostPort]; !ok || !slices.Equal(exclude, want) || len(exclude) != fewest {
			t.Fatalf("got %v without %v; the choices were %v", filled.Ports, exclude, cannot)
		}
	})
}
