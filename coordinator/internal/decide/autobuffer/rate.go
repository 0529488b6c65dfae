package autobuffer

import "math"

// A shorter average overrules a longer one from which it is this many standard deviations away.
// A rise needs less proof than a fall, since it is the one that makes callers wait.
const provesRise, provesFall = 1, 2

// rate averages arrivals over several spans at once, shortest first. A long span is precise, and a short one is up to date.
type rate [4]average

// average sums arrivals, and the seconds in which they came, both fading with its span.
type average struct{ arrivals, seconds float64 }

// span is how far back average i looks, in seconds. None is shorter than a start-up, so that a burst is not taken for more callers than it had.
func span(i int, startup float64) float64 {
	shortest := max(startup, 20)
	return max(shortest, min(shortest*[...]float64{1, 3, 10, 60}[i], 1800))
}

// startRate begins at a rate, which counts as if it had been measured for so many seconds.
func startRate(perSecond, seconds, startup float64) (r rate) {
	for i := range r {
		s := min(max(seconds, startup), span(i, startup))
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

// expected is the arrivals a second to plan for: the longest average, moved as far as the shorter ones prove it wrong.
func (r *rate) expected() float64 {
	longest := r[len(r)-1]
	expected := longest.arrivals / longest.seconds
	for i := len(r) - 2; i >= 0; i-- {
		a := r[i]
		deviation := math.Sqrt((a.arrivals + 1) / 2) // of a fading sum of independent arrivals, and not 0 when none came
		expected = min(max(expected, (a.arrivals-provesRise*deviation)/a.seconds), (a.arrivals+provesFall*deviation)/a.seconds)
	}
	return expected
}
