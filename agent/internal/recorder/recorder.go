// Package recorder writes a record of each of a node's matches. It follows the core from outside its lock, so that no
// allocation waits for a disk.
package recorder

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/matchlog"
	"berth.dev/berth/agent/internal/story"
	"berth.dev/berth/api/impl/agentpb"
)

const (
	// gather spaces the writes of a burst of allocations. An ending does not wait, since its log will go.
	gather = 100 * time.Millisecond
	// replyFirst is the whole wait on a quiet node. Until the write, only the journal knows of a match.
	replyFirst = 5 * time.Millisecond
	// lookEvery is how often a match's new counters and labels are written.
	lookEvery = 2 * time.Second
	// settleTime lets a new agent adopt its node's pods before it says which have matches.
	settleTime = 30 * time.Second
	// maxUnsaved bounds the records that wait in memory for a disk that is full.
	maxUnsaved = 1000
)

// Config says where records go, and what they hold.
type Config struct {
	Dir, PodLogs string
	MaxBytes     int64
	MaxAge       time.Duration
	Omit         []string
	BootID       string
}

// Recorder is one node's. Its fields, other than its queue and counts, belong to Run.
type Recorder struct {
	cfg   Config
	log   *slog.Logger
	queue queue
	calls chan func()

	disk  *matchlog.Log
	runs  map[string]*story.Run
	tails tails
	// unsaved is written at once, and changed at the next look.
	unsaved, changed  map[string]*story.Entry
	failing, stopping bool
	// presumed has the latest matches whose ending is.
	presumed []*story.Entry
	// settled reports whether the core has adopted the node's pods.
	settled func() bool

	lost, unstored atomic.Int64
}

// New opens the node's records.
func New(cfg Config, registerer prometheus.Registerer, log *slog.Logger) (*Recorder, error) {
	disk, open, err := matchlog.Open(cfg.Dir, cfg.MaxBytes, cfg.MaxAge)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		cfg: cfg, log: log, queue: newQueue(), calls: make(chan func()), disk: disk, runs: map[string]*story.Run{},
		tails: tails{dir: cfg.PodLogs}, unsaved: map[string]*story.Entry{}, changed: map[string]*story.Entry{},
	}
	for _, e := range open {
		r.runs[e.Run] = &story.Run{Open: e}
	}
	before := int64(disk.Lost())
	r.lost.Store(before)
	with := promauto.With(registerer)
	with.NewCounterFunc(prometheus.CounterOpts{Name: "berth_agent_records_lost_total", Help: "Records of matches that were dropped before the store had them."},
		func() float64 { return float64(r.lost.Load() - before) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_agent_records_queued", Help: "Records of matches that the store does not have yet."},
		func() float64 { return float64(r.unstored.Load()) })
	return r, nil
}

// Changed takes a change of the core's. It does not block.
func (r *Recorder) Changed(run string, s *agentpb.Server, pod *corev1.Pod) {
	r.queue.add(change{run, s, pod, time.Now()})
}

// call runs do in Run's goroutine, and waits for it.
func (r *Recorder) call(ctx context.Context, do func()) error {
	done := make(chan struct{})
	select {
	case r.calls <- func() { defer close(done); do() }:
		<-done
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// Read returns the records after a cursor, with all that has happened until now.
func (r *Recorder) Read(ctx context.Context, after string) (page *agentpb.MatchPage, err error) {
	err = r.call(ctx, func() {
		settled := r.settled()
		r.follow()
		r.save(false)
		page = r.disk.Read(after)
		if page.Complete = settled && !page.GetMore() && len(r.unsaved) == 0; page.Complete {
			page.Playing = r.playing()
		}
	})
	return page, err
}

// Run records until ctx ends. knows reports whether a run may still be on the node.
func (r *Recorder) Run(ctx context.Context, knows func(run string) bool) {
	began := time.Now()
	r.settled = func() bool { return !knows("") && time.Since(began) > settleTime } // no run has that name
	look := time.NewTicker(lookEvery)
	defer look.Stop()
	var gathered <-chan time.Time
	var wrote time.Time
	for {
		select {
		case <-ctx.Done():
			r.stopping = true
			r.follow()
			r.tails.finish(func(*tail) bool { return true }, time.Time{}, r.unsaved)
			r.save(true)
			return
		case <-r.queue.news:
			if gathered == nil {
				gathered = time.After(max(replyFirst, gather-time.Since(wrote)))
			}
		case <-gathered:
			gathered = nil
			if r.follow(); len(r.unsaved) > 0 {
				wrote = time.Now()
			}
			r.save(false)
		case <-r.queue.urgent:
			r.follow()
			r.save(false)
		case now := <-look.C:
			r.closeVanished(knows, now)
			r.tails.finish(func(t *tail) bool { return now.After(t.deadline) }, time.Time{}, r.unsaved)
			r.presumed = slices.DeleteFunc(r.presumed, func(e *story.Entry) bool { return now.Sub(e.Record.Ending.Time) > presumedFor })
			r.disk.Trim(now)
			r.save(true)
		case do := <-r.calls:
			do()
		}
	}
}

func (r *Recorder) playing() (pods []string) {
	for _, run := range r.runs {
		if run.Open != nil {
			pods = append(pods, run.Open.Record.Pod)
		} else if s := run.Server(); s.InUse() {
			pods = append(pods, s.GetPod().GetUid())
		}
	}
	return pods
}

func (r *Recorder) recorded(id string) bool { return r.disk.Has(id) || r.unsaved[id] != nil }

// follow takes in the queue.
func (r *Recorder) follow() {
	changes, dropped := r.queue.take()
	if dropped > 0 {
		r.disk.Lose(dropped)
	}
	for _, c := range changes {
		if c.server == nil {
			r.tails.finish(ofRun(c.run), time.Time{}, r.unsaved)
			r.vanish(c.run, c.at)
			continue
		}
		r.take(c, (*story.Run).Follow)
	}
}

func ofRun(token string) func(*tail) bool {
	return func(t *tail) bool { return t.entry.Run == token }
}

// take tells a run's story of a change, and marks for saving what comes of that.
func (r *Recorder) take(c change, tell func(*story.Run, story.Change) (ended []*story.Entry, corrected *story.Entry)) {
	run := r.runs[c.run]
	if run == nil {
		run = &story.Run{}
		r.runs[c.run] = run
	}
	was := run.Open
	ended, corrected := tell(run, story.Change{Server: c.server, Pod: c.pod, At: c.at, Omit: r.cfg.Omit, Recorded: r.recorded})
	for _, e := range ended {
		r.ended(e, run.Server().Phase().Ended())
	}
	if corrected != nil {
		r.unsaved[corrected.Record.ID] = corrected
	}
	if e := run.Open; e != nil && e != was {
		r.tails.finish(ofRun(c.run), e.Record.Started, r.unsaved) // what follows is the next match's
		r.unsaved[e.Record.ID] = e
	} else if e != nil {
		r.changed[e.Record.ID] = e
	}
}

func (r *Recorder) ended(e *story.Entry, withRun bool) {
	if r.tails.begin(e, withRun); e.Record.Ending.Presumed {
		r.presumed = append(r.presumed, e)
	}
	r.unsaved[e.Record.ID] = e
	if failure := r.unsaved[e.StandsFor]; failure != nil {
		r.tails.finish(func(t *tail) bool { return t.entry == failure }, time.Time{}, r.unsaved)
		delete(r.unsaved, e.StandsFor)
	}
}

func (r *Recorder) vanish(token string, now time.Time) {
	if run := r.runs[token]; run != nil && run.Open != nil {
		run.Open.End(run.Vanished(r.cfg.BootID, now))
		r.ended(run.Open, false)
	} else if run != nil {
		for _, e := range run.Unconfirmed(story.Change{At: now, Omit: r.cfg.Omit, Recorded: r.recorded}) {
			r.ended(e, false)
		}
	}
	delete(r.runs, token)
}

// closeVanished ends the matches that the last process left open, and whose runs have gone since.
func (r *Recorder) closeVanished(knows func(string) bool, now time.Time) {
	var gone []string
	for token, run := range r.runs {
		if run.Server() == nil && !knows(token) {
			gone = append(gone, token)
		}
	}
	r.follow() // which may have their true endings
	for _, token := range gone {
		r.vanish(token, now)
	}
}

func (r *Recorder) save(changedToo bool) {
	if changedToo {
		for id, e := range r.changed {
			r.unsaved[id] = e
		}
	}
	for id, e := range r.unsaved {
		if !r.stopping && time.Now().Before(e.NotBefore) {
			continue
		}
		err := r.disk.Write(e, time.Now())
		if err != nil && !r.failing {
			r.log.Error("cannot write the record of a match", "error", err)
		}
		if r.failing = err != nil; r.failing && len(r.unsaved) <= maxUnsaved && !errors.Is(err, fs.ErrInvalid) {
			break
		} else if r.failing && e.Record.Ending != nil {
			r.disk.Lose(1)
		}
		delete(r.unsaved, id)
		delete(r.changed, id)
	}
	r.lost.Store(int64(r.disk.Lost()))
	r.unstored.Store(int64(r.disk.Unstored() + len(r.unsaved)))
}
