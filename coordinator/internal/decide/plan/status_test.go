package plan

import (
	"slices"
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestAnExecProbeOfAnEarlierRevisionIsReported(t *testing.T) {
	for probe, blocked := range map[string]bool{`{"exec":{}}`: true, `{"httpGet":{}}`: false} {
		m := &member{}
		m.GS, m.NodeState = &v1alpha1.GameServer{}, &agentpb.NodeState{}
		m.Record = &agentpb.Server{Directives: &agentpb.Directives{Probes: []*agentpb.Probe{{Name: "old", Json: []byte(probe)}}}}
		if why := (&decider{members: []*member{m}}).unprobed(); (why.Reason != "") != blocked {
			t.Errorf("%s: got %v", probe, why)
		}
	}
}

func TestStartupIsTheMedianOfTheLatestStarts(t *testing.T) {
	started := func(n int, at, took time.Duration) []*member {
		m := &member{}
		m.Record = &agentpb.Server{State: string(v1alpha1.Allocated), WasUsed: true, CreatedAt: int64(at - took), StartedUpAt: int64(at)}
		return slices.Repeat([]*member{m}, n)
	}
	for name, test := range map[string]struct {
		members []*member
		want    int32
	}{
		"nothing has started":      {[]*member{{}}, 0},
		"each was taken at once":   {started(3, time.Hour, 4200*time.Millisecond), 5},
		"one was slow":             {slices.Concat(started(2, time.Hour, 5*time.Second), started(1, time.Hour, time.Minute)), 5},
		"the game has grown since": {slices.Concat(started(100, time.Hour, 5*time.Second), started(8, 2*time.Hour, time.Minute)), 60},
	} {
		if got := startupSeconds(test.members); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
