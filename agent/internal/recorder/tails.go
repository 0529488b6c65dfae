package recorder

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"berth.dev/berth/agent/internal/podlog"
	"berth.dev/berth/agent/internal/story"
	"berth.dev/berth/api/matches"
)

// A log is read when its match ends, and once more when the last lines have arrived: from a game that goes on, or from
// one that is given time to exit.
const (
	lastWordsOfMatch = time.Second
	lastWordsOfRun   = 2 * time.Minute
)

// A tail holds its file open, so the kubelet's removal of it loses nothing.
type tail struct {
	entry    *story.Entry
	file     *os.File
	deadline time.Time
}

type tails struct {
	dir  string
	open []*tail
}

func (ts *tails) begin(e *story.Entry, withRun bool) {
	missing := func(why string) { e.Record.Log = &matches.Log{Missing: why} }
	if e.Record.Log != nil {
		return
	}
	if ts.dir == "" {
		missing("this install keeps no logs (records.podLogsDir)")
		return
	}
	if e.Log.Path == "" {
		missing("the game's container was never seen to start")
		return
	}
	file, err := os.OpenInRoot(ts.dir, e.Log.Path)
	if errors.Is(err, fs.ErrNotExist) {
		missing("the node no longer had it, or keeps pods' logs elsewhere than records.podLogsDir")
		return
	} else if err != nil {
		missing(err.Error())
		return
	}
	t := &tail{e, file, time.Now().Add(lastWordsOfMatch)}
	if withRun {
		t.deadline = time.Now().Add(lastWordsOfRun)
	}
	e.Record.Log, ts.open = new(podlog.Tail(file, e.Log.From, time.Time{})), append(ts.open, t)
}

// finish reads the chosen tails for the last time, and adds those that have changed to unsaved.
func (ts *tails) finish(chosen func(*tail) bool, until time.Time, unsaved map[string]*story.Entry) {
	ts.open = slices.DeleteFunc(ts.open, func(t *tail) bool {
		if !chosen(t) {
			return false
		}
		if log := podlog.Tail(t.file, t.entry.Log.From, until); log != *t.entry.Record.Log && log.Missing == "" {
			t.entry.Record.Log, unsaved[t.entry.Record.ID] = &log, t.entry
		}
		_ = t.file.Close() // it was only read
		return true
	})
}
