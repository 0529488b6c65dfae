package matchlog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/agent/internal/story"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
)

var now = time.Unix(2_000_000_000, 0)

type folder struct {
	*testing.T
	*Log
	open []*story.Entry
}

func openAt(t *testing.T, dir string, blocks int64) folder {
	l, open, err := Open(dir, blocks*block, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return folder{t, l, open}
}

// write takes ids in capitals to have ended.
func (f folder) write(ids string) {
	for id := range strings.FieldsSeq(ids) {
		e := &story.Entry{Record: matches.Record{ID: strings.ToLower(id)}}
		if id != e.Record.ID {
			e.Record.Ending = &matches.Ending{}
		}
		if err := f.Write(e, now); err != nil {
			f.Fatal(err)
		}
	}
}

func (f folder) reads(after, want string, lost uint64) *agentpb.MatchPage {
	f.Helper()
	page, got := f.Read(after), []string{}
	for _, raw := range page.GetRecords() {
		var r matches.Record
		if err := json.Unmarshal(raw, &r); err != nil {
			f.Fatal(err)
		} else if r.Ending != nil {
			r.ID = strings.ToUpper(r.ID)
		}
		got = append(got, r.ID)
	}
	if strings.Join(got, " ") != want || page.GetLost() != lost {
		f.Errorf("got %v and %d lost, want %q and %d", got, page.GetLost(), want, lost)
	}
	return page
}

func TestACursorOutlivesTheProcess(t *testing.T) {
	f := openAt(t, t.TempDir(), 100)
	f.write("a b")
	cursor := f.reads("", "a b", 0).GetCursor()
	f.write("A c")
	if f = openAt(t, f.dir, 100); len(f.open) != 2 || f.open[0].Record.ID != "b" {
		t.Errorf("the open matches are %v", f.open)
	}
	f.write("D") // by a clock that has not moved
	f.reads(f.reads(cursor, "A c D", 0).GetCursor(), "", 0)
	if f.Unstored() != 0 {
		t.Errorf("%d are not stored", f.Unstored())
	}
	f.reads("", "b A c D", 0)

	other := openAt(t, t.TempDir(), 100)
	other.write("e")
	other.reads(cursor, "e", 0)
}

func TestOnlyWhatNoStoreHasCountsAsLost(t *testing.T) {
	f := openAt(t, t.TempDir(), 3)
	f.write("a B")
	cursor := f.reads(f.reads("", "a B", 0).GetCursor(), "", 0).GetCursor()
	f.write("C D E")
	f.Trim(now)
	f = openAt(t, f.dir, 3)
	cursor = f.reads(f.reads(cursor, "D E", 1).GetCursor(), "", 0).GetCursor()
	f.Trim(now.Add(2 * time.Hour))
	f.reads(cursor, "", 0)
	f.reads("", "a", 1)
}

func TestDamageCostsOneRecord(t *testing.T) {
	f := openAt(t, t.TempDir(), 100)
	f.write("A B C")
	for _, name := range []string{f.byID["b"].name(), stateFile, "notes.txt"} {
		if err := os.WriteFile(filepath.Join(f.dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	openAt(t, f.dir, 100).reads("", "A C", 1)
	if f.Write(&story.Entry{Record: matches.Record{ID: "../x"}}, now) == nil {
		t.Error("an id can name another folder")
	}
}

func TestLargeRecordsComeInPages(t *testing.T) {
	f := openAt(t, t.TempDir(), 1000)
	for _, id := range []string{"a", "b", "c"} {
		if err := f.Write(&story.Entry{Record: matches.Record{ID: id, Image: strings.Repeat("x", pageBytes/2)}}, now); err != nil {
			t.Fatal(err)
		}
	}
	if page := f.reads("", "a b", 0); !page.GetMore() || f.reads(page.GetCursor(), "c", 0).GetMore() {
		t.Error("More is wrong")
	}
}

func TestManySmallRecordsComeInPages(t *testing.T) {
	f := openAt(t, t.TempDir(), 1000)
	for i := range 50 {
		f.write("A" + strings.Repeat("A", i))
	}
	f.write("B")
	page := f.Read("")
	if len(page.GetRecords()) != 50 || !page.GetMore() {
		t.Fatalf("a page has %d records", len(page.GetRecords()))
	}
	f.reads(page.GetCursor(), "B", 0)
}

func TestALargeTrimGoesInSteps(t *testing.T) {
	f := openAt(t, t.TempDir(), 1)
	for i := range trimRecords + 2 {
		f.write(fmt.Sprint("A", i))
	}
	for _, want := range []int{2, 1} {
		if f.Trim(now); f.Unstored() != want || f.Lost() != uint64(trimRecords+2-want) {
			t.Errorf("%d are left and %d lost, want %d left", f.Unstored(), f.Lost(), want)
		}
	}
}
