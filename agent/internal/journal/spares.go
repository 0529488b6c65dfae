package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Complete is the key, in Node, that marks a journal which holds every game of its node.
const Complete = "complete"

// spares is a second folder, with a file for each record of a server, of the node or of a port that rests. A journal that is lost begins again
// from those. Without a folder it keeps none.
//
// A spare is never behind a write that has succeeded: it is current, or it is missing or fails its checksum, and its
// record is then unknown. That holds only if no other agent uses the journal between two that use the folder.
type spares struct {
	dir string

	mu sync.Mutex
	// open has the files of servers, by name. Opening and emptying one for each allocation would cost as much as the journal.
	open map[string]spare
}

type spare struct {
	*os.File
	id os.FileInfo
}

func newSpares(dir string) *spares { return &spares{dir: dir, open: map[string]spare{}} }

// spared leaves out the idempotency keys, which can take much of an agent's memory and have keepers on other nodes.
// Nor can spares be complete, since any one may be missing.
func spared(kind Kind, key string) bool {
	return kind == Servers || kind == Releases || kind == Node && key != Complete && key != roomKey
}

func spareName(kind Kind, key string) string { return string(kind) + "." + url.PathEscape(key) }

// write fails only if a spare can be neither written nor removed. It goes on with the others.
func (s *spares) write(entries []Entry) (failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		if s.dir == "" || !spared(e.Kind, e.Key) {
			continue
		}
		name := spareName(e.Kind, e.Key)
		written := e.Value != nil && s.overwrite(name, seal([]byte(e.Key), e.Value)) == nil
		if !written || e.Kind != Servers {
			s.forget(name)
		}
		if written {
			continue
		}
		if err := os.Remove(filepath.Join(s.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("a spare record is out of date: %w", err)
		}
	}
	return failure
}

func (s *spares) overwrite(name string, record []byte) error {
	path, file := filepath.Join(s.dir, name), s.open[name]
	found, err := os.Stat(path)
	if err != nil || !os.SameFile(found, file.id) { // it is new, or has been removed or replaced
		s.forget(name)
		if file.File, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
		found, err = file.Stat()
		if s.open[name] = (spare{file.File, found}); err != nil {
			return err
		}
	}
	if _, err := file.WriteAt(record, 0); err != nil || found.Size() <= int64(len(record)) {
		return err
	}
	return file.Truncate(int64(len(record)))
}

func (s *spares) forget(name string) {
	if file, ok := s.open[name]; ok {
		_ = file.Close() // a folder in memory has no late errors
		delete(s.open, name)
	}
}

func (s *spares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.open {
		s.forget(name)
	}
}

// read adds the spares that are whole to some tables.
func (s *spares) read(tables map[Kind]map[string][]byte) {
	files, _ := os.ReadDir(s.dir) // what cannot be read is unknown
	for _, file := range files {
		table, escaped, _ := strings.Cut(file.Name(), ".")
		key, _ := url.PathUnescape(escaped)
		record, _ := os.ReadFile(filepath.Join(s.dir, file.Name()))
		if kind := Kind(table); spared(kind, key) && sealed([]byte(key), record) {
			if tables[kind] == nil {
				tables[kind] = map[string][]byte{}
			}
			tables[kind][key] = record[4:]
		}
	}
}

// reset makes the spares those of these tables. The last process may have ended between the journal and a spare.
// It leaves the releases alone: a journal has one for every port ever used, and an old one is as good as none.
func (s *spares) reset(tables map[Kind]map[string][]byte) error {
	if s.dir == "" {
		return nil
	}
	var entries []Entry
	wanted := map[string]bool{}
	for _, kind := range []Kind{Servers, Node} {
		for key, value := range tables[kind] {
			if spared(kind, key) {
				entries, wanted[spareName(kind, key)] = append(entries, Entry{kind, key, value}), true
			}
		}
	}
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		if table, _, _ := strings.Cut(file.Name(), "."); (Kind(table) == Servers || Kind(table) == Node) && !wanted[file.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, file.Name())))
		}
	}
	return errors.Join(err, s.write(entries))
}

// TrimSpares removes those of the releases before a time, since each takes a page of memory.
func (j *Journal) TrimSpares(before time.Time) {
	files, _ := os.ReadDir(j.spares.dir) // the next call tries again, here and below
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), spareName(Releases, "")) {
			continue
		}
		if info, err := file.Info(); err == nil && info.ModTime().Before(before) {
			_ = os.Remove(filepath.Join(j.spares.dir, file.Name()))
		}
	}
}
