package autobuffer

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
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
		{name: "ticking", peak: 20, night: 0.2, tick: 10},
		{name: "groups", peak: 20, night: 0.2, group: 6},
	} {
		for _, startup := range []float64{5, 60} {
			o := simulate(d.arrivals(1), startup, auto(startup, 0))
			if o.share() > 0.015 {
				t.Errorf("%s, with start-ups of %v s: %d of %d callers waited", d.name, startup, o.waited, o.callers)
			}
		}
	}
}
