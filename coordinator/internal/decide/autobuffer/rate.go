package autobuffer

import "math"

// rate averages arrivals over several spans at once. A long span is precise, and a short one is up to date.
type rate [4]average

// average sums arrivals, and the seconds in which they came, both fading with its span.
type average struct{ arrivals, seconds float64 }

func (a average) perSecond() float64 { return a.arrivals / a.seconds }

// A shorter average proves a longer one wrong by so many standard deviations.
const provesRise, provesFall = 1.5, 2.0

// span is how far back average i looks, in seconds. The shortest is no less than a start-up, so that a burst is not taken for more than it was.
func span(i int, startup float64) float64 {
	shortest := max(startup, 20)
	return max(shortest, min(shortest*[...]float64{1, 3, 10, 60}[i], 1800))
}

// startRate begins at a rate, which counts as if it had been measured for so many seconds.
func startRate(perSecond, seconds, startup float64) (r rate) {
	for i := range r {
		s := min(seconds, span(i, startup))
		r[i] = average{arrivals: perSecond * s, seconds: s}
	}
	return r
}

func (r *rate) add(n float64) {
	for i := range r {
		r[i].arrivals += n
	}
}

func (r *rate) pass(seconds, startup float64) {
	for i := range r {
		s := span(i, startup)
		kept := math.Exp(-seconds / s)
		r[i] = average{arrivals: r[i].arrivals * kept, seconds: r[i].seconds*kept + s*(1-kept)}
	}
}

// expected is the arrivals a second to plan for: the longest average, moved as far as the shorter ones prove it wrong, and ahead of a rise.
func (r *rate) expected(startup float64) float64 {
	expected := r[len(r)-1].perSecond()
	for i := len(r) - 2; i >= 0; i-- {
		a := r[i]
		chance := math.Sqrt((a.arrivals+1)/2) / a.seconds
		low := a.perSecond() - provesRise*chance
		if rise := low - r[i+1].perSecond(); rise > 0 {
			low += rise * (span(i, startup) + startup) / max(span(i+1, startup)-span(i, startup), span(i, startup))
		}
		expected = max(min(expected, a.perSecond()+provesFall*chance), low)
	}
	return expected
}
