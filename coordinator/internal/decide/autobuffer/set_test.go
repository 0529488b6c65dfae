package autobuffer_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/autobuffer"
	"berth.dev/berth/coordinator/internal/decide/autoscale"
)

// The simulated set keeps time in seconds from epoch.
var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func at(s float64) time.Time { return epoch.Add(seconds(s)) }

// The autoscaler looks this soon after a change, and this often without one.
const reaction, idlePass = 0.25, 10.0

// policy gives the buffer at each pass of the autoscaler.
type policy func(arrivals int64, now time.Time) int64

func fixed(size int64) policy { return func(int64, time.Time) int64 { return size } }

// auto starts from nothing, has the default minBufferSize, and changes leader so often if that is not 0.
// When a further day is simulated with it, it goes on from the last.
func auto(startup float64, newLeaderEvery time.Duration) policy {
	e, led := autobuffer.Restore(nil, epoch), epoch
	var before, last time.Duration
	return func(arrivals int64, now time.Time) int64 {
		if now.Equal(epoch) {
			before = last
		}
		now = now.Add(before)
		last = now.Sub(epoch)
		e.Observe(arrivals, now)
		size, figures := e.Size(seconds(startup+reaction), now)
		if newLeaderEvery > 0 && now.Sub(led) > newLeaderEvery {
			e, led = autobuffer.Restore(figures, now), now
		}
		return max(size, 1)
	}
}

type outcome struct {
	callers, waited int
	// idleHours counts servers that were Ready and free, and start-ups of servers that never had a match.
	idleHours float64
}

func (o outcome) share() float64 { return float64(o.waited) / float64(o.callers) }

// simulate runs a set whose callers wait for as long as it takes. A match lasts 5 to 15 minutes, and its server then ends.
// Start-ups are log-normal around their mean, with a deviation of a fifth.
func simulate(arrivals []float64, startup float64, buffer policy) outcome {
	return simulateWith(nil, arrivals, startup, buffer)
}

func simulateWith(scaleDownDelaySeconds *int32, arrivals []float64, startup float64, buffer policy) outcome {
	var (
		spec              = &v1alpha1.Autoscaling{MaxReplicas: math.MaxInt32, ScaleDownDelaySeconds: scaleDownDelaySeconds}
		window            autoscale.Window
		lengths, startups = rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2))
		matches           times     // when each ends
		starting          []float64 // when each is Ready, in order
		ready, waiting    int
		unseen            int64
		now, pass         float64
		idle, startingFor float64
		o                 = outcome{callers: len(arrivals)}
	)
	for len(arrivals) > 0 || waiting > 0 {
		next := min(first(arrivals), first(starting), first(matches), pass)
		idle, startingFor = idle+float64(ready)*(next-now), startingFor+float64(len(starting))*(next-now)
		switch now = next; now {
		case first(starting):
			starting, ready = starting[1:], ready+1
		case first(arrivals):
			if ready == 0 {
				o.waited++
			}
			arrivals, waiting, unseen, pass = arrivals[1:], waiting+1, unseen+1, min(pass, now+reaction)
		case first(matches):
			matches.pop()
			pass = min(pass, now+reaction)
		default:
			target, fallsIn := window.Apply(spec, len(matches)+waiting+int(buffer(unseen, at(now))), at(now))
			if unseen, pass = 0, now+idlePass; fallsIn > 0 {
				pass = min(pass, now+max(fallsIn.Seconds(), reaction))
			}
			for len(matches)+ready+len(starting) < target {
				readyAt := now + startup*math.Exp(0.2*startups.NormFloat64()-0.02)
				i, _ := slices.BinarySearch(starting, readyAt)
				starting = slices.Insert(starting, i, readyAt)
			}
			// Servers that are still starting leave first.
			surplus := len(matches) + ready + len(starting) - target
			cancelled := min(surplus, len(starting))
			starting, ready = starting[:len(starting)-cancelled], ready-(surplus-cancelled)
		}
		if ready > 0 && waiting > 0 {
			ready, waiting = ready-1, waiting-1
			matches.push(now + 300 + 600*lengths.Float64())
		}
	}
	o.idleHours = (idle + max(0, startingFor-startup*float64(o.callers))) / 3600
	return o
}

func (o *outcome) add(more outcome) {
	o.callers, o.waited, o.idleHours = o.callers+more.callers, o.waited+more.waited, o.idleHours+more.idleHours
}

// bestFixed finds the smallest fixed buffer at which no more callers wait.
func bestFixed(arrivals []float64, startup float64, waited int) (size int64, o outcome) {
	tooSmall := int64(0)
	for size = 1; ; tooSmall, size = size, size*4 {
		if o = simulate(arrivals, startup, fixed(size)); o.waited <= waited {
			break
		}
	}
	for size-tooSmall > 1 {
		middle := (size + tooSmall) / 2
		if tried := simulate(arrivals, startup, fixed(middle)); tried.waited <= waited {
			size, o = middle, tried
		} else {
			tooSmall = middle
		}
	}
	return size, o
}

// With no delay in scaling down, a caller waits
// if the buffer is no more than the replacements that are starting, whose number has a Poisson distribution.
func TestTheSimulationAgreesWithTheory(t *testing.T) {
	const perSecond, startup, buffer = 0.2, 20.0, 7
	mean := perSecond * (startup + reaction)
	wantWaited, wantIdle := 1.0, 0.0
	for k, p := 0.0, math.Exp(-mean); k < buffer; k, p = k+1, p*mean/(k+1) {
		wantWaited, wantIdle = wantWaited-p, wantIdle+24*p*(buffer-k)
	}
	o := simulateWith(new(int32), day{peak: 60 * perSecond, night: 1}.arrivals(1), startup, fixed(buffer))
	if math.Abs(o.share()/wantWaited-1) > 0.15 || math.Abs(o.idleHours/wantIdle-1) > 0.05 {
		t.Errorf("%.3f waited and %.1f hours were idle, want %.3f and %.1f", o.share(), o.idleHours, wantWaited, wantIdle)
	}
}

func first(sorted []float64) float64 {
	if len(sorted) == 0 {
		return math.Inf(1)
	}
	return sorted[0]
}

// times is a heap with the earliest first. container/heap would allocate for each event.
type times []float64

func (t *times) push(x float64) {
	h := append(*t, x)
	for i := len(h) - 1; i > 0 && h[i] < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	*t = h
}

func (t *times) pop() {
	h := *t
	h[0] = h[len(h)-1]
	h = h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*t = h
}
