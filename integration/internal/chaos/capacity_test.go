package chaos

import (
	"strings"
	"testing"
	"time"
)

func TestWaits(t *testing.T) {
	const s = time.Second
	// waited has a wait that begins at 100 s in a sound cluster of two nodes, whose servers start in 10 s. So 45 s are allowed.
	waited := func(length time.Duration, edit func(*History)) History {
		h := History{Waits: []Wait{{100 * s, 100*s + length, true}}, Starts: []Start{{plainSet, "plain-0", s, 11 * s, true}}}
		for at := range time.Duration(400) {
			h.Samples = append(h.Samples, Sample{at * s, []string{"a", "b"}})
		}
		if edit != nil {
			edit(&h)
		}
		return h
	}
	struck := func(faults ...Fault) func(*History) {
		return func(h *History) {
			for _, f := range faults {
				h.Strikes = append(h.Strikes, Strike{f, 100 * s, 120 * s})
			}
		}
	}
	started := func(start Start) func(*History) {
		return func(h *History) { h.Starts = append(h.Starts, start) }
	}
	for name, test := range map[string]struct {
		history History
		want    Breach
	}{
		"in time":                   {waited(45*s, nil), ""},
		"too late":                  {waited(46*s, nil), NoCapacity},
		"a slow machine":            {waited(60*s, func(h *History) { h.Starts[0].To = 16 * s }), ""},
		"a quick machine":           {waited(30*s, func(h *History) { h.Starts[0].To = 2 * s }), ""},
		"a failed start is no norm": {waited(60*s, started(Start{plainSet, "plain-1", s, 90 * s, false})), NoCapacity},
		"no leader for a while":     {waited(60*s, func(h *History) { h.Samples = h.Samples[120:] }), ""},
		"no leader before the wait": {waited(60*s, func(h *History) { h.Samples = h.Samples[100:] }), NoCapacity},
		"no agent for a while": {waited(60*s, func(h *History) {
			for i := range 120 {
				h.Samples[i].Agents = nil
			}
		}), ""},
		"one node is left":           {waited(60*s, struck(Fault{Kind: Drain, Node: "a"})), NoCapacity},
		"no node is left":            {waited(60*s, struck(Fault{Kind: Drain, Node: "a"}, Fault{Kind: FreezeKubelet, Node: "b"})), ""},
		"a fault that spares a node": {waited(60*s, struck(Fault{Kind: Drain, Node: "a"}, Fault{Kind: CrashAfter, Node: "b"})), NoCapacity},
		"its own pod was held up":    {waited(100*s, started(Start{Set: bufferSet, From: 100 * s})), ""},
		"a stuck pod is counted on":  {waited(110*s, started(Start{Set: bufferSet, From: 100 * s})), NoCapacity},
		"a pod was stuck long ago":   {waited(60*s, started(Start{Set: bufferSet, From: 10 * s})), NoCapacity},
		"another set's pod is stuck": {waited(60*s, started(Start{Set: plainSet, From: 100 * s})), NoCapacity},
	} {
		t.Run(name, func(t *testing.T) { expect(t, test.history, test.want) })
	}
	text := waited(60*s, func(h *History) { h.Samples = h.Samples[120:] }).describeWaits()
	if !strings.Contains(text, "longest 60.0 s; in usable time: median 40.0 s") {
		t.Errorf("the waits are described as %q", text)
	}
}
