package core

import (
	"testing"
	"testing/synctest"
	"time"

	"berth.dev/berth/agent/internal/probes"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestAnOutcomeFromBeforeAGapIsNotTrusted(t *testing.T) {
	idle, busy := probes.Finding{Stage: probes.Standing, OK: true}, probes.Finding{Stage: probes.Standing}
	tentative := func(f probes.Finding) probes.Finding { f.Stage = probes.Tentative; return f }
	for gapName, gap := range map[string]func(*world){
		"a restart": func(w *world) { w.restart(); w.connect() },
		"a freeze":  func(*world) { time.Sleep(time.Minute) },
	} {
		for name, test := range map[string]struct {
			verdict string
			found   []probes.Finding
			free    bool
		}{
			"no word":                        {"Allocated", nil, false},
			"no players":                     {"Allocated", []probes.Finding{idle}, true},
			"none, short of the threshold":   {"Allocated", []probes.Finding{tentative(idle)}, true},
			"players":                        {"Allocated", []probes.Finding{busy}, false},
			"players, short of that":         {"Allocated", []probes.Finding{tentative(busy)}, false},
			"a probe that cannot run":        {"Allocated", []probes.Finding{{Stage: probes.Blank}}, true},
			"an attempt that is under way":   {"Allocated", []probes.Finding{{}}, false},
			"an outcome that says neither":   {"Allocated", []probes.Finding{{Stage: probes.Tentative, OK: true, Result: "loading"}}, false},
			"one that does not find players": {"Maintaining", nil, true},
		} {
			t.Run(gapName+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, 1)
					w.start("a")
					report := func(f probes.Finding) { f.Due = time.Now().Add(9 * time.Second); w.Probed("a", "players", f) }
					_, err := w.Direct("a", &agentpb.Directives{Probes: []*agentpb.Probe{{Name: "players", Verdicts: []*agentpb.Verdict{{OpsState: test.verdict}}}}})
					w.check(err)
					report(idle)
					gap(w)
					for _, f := range test.found {
						report(f)
					}
					reply, err := w.Retire(&agentpb.RetireRequest{Run: "a", Reason: string(reasons.ScaleDown), DryRun: true})
					if w.check(err); (reply.GetRefusal() == nil) != test.free {
						t.Errorf("a removal gets %v", reply.GetRefusal())
					}
					if !test.free && w.editState("a", v1alpha1.Allocated) == "" {
						t.Error("an edit has allocated it")
					}
					w.wantTake("1", "a", false, map[bool]string{true: "a"}[test.free])
					if !test.free {
						report(idle)
						w.wantTake("2", "a", false, "a")
					}
				})
			})
		}
	}
}
