package servers

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestPlayersComeBackAfterALostJournal(t *testing.T) {
	remembered, first, since := &agentpb.List{Capacity: 8, Values: []string{"ann"}}, &agentpb.List{Capacity: 4}, &agentpb.List{Capacity: 2}
	lists := func(players *agentpb.List) map[string]*agentpb.List {
		if players == nil {
			return nil
		}
		return map[string]*agentpb.List{v1alpha1.PlayersList: players}
	}
	for name, test := range map[string]struct{ declared, set, remembered, want *agentpb.List }{
		"declared":         {first, nil, remembered, remembered},
		"made by the game": {nil, nil, remembered, remembered},
		"made again since": {nil, since, remembered, since},
		"never made":       {},
	} {
		s := New(&agentpb.RunSpec{Lists: lists(test.declared)}, nil, time.Now())
		AssumeInUse(s, time.Now())
		s.Allocation.Id = "match"
		if test.set != nil {
			s.Lists = lists(test.set)
		}
		Direct(s, &agentpb.Directives{Remembered: &agentpb.Remembered{Lists: lists(test.remembered)}}, time.Now())
		if !proto.Equal(&agentpb.Server{Lists: s.Lists}, &agentpb.Server{Lists: lists(test.want)}) {
			t.Errorf("%s: got %v, want %v", name, s.Lists, test.want)
		}
	}
}

func TestAServerThatIsReadyAgainGetsBackItsCapacitiesAndNoPlayers(t *testing.T) {
	s := New(&agentpb.RunSpec{Counters: map[string]*agentpb.Counter{"rooms": {Count: 1, Capacity: 4}}}, nil, time.Now())
	AssumeInUse(s, time.Now())
	SDKReady(s, time.Now())
	Direct(s, &agentpb.Directives{Remembered: &agentpb.Remembered{
		AllocationId: "match", Labels: map[string]string{"map": "dust"}, Counters: map[string]*agentpb.Counter{"rooms": {Count: 3, Capacity: 5}},
		Lists: map[string]*agentpb.List{v1alpha1.PlayersList: {Capacity: 8, Values: []string{"ann"}}},
	}}, time.Now())
	want := &agentpb.Server{
		Labels: map[string]string{"map": "dust"}, Counters: map[string]*agentpb.Counter{"rooms": {Count: 1, Capacity: 5}},
		Lists: map[string]*agentpb.List{v1alpha1.PlayersList: {Capacity: 8}},
	}
	if got := (&agentpb.Server{Labels: s.Labels, Counters: s.Counters, Lists: s.Lists}); !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
