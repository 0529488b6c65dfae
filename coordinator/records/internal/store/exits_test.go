package store

import (
	"fmt"
	"testing"
	"time"

	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

func presume(r *matches.Record) { r.Ending.Presumed = true }

// crash is that of a process which ran between two times, given in seconds before noon.
func (d *db) crash(pod string, began, ended time.Duration) {
	d.Helper()
	d.must(d.PutExit(d.Context(), search.Exit{Node: "n", Pod: pod, Started: noon.Add(-began * time.Second), Time: noon.Add(-ended * time.Second), Code: 1}))
}

func TestAnExitEndsOnlyTheMatchThatItFellIn(t *testing.T) {
	d := newDB(t, Limits{})
	d.crash("pod-over", 900, 100)
	d.put(match("over", 10, reasons.Unreported, presume))

	d.put(match("first", 10, reasons.Unreported, presume), match("next", 5, reasons.ReadyAgain, func(r *matches.Record) { r.Pod = "pod-first" }))
	d.crash("pod-first", 900, 570)

	// The process before the match's own exited earlier in the same second.
	d.crash("pod-hung", 900, 600)
	d.put(match("hung", 10, reasons.HealthFailed, func(r *matches.Record) { r.Started = r.Started.Add(900 * time.Millisecond) }))

	for id, want := range map[string]reasons.Reason{"over": reasons.Unreported, "first": reasons.Crashed, "next": reasons.ReadyAgain, "hung": reasons.HealthFailed} {
		if got := d.get(id).Ending; got.Reason != want {
			t.Errorf("%s: %+v, want %s", id, got, want)
		}
	}
}

func TestExitsAreBoundedBySizeAndAge(t *testing.T) {
	d := newDB(t, Limits{MaxAge: time.Hour, MaxBytes: 16_000})
	kept := func(want string) {
		t.Helper()
		d.must(d.Trim(t.Context()))
		var n, oldest int64
		d.must(d.db.QueryRow(`SELECT COUNT(*), COALESCE(MIN(at), $1) FROM berth_exits`, noon.UnixNano()).Scan(&n, &oldest))
		if got := fmt.Sprint(n, d.total("exits"), noon.Sub(time.Unix(0, oldest))); got != want {
			t.Errorf("the rows, their total and the oldest's age are %s, want %s", got, want)
		}
	}
	for i := range time.Duration(600) {
		d.crash("pod", 900, 1+i)
	}
	d.crash("pod", 900, 1)
	kept("10 10 10s")
	d.time = noon.Add(2 * time.Hour)
	kept("0 0 0s")
}

func TestTheExitsOfTheFirstSchemaAreKept(t *testing.T) {
	d := newDB(t, Limits{})
	for _, table := range []string{"schema", "records", "details", "terms", "cursors", "events", "exits", "totals", "drops"} {
		_, err := d.db.Exec("DROP TABLE berth_" + table)
		d.must(err)
	}
	d.must(d.migrate(t.Context(), migrations[:1]))
	_, err := d.db.Exec(`INSERT INTO berth_exits VALUES ('pod-a', $1, 3)`, noon.Add(-570*time.Second).UnixNano())
	d.must(err)
	d.Store = d.another()
	d.crash("pod-a", 560, 550) // the first schema had one row for each pod
	d.put(match("a", 10, reasons.PodDeleted, presume))
	if got := d.get("a").Ending; got.Reason != reasons.Crashed || !got.Time.Equal(noon.Add(-570*time.Second)) || d.total("exits") != 2 {
		t.Errorf("%+v, with %d exits", got, d.total("exits"))
	}
}

func TestAMatchThatItsNodeForgotEndsWhereTheNextBegins(t *testing.T) {
	d := newDB(t, Limits{})
	pod := func(r *matches.Record) { r.Pod = "p" }
	d.must(d.PutMissing(t.Context(), []matches.Record{match("a", 60, "", pod)}))
	d.crash("p", 7200, 240)
	b := batch(match("b", 30, reasons.ReadyAgain, pod), match("c", 5, "", pod))
	b.Complete, b.Playing = true, []string{"p"}
	d.send(b)
	if e := d.get("a").Ending; e == nil || !e.Presumed || !e.Time.Equal(d.get("b").Started) || d.get("c").Ending != nil {
		t.Errorf("a ended %+v, and c %+v", e, d.get("c").Ending)
	}
}

func TestANodeCanMoveAnEndingOnlyToAnEarlierOne(t *testing.T) {
	d := newDB(t, Limits{})
	by := func(shift time.Duration) func(*matches.Record) {
		return func(r *matches.Record) { r.Ending.Time = r.Ending.Time.Add(shift) }
	}
	d.put(match("a", 5, reasons.Crashed), match("a", 5, reasons.ReadyAgain, by(-time.Second)))
	d.put(match("a", 5, reasons.Exited, by(time.Second)), match("a", 5, reasons.Unreported, presume, by(-time.Minute)))
	d.crash("pod-a", 900, 242) // cut to the second, and so seemingly before that ending
	d.put(match("a", 5, reasons.Unreported, presume))
	if got := d.get("a").Ending; got.Reason != reasons.ReadyAgain {
		t.Errorf("got %+v", got)
	}
}
