package status

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestProbesGoOnBeneathAPersonsHold(t *testing.T) {
	quality := func(s *scene) {
		s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q", Actions: []v1alpha1.QualityAction{
			{State: true, Result: "busy", OpsState: v1alpha1.OpsAllocated}, {State: true, Result: "idle", OpsState: v1alpha1.OpsNone},
			{State: true, Result: "sick", OpsState: v1alpha1.OpsMaintaining}, {State: true, Result: "done", OpsState: v1alpha1.OpsKill},
		}}}
	}
	says := func(result string) step {
		return func(s *scene) { s.Record.Qualities = []*agentpb.Quality{{Name: "q", Ok: true, Result: result}} }
	}
	busy, hold, lift := says("busy"), ops(v1alpha1.OpsMaintaining), ops(v1alpha1.OpsNone)
	permanent := func(s *scene) { s.w.Qualities[0].Permanent = true }
	edit := func(s *scene) { s.w.Qualities[0].TCPSocket = &corev1.TCPSocketAction{} }
	const guarded, held = "Maintaining InUse, told Allocated+Maintaining", "Maintaining Withheld, told Maintaining+"
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"players":                     {[]step{busy, hold}, guarded},
		"who come later":              {[]step{hold, busy}, guarded},
		"whose mark was undone":       {[]step{busy, lift, hold}, guarded},
		"an outcome without a word":   {[]step{busy, hold, says("loading")}, guarded},
		"a permanent probe":           {[]step{permanent, busy, hold, says("idle")}, guarded},
		"a new handler":               {[]step{busy, hold, edit, obeyed}, guarded},
		"WaitToBeDeleted":             {[]step{busy, ops(v1alpha1.OpsWaitToBeDeleted)}, "WaitToBeDeleted InUse, told Allocated+WaitToBeDeleted"},
		"a person's Kill":             {[]step{busy, hold, ops(v1alpha1.OpsKill)}, "Kill Ending, told Kill+"},
		"players who have left":       {[]step{busy, hold, says("idle")}, held},
		"a restart of the game":       {[]step{busy, hold, func(s *scene) { restart(s); s.Record.Qualities = nil }}, held},
		"the next run":                {[]step{busy, func(s *scene) { hold(s); nextRun(s) }}, held},
		"a probe's Kill":              {[]step{hold, says("done")}, held},
		"lifted over players":         {[]step{busy, hold, says("loading"), lift}, "Allocated InUse, told Allocated+"},
		"over a sick game":            {[]step{hold, says("sick"), lift}, held},
		"and then a second time":      {[]step{hold, says("sick"), lift, lift}, "None Allocatable, told None+"},
		"over one that has recovered": {[]step{hold, says("sick"), says("idle"), lift}, "None Allocatable, told None+"},
	} {
		s := play(t, append(append([]step{quality, obeyed}, test.steps...), obeyed, func(s *scene) {
			if agentpb.IsHold(s.GS.Spec.OpsState) {
				s.Record.Withheld = "OpsState"
			}
		})...)
		d := s.Record.GetDirectives()
		if got := fmt.Sprintf("%s %s, told %s+%s", s.GS.Spec.OpsState, s.GS.Status.Class, d.GetOpsState(), d.GetHold()); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if s.GS.Status.OpsState != s.GS.Spec.OpsState {
			t.Errorf("%s: the status shows %s", name, s.GS.Status.OpsState)
		}
	}

	// The agent may be told of a person's edit before the leader has written what follows from it.
	for want, test := range map[string]struct {
		steps []step
		edit  step
	}{"Allocated+Maintaining": {[]step{busy}, hold}, "Allocated+": {[]step{busy, hold}, lift}, "None+Maintaining": {[]step{hold, says("sick")}, lift}} {
		s := play(t, append([]step{quality}, test.steps...)...)
		test.edit(s)
		if d := Directives(s.Server, s.w); d.GetOpsState()+"+"+d.GetHold() != want {
			t.Errorf("the agent is told %v, want %s", d, want)
		}
	}
}
