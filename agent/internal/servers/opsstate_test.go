package servers

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

var mark, unmark = ops(v1alpha1.OpsAllocated), ops(v1alpha1.OpsNone)

func TestAMarkIsTimedLikeAnAllocation(t *testing.T) {
	hour := wait(time.Hour)
	var pod *corev1.Pod
	upgraded := func(s *scene) { pod, s.f.Pod, s.f.Process, s.MarkedAt = s.f.Pod, nil, Hidden, 0 }
	exitedMeanwhile := func(code int32) step {
		return func(s *scene) { s.f.Pod = pod; reportRestart(code, 5*time.Second)(s) }
	}
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"removed after an early exit":   {[]step{hour, mark, gone, unmark, reportRestart(0, 2*time.Second)}, "Shutdown/Exited"},
		"set again after a whole match": {[]step{mark, hour, gone, unmark, mark, reportRestart(0, 3*time.Second)}, "Ready//OpsState"},
		"one that confirms a match":     {[]step{allocate, hour, mark, gone, reportRestart(0, time.Second)}, "Ready"},
		"a crash during the upgrade":    {[]step{mark, hour, upgraded, exitedMeanwhile(1)}, "Unhealthy/Crashed"},
		"a match's end during it":       {[]step{mark, hour, upgraded, exitedMeanwhile(0)}, "Ready"},
	} {
		if _, got := play(t, false, append([]step{always}, test.steps...)...); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAProbesVerdictHoldsBeforeTheLeaderHasSeenIt(t *testing.T) {
	probed := func(s *scene) {
		s.Directives.Probes = []*agentpb.Probe{{Name: "players", Verdicts: []*agentpb.Verdict{
			{Ok: true, Result: "busy", OpsState: "Allocated"}, {Ok: false, OpsState: "Kill"},
		}}}
	}
	finds := func(ok bool, result string) step {
		return func(s *scene) { SetQuality(s.Server, "players", ok, result, s.f.Now) }
	}
	covered := func(s *scene) { s.Directives.OpsState, s.Directives.Marked = "Maintaining", true }
	seen := func(s *scene) { s.Directives.Probes[0].Verdicts = nil }
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"players":                             {[]step{finds(true, "busy")}, "Ready//OpsState"},
		"an eviction of them":                 {[]step{finds(true, "busy"), retire(reasons.Evicted)}, "Ready//OpsState"},
		"a join to them":                      {[]step{allocate, finds(true, "busy")}, "Allocated"},
		"another result":                      {[]step{finds(true, "idle")}, "Ready"},
		"a failure":                           {[]step{allocate, finds(false, "timed out")}, "Allocated//OpsState"},
		"a removal after a failure":           {[]step{finds(false, ""), retire(reasons.ScaleDown)}, "Ready//Retired"},
		"the game's Allocate after a failure": {[]step{finds(false, ""), sdkAllocate}, "Ready//OpsState"},
		"a crash under players":               {[]step{always, finds(true, "busy"), wait(time.Hour), gone, reportRestart(1, time.Second)}, "Unhealthy/Crashed"},
		"whose mark follows the exit":         {[]step{always, finds(true, "busy"), gone, mark, seen, reportRestart(1, 3*time.Second)}, "Unhealthy/Crashed"},
		"a later action that overrides it": {[]step{func(s *scene) {
			p := s.Directives.Probes[0]
			p.Verdicts = append(p.Verdicts, &agentpb.Verdict{Ok: true})
		}, finds(true, "busy")}, "Ready"},
		"a join under a person's hold": {[]step{allocate, covered}, "Allocated//OpsState"},
		"a removal under it":           {[]step{covered, retire(reasons.ScaleDown)}, "Ready//OpsState"},
		"one that a person undid":      {[]step{finds(true, "busy"), seen}, "Ready"},
	} {
		if _, got := play(t, false, append([]step{probed}, test.steps...)...); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
