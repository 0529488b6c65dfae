package match

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

func parse[M proto.Message](t *testing.T, m M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestMatches(t *testing.T) {
	s := parse(t, &agentpb.Server{}, `state: "Ready" spec {set: "arena"} labels {key: "map" value: "dust"}
		directives {labels {key: "map" value: "old"} labels {key: "blank"}}
		counters {key: "rooms" value {count: 3 capacity: 10}} lists {key: "players" value {capacity: 3 values: "ann"}}`)
	for text, want := range map[string]bool{
		``:                                  true,
		`allocated: true`:                   false,
		`labels {key: "map" value: "dust"}`: true,
		`labels {key: "map" value: "old"}`:  false,
		`labels {key: "blank"}`:             true,
		`labels {key: "absent"}`:            false,
		`labels {key: "agones.dev/fleet" value: "arena"}`:                                             true,
		`expressions {key: "map" operator: IN values: ["a", "dust"]}`:                                 true,
		`expressions {key: "absent" operator: IN values: ""}`:                                         false,
		`expressions {key: "map" operator: NOT_IN values: "dust"}`:                                    false,
		`expressions {key: "absent" operator: NOT_IN values: ""}`:                                     true,
		`expressions {key: "blank" operator: EXISTS}`:                                                 true,
		`expressions {key: "blank" operator: DOES_NOT_EXIST}`:                                         false,
		`expressions {key: "map" operator: 9}`:                                                        false,
		`counters {key: "rooms" value {min_count: 3 max_count: 3 min_available: 7 max_available: 7}}`: true,
		`counters {key: "rooms" value {min_count: 4}}`:                                                false,
		`counters {key: "rooms" value {max_count: 2}}`:                                                false,
		`counters {key: "rooms" value {min_available: 8}}`:                                            false,
		`counters {key: "rooms" value {max_available: 6}}`:                                            false,
		`counters {key: "absent"}`:                                                                    false,
		`lists {key: "players" value {contains: "ann" min_available: 2}}`:                             true,
		`lists {key: "players" value {contains: "bob"}}`:                                              false,
		`lists {key: "players" value {min_available: 3}}`:                                             false,
		`lists {key: "absent"}`:                                                                       false,
	} {
		if got := Matches(s, parse(t, &agentpb.Selector{}, text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
	for text, want := range map[string][2]bool{
		`state: "Allocated"`: {false, true}, `state: "Reserved"`: {}, `state: "Starting"`: {},
		`state: "Ready" withheld: "x"`: {}, `state: "Allocated" withheld: "x"`: {},
	} {
		s := parse(t, &agentpb.Server{}, text)
		if got := [2]bool{Matches(s, nil), Matches(s, &agentpb.Selector{Allocated: true})}; got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestCompare(t *testing.T) {
	var servers []*agentpb.Server
	for _, text := range []string{
		`spec {name: "a"}`,
		`spec {name: "b"} counters {key: "k" value {count: 1 capacity: 9}}`,
		`spec {name: "c"} counters {key: "k" value {count: 5 capacity: 6}}`,
		`spec {name: "d"} counters {key: "k" value {capacity: 1}} lists {key: "k" value {capacity: 2}}`,
	} {
		servers = append(servers, parse(t, &agentpb.Server{}, text))
	}
	for want, priorities := range map[string][]*agentpb.Priority{
		"abcd": nil, "cdba": {{Key: "k"}}, "bcda": {{Key: "k", Descending: true}}, "dcba": {{Key: "k"}, {Key: "k", List: true}},
	} {
		slices.SortFunc(servers, func(a, b *agentpb.Server) int { return Compare(a, b, priorities) })
		got := ""
		for _, s := range servers {
			got += s.GetSpec().GetName()
		}
		if got != want {
			t.Errorf("%v: got %s, want %s", priorities, got, want)
		}
	}
}

func TestApply(t *testing.T) {
	for _, c := range [][3]string{
		{`labels {key: "a" value: "1"} labels {key: "b"}`, `labels {key: "a" value: "2"} annotations {key: "c"}`,
			`labels {key: "a" value: "2"} labels {key: "b"} annotations {key: "c"}`},
		{``, `counters {key: "k" value {add: 1}} lists {key: "k" value {add: "x"}}`, ``},
		{`counters {key: "k" value {count: 8 capacity: 9}}`, `counters {key: "k" value {add: -1 capacity: 4}}`, `counters {key: "k" value {count: 3 capacity: 4}}`},
		{`lists {key: "k" value {capacity: 3 values: "a"}}`, `lists {key: "k" value {add: ["a", "b", "b", "c", "d"] delete: "a"}}`,
			`lists {key: "k" value {capacity: 3 values: ["b", "c"]}}`},
		{`lists {key: "k" value {capacity: 3 values: ["a", "b"]}}`, `lists {key: "k" value {capacity: 1}}`, `lists {key: "k" value {capacity: 1 values: "a"}}`},
		{`lists {key: "k" value {capacity: 3}}`, `lists {key: "k" value {capacity: 1001}}`, `lists {key: "k" value {capacity: 3}}`},
	} {
		s := parse(t, &agentpb.Server{}, c[0])
		if Apply(s, parse(t, &agentpb.AllocateRequest{}, c[1])); !proto.Equal(s, parse(t, &agentpb.Server{}, c[2])) {
			t.Errorf("%s on %s: got %v", c[1], c[0], s)
		}
	}
}

func TestCountersNeverOverflow(t *testing.T) {
	edges := []int64{0, 1, 7, math.MaxInt64 - 1, math.MaxInt64}
	for i, capacity := range edges {
		for _, count := range edges[:i+1] {
			for _, add := range append([]int64{math.MinInt64, -math.MaxInt64, -1}, edges...) {
				want := capacity
				if sum := new(big.Int).Add(big.NewInt(count), big.NewInt(add)); sum.IsInt64() {
					want = max(0, min(sum.Int64(), capacity))
				}
				c := &agentpb.Counter{Count: count, Capacity: capacity}
				if applyCounter(c, &agentpb.CounterAction{Add: add}); c.Count != want {
					t.Errorf("%d%+d within %d: got %d, want %d", count, add, capacity, c.Count, want)
				}
			}
		}
	}
}
