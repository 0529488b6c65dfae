package recorder

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/api/impl/agentpb"
)

// loseLast kills the agent with its journal, before it has written a record of what happens in last. It returns the
// reminder of a coordinator that saw it all.
func (w *world) loseLast(last func(), meanwhile ...func()) (remind func()) {
	w.records()
	written := filepath.Join(w.TempDir(), "written")
	w.must(os.CopyFS(written, os.DirFS(w.cfg.Dir)))
	last()
	seen := w.core.Inspect().GetServers()[0]
	w.restart(append(meanwhile, w.loseJournal, w.loseRecords, func() { w.must(os.Rename(written, w.cfg.Dir)) })...)
	time.Sleep(time.Minute)
	return func() { w.must(w.recorder.Remind(w.Context(), seen)) }
}

func TestAReminderMakesUpForWhatWasNeverWritten(t *testing.T) {
	ready := func(w *world) { w.must(core.Games{Core: w.core}.Ready(w.spec.GetRun())) }
	later := func(w *world, change func(*corev1.Pod)) func() {
		return func() { time.Sleep(3 * time.Second); w.edit(change) }
	}
	// The GameServer shows no match.
	lose := func(w *world, meanwhile ...func()) func() {
		remind := w.loseLast(func() { w.allocate("a") }, meanwhile...)
		if w.pod != nil {
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{}})
		}
		return remind
	}
	for name, c := range map[string]struct {
		script func(w *world)
		want   string
	}{
		"going on":            {func(w *world) { lose(w)(); w.restart() }, "a going on"},
		"from both replicas":  {func(w *world) { remind := lose(w); remind(); remind(); ready(w); remind() }, "a ReadyAgain by Game"},
		"and then a crash":    {func(w *world) { lose(w)(); w.becomes(exits(3)) }, "a Crashed by Game, lost"},
		"before directives":   {func(w *world) { w.loseLast(func() { w.allocate("a") })(); w.becomes(exits(0)) }, "a Exited by Game"},
		"after Ready":         {func(w *world) { remind := lose(w); ready(w); remind() }, "a ReadyAgain by Game"},
		"after an exit":       {func(w *world) { remind := lose(w); w.becomes(exits(0)); remind() }, "a Exited by Game"},
		"after a restart":     {func(w *world) { lose(w, later(w, restarts(1)))() }, "a Crashed by Game, lost"},
		"after its pod":       {func(w *world) { lose(w, func() { w.pod = nil })() }, "a Unreported by Node"},
		"during the next one": {func(w *world) { remind := lose(w); ready(w); w.allocate("b"); remind() }, "a Unreported by Node; b going on"},
		"after the next one": {func(w *world) {
			remind := lose(w)
			ready(w)
			w.allocate("b")
			ready(w)
			remind()
		}, "a Unreported by Node; b ReadyAgain by Game"},
		"of a match that was written": {func(w *world) { w.allocate("a"); w.loseLast(func() {})(); w.becomes(exits(0)) }, "a Exited by Game"},
		"of an ending": {func(w *world) {
			id := w.allocate("a")
			w.loseLast(func() { w.direct(&agentpb.Directives{Release: id}) })()
		}, "a Released by User"},
		"of an ending and the next match": {func(w *world) {
			w.allocate("a")
			w.loseLast(func() { ready(w); w.allocate("b") })()
			w.becomes(exits(0))
		}, "a ReadyAgain by Game; b Exited by Game"},
		"of an ending, on a server that had restarted": {func(w *world) {
			time.Sleep(2 * time.Second)
			w.becomes(restarts(1))
			time.Sleep(2 * time.Second)
			ready(w)
			w.allocate("a")
			w.loseLast(func() { ready(w) })()
		}, "failure ContainerRestarted by Game; a ReadyAgain by Game"},
		"of an ending before a crash": {func(w *world) {
			w.allocate("a")
			w.loseLast(func() { ready(w) }, later(w, exits(3)))()
		}, "a ReadyAgain by Game"},
		"of the next match, which crashed": {func(w *world) {
			w.allocate("a")
			w.loseLast(func() { ready(w); w.allocate("b") }, later(w, exits(3)))()
		}, "a ReadyAgain by Game; b Crashed by Game, lost"},
		"of the next match, which crashed and restarted": {func(w *world) {
			w.allocate("a")
			w.loseLast(func() { ready(w); w.allocate("b") }, later(w, restarts(3)))()
		}, "a ReadyAgain by Game; b Crashed by Game, lost"},
		"of a release that came after a crash": {func(w *world) {
			id := w.allocate("a")
			w.loseLast(func() { w.edit(exits(3)); time.Sleep(2 * time.Second); w.direct(&agentpb.Directives{Release: id}) })()
		}, "a Crashed by Game, lost"},
		"of what this agent has seen itself": {func(w *world) {
			lose(w)()
			ready(w)
			w.direct(&agentpb.Directives{Release: w.allocate("b")})
			w.must(w.recorder.Remind(w.Context(), w.core.Inspect().GetServers()[0]))
		}, "a ReadyAgain by Game; b Released by User"},
		"after a crash and directives": {func(w *world) {
			remind := lose(w, later(w, exits(3)))
			time.Sleep(time.Second)
			remind()
			w.core.DropPod(w.pod)
		}, "a Crashed by Game, lost"},
		"from a replica that is behind the other": {func(w *world) {
			w.allocate("a")
			stale := w.core.Inspect().GetServers()[0]
			remind := w.loseLast(func() { ready(w) })
			w.must(w.recorder.Remind(w.Context(), stale))
			remind()
		}, "a ReadyAgain by Game"},
		"from a replica that is behind the GameServer": {func(w *world) {
			w.allocate("a")
			time.Sleep(1100 * time.Millisecond)
			ready(w)
			seen, at := w.core.Inspect().GetServers()[0], time.Now().Truncate(time.Second).UnixNano()
			w.loseLast(func() {})
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: "B", AllocatedAt: at, Labels: map[string]string{"match": "b"}}})
			w.must(w.recorder.Remind(w.Context(), seen))
		}, "a ReadyAgain by Game; b going on"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				c.script(w)
				w.wantRecords(c.want)
			})
		})
	}
}

func TestARemindedMatchHasItsOwnLogAndNoOmittedAnnotation(t *testing.T) {
	play(t, func(w *world) {
		first := w.allocate("a")
		w.say("one")
		w.direct(&agentpb.Directives{Release: first})
		w.loseLast(func() { w.allocate("b"); w.say("two") }, func() { time.Sleep(time.Second); w.edit(restarts(1)) })()
		all := w.records()
		if r := all[len(all)-1]; len(all) != 2 || r.Log.Text != "two\n" || r.Annotations["map"] != "dunes" || r.Annotations["pin"] != "" || len(r.Ports) != 1 {
			w.Errorf("the last of %d records is %+v, with the log %+v", len(all), r, r.Log)
		}
	})
}

func TestAReminderEndsAMatchThatSpansTwoLostJournals(t *testing.T) {
	play(t, func(w *world) {
		id := w.allocate("a")
		at := w.core.Inspect().GetServers()[0].GetAllocation().GetAt()
		time.Sleep(5 * time.Second)
		w.loseLast(func() {})
		w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": "a"}}})
		time.Sleep(5 * time.Second)
		remind := w.loseLast(func() { w.must(core.Games{Core: w.core}.Ready(w.spec.GetRun())) }, func() {
			time.Sleep(3 * time.Second)
			w.edit(exits(3))
		})
		remind()
		w.wantRecords("a ReadyAgain by Game")
	})
}
