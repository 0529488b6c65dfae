package autobuffer

import (
	"math"
	"sort"
)

const (
	// A period lasts periodLength, and is kept for memory, in seconds.
	periodLength, memory = 600.0, 24 * 3600.0
	// mayWaitInBursts is the share of past callers whom the extra need not have covered. The rest of mayWait is left for surprises.
	mayWaitInBursts = mayWait / 2
	// priorCallers are taken to have come without bursts, so that periods which count for almost nothing do not decide alone.
	priorCallers = 50.0
)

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
	began, callers float64
	// rate is what was expected for its first caller: how busy the set was before its bursts.
	rate float64
	// waited[i] counts those who would have waited with extras[i]. It ends where none would.
	waited []float32
	// inherited marks a period that stands for all that a former leader saw.
	inherited bool
}

// history is what a new leader gets in place of the periods.
type history struct{ callers, inBursts, rate, extra float64 }

func (b *bursts) anyCallers() bool { return len(b.periods) > 0 }

// add records n callers who came together, of whom the last needed short more than the size for steady callers at that rate.
func (b *bursts) add(n, short, rate, now float64) {
	if !b.open(now) {
		b.periods = append(b.periods, period{began: now, rate: rate})
	}
	p := &b.periods[len(b.periods)-1]
	p.callers += n
	for i := 0; i < len(extras) && extras[i] < short; i++ {
		if b.lastShort = now; i == len(p.waited) {
			p.waited = append(p.waited, 0)
		}
		p.waited[i] += float32(min(n, short-extras[i]))
	}
}

// open reports whether the last period still takes callers. One runs on for up to twice its length
// while the size fell short in the last minute, so that one surge is not taken for two.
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

// weight is how much a period says about the present. It halves in the first two and a half hours. It also falls steeply
// for times that were busier, whose bursts were larger: the night needs no room for the evening's ticks.
func (p *period) weight(rate, now float64) float64 {
	// Rates are alike if they are within half again, or a few a minute, which the bursts themselves can add.
	const near, quiet = 1.5, 3.0 / 60
	recent, alike := 1/(1+(now-p.began)/(memory/4)), min(near*(rate+quiet)/(p.rate+quiet), 1)
	return recent * recent * (alike * alike) * (alike * alike) * alike
}

// extra is what to add for bursts now. The open period counts in full, since its surge may still be going on.
func (b *bursts) extra(rate, now float64) float64 {
	closed := len(b.periods)
	if b.open(now) {
		closed--
	}
	return b.sum(rate, now, closed).extra
}

// history sums up the bursts that recur. A new leader could never tell a single surge from them.
func (b *bursts) history(rate, now float64) history { return b.sum(rate, now, len(b.periods)) }

// sum finds the least extra at which few enough would have waited. It leaves out those who waited
// in the worst of the first n periods, because one surge is no pattern.
func (b *bursts) sum(rate, now float64, n int) (h history) {
	weights, steps := make([]float64, 0, int(memory/periodLength)+2), 0
	for i := range b.periods {
		p := &b.periods[i]
		w := p.weight(rate, now)
		weights, steps = append(weights, w), max(steps, len(p.waited))
		h.callers, h.rate = h.callers+w*p.callers, h.rate+w*p.callers*p.rate
	}
	waited := func(step int) float64 {
		var all, worst float64
		for i := range b.periods {
			if p := &b.periods[i]; step < len(p.waited) {
				callers := weights[i] * float64(p.waited[step])
				if all += callers; i < n && !p.inherited {
					worst = max(worst, callers)
				}
			}
		}
		return all - worst
	}
	enough := sort.Search(min(steps, len(extras)-1), func(step int) bool { return waited(step) <= mayWaitInBursts*(h.callers+priorCallers) })
	h.extra, h.inBursts, h.rate = extras[enough], waited(0), h.rate/max(h.callers, 1)
	return h
}

// inherit starts from a former leader's history, which holds until new callers outweigh it.
// Those who would have waited are taken to fall evenly as the extra grows, to twice what is allowed just short of the history's.
func (b *bursts) inherit(h history, began float64) {
	p := period{began: began, callers: h.callers, rate: h.rate, inherited: true}
	last := min(2*mayWaitInBursts*(h.callers+priorCallers), h.inBursts)
	for i := 0; i < len(extras) && extras[i] < h.extra; i++ {
		p.waited = append(p.waited, float32(h.inBursts-(h.inBursts-last)*extras[i]/h.extra))
	}
	b.periods = append(b.periods, p)
}
