package autobuffer

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// run feeds an estimator once a second.
type run struct {
	*Estimator
	startup time.Duration
	now     time.Time
	size    int64
	figures *v1alpha1.AutoBuffer
}

func newRun(startup time.Duration) *run {
	r := &run{Estimator: Restore(nil, epoch), startup: startup, now: epoch}
	return r.step(0, 0)
}

func (r *run) step(after time.Duration, arrivals int64) *run {
	r.now = r.now.Add(after)
	r.Observe(arrivals, r.now)
	r.size, r.figures = r.Size(r.startup, r.now)
	return r
}

// send has n arrive together every so often, for a time.
func (r *run) send(n int64, every, length time.Duration) *run {
	for t := time.Second; t <= length; t += time.Second {
		if t%every == 0 {
			r.step(time.Second, n)
		} else {
			r.step(time.Second, 0)
		}
	}
	return r
}

func (r *run) idle(length time.Duration) *run { return r.send(0, time.Second, length) }

func TestSteadySizeIsTheSmallestThatServes99Percent(t *testing.T) {
	served := func(mean, size float64) (share float64) {
		for k := 0.0; k < size; k++ {
			logFactorial, _ := math.Lgamma(k + 1)
			share += math.Exp(k*math.Log(mean) - mean - logFactorial)
		}
		return share
	}
	for mean := 0.001; mean < 5000; mean *= 1.2 {
		if size := steadySize(mean); served(mean, size) < 0.9899 || served(mean, size-1) > 0.9901 {
			t.Errorf("at a mean of %v, %v serves %v and one less %v", mean, size, served(mean, size), served(mean, size-1))
		}
	}
}

func TestSize(t *testing.T) {
	const s, m, h = time.Second, time.Minute, time.Hour
	for _, c := range []struct {
		name        string
		startup     time.Duration
		demand      func(*run)
		least, most int64
	}{
		{"nobody has come", 5 * s, func(r *run) { r.idle(m) }, 0, 0},
		{"one came hours ago", 5 * s, func(r *run) { r.step(s, 1).idle(20 * h) }, 1, 1},
		{"one came over a day ago", 5 * s, func(r *run) { r.step(s, 1).idle(25 * h) }, 0, 0},
		{"one a second, quick start-ups", 5 * s, func(r *run) { r.send(1, s, h) }, 12, 13},
		{"one a second, slow start-ups", m, func(r *run) { r.send(1, s, h) }, 78, 81},
		{"start-ups get slower", 5 * s, func(r *run) { r.send(1, s, h).startup = m; r.send(1, s, s) }, 78, 85},
		{"thousands a second", 5 * s, func(r *run) { r.send(3000, s, h) }, 15000, 17000},
		{"a tick needs all its servers at once", 5 * s, func(r *run) { r.send(40, 30*s, h) }, 40, 55},
		{"a rise is followed within three start-ups", m, func(r *run) { r.send(1, s, h).send(5, s, 3*m) }, 300, 600},
		{"a fall is followed", m, func(r *run) { r.send(5, s, h).send(1, s, 15*m) }, 78, 110},
		{"one burst is not taken for a flood", m, func(r *run) { r.send(1, m, h).step(s, 30) }, 30, 75},
		{"one burst is forgotten", 5 * s, func(r *run) { r.send(1, m, h).step(s, 30).send(1, m, 30*m) }, 2, 3},
		{"bursts that recur are not", 5 * s, func(r *run) { r.send(30, h, 3*h).idle(50 * m) }, 29, 33},
		{"the night keeps no room for the evening's ticks", 5 * s, func(r *run) { r.send(200, 30*s, 2*h).send(10, 30*s, 2*h) }, 10, 20},
		{"a clock that jumps ahead erases little", m, func(r *run) { r.send(30, h, 3*h).idle(50*m).step(1000*h, 0) }, 28, 35},
		{"a clock that jumps back still runs", 5 * s, func(r *run) { r.send(5, s, h).step(-1000*h, 0).send(1, s, h) }, 12, 14},
		{"a negative count is none", 5 * s, func(r *run) { r.send(1, s, h).step(s, -500) }, 12, 13},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRun(c.startup)
			if c.demand(r); r.size < c.least || r.size > c.most || r.figures.Size != r.size {
				t.Errorf("size %d, want %d to %d: %+v", r.size, c.least, c.most, r.figures)
			}
		})
	}
}

func TestANewLeaderGoesOn(t *testing.T) {
	for name, r := range map[string]*run{
		"steady":  newRun(time.Minute).send(2, time.Second, time.Hour),
		"ticking": newRun(5*time.Second).send(40, 30*time.Second, time.Hour).idle(10 * time.Second),
		"events":  newRun(5*time.Second).send(30, time.Hour, 4*time.Hour).idle(50 * time.Minute),
	} {
		stored, err := json.Marshal(r.figures)
		var read v1alpha1.AutoBuffer
		if err != nil || json.Unmarshal(stored, &read) != nil || len(stored) > 512 {
			t.Fatalf("%s: %s: %v", name, stored, err)
		}
		later := r.now.Add(time.Second)
		if size, _ := Restore(&read, later).Size(r.startup, later); math.Abs(float64(size-r.size)) > 0.1*float64(r.size) {
			t.Errorf("%s: the size went from %d to %d, by %s", name, r.size, size, stored)
		}
	}
}

func TestANewLeaderDoesNotKeepRoomForOneSurge(t *testing.T) {
	r := newRun(5*time.Second).send(1, time.Minute, time.Hour).step(time.Second, 100)
	r.Estimator = Restore(r.figures, r.now)
	if r.send(1, time.Minute, 30*time.Minute); r.size > 4 {
		t.Errorf("half an hour later: %+v", r.figures)
	}
}

func TestChangesOfLeaderDoNotKeepOldBurstsAlive(t *testing.T) {
	r := newRun(5*time.Second).send(30, time.Hour, 4*time.Hour)
	for range 24 {
		r.send(1, time.Minute, 2*time.Hour)
		r.Estimator = Restore(r.figures, r.now)
	}
	if r.size > 3 {
		t.Errorf("two days later: %+v, %+v", r.figures, r.figures.History)
	}
}

func TestRestore(t *testing.T) {
	type figures = v1alpha1.AutoBuffer
	ago := func(d time.Duration) func(*figures) {
		return func(f *figures) { f.LastArrivalTime.Time = epoch.Add(-d) }
	}
	// The rate alone calls for 12, and the history for 20 more.
	for name, c := range map[string]struct {
		edit func(*figures)
		want int64
	}{
		"sound":                 {func(*figures) {}, 32},
		"from a clock ahead":    {ago(-time.Minute), 32},
		"hours old":             {ago(2 * time.Hour), 21},
		"days old":              {ago(48 * time.Hour), 0},
		"from the far future":   {ago(math.MinInt64 + 1), 0},
		"empty":                 {func(f *figures) { *f = figures{} }, 0},
		"a rate in words":       {func(f *figures) { f.ArrivalsPerMinute = "many" }, 21},
		"a rate of NaN":         {func(f *figures) { f.ArrivalsPerMinute = "NaN" }, 21},
		"an endless rate":       {func(f *figures) { f.ArrivalsPerMinute = "Inf" }, 21},
		"a negative rate":       {func(f *figures) { f.ArrivalsPerMinute = "-5" }, 21},
		"a negative start-up":   {func(f *figures) { f.StartupSeconds = -5 }, 32},
		"no history":            {func(f *figures) { f.History = nil }, 12},
		"an endless extra":      {func(f *figures) { f.History.ExtraForBursts = math.MaxInt64 }, 12},
		"more bursts than all":  {func(f *figures) { f.History.ArrivalsInBursts = 2000 }, 12},
		"a history without end": {func(f *figures) { f.History.Arrivals = math.MaxInt64 }, 12},
	} {
		from := &figures{
			Size: 32, ArrivalsPerMinute: "60", StartupSeconds: 5, ExtraForBursts: 20, LastArrivalTime: &metav1.Time{Time: epoch},
			History: &v1alpha1.BurstHistory{Arrivals: 1000, ArrivalsInBursts: 400, ArrivalsPerMinute: "0", ExtraForBursts: 20},
		}
		c.edit(from)
		if size, _ := Restore(from, epoch).Size(5*time.Second, epoch); size != c.want {
			t.Errorf("%s: size %d, want %d", name, size, c.want)
		}
	}
}

func TestFiguresChangeSeldom(t *testing.T) {
	r := newRun(5*time.Second).send(1, time.Second, 2*time.Hour)
	changes := func(arrivals int64) (n int) {
		for range 3600 {
			if before := r.figures; !reflect.DeepEqual(before, r.step(time.Second, arrivals).figures) {
				n++
			}
		}
		return n
	}
	if n := changes(1); n > 8 {
		t.Errorf("%d changes in a steady hour", n)
	}
	if r.idle(3 * time.Hour); changes(0) > 0 {
		t.Error("the figures of an idle set changed")
	}
}

func TestAnyCallsLeaveItSoundAndSmall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	durations := []time.Duration{0, 1, time.Millisecond, time.Second, time.Minute, time.Hour, -time.Hour, math.MaxInt64, math.MinInt64}
	counts := []int64{0, 0, 1, 50, -1, math.MaxInt64, math.MinInt64}
	r := newRun(time.Second)
	for i := range 20000 {
		if random.IntN(200) == 0 {
			r.startup = durations[random.IntN(len(durations))]
		}
		if i%5000 == 4999 {
			r.Estimator = Restore(r.figures, r.now)
		}
		r.step(durations[random.IntN(len(durations))], counts[random.IntN(len(counts))])
		if _, ok := readRate(r.figures.ArrivalsPerMinute); !ok || r.size < 0 || r.size > 3*maxAmount || len(r.recent) > 400 || len(r.bursts.periods) > 146 {
			t.Fatalf("call %d: %+v, with %d marks and %d periods", i, r.figures, len(r.recent), len(r.bursts.periods))
		}
		if h := r.figures.History; h != nil && readHistory(h) == (history{}) {
			t.Fatalf("call %d: a new leader would refuse %+v", i, h)
		}
	}
}

// BenchmarkPass is one Observe and one Size, with a full day of bursts in memory.
func BenchmarkPass(b *testing.B) {
	r := newRun(time.Minute).send(20000, 10*time.Second, 25*time.Hour)
	b.ReportAllocs()
	for b.Loop() {
		r.step(100*time.Millisecond, 200)
	}
}
