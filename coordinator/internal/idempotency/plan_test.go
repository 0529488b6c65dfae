package idempotency

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

func keepers(nodes string) (all []Keeper) {
	for node := range strings.FieldsSeq(nodes) {
		all = append(all, Keeper{node, 1})
	}
	return all
}

func names(keepers []Keeper) string {
	var all []string
	for _, k := range keepers {
		all = append(all, k.Node)
	}
	return strings.Join(all, " ")
}

func TestPlan(t *testing.T) {
	now := time.Now()
	with := func(keys *agentpb.KeyState) agent {
		return agent{keys: keys, live: true, exists: true, heard: true, earlierMatches: func() []string { return []string{"games"} }}
	}
	well, wiped, ahead := with(&agentpb.KeyState{Journal: 1}), with(&agentpb.KeyState{Journal: now.UnixNano()}), with(&agentpb.KeyState{Journal: 1, Epoch: 9})
	silent := func(d time.Duration) agent { return agent{exists: true, heard: true, absent: d} }
	old, deleted := agent{live: true, old: true, exists: true, heard: true}, agent{deleted: true, gone: true}
	two, three := &Table{Epoch: 1, Keepers: keepers("a b")}, &Table{Epoch: 1, Keepers: keepers("a b c")}
	arbiters := &Table{Arbiters: Arbiters{{"a", now}, {"b", now}}}
	for name, c := range map[string]struct {
		table *Table
		view  view
		want  string
	}{
		"a new install waits for nobody":   {&Table{}, view{"a": well, "b": {exists: true}}, "1: a, from all of a"},
		"all is well":                      {three, view{"a": well, "b": well, "c": well, "agentless": {exists: true}}, ""},
		"a node joins":                     {two, view{"a": well, "b": well, "c": well}, "2: a b c, from a b"},
		"one of three restarts":            {three, view{"a": well, "b": well, "c": silent(10 * time.Second)}, ""},
		"one of three stays away":          {three, view{"a": well, "b": well, "c": silent(time.Minute)}, "2: a b, from a b"},
		"one of two is silent":             {two, view{"a": well, "b": silent(3 * time.Second)}, "2: a, from a"},
		"a journal is lost":                {three, view{"a": wiped, "b": well, "c": well}, "2: b c a, from b c"},
		"two are silent":                   {three, view{"a": well, "b": silent(time.Minute), "c": silent(time.Minute)}, ""},
		"two are silent for a key's life":  {three, view{"a": well, "b": silent(time.Hour), "c": silent(time.Hour)}, "2: a, from all of a"},
		"two are deleted":                  {three, view{"a": well, "b": deleted, "c": deleted, "d": well}, "2: a d, from all of a d"},
		"two journals are lost":            {three, view{"a": well, "b": wiped, "c": wiped}, "2: a b c, from all of a b c, lost b c"},
		"nobody is heard":                  {three, view{"a": silent(time.Hour), "b": silent(time.Hour), "c": silent(time.Hour)}, ""},
		"a handover was cut short":         {&Table{Epoch: 2, Keepers: keepers("a"), Next: keepers("a b")}, view{"a": well, "b": well}, "2: a b, from a"},
		"its newcomer has died since":      {&Table{Epoch: 2, Keepers: keepers("a"), Next: keepers("a b")}, view{"a": well, "b": silent(0)}, "3: a, from a"},
		"the table is from a backup":       {two, view{"a": ahead, "b": well}, "10: a b, from all of a b"},
		"it is lost, and the view partial": {&Table{}, view{"a": ahead, "b": {exists: true}}, ""},
		"an agent has yet to be upgraded":  {arbiters, view{"a": well, "b": well, "c": old}, ""},
		"an arbiter is being upgraded":     {arbiters, view{"a": well, "b": silent(time.Minute)}, ""},
		"the upgrade is over":              {arbiters, view{"a": well, "b": well}, "1: a b, from all of a b"},
	} {
		got := ""
		if h := plan(c.table, c.view, now); h != nil {
			got = fmt.Sprintf("%d: %s, from %s%s", h.after.Epoch, names(h.after.Keepers), map[bool]string{true: "all of "}[h.rebuild], names(h.sources))
			for _, loss := range h.after.Losses {
				got += ", lost"
				for _, n := range loss.Nodes {
					got += " " + n.Name
				}
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFullTableSharesTheKeys(t *testing.T) {
	v := view{}
	for i := range 40 {
		v[strconv.Itoa(i)] = agent{keys: &agentpb.KeyState{Journal: 1}, live: true, exists: true}
	}
	table := plan(&Table{}, v, time.Now()).after
	if again := plan(table, v, time.Now()); again != nil {
		t.Errorf("a full table changes to %v", again.after)
	}
	shares := map[Keeper]int{}
	for i := range 1600 {
		for _, k := range keepersOf(table.Keepers, strconv.Itoa(i)) {
			shares[k]++
		}
	}
	for k, n := range shares {
		if len(shares) != maxKeepers || n < 230 || n > 370 {
			t.Fatalf("keeper %s has %d of 1600 keys; all: %v", k.Node, n, shares)
		}
	}
}
