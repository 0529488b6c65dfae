package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type db struct {
	testing.TB
	*Store
	open func() (*Store, error)
	time time.Time
}

// newDB is in SQLite, unless BERTH_TEST_POSTGRES has a server's URL, as when integration/records runs these tests.
func newDB(t testing.TB, limits Limits) *db {
	limits.MaxAge, limits.MaxBytes = cmp.Or(limits.MaxAge, 7*24*time.Hour), cmp.Or(limits.MaxBytes, 1<<40)
	file := filepath.Join(t.TempDir(), "a b?.db")
	d := &db{TB: t, time: noon, open: func() (*Store, error) { return OpenSQLite(t.Context(), file, limits) }}
	if address := os.Getenv("BERTH_TEST_POSTGRES"); address != "" {
		schema := "s" + strings.ToLower(rand.Text())
		admin, err := sql.Open("postgres", address)
		d.must(err)
		_, err = admin.Exec("CREATE SCHEMA " + schema)
		d.must(errors.Join(err, admin.Close()))
		d.open = func() (*Store, error) { return OpenPostgres(t.Context(), address+"&search_path="+schema, limits) }
	}
	d.Store = d.another()
	return d
}

func (d *db) another() *Store {
	s, err := d.open()
	d.must(err)
	s.now = func() time.Time { return d.time }
	d.Cleanup(func() { s.Close() })
	return s
}

func (d *db) must(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

// match began so many minutes before noon, and lasted one unless it has no reason.
func match(id string, ago int, reason reasons.Reason, edits ...func(*matches.Record)) matches.Record {
	r := matches.Record{
		ID: id, Kind: matches.KindMatch, Namespace: "red", Set: "arena", Server: "arena-0", Revision: "r1", Node: "n", Pod: "pod-" + id, Address: "192.0.2.1",
		Ports: []matches.Port{{Name: "game", Port: 7000}}, Labels: map[string]string{"match": id}, Started: noon.Add(-time.Duration(ago) * time.Minute),
	}
	if reason != "" {
		r.Ending, r.Log = &matches.Ending{Time: r.Started.Add(time.Minute), Reason: reason, Lost: reason == reasons.Crashed}, &matches.Log{Text: "last\x00line"}
	}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func batch(records ...matches.Record) search.Batch {
	b := search.Batch{Node: "n"}
	for _, r := range records {
		raw, _ := json.Marshal(r)
		b.Node, b.Records = r.Node, append(b.Records, raw)
	}
	return b
}

func (d *db) put(records ...matches.Record) { d.Helper(); d.send(batch(records...)) }

func (d *db) send(b search.Batch) string {
	d.Helper()
	cursor, err := d.Put(d.Context(), b)
	d.must(err)
	return cursor
}

func (d *db) finds(q search.Query, want string) {
	d.Helper()
	found, err := d.Find(d.Context(), q)
	d.must(err)
	var ids []string
	for _, r := range found.Records {
		ids = append(ids, r.ID)
	}
	if found.More {
		ids = append(ids, "...")
	}
	if got := strings.Join(ids, " "); got != want {
		d.Errorf("%+v found %q, want %q", q, got, want)
	}
}

func (d *db) get(id string) matches.Record {
	d.Helper()
	r, err := d.Get(d.Context(), id)
	d.must(err)
	return r
}

func (d *db) total(name string) int64 {
	n, err := d.Total(d.Context(), name)
	d.must(err)
	return n
}

func TestSearches(t *testing.T) {
	d := newDB(t, Limits{})
	whole := match("a", 5, reasons.Crashed, func(r *matches.Record) {
		r.Annotations, r.Steps, r.Labels["mode"] = map[string]string{"x": "'); DROP TABLE berth_records; --\x00"}, []matches.Step{{Time: noon, What: "Ended"}}, "duel"
	})
	d.put(whole, match("b", 10, reasons.Exited, func(r *matches.Record) { r.Namespace, r.Address, r.Labels["mode"] = "blue", "2001:db8::1", "duel" }),
		match("c", 100, "", func(r *matches.Record) { r.Set, r.Server, r.Ports[0].Port = "lobby", "lobby-0", 7001 }),
		match("d", 200, reasons.Exited, func(r *matches.Record) { r.Ending.Time = noon }), match("e", 300, reasons.Exited))
	if got := d.get("a"); !reflect.DeepEqual(got, whole) {
		t.Errorf("got %+v", got)
	}
	for want, queries := range map[string][]search.Query{
		"a b c d e": {{}, {Limit: 5}, {Selector: "match"}, {Namespaces: []string{"red", "blue"}}},
		"a b ...":   {{Limit: 2}, {Limit: 2, Selector: "match in (e,d,b,a)"}},
		"a":         {{ID: "a"}, {Selector: "match=a"}, {Lost: true}, {Selector: "mode==duel", Namespaces: []string{"red"}}, {Selector: "mode=duel,match!=b"}},
		"b":         {{Address: "[2001:DB8:0::1]:7000"}, {Address: "2001:db8::1"}, {Namespaces: []string{"blue"}}},
		"c":         {{Set: "lobby"}, {Server: "lobby-0"}, {Address: "udp://192.0.2.1:7001"}},
		"c ...":     {{Selector: "!mode", Limit: 1}},
		"a c d e":   {{Address: "192.0.2.1"}},
		"a c d":     {{Since: noon.Add(-6 * time.Minute)}},
		"":          {{ID: "a", Namespaces: []string{"blue"}}, {ID: "'\x00"}, {Set: "\xff"}, {Selector: "match=a", Set: "lobby"}, {Address: "192.0.2.1 1"}},
	} {
		for _, q := range queries {
			d.finds(q, want)
		}
	}
	for _, q := range []search.Query{{Selector: "a b"}, {Address: "a:b:x"}, {Limit: search.MaxLimit + 1}, {Limit: -1}} {
		if _, err := d.Find(t.Context(), q); !errors.Is(err, search.ErrInvalid) {
			t.Errorf("%+v: %v", q, err)
		}
	}

	if summary, err := d.Summary(t.Context()); err != nil || fmt.Sprint(summary.Namespaces) != "[blue red]" {
		t.Errorf("%+v, %v", summary, err)
	}
	trend, err := d.Trend(t.Context(), "red", "arena", noon.Add(-time.Hour), time.Time{})
	d.must(err)
	if got := fmt.Sprint(trend.StepSeconds, trend.Counts); got != "60 [{54 r1  false 1} {55 r1 Crashed true 1} {59 r1 Exited false 1}]" {
		t.Error(got)
	}
}

func TestRecordsFromBeforeANamespacesTimeAreLeftOut(t *testing.T) {
	d := newDB(t, Limits{})
	d.put(match("new", 5, reasons.Exited), match("old", 10, reasons.Crashed), match("blue", 20, reasons.Exited, func(r *matches.Record) { r.Namespace = "blue" }))
	made := map[string]time.Time{"red": noon.Add(-6 * time.Minute)}
	d.finds(search.Query{Namespaces: []string{"red"}, NotBefore: made, Limit: 1}, "new")
	d.finds(search.Query{Namespaces: []string{"red", "blue"}, NotBefore: made, Limit: 2}, "new blue")
	d.finds(search.Query{ID: "old", NotBefore: made}, "")
	trend, err := d.Trend(t.Context(), "red", "arena", noon.Add(-time.Hour), made["red"])
	if d.must(err); fmt.Sprint(trend.Counts) != "[{54 r1  false 1} {55 r1 Exited false 1}]" {
		t.Error(trend.Counts)
	}
}

func TestOnlyTheNextPageIsTaken(t *testing.T) {
	d := newDB(t, Limits{})
	page := func(after, cursor, id string) string {
		b := batch(match(id, 1, ""))
		b.After, b.Cursor, b.Lost = after, cursor, 1
		b.Records = append(b.Records, json.RawMessage(`{"id": "forged", "node": "another"}`))
		return d.send(b)
	}
	if got := []string{page("9", "10", "skipped"), page("", "1", "a"), page("", "1", "again"), page("1", "2", "b")}; fmt.Sprint(got) != "[ 1 1 2]" {
		t.Errorf("the cursors are %q", got)
	}
	d.finds(search.Query{}, "a b")
	if summary, err := d.Summary(t.Context()); err != nil || summary.Dropped["records"] != 4 {
		t.Errorf("%+v, %v", summary, err)
	}
}

func TestAReportedEndingStands(t *testing.T) {
	d := newDB(t, Limits{MaxEvents: 100})
	d.put(match("gone", 9, ""), match("playing", 8, ""), match("over", 7, reasons.Exited))
	d.put(match("far", 6, "", func(r *matches.Record) { r.Node = "m" }))
	d.send(search.Batch{Node: "n", Complete: true, Playing: []string{"pod-playing"}})
	d.must(d.KeepNodes(t.Context(), []string{"n"}))
	if gone, far := d.get("gone").Ending, d.get("far").Ending; gone.Reason != reasons.Unreported || !far.Presumed || !far.Lost || d.get("playing").Ending != nil {
		t.Fatalf("%+v, %+v", gone, far)
	}
	relabelled := match("gone", 9, reasons.Crashed, func(r *matches.Record) { r.Labels = map[string]string{"match": "new"} })
	d.put(relabelled, relabelled, match("over", 7, ""), match("over", 5, reasons.Crashed), match("far", 6, reasons.Exited))
	d.put(match("over", 7, reasons.Exited, func(r *matches.Record) { r.Log.Text = "more" }))
	if over := d.get("over"); over.Ending.Reason != reasons.Exited || over.Log.Text != "more" {
		t.Errorf("%+v", over)
	}
	d.finds(search.Query{Lost: true}, "far gone")
	d.finds(search.Query{Selector: "match in (gone,new)"}, "gone")
	summary, err := d.Summary(t.Context())
	if d.must(err); len(summary.Losses) != 1 || summary.Losses[0].Count != 2 || summary.Losses[0].ID != "far" {
		t.Errorf("%+v", summary)
	}
	if got := d.due(); got != "gone-started playing-started over-started over-ended far-started gone-presumed far-presumed gone-ended" {
		t.Error(got)
	}
}

func TestAnExitThatTheAgentMissedIsTheEnding(t *testing.T) {
	d := newDB(t, Limits{})
	presumed := func(r *matches.Record) { r.Ending.Presumed, r.Ending.Time = true, noon }
	exit := func(id string, code int32) {
		d.must(d.PutExit(t.Context(), search.Exit{Node: "n", Pod: "pod-" + id, Time: noon.Add(-5 * time.Minute), Code: code}))
	}
	d.put(match("late", 9, reasons.PodDeleted, presumed), match("reported", 5, reasons.SDKShutdown), match("early", 9, ""))
	exit("late", 3)
	exit("reported", 0)
	exit("early", 0)
	exit("early", 0)
	d.put(match("early", 9, reasons.PodDeleted, presumed), match("late", 9, reasons.PodDeleted, presumed))
	for id, want := range map[string]reasons.Reason{"late": reasons.Crashed, "early": reasons.Exited, "reported": reasons.SDKShutdown} {
		if got := d.get(id).Ending; got.Reason != want || got.Presumed || got.Lost != (id == "late") {
			t.Errorf("%s: %+v", id, got)
		}
	}
}

func TestOnlyTheExitOfAMatchsOwnProcessEndsIt(t *testing.T) {
	d := newDB(t, Limits{})
	exit := func(id string, began, ended time.Duration, code int32) {
		d.must(d.PutExit(t.Context(), search.Exit{Node: "n", Pod: "pod-" + id, Started: noon.Add(-began * time.Second), Time: noon.Add(-ended * time.Second), Code: code}))
	}
	presumed := func(r *matches.Record) { r.Ending.Presumed = true }
	exit("twice", 900, 700, 0)
	exit("twice", 690, 590, 1)
	exit("twice", 588, 580, 0)
	d.put(match("twice", 10, reasons.PodDeleted, presumed), match("swapped", 10, reasons.PodDeleted, presumed))
	exit("swapped", 588, 580, 0)
	exit("swapped", 690, 590, 1)
	d.put(match("silent", 10, reasons.HealthFailed), match("stopped", 10, reasons.HealthFailed))
	exit("silent", 690, 545, 0)
	exit("stopped", 690, 540, 0)
	d.put(match("silent", 10, reasons.HealthFailed))
	for id, want := range map[string]reasons.Reason{"twice": reasons.Crashed, "swapped": reasons.Crashed, "silent": reasons.Exited, "stopped": reasons.HealthFailed} {
		if got := d.get(id).Ending; got.Reason != want {
			t.Errorf("%s: %+v", id, got)
		}
	}
}

func (d *db) due() string {
	due, err := d.Due(d.Context(), 100)
	d.must(err)
	var ids []string
	for _, e := range due {
		ids = append(ids, e.ID)
	}
	return strings.Join(ids, " ")
}

func TestEventsWaitWithinBounds(t *testing.T) {
	d := newDB(t, Limits{MaxEvents: 3})
	d.put(match("old", 2000, reasons.Exited), match("failure", 1, reasons.Crashed, func(r *matches.Record) { r.Kind = matches.KindFailure }))
	d.put(match("a", 2, reasons.Exited), match("b", 1, reasons.Exited))
	due, err := d.Due(t.Context(), 2)
	d.must(errors.Join(err, d.Settle(t.Context(), due[:1], due[1:])))
	if got := d.due(); got != "b-ended" || d.total("events") != 2 || d.total("dropped events") != 1 {
		t.Errorf("%s is due, of %d", got, d.total("events"))
	}
	if d.time = noon.Add(time.Second); d.due() != "b-ended b-started" {
		t.Error(d.due())
	}
	d.time = noon.Add(EventAge + time.Second)
	if d.must(d.Trim(t.Context())); d.due() != "" || d.total("dropped events") != 3 {
		t.Error(d.due())
	}
}

func TestRetention(t *testing.T) {
	d := newDB(t, Limits{MaxAge: time.Hour})
	d.put(match("a", 10, reasons.Exited), match("b", 20, reasons.Exited), match("c", 50, reasons.Exited), match("too-old", 70, reasons.Exited), match("open", 999, ""))
	d.time = noon.Add(20 * time.Minute)
	d.must(d.Trim(t.Context()))
	d.finds(search.Query{}, "a b open")
	d.limits.MaxBytes = d.total("bytes") - 1
	d.must(d.Trim(t.Context()))
	d.finds(search.Query{}, "a open")
	d.limits.MaxBytes = 1
	d.put(match("open", 999, reasons.Exited, func(r *matches.Record) { r.Ending.Time = noon }))
	d.must(d.Trim(t.Context()))
	var left int
	d.must(d.db.QueryRow(`SELECT (SELECT COUNT(*) FROM berth_terms) + (SELECT COUNT(*) FROM berth_details)`).Scan(&left))
	if left != 0 || d.total("bytes") != 0 || d.total("records") != 0 {
		t.Errorf("%d rows and %d bytes are left", left, d.total("bytes"))
	}
}

func TestTwoProcessesShareAStore(t *testing.T) {
	d := newDB(t, Limits{MaxEvents: 1000})
	var group sync.WaitGroup
	for _, s := range []*Store{d.Store, d.another()} {
		group.Go(func() {
			for i := range 20 {
				if _, err := s.Put(t.Context(), batch(match(fmt.Sprint("m", i), i, reasons.Exited))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if group.Wait(); d.total("records") != 20 || d.total("events") != 40 {
		t.Errorf("%d records and %d events", d.total("records"), d.total("events"))
	}
}

func TestMigrations(t *testing.T) {
	d := newDB(t, Limits{})
	d.put(match("a", 1, reasons.Exited))
	const add = `ALTER TABLE berth_records ADD COLUMN region TEXT NOT NULL DEFAULT ''`
	if err := d.migrate(t.Context(), append(migrations[:len(migrations):len(migrations)], add, "nonsense")); err == nil {
		t.Fatal("a step that fails is passed over")
	}
	d.Store = d.another() // nothing of that has stayed
	for range 2 {
		d.must(d.migrate(t.Context(), append(migrations[:len(migrations):len(migrations)], add)))
	}
	d.finds(search.Query{Selector: "match=a"}, "a")
	if _, err := d.open(); err == nil || !strings.Contains(err.Error(), "upgrade Berth again") {
		t.Errorf("a later schema was opened: %v", err)
	}
}

// The rows are as the first schema's code wrote them. They must never be edited.
func TestTheFirstSchemaOpensWhole(t *testing.T) {
	if os.Getenv("BERTH_TEST_POSTGRES") != "" {
		return // the dump is in SQLite's dialect
	}
	dump, err := os.ReadFile("testdata/schema1.sql")
	file := filepath.Join(t.TempDir(), "old.db")
	d := &db{TB: t, time: noon, open: func() (*Store, error) { return OpenSQLite(t.Context(), file, Limits{MaxAge: time.Hour}) }}
	d.must(err)
	old, err := sql.Open("sqlite", file)
	d.must(err)
	_, err = old.Exec(string(dump))
	d.must(errors.Join(err, old.Close()))
	d.Store = d.another()
	d.finds(search.Query{Selector: "match=a", Address: "192.0.2.1:7000", Set: "arena", Server: "arena-0", Namespaces: []string{"red"}, Lost: true}, "a")
	if got := d.get("a"); !reflect.DeepEqual(got, match("a", 5, reasons.Crashed)) || d.due() != "a-started a-ended" {
		t.Errorf("%+v, with events %s", got, d.due())
	}
}

func TestEndingManyMatchesKeepsItsProgressWhenTheCallerLeaves(t *testing.T) {
	d := newDB(t, Limits{})
	var open []matches.Record
	for i := range 120 {
		open = append(open, match(fmt.Sprint("m", i), 5, ""))
	}
	d.put(open...)
	lost := func() int {
		found, err := d.Find(t.Context(), search.Query{Lost: true, Limit: search.MaxLimit})
		d.must(err)
		return len(found.Records)
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	d.now = func() time.Time {
		if lost() > 0 {
			leave()
		}
		return noon
	}
	if err := d.KeepNodes(ctx, nil); err == nil || lost() == 0 || lost() == len(open) {
		t.Fatalf("the first transaction ended %d: %v", lost(), err)
	}
	if d.must(d.KeepNodes(t.Context(), nil)); lost() != len(open) {
		t.Errorf("%d have ended", lost())
	}
}

func TestAnEndingThatComesLateIsStillAnnounced(t *testing.T) {
	d := newDB(t, Limits{MaxEvents: 10})
	d.put(match("a", 2, ""))
	d.time = noon.Add(2 * EventAge)
	if d.put(match("a", 2, reasons.Exited)); d.due() != "a-started a-ended" {
		t.Error(d.due())
	}
}

// Without its cursor a node is read from the start, and tells of all its old losses again.
func TestAnIdleNodeKeepsItsCursor(t *testing.T) {
	d := newDB(t, Limits{MaxAge: time.Hour})
	d.send(search.Batch{Node: "n", Cursor: "1"})
	d.send(search.Batch{Node: "gone", Cursor: "1"})
	for range 8 {
		d.time = d.time.Add(10 * time.Minute)
		d.must(d.Trim(t.Context()))
		if d.send(search.Batch{Node: "n", After: "1", Cursor: "1"}) != "1" {
			t.Fatalf("the cursor is gone after %s", d.time.Sub(noon))
		}
	}
	if d.send(search.Batch{Node: "gone"}) != "" {
		t.Error("a node that has left keeps its cursor")
	}
}

func TestACoordinatorsRecordOnlyFillsAGap(t *testing.T) {
	d := newDB(t, Limits{MaxEvents: 10})
	whole := func(r *matches.Record) { r.Image = "game" }
	d.put(match("open", 5, "", whole), match("over", 5, reasons.Unreported, presume))
	d.must(d.PutMissing(t.Context(), []matches.Record{match("open", 5, ""), match("over", 5, ""), match("new", 5, ""), match("bad\x00", 5, "")}))
	if d.get("open").Image == "" || d.get("over").Ending == nil || d.get("new").Ending != nil || d.total("records") != 3 {
		t.Errorf("the store has %+v and %+v among %d", d.get("open"), d.get("over"), d.total("records"))
	}
	d.put(match("new", 5, reasons.Exited, whole))
	if got, want := d.due(), "open-started over-started over-presumed new-started new-ended"; d.get("new").Image == "" || got != want {
		t.Errorf("the node's record became %+v, and the events are %q", d.get("new"), got)
	}
}
