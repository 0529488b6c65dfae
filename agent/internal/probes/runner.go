// Package probes runs the service-quality probes of a node's game servers.
package probes

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Defaults for a probe's fields that are zero, as in OpenKruiseGame. The thresholds count attempts.
const (
	defaultInitialDelaySeconds = 10
	defaultTimeoutSeconds      = 5
	defaultPeriodSeconds       = 3
	defaultSuccessThreshold    = 1
	defaultFailureThreshold    = 3
)

// Target is the pod of one run of a server.
type Target struct {
	PodIP string
	// ContainerIDs maps a container's name to its id, with or without the runtime's prefix.
	ContainerIDs map[string]string
	// Ports maps a port's name to its number in the pod.
	Ports map[string]int
	// Started maps a container's name to when it began to run, and GameStarted is that time for the game's.
	Started     map[string]time.Time
	GameStarted time.Time
	// Partial says that the pod is out of sight, so that only its address and the game's container are known.
	Partial bool
}

// Probe is one named check. Only an exec probe uses Container, which may be empty if the target has just one.
type Probe struct {
	Name      string
	Container string
	corev1.Probe
}

// Finding is a probe's latest word.
type Finding struct {
	// Tried is false while there is nothing to learn: in the initial delay, and if the probe cannot run.
	Tried  bool
	OK     bool
	Result string
	// Stands says that the status has reached its threshold.
	Stands bool
	// Due is when the next finding will have come.
	Due time.Time
}

// Report receives each finding. Calls for one probe come in order; those for different probes may be concurrent.
// One that is under way can outlast Set or Remove.
type Report func(run, name string, f Finding)

// Runner runs each probe in its own goroutine, so that one that hangs delays no other.
type Runner struct {
	runtime *runtime
	report  Report
	log     *slog.Logger
	// second is the length of a probe's second, which tests shorten.
	second time.Duration
	wg     sync.WaitGroup

	mu   sync.Mutex
	ctx  context.Context               // nil unless Run is running
	runs map[string]map[string]*worker // by run, then by probe name
}

type worker struct {
	run, name string
	check     check
	cancel    context.CancelFunc // nil until started
	done      chan struct{}      // closed when the goroutine has ended; nil until started
}

// New returns a Runner. Exec probes use the CRI socket at runtimeSocket, and cannot run if that is empty.
func New(runtimeSocket string, report Report, log *slog.Logger) *Runner {
	return &Runner{runtime: newRuntime(runtimeSocket), report: report, log: log, second: time.Second, runs: map[string]map[string]*worker{}}
}

// Set makes probes the probes of a run, without blocking. A probe starts afresh only if it changed, or the part
// of the target that it uses did. One that needs more than a partial target has waits for a later Set.
func (r *Runner) Set(run string, target Target, probes []Probe) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, next := r.runs[run], map[string]*worker{}
	for _, p := range probes {
		c, ok := resolve(p, target)
		if !ok || next[p.Name] != nil {
			continue
		}
		prev := old[p.Name]
		delete(old, p.Name)
		if prev != nil && reflect.DeepEqual(prev.check, c) {
			next[p.Name] = prev
			continue
		}
		next[p.Name] = &worker{run: run, name: p.Name, check: c}
		r.start(next[p.Name], prev.stop())
	}
	for w := range maps.Values(old) {
		w.stop()
	}
	if r.runs[run] = next; len(next) == 0 {
		delete(r.runs, run)
	}
}

// Remove stops the probes of a run, without blocking.
func (r *Runner) Remove(run string) { r.Set(run, Target{}, nil) }

// Run runs the probes, those already set included, until ctx ends. Call it once.
func (r *Runner) Run(ctx context.Context) {
	r.mu.Lock()
	r.ctx = ctx
	for _, workers := range r.runs {
		for _, w := range workers {
			r.start(w, nil)
		}
	}
	r.mu.Unlock()

	<-ctx.Done()
	r.mu.Lock()
	r.ctx = nil
	r.mu.Unlock()
	r.wg.Wait()
	r.runtime.close()
}

// start runs w once its predecessor has ended, so that an old verdict cannot follow a new one. It needs r.mu.
func (r *Runner) start(w *worker, predecessor <-chan struct{}) {
	if r.ctx == nil {
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	w.cancel, w.done = cancel, make(chan struct{})
	r.wg.Go(func() {
		defer close(w.done)
		if predecessor != nil {
			<-predecessor
		}
		r.loop(ctx, w)
	})
}

func (w *worker) stop() <-chan struct{} {
	if w == nil || w.cancel == nil {
		return nil
	}
	w.cancel()
	return w.done
}

func (r *Runner) loop(ctx context.Context, w *worker) {
	c := &w.check
	seconds := func(n, fallback int32) time.Duration { return time.Duration(cmp.Or(max(n, 0), fallback)) * r.second }
	v := verdict{
		successes: cmp.Or(max(c.SuccessThreshold, 0), defaultSuccessThreshold),
		failures:  cmp.Or(max(c.FailureThreshold, 0), defaultFailureThreshold),
	}
	period, timeout := seconds(c.PeriodSeconds, defaultPeriodSeconds), seconds(c.TimeoutSeconds, defaultTimeoutSeconds)
	due := func(pause time.Duration) time.Time { return time.Now().Add(pause + timeout + r.second) }
	// The delay is the game's time to start, so a new agent or handler probes a running game at once. The kubelet's times
	// are cut to the second, and one from before a step of the clock may lie far ahead.
	delay := seconds(c.InitialDelaySeconds, defaultInitialDelaySeconds)
	if delay = min(delay, time.Until(time.Unix(0, c.started).Add(r.second+delay))); delay > 0 {
		r.report(w.run, w.name, Finding{Due: due(delay)})
	}
	timer := time.NewTimer(delay)
	defer timer.Stop()
	warned := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		timer.Reset(period)
		ok, output, err := c.attempt(ctx, r.runtime, timeout)
		if ctx.Err() != nil {
			return
		}
		f := Finding{Due: due(period)}
		if err == nil {
			f.Tried, f.OK, f.Result, f.Stands = true, ok, clean(output), v.observe(ok)
		} else if !warned {
			r.log.Warn("A probe could not run, so its status stays as it is", "run", w.run, "probe", w.name, "error", err)
		}
		warned = err != nil
		r.report(w.run, w.name, f)
	}
}

// verdict applies the thresholds to a probe's attempts.
type verdict struct {
	successes, failures int32

	last   bool  // the status of the latest attempt
	streak int32 // attempts in a row with that status

	known, ok bool
}

// observe takes an attempt and reports whether it stands. A new status, the first included, must reach its threshold.
func (v *verdict) observe(ok bool) bool {
	threshold := v.failures
	if ok {
		threshold = v.successes
	}
	if ok != v.last {
		v.last, v.streak = ok, 0
	}
	if v.streak = min(v.streak, threshold-1) + 1; v.streak == threshold {
		v.known, v.ok = true, ok
	}
	return v.known && v.ok == ok
}
