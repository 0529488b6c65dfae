// Package matchlog keeps a node's records on its disk, in the order in which they were last written.
//
// Each is a file of its own, so damage costs one record and never the agent. A record stays after the store has it, for
// as long as there is room, so that a store which has lost its disk fills again.
package matchlog

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"berth.dev/berth/agent/internal/story"
	"berth.dev/berth/api/impl/agentpb"
)

const (
	block = 4096
	// pageBytes keeps a page under gRPC's limit on a message.
	pageBytes = 1 << 20
	// pageRecords lets the store take a page within the feed's timeout. Each record costs some 20 round trips to PostgreSQL.
	pageRecords = 50
	// trimRecords keeps a large trim, as after a limit is lowered, from holding up the records of new matches.
	trimRecords = 2000
	stateFile   = "state.json"
)

// Log is not safe for concurrent use.
type Log struct {
	dir      string
	maxBytes int64
	maxAge   time.Duration

	state state
	files []*file // by seq
	byID  map[string]*file
	// covered holds the ids that a file stands for.
	covered map[string]bool
	bytes   int64
	last    int64
}

type state struct {
	// ID tells this log's cursors from those of another that a node of the same name once had.
	ID string `json:"id"`
	// Stored is the highest seq that a store is known to hold.
	Stored int64  `json:"stored"`
	Lost   uint64 `json:"lost"`
}

// A file's seq is the time of its writing, raised where needed to make each higher than the last.
type file struct {
	seq, size int64
	id        string
	standsFor string
	open      bool
}

func (f *file) name() string {
	if f.open {
		return fmt.Sprintf("%d.%s.open", f.seq, f.id)
	}
	return fmt.Sprintf("%d.%s.ended%s", f.seq, f.id, f.standsFor)
}

// Open reads a folder, and returns the matches that were under way.
func Open(dir string, maxBytes int64, maxAge time.Duration) (*Log, []*story.Entry, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	names, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	l := &Log{dir: dir, maxBytes: maxBytes, maxAge: maxAge, byID: map[string]*file{}, covered: map[string]bool{}}
	if text, err := os.ReadFile(filepath.Join(dir, stateFile)); err != nil || json.Unmarshal(text, &l.state) != nil {
		l.state = state{ID: rand.Text()}
		_ = l.saveState() // without it, the next process is only read from its start again
	}
	l.last = l.state.Stored
	var found []*file
	for _, name := range names {
		parts := strings.Split(name.Name(), ".")
		seq, notOurs := strconv.ParseInt(parts[0], 10, 64)
		if info, err := name.Info(); notOurs == nil && err == nil && len(parts) == 3 {
			found = append(found, &file{seq: seq, size: info.Size(), id: parts[1], standsFor: strings.TrimPrefix(parts[2], "ended"), open: parts[2] == "open"})
		}
	}
	slices.SortFunc(found, func(a, b *file) int { return cmp.Compare(a.seq, b.seq) })
	for _, f := range found {
		l.add(f)
	}
	var open []*story.Entry
	for _, f := range slices.Clone(l.files) {
		if e := (&story.Entry{}); f.open && l.load(f, e) {
			open = append(open, e)
		}
	}
	return l, open, nil
}

// Has reports whether the log holds a record, or one that stands for it.
func (l *Log) Has(id string) bool { return l.byID[id] != nil || l.covered[id] }

// Lost counts the records that were dropped before a store had them.
func (l *Log) Lost() uint64 { return l.state.Lost }

// Lose counts records that never reached the log.
func (l *Log) Lose(n uint64) {
	l.state.Lost += n
	_ = l.saveState() // the count stands in memory
}

// Unstored counts the records that no store is known to hold.
func (l *Log) Unstored() int { return len(l.files) - l.index(l.state.Stored+1) }

// Write adds a record, in place of any with its id.
func (l *Log) Write(e *story.Entry, now time.Time) error {
	if id := e.Record.ID; id == "" || len(id) > 128 || strings.ContainsAny(id, "./\x00") {
		return fmt.Errorf("%w: the id %.40q", fs.ErrInvalid, id)
	}
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	f := &file{seq: max(l.last+1, now.UnixNano()), size: int64(len(text)), id: e.Record.ID, standsFor: e.StandsFor, open: e.Record.Ending == nil}
	if err := l.put(f.name(), text); err != nil {
		return err
	}
	l.add(f)
	return nil
}

func (l *Log) put(name string, text []byte) error {
	next := filepath.Join(l.dir, "next")
	if err := os.WriteFile(next, text, 0o600); err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(l.dir, name))
}

func (l *Log) saveState() error {
	text, err := json.Marshal(l.state)
	return errors.Join(err, l.put(stateFile, text))
}

func (l *Log) add(f *file) {
	if old := l.byID[f.id]; old != nil {
		l.remove(old)
	}
	l.files, l.byID[f.id], l.bytes, l.last = append(l.files, f), f, l.bytes+f.blocks(), max(l.last, f.seq)
	if !f.open && f.standsFor != "" {
		l.covered[f.standsFor] = true
	}
}

func (f *file) blocks() int64 { return (f.size + block - 1) / block * block }

func (l *Log) index(seq int64) int {
	i, _ := slices.BinarySearchFunc(l.files, seq, func(f *file, seq int64) int { return cmp.Compare(f.seq, seq) })
	return i
}

func (l *Log) remove(f *file) {
	_ = os.Remove(filepath.Join(l.dir, f.name())) // the next process finds what is left, and tries again
	i := l.index(f.seq)
	l.files, l.bytes = slices.Delete(l.files, i, i+1), l.bytes-f.blocks()
	delete(l.byID, f.id)
	delete(l.covered, f.standsFor)
}

// load drops a file that is damaged.
func (l *Log) load(f *file, into any) bool {
	text, err := os.ReadFile(filepath.Join(l.dir, f.name()))
	if err != nil || json.Unmarshal(text, into) != nil {
		if l.remove(f); f.seq > l.state.Stored {
			l.Lose(1)
		}
		return false
	}
	return true
}

// Trim drops the oldest records that have ended, until the rest are within the limits or trimRecords have gone.
func (l *Log) Trim(now time.Time) {
	var lost uint64
	for i, dropped := 0, 0; i < len(l.files) && dropped < trimRecords; {
		f := l.files[i]
		if l.bytes <= l.maxBytes && now.Sub(time.Unix(0, f.seq)) <= l.maxAge {
			break
		}
		if f.open {
			i++
			continue
		}
		l.remove(f)
		if dropped++; f.seq > l.state.Stored {
			lost++
		}
	}
	if lost > 0 {
		l.Lose(lost)
	}
}

// Read returns the records after a cursor, which a store holds. Another log's cursor reads from the start.
func (l *Log) Read(cursor string) *agentpb.MatchPage {
	var id string
	var after int64
	var told uint64
	if _, err := fmt.Sscan(cursor, &id, &after, &told); err != nil || id != l.state.ID {
		after, told = 0, 0
	}
	if after > l.state.Stored {
		l.state.Stored, l.last = after, max(l.last, after)
		_ = l.saveState() // at worst a record is later counted as lost that is not
	}
	page := &agentpb.MatchPage{}
	for size, i := 0, l.index(after+1); i < len(l.files) && !page.More; i = l.index(after + 1) {
		var entry struct{ Record json.RawMessage }
		if after = l.files[i].seq; l.load(l.files[i], &entry) {
			page.Records, size = append(page.Records, entry.Record), size+len(entry.Record)
		}
		page.More = size > pageBytes || len(page.Records) == pageRecords
	}
	page.Cursor, page.Lost = fmt.Sprintf("%s %d %d", l.state.ID, after, l.state.Lost), l.state.Lost-min(told, l.state.Lost)
	return page
}
