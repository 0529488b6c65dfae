package autobuffer

import (
	"math"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

const (
	// stampEvery is how often the time of the last arrival moves on, which costs a write.
	stampEvery = 10 * time.Minute
	// Figures older than rateKeeps say nothing about the present rate.
	rateKeeps = time.Hour
	// A rate of 0 to start from counts as measured for the first of these, in seconds, and a former leader's for the second.
	guessedFor, inheritedFor = 120.0, 600.0
	// maxHistory bounds a history's counts, which sum many calls.
	maxHistory = 1e15
)

// Restore returns an Estimator that goes on from a set's status. It ignores what is missing, too old or impossible.
func Restore(from *v1alpha1.AutoBuffer, now time.Time) *Estimator {
	e := &Estimator{last: now, startup: minStartup}
	perSecond, measuredFor := 0.0, guessedFor
	if from != nil && from.LastArrivalTime != nil {
		// The former leader's clock may have been ahead.
		if age := now.Sub(from.LastArrivalTime.Time).Abs(); age.Seconds() < memory {
			e.lastArrival = from.LastArrivalTime.Time
			e.startup = min(max(float64(from.StartupSeconds), minStartup), maxStartup)
			e.bursts.inherit(readHistory(from.History), -age.Seconds())
			if rate, ok := readRate(from.ArrivalsPerMinute); ok && age < rateKeeps {
				perSecond, measuredFor = rate, inheritedFor
			}
		}
	}
	e.rate = startRate(perSecond, measuredFor, e.startup)
	e.recent = recent{{plan: plan{size: steadySize(perSecond * e.startup), rate: perSecond}}}
	return e
}

func readHistory(h *v1alpha1.BurstHistory) history {
	if h == nil {
		return history{}
	}
	rate, ok := readRate(h.ArrivalsPerMinute)
	if !ok || h.ArrivalsInBursts < 0 || h.ArrivalsInBursts > h.Arrivals || h.Arrivals > maxHistory || h.ExtraForBursts < 0 || h.ExtraForBursts > maxAmount {
		return history{}
	}
	return history{callers: float64(h.Arrivals), inBursts: float64(h.ArrivalsInBursts), rate: rate, extra: float64(h.ExtraForBursts)}
}

func writeHistory(h history) *v1alpha1.BurstHistory {
	if h.extra == 0 {
		return nil
	}
	count := func(n float64) int64 { return int64(min(math.Ceil(n), maxHistory)) }
	return &v1alpha1.BurstHistory{
		Arrivals: count(h.callers), ArrivalsInBursts: count(min(h.inBursts, h.callers)), ArrivalsPerMinute: writeRate(h.rate), ExtraForBursts: int64(h.extra),
	}
}

// readRate turns a decimal for each minute into a rate for each second.
func readRate(perMinute string) (perSecond float64, ok bool) {
	n, err := strconv.ParseFloat(perMinute, 64)
	return n / 60, err == nil && n >= 0 && n <= maxAmount
}

// writeRate does the reverse, with no more digits than a person needs.
func writeRate(perSecond float64) string {
	n, scale := min(perSecond*60, maxAmount), 1.0
	if n < 1 {
		scale = 100
	} else if n < 10 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(n*scale)/scale, 'f', -1, 64)
}

// show returns the figures for the status. Each change is a write, so they are renewed only when the size, its extra or the time
// of the last arrival changes, or when the rate or the start-up is off by over a quarter.
func (e *Estimator) show(size, extra int64, perSecond float64) *v1alpha1.AutoBuffer {
	var stamp *metav1.Time
	if size > 0 {
		stamp = &metav1.Time{Time: e.lastArrival.Truncate(stampEvery)}
	}
	f, startup := &e.shown, math.Ceil(e.startup)
	shownRate, known := readRate(f.ArrivalsPerMinute)
	off := func(shown, actual, least float64) bool { return math.Abs(actual-shown) > max(shown/4, least) }
	if !known || size != f.Size || extra != f.ExtraForBursts || !stamp.Equal(f.LastArrivalTime) ||
		off(shownRate, perSecond, 0.05/60) || off(float64(f.StartupSeconds), startup, 1) {
		*f = v1alpha1.AutoBuffer{
			Size: size, ArrivalsPerMinute: writeRate(perSecond), StartupSeconds: int32(startup), ExtraForBursts: extra,
			LastArrivalTime: stamp, History: writeHistory(e.bursts.history(perSecond, e.clock)),
		}
	}
	return f.DeepCopy()
}
