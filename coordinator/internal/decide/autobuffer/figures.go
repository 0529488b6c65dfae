package autobuffer

import (
	"math"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

const (
	// stampEvery is how often the figures' time moves on, which costs a write.
	stampEvery = 10 * time.Minute
	// Figures older than rateKeeps say nothing about the present rate.
	rateKeeps = time.Hour
)

// Restore returns an Estimator that goes on from a set's status. It ignores what is missing, too old or impossible.
func Restore(from *v1alpha1.AutoBuffer, now time.Time) *Estimator {
	e := &Estimator{last: now, startup: minStartup}
	perSecond, measuredFor := 0.0, 120.0
	if from != nil && from.MeasuredAt != nil {
		age := now.Sub(from.MeasuredAt.Time).Abs()
		perMinute, err := strconv.ParseFloat(from.ArrivalsPerMinute, 64)
		possible := err == nil && perMinute >= 0 && perMinute <= maxAmount && from.ExtraForBursts >= 0 && from.ExtraForBursts <= min(from.Size, maxAmount)
		if possible && age.Seconds() < memory {
			e.startup = min(max(float64(from.StartupSeconds), minStartup), maxStartup)
			e.bursts.inherit(float64(from.ExtraForBursts), perMinute/60)
			if age < rateKeeps {
				perSecond, measuredFor = perMinute/60, 600
			}
		}
	}
	e.rate = startRate(perSecond, measuredFor, e.startup)
	e.recent = recent{{plan: plan{size: steadySize(perSecond * e.startup), rate: perSecond}}}
	return e
}

// show returns the figures for the status. Each change is a write, so while the size stays, the rate and the start-up follow only a change of over a quarter.
func (e *Estimator) show(size, extra int64, perSecond float64, now time.Time) *v1alpha1.AutoBuffer {
	f := &e.shown
	perMinute, startup := min(perSecond*60, maxAmount), math.Ceil(e.startup)
	shownRate, _ := strconv.ParseFloat(f.ArrivalsPerMinute, 64) // it is empty only at first, when the start-up differs too
	if size != f.Size || math.Abs(perMinute-shownRate) > max(shownRate/4, 0.05) || math.Abs(startup-float64(f.StartupSeconds)) > float64(f.StartupSeconds)/4 {
		*f = v1alpha1.AutoBuffer{Size: size, ArrivalsPerMinute: decimal(perMinute), StartupSeconds: int32(startup), ExtraForBursts: extra}
	}
	figures := *f
	if size > 0 {
		figures.MeasuredAt = &metav1.Time{Time: now.Truncate(stampEvery)}
	}
	return &figures
}

// decimal writes a number with no more digits than a person needs.
func decimal(n float64) string {
	scale := 1.0
	if n < 1 {
		scale = 100
	} else if n < 10 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(n*scale)/scale, 'f', -1, 64)
}
