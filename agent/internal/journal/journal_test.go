package journal

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

var epoch = time.Unix(1_700_000_000, 0)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) (*Journal, Contents) {
	t.Helper()
	j, contents, err := Open(path, epoch)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j, contents
}

// sample returns a closed journal with a table of several pages, replaced and deleted records, and what it holds.
func sample(t testing.TB) (path string, want Contents) {
	path = filepath.Join(t.TempDir(), "journal")
	j, _ := open(t, path)
	for _, state := range []string{"ready", "allocated"} {
		for i := range 12 {
			must(t, j.Write(Entry{Servers, fmt.Sprint("run", i), append([]byte(state), make([]byte, 400)...)}))
		}
	}
	must(t, j.Write(Entry{Servers, "run3", nil}, Entry{Claims, "key", []byte("claim")}, Entry{Outcomes, "try", []byte("won")}, Entry{Node, "empty", []byte{}}))
	must(t, j.Close())
	want, db, err := read(path)
	must(t, err)
	must(t, db.Close())
	return path, want
}

func TestWritesOutliveTheProcess(t *testing.T) {
	path, _ := sample(t)
	for range 2 {
		j, got, err := Open(path, epoch.Add(time.Hour))
		must(t, err)
		_, empty := got.Tables[Node]["empty"]
		if got.Fresh || got.Damage != nil || !got.Created.Equal(epoch) || !empty || len(got.Tables[Servers]) != 11 ||
			!bytes.HasPrefix(got.Tables[Servers]["run0"], []byte("allocated")) || string(got.Tables[Claims]["key"]) != "claim" {
			t.Fatalf("got %+v", got)
		}
		must(t, j.Close())
	}
}

func TestWriteIsAllOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j, first := open(t, path)
	if !first.Fresh || first.Damage != nil {
		t.Errorf("a first journal is %+v", first)
	}
	if j.Write(Entry{Servers, "run", []byte("x")}, Entry{Servers, "", []byte("no key")}) == nil {
		t.Error("an empty key was written")
	}
	must(t, j.Close())
	if _, got := open(t, path); got.Fresh || len(got.Tables[Servers]) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestSecondAgentIsRefused(t *testing.T) {
	t.Parallel()
	path, _ := sample(t)
	j, _ := open(t, path)
	if _, _, err := Open(path, epoch); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Fatalf("got %v", err)
	}
	must(t, j.Write(Entry{Claims, "later", []byte("x")}))
	must(t, j.Close())
	if _, got := open(t, path); len(got.Tables[Claims]) != 2 {
		t.Errorf("the refused agent disturbed the journal: %+v", got)
	}
}

func TestUnknownFormatIsSetAside(t *testing.T) {
	path, _ := sample(t)
	j, _ := open(t, path)
	must(t, j.Write(Entry{meta, "format", []byte("2")}))
	must(t, j.Close())
	if _, got := open(t, path); !got.Fresh || !strings.Contains(fmt.Sprint(got.Damage), `format "2"`) {
		t.Errorf("got %+v", got)
	}
}

// openBytes requires Open to give a working journal whatever the file holds, and to keep a file that it rejects.
func openBytes(t *testing.T, data []byte) Contents {
	t.Helper()
	path := filepath.Join(t.TempDir(), "journal")
	must(t, os.WriteFile(path, data, 0o600))
	j, got := open(t, path)
	must(t, j.Write(Entry{Servers, "next", []byte("x")}))
	must(t, j.Close())
	if kept, err := os.ReadFile(path + ".damaged"); got.Fresh && (got.Damage == nil || err != nil || !bytes.Equal(kept, data) || len(got.Tables[Servers]) > 0) {
		t.Fatalf("a rejected file gave %+v, and its copy %v", got, err)
	}
	return got
}

func TestTruncation(t *testing.T) {
	path, want := sample(t)
	data, err := os.ReadFile(path)
	must(t, err)
	rejected := 0
	for size := 0; size < len(data); size += 509 {
		if got := openBytes(t, data[:size]); got.Fresh {
			rejected++
		} else if !reflect.DeepEqual(got, want) {
			t.Fatalf("cut to %d bytes, it silently reads as something else", size)
		}
	}
	if rejected == 0 {
		t.Error("no cut was noticed")
	}
}

// A record that silently vanished or went back in time would put a live match up for allocation.
func TestGarbageAtEachOffset(t *testing.T) {
	// The race detector's pointer checks abort on bbolt's stray reads, which a real build survives. So use a real build.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		plain := exec.CommandContext(t.Context(), "go", "test", "-race=false", "-run", "^"+t.Name()+"$", ".")
		plain.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := plain.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	path, want := sample(t)
	data, err := os.ReadFile(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	put := func(at int, b byte) { _, err := file.WriteAt([]byte{b}, int64(at)); must(t, err) }
	rejected := 0
	for at, b := range data {
		if near := data[max(0, at-8):min(len(data), at+8)]; at%64 != 0 && bytes.Count(near, []byte{0}) == len(near) {
			continue // padding is only sampled
		}
		for _, garbage := range []byte{^b, b - 1} {
			put(at, garbage)
			got, db, err := read(path)
			if db != nil {
				must(t, db.Close())
			}
			if err != nil {
				rejected++
			} else if !reflect.DeepEqual(got, want) {
				t.Errorf("with %#x for %#x at %d, it silently reads as something else (%d servers)", garbage, b, at, len(got.Tables[Servers]))
			}
		}
		put(at, b)
	}
	if rejected == 0 {
		t.Error("no garbage was noticed")
	}
}

func format1(t testing.TB) []byte {
	packed, err := os.ReadFile("testdata/format1.gz")
	must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	data, err := io.ReadAll(r)
	must(t, err)
	return data
}

// Nodes carry their journals through upgrades. Never make the fixture again: make the code read it.
func TestFormat1AlwaysOpens(t *testing.T) {
	_, want := sample(t)
	if got := openBytes(t, format1(t)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzOpen(f *testing.F) {
	path, want := sample(f)
	good, err := os.ReadFile(path)
	must(f, err)
	f.Add(uint16(0), []byte("not a journal"))
	f.Add(uint16(8200), []byte{0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, at uint16, garbage []byte) {
		data := bytes.Clone(good)
		copy(data[int(at)%len(data):], garbage)
		if got := openBytes(t, data); !got.Fresh && !reflect.DeepEqual(got, want) {
			t.Error("it silently reads as something else")
		}
	})
}

func TestManyRecordsAreCopiedInOrderAndPacked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	want, value := map[string][]byte{}, make([]byte, 170)
	for range 10 * batchEntries {
		want[rand.Text()] = value
	}
	j, err := rewrite(path, Contents{Tables: map[Kind]map[string][]byte{Claims: want, meta: {"format": []byte(format), "created": []byte("1")}}}.entries)
	must(t, err)
	must(t, j.db.View(func(tx *bolt.Tx) error {
		if most := int64(len(want) * 300); tx.ID() < 10 || tx.Size() > most {
			t.Errorf("%d transactions made a file of %d bytes, want at least 10 and at most %d", tx.ID(), tx.Size(), most)
		}
		return nil
	}))
	must(t, j.Close())
	j, contents, err := Open(path, epoch)
	must(t, err)
	must(t, j.Close())
	if contents.Fresh || !reflect.DeepEqual(contents.Tables[Claims], want) {
		t.Errorf("it read %d of %d records: %v", len(contents.Tables[Claims]), len(want), contents.Damage)
	}
}

// BenchmarkOpen starts on as many records of idempotency keys as a node may hold.
func BenchmarkOpen(b *testing.B) {
	for _, records := range []int{35_000, 350_000} {
		b.Run(strconv.Itoa(records), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "journal")
			j, _, err := Open(path, epoch)
			must(b, err)
			for range records / 500 {
				batch := make([]Entry, 500)
				for i := range batch {
					batch[i] = Entry{Claims, rand.Text(), make([]byte, 170)}
				}
				must(b, j.Write(batch...))
			}
			must(b, j.Close())
			b.ReportAllocs()
			for b.Loop() {
				j, _, err := Open(path, epoch)
				must(b, err)
				must(b, j.Close())
			}
		})
	}
}
