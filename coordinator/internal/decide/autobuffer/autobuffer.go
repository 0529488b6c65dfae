// Package autobuffer decides the size of bufferSize: Auto. It is pure.
//
// Each allocation starts a replacement, which is Ready one start-up later. So a caller waits if more arrived within
// the last start-up, itself included, than the buffer held. The size has two parts. The first is what callers need who come
// independently at the present rate. The second is how much more the last day's callers would have needed, since they came in bursts.
package autobuffer

import (
	"math"
	"time"

	"berth.dev/berth/api/v1alpha1"
)

const (
	// mayWait is the share of callers who may wait.
	mayWait = 0.01
	// maxAmount bounds each count that comes in and each part of the size, far above what a set can hold.
	maxAmount = 1e9
	// A start-up counts as within these, in seconds.
	minStartup, maxStartup = 1.0, 3600.0
	// maxGap is the most that a gap between calls counts for, in seconds. A longer one may be a jump of the clock, and must not erase what is known.
	maxGap = 300.0
)

// Estimator sizes one set's buffer. Restore makes one. It is not safe for concurrent use.
type Estimator struct {
	// clock is the seconds that have passed, by the calls up to last. It never goes back, and all the parts keep time by it.
	clock float64
	last  time.Time
	// startup is in seconds, as Size last had it.
	startup float64

	rate   rate
	recent recent
	bursts bursts

	// These two are only for the status.
	lastArrival time.Time
	shown       v1alpha1.AutoBuffer
}

// Observe records the arrivals since the last call, as if all came now. Each caller counts once, when it first asks.
func (e *Estimator) Observe(arrivals int64, now time.Time) {
	e.advance(now)
	if arrivals <= 0 {
		return
	}
	n := min(float64(arrivals), maxAmount)
	starting, then := e.recent.startupAgo(e.clock, e.startup)
	e.bursts.add(n, starting+n-then.size, then.rate, e.clock)
	e.recent.add(n, e.clock, e.startup)
	e.rate.add(n)
	e.lastArrival = now
}

// Size returns the smallest buffer at which 99% of callers should not wait, given the mean time from an allocation until its
// replacement is Ready. It is 0 only if no caller has come for a day. The figures are the caller's to keep.
func (e *Estimator) Size(startup time.Duration, now time.Time) (size int64, figures *v1alpha1.AutoBuffer) {
	e.advance(now)
	e.startup = min(max(startup.Seconds(), minStartup), maxStartup)
	perSecond := e.rate.expected()
	steady := steadySize(min(perSecond*e.startup, maxAmount))
	e.recent.planned(plan{size: steady, rate: perSecond}, e.clock, e.startup)
	var extra float64
	if e.bursts.anyCallers() {
		extra = e.bursts.extra(perSecond, e.clock)
		size = int64(steady + extra)
	}
	return size, e.show(size, int64(extra), perSecond)
}

func (e *Estimator) advance(now time.Time) {
	passed := min(now.Sub(e.last).Seconds(), maxGap)
	if e.last = now; passed > 0 {
		e.clock += passed
		e.rate.pass(passed, e.startup)
		e.bursts.expire(e.clock)
	}
}

// steadySize is the buffer for callers who come independently, mean of them in a start-up:
// one for the caller, and the 99th percentile of the Poisson distribution for those ahead of it.
func steadySize(mean float64) float64 {
	if mean > 30 {
		const z = 2.3263 // the normal distribution's 99th percentile, here corrected for skew (Cornish-Fisher)
		return 1 + math.Ceil(mean+z*math.Sqrt(mean)+(z*z-1)/6-0.5)
	}
	size, p := 1.0, math.Exp(-mean)
	for served := p; served < 1-mayWait; size++ {
		p *= mean / size
		served += p
	}
	return size
}
