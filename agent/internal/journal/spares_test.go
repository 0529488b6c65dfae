package journal

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// withSpares returns an open journal with two servers, a third that has gone, and a record of every other sort.
func withSpares(t *testing.T) (j *Journal, path, dir string) {
	path, dir = filepath.Join(t.TempDir(), "journal"), t.TempDir()
	j, _, err := OpenWithSpares(path, dir, epoch)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	for _, key := range []string{"a", "../b", "gone"} {
		must(t, j.Write(Entry{Servers, key, []byte("ready")}))
	}
	must(t, j.Write(Entry{Servers, "a", []byte("used")}, Entry{Outcomes, "try", []byte("won")}, Entry{Servers, "gone", nil}))
	must(t, j.Write(Entry{Node, "node", []byte("address")}, Entry{Node, Complete, []byte{}}))
	must(t, j.CheckRoom(10))
	return j, path, dir
}

// reopen closes a journal, harms its files, and returns what the next process finds, as text.
func reopen(t *testing.T, j *Journal, path, dir string, harm func()) (Contents, map[string]string) {
	t.Helper()
	must(t, j.Close())
	harm()
	next, contents, err := OpenWithSpares(path, dir, epoch.Add(time.Hour))
	must(t, err)
	j.db, j.file, j.spares = next.db, next.file, next.spares
	j.closed.Store(false)
	found := map[string]string{}
	for kind, table := range contents.Tables {
		for key, value := range table {
			if kind != meta {
				found[string(kind)+" "+key] = string(value)
			}
		}
	}
	return contents, found
}

var allSpares = map[string]string{"servers a": "used", "servers ../b": "ready", "node node": "address"}

func TestALostJournalBeginsFromItsSpares(t *testing.T) {
	for name, harm := range map[string]func(string) error{
		"removed": os.Remove, "garbled": func(path string) error { return os.WriteFile(path, []byte("garbage"), 0o600) },
	} {
		j, path, dir := withSpares(t)
		for range 2 {
			got, found := reopen(t, j, path, dir, func() { must(t, harm(path)) })
			if !got.Fresh || !got.Created.After(epoch) || !reflect.DeepEqual(found, allSpares) {
				t.Errorf("a journal that was %s began as %+v", name, got)
			}
		}
	}
}

func TestADamagedSpareIsUnknown(t *testing.T) {
	want := maps.Clone(allSpares)
	delete(want, "servers a")
	whole := seal([]byte("a"), []byte("used"))
	damaged := [][]byte{seal([]byte("../b"), []byte("ready"))}
	for at := range whole {
		garbled := append([]byte{}, whole...)
		garbled[at]++
		damaged = append(damaged, whole[:at], garbled)
	}
	for _, data := range damaged {
		j, path, dir := withSpares(t)
		if _, found := reopen(t, j, path, dir, func() {
			must(t, os.Remove(path))
			must(t, os.WriteFile(filepath.Join(dir, "servers.a"), data, 0o600))
		}); !reflect.DeepEqual(found, want) {
			t.Errorf("with the spare %q, it found %v", data, found)
		}
	}
}

func TestSparesFollowTheJournalThatIsOpened(t *testing.T) {
	j, path, dir := withSpares(t)
	got, found := reopen(t, j, path, dir, func() {
		must(t, newSpares(dir).write([]Entry{{Servers, "a", []byte("ready")}, {Servers, "gone", []byte("ready")}, {Servers, "../b", nil}}))
	})
	if got.Fresh || found["servers a"] != "used" || found["outcomes try"] != "won" {
		t.Errorf("a whole journal gave way to its spares: %v", found)
	}
	if _, found := reopen(t, j, path, dir, func() { must(t, os.Remove(path)) }); !reflect.DeepEqual(found, allSpares) {
		t.Errorf("found %v", found)
	}
}

func TestSparesAreKeptAfterAMend(t *testing.T) {
	j, path, dir := withSpares(t)
	must(t, os.Remove(path))
	_, err := j.Mend()
	must(t, err)
	must(t, j.Write(Entry{Servers, "../b", []byte("used")}))
	if _, found := reopen(t, j, path, dir, func() { must(t, os.Remove(path)) }); found["servers ../b"] != "used" {
		t.Errorf("found %v", found)
	}
}

func TestARemovedSpareReturnsWithItsNextChange(t *testing.T) {
	j, path, dir := withSpares(t)
	must(t, os.Remove(filepath.Join(dir, "servers.a")))
	must(t, j.Write(Entry{Servers, "a", []byte("ended")}))
	if len(j.spares.open) != 2 {
		t.Errorf("two servers have these files open: %v", j.spares.open)
	}
	if _, found := reopen(t, j, path, dir, func() { must(t, os.Remove(path)) }); found["servers a"] != "ended" {
		t.Errorf("found %v", found)
	}
}

func TestNoSpareIsLeftBehindAWrite(t *testing.T) {
	j, path, dir := withSpares(t)
	if j.Write(Entry{Servers, "../b", []byte("used")}, Entry{Servers, "", []byte("no key")}) == nil {
		t.Fatal("an empty key was written")
	}
	// A folder cannot be written as a file, and can be removed only while it is empty.
	spare := filepath.Join(dir, "servers.a")
	must(t, os.Remove(spare))
	must(t, os.MkdirAll(filepath.Join(spare, "x"), 0o700))
	if err := j.Write(Entry{Servers, "a", []byte("next")}); err == nil || !strings.Contains(err.Error(), "out of date") {
		t.Errorf("got %v", err)
	}
	must(t, os.Remove(filepath.Join(spare, "x")))
	must(t, j.Write(Entry{Servers, "a", []byte("next")}))
	if _, found := reopen(t, j, path, dir, func() { must(t, os.Remove(path)) }); found["servers a"] != "" || found["servers ../b"] != "ready" {
		t.Errorf("found %v", found)
	}
}

func TestADamagedJournalIsReplacedBeforeItsSparesGo(t *testing.T) {
	j, path, _ := withSpares(t)
	data, err := os.ReadFile(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(bytes.ReplaceAll(data, []byte("won"), []byte("wON")))
	must(t, errors.Join(err, file.Close()))
	if _, found := reopen(t, j, path, t.TempDir(), func() {}); !reflect.DeepEqual(found, allSpares) {
		t.Errorf("the next pod found %v", found)
	}
}

func TestAReleaseHasASpareWhileItsPortRests(t *testing.T) {
	j, path, dir := withSpares(t)
	must(t, j.Write(Entry{Releases, "7000", []byte("old")}, Entry{Releases, "7001", []byte("new")}))
	for _, name := range []string{"releases.7000", "servers.a"} {
		must(t, os.Chtimes(filepath.Join(dir, name), epoch, epoch))
	}
	j.TrimSpares(time.Now().Add(-time.Minute))
	reopen(t, j, path, dir, func() {})
	want := maps.Clone(allSpares)
	want["releases 7001"] = "new"
	if _, found := reopen(t, j, path, dir, func() { must(t, os.Remove(path)) }); !reflect.DeepEqual(found, want) {
		t.Errorf("found %v", found)
	}
}

func TestAWriteThatFailsForASpareChangesNothing(t *testing.T) {
	for _, lost := range []bool{false, true} {
		j, path, dir := withSpares(t)
		spare := filepath.Join(dir, "servers.new")
		must(t, os.MkdirAll(filepath.Join(spare, "x"), 0o700))
		if j.Write(Entry{Servers, "a", nil}, Entry{Servers, "a", []byte("next")}, Entry{Outcomes, "try", nil}, Entry{Servers, "new", []byte("ready")}) == nil {
			t.Fatal("the write succeeded")
		}
		must(t, os.RemoveAll(spare))
		want := maps.Clone(allSpares)
		if lost {
			must(t, j.Close())
			must(t, os.Remove(path))
		} else {
			want["outcomes try"], want["node "+Complete] = "won", ""
		}
		if _, found := reopen(t, j, path, dir, func() {}); !reflect.DeepEqual(found, want) {
			t.Errorf("found %v, want %v", found, want)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for name, dir := range map[string]string{"alone": "", "with spares": b.TempDir()} {
		b.Run(name, func(b *testing.B) {
			j, _, err := OpenWithSpares(filepath.Join(b.TempDir(), "journal"), dir, epoch)
			must(b, err)
			defer j.Close()
			for i := 0; b.Loop(); i++ {
				must(b, j.Write(Entry{Servers, string(rune('0' + i%64)), make([]byte, 800)}))
			}
		})
	}
}
