package core

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func fileSpec(token string) *agentpb.RunSpec {
	return &agentpb.RunSpec{
		Run: token, Namespace: "games", Name: "arena-" + token, Container: "game", StatusFile: true,
		Ports: []*agentpb.Port{{Name: "game", Udp: true, Count: 1, Range: "default"}}, Lists: map[string]*agentpb.List{"players": {Capacity: 4}},
	}
}

// startFile makes Ready servers with sdk: File.
func (w *world) startFile(tokens ...string) {
	for _, token := range tokens {
		leased := w.Lease([]*agentpb.LeaseRequest_Item{{Spec: fileSpec(token), Directives: &agentpb.Directives{}}}).GetResults()[0]
		if got := w.file(token); got.Address != "10.0.0.1" || len(got.Ports) != 1 {
			w.t.Fatalf("before its pod exists, the file has %+v", got)
		}
		w.truth[token] = runningPod(leased.GetServer(), time.Now())
		w.SetPod(w.truth[token])
	}
	w.AskKubelet(w.t.Context())
}

func (w *world) folder(token string) string { return filepath.Join(w.path+"-status", token) }

func (w *world) file(token string) (file v1alpha1.StatusFile) {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.folder(token), statusfile.Name))
	w.check(err)
	w.check(json.Unmarshal(data, &file))
	return file
}

// wantFile compares the state and the label "map".
func (w *world) wantFile(token, want string) {
	w.t.Helper()
	file := w.file(token)
	if got := strings.TrimSpace(string(file.State) + " " + file.Metadata.Labels["map"]); got != want {
		w.t.Fatalf("the file of %s has %+v, want %s", token, file, want)
	}
}

// play allocates with the label "map", and returns the run that it gets.
func (w *world) play(candidate, name string, again bool) string {
	w.t.Helper()
	reply, err := w.Allocate(w.t.Context(), &agentpb.AllocateRequest{
		Attempt: name, Namespace: "games", Run: candidate, Labels: map[string]string{"map": name}, Selector: &agentpb.Selector{Allocated: again},
	})
	w.check(err)
	return reply.GetServer().GetSpec().GetRun()
}

// block makes each write of a run's file fail.
func (w *world) block(token string) (unblock func()) {
	w.check(os.MkdirAll(w.folder(token)+".next/obstacle", 0o700))
	return func() { w.check(os.RemoveAll(w.folder(token) + ".next")) }
}

func (w *world) releaseMatch(token, id string) {
	_, err := w.Direct(token, &agentpb.Directives{Release: id})
	w.check(err)
}

func TestTheFileFollowsTheMatch(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	w := newWorld(t, 2)
	w.startFile("a")
	w.wantFile("a", "Ready")
	w.play("a", "dust", false)
	w.wantFile("a", "Allocated dust")
	if got := w.file("a").Metadata.Annotations[v1alpha1.AnnotationAllocationID]; got != "dust" {
		t.Errorf("the allocation's id is %q", got)
	}
	for path, want := range map[string]os.FileMode{"..": 0o711, ".": 0o755, statusfile.Name: 0o644} {
		if info, err := os.Stat(filepath.Join(w.folder("a"), path)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	w.releaseMatch("a", "dust")
	if file := w.file("a"); file.State != v1alpha1.Ready || len(file.Metadata.Labels)+len(file.Metadata.Annotations) > 0 {
		t.Errorf("after a release: %+v", file)
	}

	// The agent ends between the journal and the file.
	before := statusfile.Dir(w.path + "-status").Read("a")
	w.play("a", "mirage", false)
	w.check(os.WriteFile(filepath.Join(w.folder("a"), statusfile.Name), before, 0o644))
	w.restart()
	w.wantFile("a", "Allocated mirage")
	w.connect()

	w.dead["game-a"] = true
	w.tick()
	w.wantFile("a", "Starting")
	w.DropPod(w.truth["a"])
	if left, _ := os.ReadDir(w.path + "-status"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAReaderNeverSeesHalfAFile(t *testing.T) {
	w := newWorld(t, 1)
	w.startFile("a")
	var done atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for more := true; more; more = !done.Load() {
			if data := statusfile.Dir(w.path + "-status").Read("a"); !json.Valid(data) {
				t.Errorf("read %q", data)
				return
			}
		}
	})
	defer reader.Wait()
	defer done.Store(true)
	for i := range 200 {
		w.play("a", fmt.Sprint("m", i), i > 0)
		w.wantFile("a", fmt.Sprint("Allocated m", i))
	}
}

func TestNoAllocationWithoutItsFile(t *testing.T) {
	w := newWorld(t, 2)
	w.startFile("a", "b")
	unblock := w.block("a")
	if got := w.play("a", "dust", false); got != "b" {
		t.Fatalf("got %q, want the server whose file can be written", got)
	}
	if w.tick(); w.play("a", "mirage", false) != "" || w.server("a").InUse() || w.server("a").WithheldFor() != reasons.StatusFileUnwritten {
		t.Fatalf("with a file that cannot be written: %v", w.server("a"))
	}
	unblock()
	if w.tick(); !w.server("a").Idle() || w.play("a", "nuke", false) != "a" {
		t.Fatalf("once it can: %v", w.server("a"))
	}

	// A server whose file still shows the last match goes to nobody.
	unblock = w.block("a")
	if w.releaseMatch("a", "nuke"); w.play("a", "train", false) != "" {
		t.Fatal("it was handed out")
	}
	unblock()
	w.tick()
	w.wantFile("a", "Ready")
}

func TestALostFileEndsNoMatch(t *testing.T) {
	for _, withJournal := range []bool{false, true} {
		w := newWorld(t, 2)
		w.startFile("a", "b")
		w.play("a", "dust", false)
		w.check(os.RemoveAll(w.path + "-status"))
		if withJournal {
			time.Sleep(time.Millisecond)
			w.loseJournal()
			w.connect()
			w.releaseMatch("b", w.server("b").AllocationID())
		}
		// A restart of a container can make the folder again, which the others do not see.
		w.check(os.MkdirAll(w.folder("b"), 0o755))
		if w.play("b", "mirage", false) != "" || w.play("a", "nuke", true) != "" {
			t.Error("a server was handed out whose game cannot be told")
		}
		w.audit()
		if a, b := w.server("a"), w.server("b"); a.Phase() != v1alpha1.Allocated || a.GetWithheld() == "" || b.Cause().Reason != reasons.StatusFileLost {
			t.Errorf("with the journal %v: the match is %v, and the idle server %v", withJournal, a, b)
		}
	}
}

func TestTheFileOutlastsALostJournal(t *testing.T) {
	w := newWorld(t, 1)
	w.startFile("a")
	w.play("a", "dust", false)
	time.Sleep(time.Millisecond)
	w.loseJournal()
	w.connect()
	_, err := w.Direct("a", &agentpb.Directives{WindDown: &agentpb.WindDown{Reason: "Update"}, Remembered: &agentpb.Remembered{Labels: map[string]string{"map": "earlier"}}})
	w.check(err)
	if w.wantFile("a", "Allocated dust"); w.file("a").WindDown == nil {
		t.Error("the game is not asked to wind down")
	}
}

func TestOnlyOldFoldersOfUnknownRunsArePruned(t *testing.T) {
	w := newWorld(t, 1)
	w.startFile("a")
	for name, age := range map[string]time.Duration{"a": time.Hour, "gone": time.Hour, "coming": time.Second} {
		w.check(os.MkdirAll(w.folder(name), 0o755))
		w.check(os.Chtimes(w.folder(name), time.Time{}, time.Now().Add(-age)))
	}
	w.audit()
	if left, _ := os.ReadDir(w.path + "-status"); len(left) != 2 || left[0].Name() != "a" || left[1].Name() != "coming" {
		t.Errorf("left: %v", left)
	}
}
