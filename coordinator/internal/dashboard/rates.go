package dashboard

import (
	"math"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/impl/overview"
)

const (
	stepSeconds = 5
	steps       = 120

	// Latency bin i begins at fastest × growth^i, so its middle is within 10% of all that it holds.
	fastest = 20 * time.Microsecond
	growth  = 1.2
	bins    = 80
)

// rates is a ring of steps. A step is cleared when it is next used, so nothing has to tick.
type rates struct {
	start time.Time
	mu    sync.Mutex
	ring  [steps]step
}

type step struct {
	// number counts steps since the Unix epoch.
	number                           int64
	allocated, ok, exhausted, failed int
	latency                          [bins]int32
	waited, gaveUp                   int
	longestWait                      time.Duration
}

func stepOf(t time.Time) int64 { return t.Unix() / stepSeconds }

func (r *rates) step(number int64) *step {
	s := &r.ring[number%steps]
	if s.number != number {
		*s = step{number: number}
	}
	return s
}

// allocated counts an allocation made at the given time, if the charts reach that far.
func (r *rates) allocated(now, at time.Time) {
	number := min(stepOf(at), stepOf(now))
	if at.Before(r.start) || number <= stepOf(now)-steps {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.step(number).allocated++
}

func (r *rates) call(now time.Time, code codes.Code, took time.Duration) {
	bin := min(int(math.Log(float64(max(took, fastest))/float64(fastest))/math.Log(growth)), bins-1)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch s := r.step(stepOf(now)); code {
	case codes.OK:
		s.ok++
		s.latency[bin]++
	case codes.ResourceExhausted:
		s.exhausted++
	default:
		s.failed++
	}
}

func (r *rates) wait(now time.Time, served bool, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.step(stepOf(now))
	if s.waited, s.longestWait = s.waited+1, max(s.longestWait, took); !served {
		s.gaveUp++
	}
}

// charts returns the finished steps since the start. The time before it is unknown, not quiet.
func (r *rates) charts(now time.Time) overview.Charts {
	out := overview.Charts{StepSeconds: stepSeconds, Steps: steps - 1, Samples: []overview.Sample{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := max(stepOf(r.start), stepOf(now)-steps+1); n < stepOf(now); n++ {
		s := r.step(n)
		out.Samples = append(out.Samples, overview.Sample{
			Time: time.Unix(n*stepSeconds, 0).UTC(), Allocated: s.allocated, OK: s.ok, Exhausted: s.exhausted, Failed: s.failed,
			P50: s.quantile(0.5), P99: s.quantile(0.99), Waited: s.waited, GaveUp: s.gaveUp, LongestWait: s.longestWait.Round(10 * time.Millisecond).Seconds(),
		})
	}
	return out
}

// quantile is in milliseconds, or 0 if no call succeeded.
func (s *step) quantile(q float64) float64 {
	left := int32(math.Ceil(q * float64(s.ok)))
	for i, n := range s.latency {
		if left -= n; left <= 0 && n > 0 {
			return math.Round(float64(fastest.Microseconds())*math.Pow(growth, float64(i)+0.5)) / 1000
		}
	}
	return 0
}
