package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Complete is the key, in Node, that marks a journal which holds every game of its node.
const Complete = "complete"

// spares is a second folder, with a file for each record of a server, of the node or of a port that rests. A journal that is lost begins again
// from those. The empty name keeps none.
//
// A spare is never behind a write that has succeeded: it is current, or it is missing or fails its checksum, and its
// record is then unknown. That holds only if no other agent uses the journal between two that use the folder.
type spares string

// spared leaves out the idempotency keys, which can take much of an agent's memory and have keepers on other nodes.
// Nor can spares be complete, since any one may be missing.
func spared(kind Kind, key string) bool {
	return kind == Servers || kind == Releases || kind == Node && key != Complete && key != roomKey
}

func spareName(kind Kind, key string) string { return string(kind) + "." + url.PathEscape(key) }

// write fails only if a spare can be neither written nor removed. It goes on with the others.
func (s spares) write(entries []Entry) (failure error) {
	for _, e := range entries {
		if s == "" || !spared(e.Kind, e.Key) {
			continue
		}
		path := filepath.Join(string(s), spareName(e.Kind, e.Key))
		if e.Value != nil && os.WriteFile(path, seal([]byte(e.Key), e.Value), 0o600) == nil {
			continue
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("a spare record is out of date: %w", err)
		}
	}
	return failure
}

// read adds the spares that are whole to some tables.
func (s spares) read(tables map[Kind]map[string][]byte) {
	files, _ := os.ReadDir(string(s)) // what cannot be read is unknown
	for _, file := range files {
		table, escaped, _ := strings.Cut(file.Name(), ".")
		key, _ := url.PathUnescape(escaped)
		record, _ := os.ReadFile(filepath.Join(string(s), file.Name()))
		if kind := Kind(table); spared(kind, key) && sealed([]byte(key), record) {
			if tables[kind] == nil {
				tables[kind] = map[string][]byte{}
			}
			tables[kind][key] = record[4:]
		}
	}
}

// reset makes the spares those of these entries. The last process may have ended between the journal and a spare.
// It leaves the releases alone: a journal has one for every port ever used, and an old one is as good as none.
func (s spares) reset(entries []Entry) error {
	if s == "" {
		return nil
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind == Releases || !spared(e.Kind, e.Key) })
	wanted := map[string]bool{}
	for _, e := range entries {
		wanted[spareName(e.Kind, e.Key)] = true
	}
	files, err := os.ReadDir(string(s))
	for _, file := range files {
		if table, _, _ := strings.Cut(file.Name(), "."); (Kind(table) == Servers || Kind(table) == Node) && !wanted[file.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(string(s), file.Name())))
		}
	}
	return errors.Join(err, s.write(entries))
}

// TrimSpares removes those of the releases before a time, since each takes a page of memory.
func (j *Journal) TrimSpares(before time.Time) {
	files, _ := os.ReadDir(string(j.spares)) // the next call tries again, here and below
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), spareName(Releases, "")) {
			continue
		}
		if info, err := file.Info(); err == nil && info.ModTime().Before(before) {
			_ = os.Remove(filepath.Join(string(j.spares), file.Name()))
		}
	}
}
