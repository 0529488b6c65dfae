package servers

import (
	"testing"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

func TestAProbesVerdictHoldsBeforeTheLeaderHasSeenIt(t *testing.T) {
	probed := func(s *scene) {
		s.Directives.Probes = []*agentpb.Probe{{Name: "players", Verdicts: []*agentpb.Verdict{
			{Ok: true, Result: "busy", OpsState: "Allocated"}, {Ok: false, OpsState: "Kill"},
		}}}
	}
	finds := func(ok bool, result string) step {
		return func(s *scene) { SetQuality(s.Server, "players", ok, result, s.f.Now) }
	}
	seen := func(s *scene) { s.Directives.Probes[0].Verdicts = nil }
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"players":                   {[]step{finds(true, "busy")}, "Ready//OpsState"},
		"an eviction of them":       {[]step{finds(true, "busy"), retire(reasons.Evicted)}, "Ready//OpsState"},
		"a join to them":            {[]step{allocate, finds(true, "busy")}, "Allocated"},
		"another result":            {[]step{finds(true, "idle")}, "Ready"},
		"a failure":                 {[]step{allocate, finds(false, "timed out")}, "Allocated//OpsState"},
		"a removal after a failure": {[]step{finds(false, ""), retire(reasons.ScaleDown)}, "Ready//Retired"},
		"one that a person undid":   {[]step{finds(true, "busy"), seen}, "Ready"},
	} {
		if _, got := play(t, false, append([]step{probed}, test.steps...)...); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
