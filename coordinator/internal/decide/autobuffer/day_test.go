package autobuffer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const hour, wholeDay = 3600.0, 24 * 3600.0

// day is a shape of demand. Its seed decides the arrivals, and the times of the peak, the launch and the bursts.
type day struct {
	name string
	// peak is the matches a minute at the top of the daily curve, and night the share of that at the bottom.
	peak, night float64
	// A launch adds so many times the peak within rise seconds, and then fades by 1/e in fade seconds.
	launch, rise, fade float64
	// bursts is how many there are, each of around burst matches within 15 s.
	bursts, burst int
	// tick makes the matchmaker hold its requests, and send them together every so many seconds.
	tick float64
	// group makes each request one for up to so many servers.
	group int
}

func (d day) arrivals(seed uint64) (all []float64) {
	r := rand.New(rand.NewPCG(seed, 15))
	peakAt, launchAt := wholeDay*r.Float64(), hour*(4+14*r.Float64())
	group := max(d.group, 1)
	most := d.peak / 60 * (1 + d.launch) / (float64(group+1) / 2)
	for t := r.ExpFloat64() / most; t < wholeDay; t += r.ExpFloat64() / most {
		level := d.night + (1-d.night)*(1+math.Cos(2*math.Pi*(t-peakAt)/wholeDay))/2
		if since := t - launchAt; since > 0 && d.launch > 0 {
			level += d.launch * min(since/d.rise, math.Exp((d.rise-since)/d.fade))
		}
		if r.Float64()*(1+d.launch) < level {
			for range 1 + r.IntN(group) {
				all = append(all, t)
			}
		}
	}
	for range d.bursts {
		began := wholeDay * r.Float64()
		for range d.burst/2 + r.IntN(d.burst+1) {
			all = append(all, began+15*r.Float64())
		}
	}
	if d.tick > 0 {
		for i, t := range all {
			all[i] = math.Ceil(t/d.tick) * d.tick
		}
	}
	slices.Sort(all)
	return all
}

func TestFewCallersWaitOnAnOrdinaryDay(t *testing.T) {
	for _, d := range []day{
		{name: "small", peak: 3, night: 0.2},
		{name: "ticking", peak: 15, night: 0.2, tick: 20},
		{name: "groups", peak: 15, night: 0.2, group: 6},
	} {
		for _, startup := range []float64{5, 60} {
			arrivals := d.arrivals(1)
			o := simulate(arrivals, startup, auto(startup, 3*time.Hour))
			if o.share() > 0.01 {
				t.Errorf("%s, with start-ups of %v s: %d of %d callers waited", d.name, startup, o.waited, o.callers)
			}
			// A huge buffer would also keep callers from waiting.
			if size, best := bestFixed(arrivals, startup, o.waited); o.idleHours > 1.25*best.idleHours {
				t.Errorf("%s, with start-ups of %v s: %.0f idle hours, and %.0f with a buffer of %d", d.name, startup, o.idleHours, best.idleHours, size)
			}
		}
	}
}

func TestBurstsThatRecurAreCoveredAcrossLeaders(t *testing.T) {
	d := day{peak: 0.3, night: 0.2, bursts: 24, burst: 30}
	for _, startup := range []float64{5, 60} {
		buffer := auto(startup, 3*time.Hour)
		simulate(d.arrivals(1), startup, buffer)
		arrivals := d.arrivals(2)
		o, without := simulate(arrivals, startup, buffer), simulate(arrivals, startup, fixed(4))
		if o.waited*10 > without.waited {
			t.Errorf("with start-ups of %v s, %d callers waited, and %d with no room for bursts", startup, o.waited, without.waited)
		}
	}
}

// BenchmarkDay compares Auto with the best fixed buffer, chosen in hindsight for each day, at which no more callers wait.
// Each of five seeds runs a first day, from nothing, and a second. The estimator's constants were chosen on other shapes and seeds: keep it so.
func BenchmarkDay(b *testing.B) {
	for _, d := range []day{
		{name: "tiny", peak: 0.5, night: 0.1, launch: 6, rise: 900, fade: 2 * hour, bursts: 3, burst: 5},
		{name: "small", peak: 5, night: 0.15, launch: 3, rise: 420, fade: 1.5 * hour, bursts: 8, burst: 12},
		{name: "medium", peak: 40, night: 0.3, launch: 3, rise: 600, fade: hour, bursts: 10, burst: 40},
		{name: "large", peak: 300, night: 0.35, launch: 1.5, rise: 900, fade: hour, bursts: 6, burst: 200},
		{name: "ticking", peak: 60, night: 0.15, launch: 2, rise: 480, fade: hour, bursts: 4, burst: 50, tick: 15},
		{name: "groups", peak: 25, night: 0.25, launch: 2, rise: 600, fade: hour, bursts: 4, burst: 20, tick: 3, group: 4},
		{name: "sudden", peak: 15, night: 0.2, launch: 10, rise: 30, fade: hour / 2, bursts: 5, burst: 20},
		{name: "flat", peak: 12, night: 1},
		{name: "events", peak: 1, night: 0.3, bursts: 16, burst: 50},
	} {
		for _, startup := range []float64{5, 60} {
			b.Run(fmt.Sprintf("%s/%vs", d.name, startup), func(b *testing.B) {
				for b.Loop() {
					compare(b, d, startup)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func compare(b *testing.B, d day, startup float64) {
	var own, best [2]outcome
	var worst float64
	for seed := range uint64(5) {
		buffer := auto(startup, 0)
		for i := range own {
			arrivals := d.arrivals(100 + 2*seed + uint64(i))
			o := simulate(arrivals, startup, buffer)
			_, f := bestFixed(arrivals, startup, o.waited)
			own[i].add(o)
			best[i].add(f)
			worst = max(worst, o.idleHours/f.idleHours)
		}
	}
	summary := ""
	for i := range own {
		ratio := own[i].idleHours / best[i].idleHours
		b.ReportMetric(100*own[i].share(), fmt.Sprintf("day%d-%%waited", i+1))
		b.ReportMetric(ratio, fmt.Sprintf("day%d-idle-ratio", i+1))
		summary += fmt.Sprintf("day %d: %.2f%% waited, ratio %.3f; ", i+1, 100*own[i].share(), ratio)
		if ratio > 1 {
			b.Fail()
		}
	}
	if b.ReportMetric(worst, "worst-idle-ratio"); b.Failed() { // a benchmark that fails prints no metrics
		b.Logf("more idle server-hours than the best fixed buffer: %sworst ratio %.2f", summary, worst)
	}
}
