package status

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// asReleased leaves of the conditions what release af62b01 stored.
func asReleased(s *scene) {
	for i := range s.GS.Status.ServiceQualitiesConditions {
		c := &s.GS.Status.ServiceQualitiesConditions[i]
		c.ActionStatus, c.ActionResult, c.ActionOpsState = "", "", ""
	}
}

func TestEditsOfAProbesActions(t *testing.T) {
	const none, held, kill, allocated = v1alpha1.OpsNone, v1alpha1.OpsMaintaining, v1alpha1.OpsKill, v1alpha1.OpsAllocated
	on := func(ok bool, ops v1alpha1.OpsState) v1alpha1.QualityAction {
		return v1alpha1.QualityAction{State: ok, OpsState: ops}
	}
	// Beside q is a probe that can be made to settle the opsState anew.
	has := func(actions ...v1alpha1.QualityAction) step {
		return func(s *scene) {
			s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q", Actions: actions}, {Name: "other", Actions: []v1alpha1.QualityAction{on(true, none)}}}
		}
	}
	finds := func(ok bool) step {
		return func(s *scene) {
			s.Record.Qualities = []*agentpb.Quality{{Name: probeName(s.Record, s.w.Qualities[0]), Ok: ok}}
		}
	}
	otherFires := func(s *scene) {
		s.Record.Qualities = append(s.Record.Qualities, &agentpb.Quality{Name: "other", Ok: true})
	}
	inverted := func(s *scene) {
		has(on(true, kill), on(false, allocated))(s)
		s.w.Qualities[0].TCPSocket = &corev1.TCPSocketAction{}
	}
	bothSee := func(s *scene) {
		has(on(true, allocated), on(false, kill))(s)
		s.w.Qualities[1].Actions[0].OpsState = allocated
	}
	otherIsEdited := func(s *scene) { s.w.Qualities[1].TCPSocket = &corev1.TCPSocketAction{} }
	qFails := func(s *scene) { s.Record.Qualities[0].Ok = false }
	otherFails := func(s *scene) {
		s.Record.Qualities = append(s.Record.Qualities, &agentpb.Quality{Name: probeName(s.Record, s.w.Qualities[1])})
	}
	otherSees := func(s *scene) { s.w.Qualities[1].Actions[0].OpsState = allocated }
	moved := func(s *scene) {
		has(on(true, ""))(s)
		s.w.Qualities = append(s.w.Qualities, v1alpha1.ServiceQuality{Name: "new", Actions: []v1alpha1.QualityAction{on(true, allocated), on(false, none)}})
	}
	newFails := func(s *scene) { s.Record.Qualities = append(s.Record.Qualities, &agentpb.Quality{Name: "new"}) }
	permanent := func(s *scene) { has(on(false, kill))(s); s.w.Qualities[0].Permanent = true }
	revisionLost := func(s *scene) {
		s.Record.Directives = &agentpb.Directives{Probes: []*agentpb.Probe{{Name: "q", Json: []byte(`{}`)}}} // release af62b01 sent no actions
		s.w.Spec, s.w.Qualities = nil, nil
	}
	for name, test := range map[string]struct {
		steps []step
		want  v1alpha1.OpsState
	}{
		"a Kill for the present outcome":    {[]step{has(on(false, held)), finds(false), has(on(false, kill))}, kill},
		"a Kill for a past one":             {[]step{has(on(false, held)), finds(false), finds(true), has(on(false, kill)), otherFires}, none},
		"one that is added":                 {[]step{has(on(false, "")), finds(false), finds(true), has(on(false, ""), on(false, kill)), otherFires}, none},
		"a hold whose sibling stays":        {[]step{has(on(true, held), on(false, held)), finds(true), has(on(false, held))}, none},
		"a hold that no action has lifted":  {[]step{has(on(false, held), on(true, "")), finds(false), finds(true)}, held},
		"a reorder after a person's edit":   {[]step{has(on(false, held), on(true, none)), finds(false), ops(none), has(on(true, none), on(false, held))}, none},
		"an upgrade after a person's edit":  {[]step{has(on(false, held)), finds(false), ops(none), asReleased}, none},
		"an upgrade without the revision":   {[]step{has(on(false, held)), finds(false), revisionLost}, held},
		"a new handler that has not spoken": {[]step{has(on(true, allocated), on(false, none)), obeyed, finds(true), inverted, obeyed, otherFires}, allocated},
		"nor lifted a hold":                 {[]step{has(on(true, held), on(false, held)), obeyed, finds(true), func(s *scene) { inverted(s); s.w.Qualities[0].Actions[1].OpsState = held }, obeyed}, held},
		"a second probe's new handler":      {[]step{bothSee, obeyed, finds(true), otherFires, otherIsEdited, obeyed, qFails}, allocated},
		"which then finds no player":        {[]step{bothSee, obeyed, finds(true), otherFires, otherIsEdited, obeyed, qFails, otherFails}, kill},
		"a mark whose action has moved":     {[]step{has(on(true, allocated)), finds(true), moved, otherFires}, allocated},
		"until its new probe reports":       {[]step{has(on(true, allocated)), finds(true), moved, otherFires, newFails}, none},
		"a mark that is now a Kill":         {[]step{has(on(true, allocated)), finds(true), func(s *scene) { has(on(true, kill))(s); otherSees(s) }}, allocated},
		"a refused Kill that has passed":    {[]step{has(on(false, kill)), ops(held), finds(false), finds(true), ops(none), otherFires}, none},
		"a refused Kill that has not":       {[]step{has(on(false, kill)), ops(held), finds(false), ops(none)}, kill},
		"a refused Kill that is permanent":  {[]step{permanent, ops(held), finds(false), finds(true), ops(none), otherFires}, kill},
		"a new handler that has spoken":     {[]step{has(on(true, none)), obeyed, finds(true), inverted, obeyed, finds(true)}, kill},
	} {
		if got := play(t, test.steps...).GS.Spec.OpsState; got != test.want {
			t.Errorf("%s: opsState is %s, want %s", name, got, test.want)
		}
	}
}

func TestWhatStandsAcrossANewHandler(t *testing.T) {
	const none, held, allocated = v1alpha1.OpsNone, v1alpha1.OpsMaintaining, v1alpha1.OpsAllocated
	has := func(results map[string]v1alpha1.OpsState) step {
		return func(s *scene) {
			if s.w.Qualities == nil {
				s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q"}, {Name: "other", Actions: []v1alpha1.QualityAction{
					{State: true, OpsState: none}, {State: true, Result: "busy", OpsState: allocated}, {State: true, Result: "sick", OpsState: held},
				}}}
			}
			s.w.Qualities[0].Actions = nil
			for _, result := range slices.Sorted(maps.Keys(results)) {
				s.w.Qualities[0].Actions = append(s.w.Qualities[0].Actions, v1alpha1.QualityAction{State: true, Result: result, OpsState: results[result]})
			}
		}
	}
	says := func(n int, result string) step {
		return func(s *scene) {
			s.Record.Qualities = slices.Insert(s.Record.Qualities, 0, &agentpb.Quality{Name: probeName(s.Record, s.w.Qualities[n]), Ok: true, Result: result})
		}
	}
	edit := func(s *scene) { s.w.Qualities[0].TCPSocket = &corev1.TCPSocketAction{} }
	rename := func(s *scene) { s.w.Qualities[0].Name = "new" }
	atOnce := func(steps ...step) step {
		return func(s *scene) {
			for _, step := range steps {
				step(s)
			}
		}
	}
	health := has(map[string]v1alpha1.OpsState{"sick": held, "well": none})
	idle, inverse := has(map[string]v1alpha1.OpsState{"idle": none}), has(map[string]v1alpha1.OpsState{"1": none, "idle": allocated})
	for name, test := range map[string]struct {
		steps []step
		want  v1alpha1.OpsState
	}{
		"a hold, against another's None": {[]step{health, obeyed, says(0, "sick"), edit, obeyed, says(1, "")}, held},
		"also under a new name":          {[]step{health, obeyed, says(0, "sick"), rename, obeyed, says(1, "")}, held},
		"but not against players":        {[]step{health, obeyed, says(0, "sick"), edit, obeyed, says(1, "busy")}, allocated},
		"nor against its own recovery":   {[]step{health, obeyed, says(0, "sick"), edit, obeyed, says(0, "well")}, none},
		"another's hold":                 {[]step{health, obeyed, says(1, "sick"), edit, obeyed, says(0, "x"), says(1, "")}, none},
		"one that ended meanwhile":       {[]step{health, obeyed, says(0, "x"), says(1, "sick"), edit, obeyed, says(1, ""), says(0, "x")}, none},
		"a match that ended meanwhile":   {[]step{idle, obeyed, says(0, "idle"), ops(allocated), says(0, "busy"), edit, obeyed, says(0, "idle")}, none},
		"one that has yet to begin":      {[]step{idle, obeyed, says(0, "idle"), ops(allocated), edit, obeyed, says(0, "idle")}, allocated},
		"whose outcomes are inverted":    {[]step{idle, obeyed, says(0, "idle"), ops(allocated), atOnce(edit, inverse), obeyed, says(0, "1")}, allocated},
		"before the GameServer shows it": {[]step{idle, obeyed, says(0, "idle"), ops(allocated), atOnce(edit, inverse, obeyed, says(0, "1"))}, allocated},
	} {
		if got := play(t, test.steps...).GS.Spec.OpsState; got != test.want {
			t.Errorf("%s: opsState is %s, want %s", name, got, test.want)
		}
	}
}

func TestANewProbeWaitsForAnUpdateInPlace(t *testing.T) {
	for updating, want := range map[bool]string{true: "old", false: "new"} {
		s := play(t, func(s *scene) { s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "old"}} }, obeyed,
			func(s *scene) { s.w.Qualities, s.w.Updating = []v1alpha1.ServiceQuality{{Name: "new"}}, updating }, obeyed)
		if got := s.Record.GetDirectives().GetProbes()[0].GetName(); got != want {
			t.Errorf("updating is %t, and the agent runs %s", updating, got)
		}
	}
}

func TestAHoldGoesWithTheProbeThatSetIt(t *testing.T) {
	rename := func(s *scene) { s.w.Qualities[0].Name, s.Record.Qualities = "renamed", nil }
	reports := func(ok bool) step {
		return func(s *scene) { s.Record.Qualities = []*agentpb.Quality{{Name: "renamed", Ok: ok}} }
	}
	remove := func(s *scene) { s.w.Qualities = nil }
	for _, hold := range []v1alpha1.OpsState{v1alpha1.OpsMaintaining, v1alpha1.OpsWaitToBeDeleted} {
		for name, test := range map[string]struct {
			steps []step
			stays bool
		}{
			"no edit":                 {[]step{probeSays(hold, ""), obeyed}, true},
			"the probe is removed":    {[]step{probeSays(hold, ""), remove}, false},
			"its action is":           {[]step{probeSays(hold, ""), func(s *scene) { s.w.Qualities[0].Actions = nil }}, false},
			"it is renamed":           {[]step{probeSays(hold, ""), rename}, true},
			"and finds the same":      {[]step{probeSays(hold, ""), rename, reports(true)}, true},
			"and finds something new": {[]step{probeSays(hold, ""), rename, reports(false)}, false},
			"a person set it":         {[]step{ops(hold), probeSays(hold, ""), remove}, true},
		} {
			if got := play(t, test.steps...).GS.Spec.OpsState; (got == hold) != test.stays {
				t.Errorf("%s, %s: opsState is %s", hold, name, got)
			}
		}
	}
}

func TestReorderedActionsKeepTheirLabels(t *testing.T) {
	for _, test := range []struct{ permanent, released bool }{{false, false}, {true, false}, {true, true}} {
		s := play(t, func(s *scene) {
			s.w.Spec = &v1alpha1.ServerSpec{}
			s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q", Permanent: test.permanent, Actions: []v1alpha1.QualityAction{
				{State: true, Result: "eu", Metadata: v1alpha1.Metadata{Labels: map[string]string{"zone": "eu"}}}, {State: true, Result: "us", Metadata: v1alpha1.Metadata{Labels: map[string]string{"zone": "us"}}},
			}}}
			s.Record.Qualities = []*agentpb.Quality{{Name: "q", Ok: true, Result: "eu"}}
		}, func(s *scene) {
			if s.Record.Qualities[0].Ok = false; test.released {
				asReleased(s)
			}
		}, func(s *scene) { slices.Reverse(s.w.Qualities[0].Actions) })
		if got := s.GS.Labels["zone"]; got != "eu" {
			t.Errorf("%+v: the label is %q", test, got)
		}
	}
}

func TestTheAgentKeepsAVerdictThatALaterActionOverrides(t *testing.T) {
	s := play(t, func(s *scene) {
		s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q", Actions: []v1alpha1.QualityAction{
			{State: true, OpsState: v1alpha1.OpsAllocated}, {State: true, Result: "0", OpsState: v1alpha1.OpsNone},
		}}}
		s.Record.Qualities = []*agentpb.Quality{{Name: "q", Ok: true, Result: "0"}}
	}, obeyed)
	if v := s.Record.GetDirectives().GetProbes()[0].GetVerdicts(); len(v) != 2 || v[0].GetOpsState() != string(v1alpha1.OpsAllocated) || v[1].GetOpsState() != "" {
		t.Errorf("the verdicts are %v", v)
	}
}

func TestANewHandlerStartsAfresh(t *testing.T) {
	sets := func(handler corev1.ProbeHandler, ok bool) step {
		return func(s *scene) {
			s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "q", Probe: corev1.Probe{ProbeHandler: handler}, Actions: []v1alpha1.QualityAction{
				{State: ok, OpsState: v1alpha1.OpsAllocated}, {State: !ok, Metadata: v1alpha1.Metadata{Labels: map[string]string{"empty": "yes"}}},
			}}}
		}
	}
	s := play(t, sets(corev1.ProbeHandler{}, false), obeyed, func(s *scene) { s.Record.Qualities = []*agentpb.Quality{{Name: "q", Ok: true}} },
		sets(corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}}, true), obeyed)
	probe := s.Record.GetDirectives().GetProbes()[0]
	if probe.GetName() == "q" || probe.GetVerdicts()[0].GetOpsState() != string(v1alpha1.OpsAllocated) || s.GS.Labels["empty"] != "" {
		t.Errorf("the agent is told %v, and the labels are %v", probe, s.GS.Labels)
	}
	s.Set = nil
	if again := Directives(s.Server, s.w).GetProbes()[0]; again.GetName() != probe.GetName() {
		t.Errorf("without its set, the probe is named %s", again.GetName())
	}
}
