package packing

import (
	"flag"
	"testing"
	"time"

	"berth.dev/berth/api/v1alpha1"
)

var seed = flag.Uint64("seed", 1, "the seed of the benchmark's demand")

var scenarios = []scenario{
	{"Standard", 32, []game{{2000, 20 * time.Minute}}},
	{"ThreeSets", 32, []game{{1000, 10 * time.Minute}, {700, 20 * time.Minute}, {300, 45 * time.Minute}}},
	{"LongMatches", 32, []game{{2000, time.Hour}}},
	{"SmallCluster", 32, []game{{300, 20 * time.Minute}}},
}

func BenchmarkDay(b *testing.B) {
	for _, sc := range scenarios {
		for _, scheduling := range []v1alpha1.Scheduling{v1alpha1.Packed, v1alpha1.Distributed} {
			b.Run(sc.name+"/"+string(scheduling), func(b *testing.B) {
				var got bill
				for b.Loop() {
					got = simulate(sc, scheduling, *seed)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(got.paid, "node-hours")
				b.ReportMetric(got.ideal, "ideal-node-hours")
				b.ReportMetric(got.overIdeal(), "%over-ideal")
				b.ReportMetric(100*got.empty/got.ideal, "%empty-nodes")
				b.ReportMetric(100*(got.paid/got.matchesAlone-1), "%over-matches")
				b.ReportMetric(100*float64(got.delayed)/float64(got.requests), "%delayed")
				if scheduling == v1alpha1.Packed && got.overIdeal() > 10 {
					b.Errorf("target missed: %.1f%% over the ideal of %.0f node-hours, which is not within 10%%", got.overIdeal(), got.ideal)
				}
			})
		}
	}
}

// TestSmallDay fails if placement or allocation stops packing. With either order reversed, Packed is 12% or more over.
func TestSmallDay(t *testing.T) {
	small := scenario{perNode: 8, games: []game{{150, 20 * time.Minute}}}
	packed, spread := simulate(small, v1alpha1.Packed, 1), simulate(small, v1alpha1.Distributed, 1)
	t.Logf("over the ideal: Packed %.1f%%, Distributed %.1f%%", packed.overIdeal(), spread.overIdeal())
	if again := simulate(small, v1alpha1.Packed, 1); again != packed {
		t.Errorf("one seed gave %+v, and then %+v", packed, again)
	}
	// 150 matches at the peak are 90 on average, and each place sees 72 a day.
	if packed.requests != spread.requests || packed.requests < 6000 || packed.requests > 7000 {
		t.Errorf("Packed saw %d requests and Distributed %d, want the same 6,500 or so", packed.requests, spread.requests)
	}
	if packed.delayed > packed.requests/100 {
		t.Errorf("%d of %d requests had to wait, so nodes were saved at the players' cost", packed.delayed, packed.requests)
	}
	if over := packed.overIdeal(); over < 0 || over > 11 || spread.overIdeal() < 2*over {
		t.Error("want Packed within 11% of the ideal, and Distributed at least twice as far from it")
	}
}
