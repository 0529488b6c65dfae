package regions

import (
	"slices"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/api/reasons"
)

func TestWhy(t *testing.T) {
	for name, tc := range map[string]struct {
		clusters []Cluster
		caller   Caller
		want     string // of the first cluster
	}{
		"the nearest":        {[]Cluster{in("near", free), in("far", free)}, unlimited, "its worst player has 20 ms, which is the lowest"},
		"the first priority": {[]Cluster{in("a", free).withPriority(1), in("b", free).withPriority(2)}, byPriority, "it has priority 1, which is the lowest"},
		"a later priority":   {[]Cluster{in("a", free).withPriority(2), in("b", noSet)}, byPriority, "it has priority 2, and b has no set that fits"},
		"the better ones in order": {
			[]Cluster{in("far", free), in("mid", atMaximum), in("near", silent)}, unlimited,
			"its worst player has 120 ms, and near does not answer, mid is at its maximum",
		},
		"a nearer one is taken out": {
			[]Cluster{in("mid", free), in("near", free).withWeight(0), in("far", free).withWeight(0)}, unlimited,
			"its worst player has 60 ms, and near has a weight of 0",
		},
		"an earlier priority is taken out": {
			[]Cluster{in("a", free).withPriority(2), in("b", free).withPriority(1).withWeight(0), in("c", free).withPriority(2).withWeight(0)}, byPriority,
			"it has priority 2, and b has a weight of 0",
		},
		"a summary that was stale": {
			[]Cluster{in("mid", free), in("near", free), in("far", silent)}, unlimited, "its worst player has 60 ms, and near has no free server",
		},
	} {
		if got := Choose(tc.clusters, tc.caller).Why(0); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestRefusal(t *testing.T) {
	for name, tc := range map[string]struct {
		clusters []Cluster
		caller   Caller
		reason   reasons.Reason
		message  string
	}{
		"all are silent": {[]Cluster{in("mid", silent), in("near", silent)}, unlimited, reasons.NoRegionAnswers, "near does not answer, mid does not answer"},
		"all within the limit are": {
			[]Cluster{in("near", silent), in("mid", free)}, widening(time.Second), reasons.NoRegionAnswers, "near does not answer",
		},
		"one answers": {
			[]Cluster{in("near", silent), in("mid", atMaximum), in("far", noSet)}, unlimited,
			reasons.NoRegionHasRoom, "near does not answer, mid is at its maximum, far has no set that fits",
		},
		"silent agents are not a full cluster": {
			[]Cluster{in("near", atMaximum), in("mid", Prospect{Room: AgentsSilent, Growth: AtMaximum})}, unlimited,
			reasons.AgentSilent, "near is at its maximum, mid has servers whose agents are silent",
		},
		"nor is one that can record no key": {
			[]Cluster{in("a", atMaximum), {Name: "b", Priority: 1, Weight: 1, Prospect: Prospect{Room: NoKeys}, Outage: "why"}}, byPriority,
			reasons.KeysUnavailable, "a is at its maximum, b cannot record the request (why)",
		},
		"a partial summary may have left the set out": {[]Cluster{in("near", unknown)}, unlimited, reasons.NoRegionHasRoom, "near has no free server"},
		"all are too far": {
			[]Cluster{in("far", free), in("mid", free)}, widening(2250 * time.Millisecond),
			reasons.NoRegionInLimit, "the limit is 32.5 ms, and in the nearest cluster, mid, the worst player has 60 ms",
		},
		"the one within the limit is taken out": {
			[]Cluster{in("near", free).withWeight(0), in("mid", free)}, widening(2250 * time.Millisecond),
			reasons.NoRegionInLimit, "the limit is 32.5 ms, and in the nearest cluster, mid, the worst player has 60 ms; near has a weight of 0",
		},
		"all are closed": {[]Cluster{in("near", free).withWeight(0)}, unlimited, reasons.NoRegionHasRoom, "every cluster has a weight of 0"},
		"no open region has latencies": {
			[]Cluster{in("us", free), in("eu", free), in("us", free), in("near", free).withWeight(0)}, unlimited,
			reasons.NoRegionInLimit, "no region has a latency from every player: the regions are eu, us",
		},
		"as many as are named": {
			slices.Repeat([]Cluster{in("a", growing)}, 8), byPriority,
			reasons.NoRegionHasRoom, strings.Repeat("a has no free server, ", 7) + "a has no free server",
		},
		"too many to name": {
			slices.Repeat([]Cluster{in("a", growing)}, 11), byPriority,
			reasons.NoRegionHasRoom, strings.Repeat("a has no free server, ", 7) + "a has no free server and 3 more",
		},
	} {
		if got, want := Choose(tc.clusters, tc.caller).Refusal(), (reasons.Cause{Reason: tc.reason, Message: tc.message}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
