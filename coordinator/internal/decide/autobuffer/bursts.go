package autobuffer

import (
	"math"
	"sort"
)

// A period lasts periodLength, and is kept for memory, in seconds.
const periodLength, memory = 600.0, 24 * 3600.0

// priorCallers are taken to have come without bursts.
const priorCallers = 50.0

// extras are the amounts that may be added for bursts: each whole number at first, and then steps of 5%.
var extras = func() (all []float64) {
	for n := 0.0; n < maxAmount; n = max(n+1, math.Floor(n*1.05)) {
		all = append(all, n)
	}
	return all
}()

// bursts remembers by how much the size for steady callers fell short. Its periods are oldest first, and each had a caller.
type bursts struct {
	periods []period
	// lastShort is when that size last fell short.
	lastShort float64
}

type period struct {
	began float64
	// callers counts arrivals, and rates sums the rate that was expected for each.
	callers, rates float64
	// waited[i] counts those who would have waited with extras[i]. It ends where none would.
	waited []float32
	// inherited marks a period that stands for all that a former leader saw.
	inherited bool
}

func (b *bursts) anyCallers() bool { return len(b.periods) > 0 }

// add records n callers who came together, of whom the last needed short more than the size for steady callers at that rate.
func (b *bursts) add(n, short, rate, now float64) {
	if !b.open(now) {
		b.periods = append(b.periods, period{began: now})
	}
	if short > 0 {
		b.lastShort = now
	}
	b.periods[len(b.periods)-1].add(n, short, rate)
}

func (p *period) add(n, short, rate float64) {
	p.callers, p.rates = p.callers+n, p.rates+n*rate
	for i := 0; i < len(extras) && extras[i] < short; i++ {
		if i == len(p.waited) {
			p.waited = append(p.waited, 0)
		}
		p.waited[i] += float32(min(n, short-extras[i]))
	}
}

// open reports whether the last period still takes callers. One runs on while the size falls short, so that one surge is not taken for two.
func (b *bursts) open(now float64) bool {
	if !b.anyCallers() {
		return false
	}
	last := &b.periods[len(b.periods)-1]
	age := now - last.began
	return !last.inherited && (age < periodLength || age < 2*periodLength && now-b.lastShort < 60)
}

func (b *bursts) expire(now float64) {
	for b.anyCallers() && now-b.periods[0].began > memory {
		b.periods = b.periods[1:]
	}
}

// inherit starts from a former leader's result, which holds until new callers outweigh it.
func (b *bursts) inherit(extra, rate float64) {
	p := period{callers: max(rate*3600, priorCallers, extra), inherited: true}
	p.rates = p.callers * rate
	for i := 0; i < len(extras) && extras[i] < extra; i++ {
		p.waited = append(p.waited, float32(p.callers*4*mayWait))
	}
	b.periods = append(b.periods, p)
}

// extra is the least that would have kept the share who waited low enough.
func (b *bursts) extra(rate, now float64) float64 {
	var room [160]float64
	weights, callers, longest := room[:0], priorCallers, 0
	for i := range b.periods {
		p := &b.periods[i]
		w := 1 / (1 + (now-p.began)/(memory/4))
		w *= w
		if then := p.rates / p.callers; then > rate {
			for range 3 {
				w *= rate / then
			}
		}
		weights, callers, longest = append(weights, w), callers+w*p.callers, max(longest, len(p.waited))
	}
	closed := len(b.periods)
	if b.open(now) {
		closed--
	}
	return extras[sort.Search(min(longest, len(extras)-1), func(step int) bool {
		var waited, worst float64
		for i := range b.periods {
			if p := &b.periods[i]; step < len(p.waited) {
				n := weights[i] * float64(p.waited[step])
				if waited += n; i < closed && !p.inherited {
					worst = max(worst, n)
				}
			}
		}
		return waited-worst <= 0.7*mayWait*callers
	})]
}
