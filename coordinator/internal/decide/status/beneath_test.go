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
	const guarded, held = "Maintaining InUse, told Maintaining+", "Maintaining Withheld, told Maintaining"
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"players":                       {[]step{busy, hold}, guarded},
		"who come later":                {[]step{hold, busy}, guarded},
		"whose mark was undone":         {[]step{busy, lift, hold}, guarded},
		"an outcome without a word":     {[]step{busy, hold, says("loading")}, guarded},
		"a permanent probe":             {[]step{permanent, busy, hold, says("idle")}, guarded},
		"a new handler":                 {[]step{busy, hold, edit, obeyed}, guarded},
		"WaitToBeDeleted":               {[]step{busy, ops(v1alpha1.OpsWaitToBeDeleted)}, "WaitToBeDeleted InUse, told WaitToBeDeleted+"},
		"a person's Kill":               {[]step{busy, hold, ops(v1alpha1.OpsKill)}, "Kill Ending, told Kill"},
		"players who have left":         {[]step{busy, hold, says("idle")}, held},
		"a restart of the game":         {[]step{busy, hold, func(s *scene) { restart(s); s.Record.Qualities = nil }}, held},
		"the next run":                  {[]step{busy, func(s *scene) { hold(s); nextRun(s) }}, held},
		"a probe's Kill":                {[]step{hold, says("done")}, held},
		"lifted over players":           {[]step{busy, hold, says("loading"), lift}, "Allocated InUse, told Allocated"},
		"over one that was sick before": {[]step{says("sick"), ops(v1alpha1.OpsWaitToBeDeleted), lift}, held},
		"over a sick game":              {[]step{hold, says("sick"), lift}, held},
		"and then a second time":        {[]step{hold, says("sick"), lift, lift}, "None Allocatable, told None"},
		"over one that has recovered":   {[]step{hold, says("sick"), says("idle"), lift}, "None Allocatable, told None"},
	} {
		s := play(t, append(append([]step{quality, obeyed}, test.steps...), obeyed, func(s *scene) {
			if agentpb.IsHold(s.GS.Spec.OpsState) {
				s.Record.Withheld = "OpsState"
			}
		})...)
		if got := fmt.Sprintf("%s %s, told %s", s.GS.Spec.OpsState, s.GS.Status.Class, told(s.Record.GetDirectives())); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if s.GS.Status.OpsState != s.GS.Spec.OpsState {
			t.Errorf("%s: the status shows %s", name, s.GS.Status.OpsState)
		}
	}

	// The agent may be told of a person's edit before the leader has written what follows from it.
	for name, test := range map[string]struct {
		steps []step
		edit  step
		want  string
	}{
		"a hold":                       {[]step{busy}, hold, "Maintaining+"},
		"one over a matchmaker's mark": {[]step{ops(v1alpha1.OpsAllocated), busy}, hold, "Maintaining+"},
		"one lifted over players":      {[]step{busy, hold}, lift, "Allocated"},
		"over a sick game":             {[]step{hold, says("sick")}, lift, "Maintaining"},
		"over a Kill":                  {[]step{hold, says("done")}, lift, "Maintaining"},
	} {
		s := play(t, append([]step{quality}, test.steps...)...)
		test.edit(s)
		if got := told(Directives(s.Server, s.w)); got != test.want {
			t.Errorf("%s: the agent is told %s, want %s", name, got, test.want)
		}
	}
}

// told has a plus for a mark beneath the opsState.
func told(d *agentpb.Directives) string {
	return d.GetOpsState() + map[bool]string{true: "+"}[d.GetMarked()]
}
