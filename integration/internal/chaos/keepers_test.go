package chaos

import "testing"

func TestKeysMustWait(t *testing.T) {
	lost := func(kind Kind, nodes ...string) (strikes []Strike) {
		for _, node := range nodes {
			strikes = append(strikes, Strike{Fault: Fault{Kind: kind, Node: node}})
		}
		return strikes
	}
	exposed := keyState{refusing: true, earlierMatch: true}
	for name, test := range map[string]struct {
		state   keyState
		strikes []Strike
		want    bool
	}{
		"two journals were lost":      {exposed, lost(LoseJournal, "a", "b"), true},
		"one was lost twice":          {exposed, lost(LoseState, "a", "a"), false},
		"none was lost":               {exposed, lost(LoseSockets, "a", "b"), false},
		"their matches are over":      {keyState{refusing: true}, lost(LoseJournal, "a", "b"), false},
		"they were lost in turn":      {keyState{earlierMatch: true}, lost(LoseJournal, "a", "b"), false},
		"a keeper awaits a successor": {keyState{unsettled: true}, lost(LoseJournal, "a"), true},
	} {
		if got := test.state.mustWait(test.strikes); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
