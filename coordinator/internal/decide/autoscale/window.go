package autoscale

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

const defaultScaleDownDelay = 30 * time.Second

// Window applies the scale-down delay: the target is the most that was wanted at any time within it.
// The zero value is ready. A new leader first applies the target in the set's status, so that a failover skips no delay.
type Window struct {
	// peaks falls strictly in want. The last is what is wanted now, and has not ended.
	peaks []peak
}

type peak struct {
	want  int
	ended time.Time
}

// Apply records what is wanted from now on. It returns the target, and how soon that would fall
// if demand stayed the same, or 0 if it would not. Changed limits apply at once.
func (w *Window) Apply(a *v1alpha1.Autoscaling, want int, now time.Time) (target int, again time.Duration) {
	if a == nil {
		w.peaks = nil
		return want, 0
	}
	delay := defaultScaleDownDelay
	if a.ScaleDownDelaySeconds != nil {
		delay = time.Duration(*a.ScaleDownDelaySeconds) * time.Second
	}
	n := len(w.peaks)
	if n > 0 {
		w.peaks[n-1].ended = now
	}
	for n > 0 && w.peaks[n-1].want <= want {
		n--
	}
	w.peaks = append(w.peaks[:n], peak{want: want})
	for len(w.peaks) > 1 {
		if again = w.peaks[0].ended.Add(delay).Sub(now); again > 0 {
			return clamp(a, int64(w.peaks[0].want)), again
		}
		w.peaks = w.peaks[1:]
	}
	return clamp(a, int64(want)), 0
}
