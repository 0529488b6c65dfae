package idempotency

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/agents"
)

// namedForFaults is a View in which the first letter of a node's name says what is wrong with it.
type namedForFaults struct{ View }

func (namedForFaults) ServersOn(string) []*agentpb.Server { return nil }

func (namedForFaults) Node(name string) (agents.Node, bool) {
	state := &agentpb.NodeState{Keys: &agentpb.KeyState{Journal: 1}}
	switch name[0] {
	case 'w':
		state.Warnings = []*agentpb.Warning{{Code: string(reasons.JournalUnwritable)}}
	case 'j':
		state.Keys.Journal = 2
	case 'f':
		state.Keys.Full = []string{"games"}
	case 'o':
		state.Keys.Full = []string{"other"}
	}
	return agents.Node{Name: name, Live: name[0] != 's', State: state}, true
}

func TestOutage(t *testing.T) {
	named := func(names string) (keepers []Keeper) {
		for name := range strings.FieldsSeq(names) {
			keepers = append(keepers, Keeper{name, 1})
		}
		return keepers
	}
	lost := func(namespace string, copied bool) []Loss {
		return []Loss{{Keepers: []string{"a", "b", "c"}, Missing: []string{"a", "b"}, Nodes: []ForgetfulNode{
			{Name: "s", Namespaces: []string{namespace}, Copied: copied, Until: time.Now().Add(time.Hour)},
		}}}
	}
	for name, tc := range map[string]struct {
		table        Table
		stops, words string
	}{
		"no keepers":                  {Table{}, "all", "yet to be chosen"},
		"one of three":                {Table{Keepers: named("a b s")}, "none", ""},
		"one of two":                  {Table{Keepers: named("a s")}, "all", "1 of 2 keepers silent"},
		"two faults":                  {Table{Keepers: named("a w f")}, "all", "unable to write or at the namespace's limit"},
		"a new journal":               {Table{Keepers: named("j")}, "all", "yet to be given"},
		"another namespace is full":   {Table{Keepers: named("o")}, "none", ""},
		"two of five":                 {Table{Keepers: named("a b c s1 s2")}, "some", "2 of 5"},
		"four of five":                {Table{Keepers: named("a s1 s2 s3 s4")}, "all", "4 of 5"},
		"the next keepers":            {Table{Keepers: named("a"), Next: named("a s")}, "all", "silent"},
		"a loss":                      {Table{Keepers: named("a"), Losses: lost("games", false)}, "all", "was lost"},
		"a loss that left a copy":     {Table{Keepers: named("a"), Losses: lost("games", true)}, "none", ""},
		"a loss of another namespace": {Table{Keepers: named("a"), Losses: lost("other", false)}, "none", ""},
	} {
		const keys = 100
		outage, stopped := Outage(&tc.table, namedForFaults{}, "games"), 0
		for i := range keys {
			if Stops(outage, fmt.Sprint(i)) {
				stopped++
			}
		}
		if (stopped == 0) != (tc.stops == "none") || (stopped == keys) != (tc.stops == "all") ||
			(outage == nil) != (stopped == 0) || outage.GetAll() != (stopped == keys) || !strings.Contains(outage.GetMessage(), tc.words) {
			t.Errorf("%s: %v stops %d of %d keys, want %s and %q", name, outage, stopped, keys, tc.stops, tc.words)
		}
	}
}
