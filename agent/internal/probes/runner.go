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

	"berth.dev/berth/api/impl/agentpb"
)

// Defaults for a probe's fields that are zero, as in OpenKruiseGame. The thresholds count attempts.
const (
	defaultInitialDelaySeconds = 10
	defaultTimeoutSeconds      = 5
	defaultPeriodSeconds       = 3
	defaultSuccessThreshold    = 1
	defaultFailureThreshold    = 3
)

// Probe is one named check. An exec probe runs in Container, which may be empty if the pod has just one.
type Probe struct {
	Name      string
	Container string
	corev1.Probe
}

// Stage says how much a finding has found.
type Stage int

const (
	// Trying means that an attempt has begun, or could not be made this time.
	Trying Stage = iota
	// Blank means that there is nothing to learn: the initial delay lasts, or the probe keeps failing to run.
	Blank
	// Tentative is an outcome whose status is short of its threshold.
	Tentative
	// Standing is an outcome that counts.
	Standing
)

// Finding is a probe's latest word.
type Finding struct {
	Stage  Stage
	OK     bool
	Result string
	// Due is when the next finding will have come, unless the agent stops running.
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
	delayFrom time.Time
	cancel    context.CancelFunc // nil until started
	done      chan struct{}      // closed when the goroutine has ended; nil until started
}

// New returns a Runner. Exec probes use the CRI socket at runtimeSocket, and cannot run if that is empty.
func New(runtimeSocket string, report Report, log *slog.Logger) *Runner {
	return &Runner{runtime: newRuntime(runtimeSocket), report: report, log: log, second: time.Second, runs: map[string]map[string]*worker{}}
}

// Set makes probes the probes of a run, without blocking. A probe starts afresh only if it changed, or the part
// of the pod that it uses did.
func (r *Runner) Set(run string, pod *agentpb.Pod, probes []Probe) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, next := r.runs[run], map[string]*worker{}
	for _, p := range probes {
		if next[p.Name] != nil {
			continue
		}
		c, prev := resolve(p, pod), old[p.Name]
		delete(old, p.Name)
		if prev != nil && reflect.DeepEqual(prev.check, c) {
			next[p.Name] = prev
			continue
		}
		next[p.Name] = &worker{run: run, name: p.Name, check: c, delayFrom: c.delayFrom(pod)}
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
func (r *Runner) Remove(run string) { r.Set(run, nil, nil) }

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
	due := func(pause time.Duration) time.Time { return time.Now().Add(max(pause, 0) + r.second) }
	// The delay is the game's time to start, so a new agent or handler probes a running game at once. The kubelet's times
	// are cut to the second, and one from before a step of the clock may lie far ahead.
	delay := seconds(c.InitialDelaySeconds, defaultInitialDelaySeconds)
	if delay = min(delay, time.Until(w.delayFrom.Add(r.second+delay))); delay > 0 {
		r.report(w.run, w.name, Finding{Stage: Blank, Due: due(delay)})
	}
	timer := time.NewTimer(delay)
	defer timer.Stop()
	errs := 0 // in a row
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		timer.Reset(period)
		next := time.Now().Add(period)
		r.report(w.run, w.name, Finding{Due: due(timeout)})
		ok, output, err := c.attempt(ctx, r.runtime, timeout)
		if ctx.Err() != nil {
			return
		}
		f := Finding{Due: due(time.Until(next))}
		if err == nil {
			errs = 0
			f.Stage, f.OK, f.Result = Tentative, ok, clean(output)
			if v.observe(ok) {
				f.Stage = Standing
			}
		} else {
			if errs++; errs == 1 {
				r.log.Warn("A probe could not run, so its status stays as it is", "run", w.run, "probe", w.name, "error", err)
			}
			if errs >= int(v.failures) {
				f.Stage = Blank
			}
		}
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
