package scale

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/v1alpha1"
)

const defaultScaleDownDelay = 30 * time.Second

// Demand is the load on a set.
type Demand struct {
	// InUse counts the servers in use.
	InUse int
	// Withheld counts the servers that are not in use and yet are no buffer, such as those that opsState withholds.
	Withheld int
	// Servers counts the servers over which Count and Capacity are summed: those in use, and any others not withheld.
	Servers int
	// Count and Capacity sum the counter or list that autoscaling names.
	Count, Capacity int64
}

// Want returns the number of servers that a set should have: what its autoscaling asks for, or else its replicas.
func Want(spec *v1alpha1.GameServerSetSpec, d Demand) int {
	a := spec.Autoscaling
	var want int64
	switch {
	case a == nil && spec.Replicas == nil:
		return 1
	case a == nil:
		return int(*spec.Replicas)
	case a.Counter != "":
		counter := spec.Counters[a.Counter]
		want = forCapacity(a.BufferSize, d, counter.Capacity-counter.Count)
	case a.List != "":
		list := spec.Lists[a.List]
		want = forCapacity(a.BufferSize, d, list.Capacity-int64(len(list.Values)))
	default:
		want = int64(d.InUse) + buffer(a.BufferSize, int64(d.InUse))
	}
	return clamp(a, want+int64(d.Withheld))
}

// buffer is how much to keep free beside used. It is at least 1, or an empty set could never see demand.
func buffer(size intstr.IntOrString, used int64) int64 {
	n := int64(scaled(&size, 100, true, 1))
	if size.Type == intstr.String {
		percent := min(n, 99)
		n = ceilDiv(min(used, math.MaxInt64/100)*percent, 100-percent)
	}
	return max(n, 1)
}

// forCapacity sizes a set in which each server that comes or goes brings or takes perServer of free capacity.
func forCapacity(size intstr.IntOrString, d Demand, perServer int64) int64 {
	want := int64(d.Servers)
	if perServer > 0 {
		if short := buffer(size, d.Count) - max(0, d.Capacity-d.Count); short > 0 {
			want += min(ceilDiv(short, perServer), v1alpha1.MaxReplicas)
		} else {
			want -= -short / perServer
		}
	}
	return max(want, int64(d.InUse))
}

func ceilDiv(a, b int64) int64 {
	if a%b > 0 {
		return a/b + 1
	}
	return a / b
}

func clamp(a *v1alpha1.Autoscaling, n int64) int {
	return int(min(max(n, int64(a.MinReplicas)), int64(a.MaxReplicas)))
}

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
