package recorder

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

// A world is the real core and recorder on real files, with one server.
type world struct {
	*testing.T
	node *fakenode.Node
	cfg  Config
	spec *agentpb.RunSpec
	pod  *corev1.Pod

	core       *core.Core
	recorder   *Recorder
	stop       func()
	generation int64
}

func (w *world) must(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func play(t *testing.T, script func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			T: t, node: fakenode.New("n", netip.MustParseAddr(agenttest.Address), t.TempDir(), 10, slog.New(slog.DiscardHandler)), spec: agenttest.Spec("s"),
			cfg: Config{Dir: t.TempDir(), PodLogs: t.TempDir(), MaxBytes: 1 << 20, MaxAge: time.Hour, Omit: []string{"secret/*", "pin"}},
		}
		w.start()
		defer func() { w.stop() }()
		w.spec = w.core.Lease([]*agentpb.LeaseRequest_Item{{Spec: w.spec, Directives: &agentpb.Directives{}}}).GetResults()[0].GetServer().GetSpec()
		w.pod = w.node.RunPod(w.spec)
		w.pod.CreationTimestamp = metav1.Now()
		w.pod.Status.ContainerStatuses[0].ContainerID = "first"
		w.core.AskKubelet(t.Context())
		w.core.SetPod(w.pod)
		script(w)
	})
}

// playEachLoss plays a script whose restart loses the journal, and again with the records lost too.
func playEachLoss(t *testing.T, script func(w *world, lose func())) {
	t.Run("lost journal", func(t *testing.T) {
		play(t, func(w *world) { script(w, func() { w.restart(w.loseJournal) }) })
	})
	t.Run("lost both", func(t *testing.T) {
		play(t, func(w *world) { script(w, func() { w.restart(w.loseJournal, w.loseRecords) }) })
	})
}

func (w *world) start() {
	time.Sleep(2 * time.Second)
	r, err := New(w.cfg, prometheus.NewRegistry(), w.node.Log)
	w.must(err)
	var pods []*corev1.Pod
	if w.pod != nil {
		pods = append(pods, w.pod)
	}
	c, book, err := w.node.OpenCore(w.Context(), pods, r.Changed)
	w.must(err)
	stop := agenttest.Go(w, func(ctx context.Context) error { r.Run(ctx, c.Knows); return nil })
	w.core, w.recorder, w.stop = c, r, func() { stop(); w.must(book.Close()) }
}

// restart does things behind the agent's back.
func (w *world) restart(meanwhile ...func()) {
	w.stop()
	for _, do := range meanwhile {
		do()
	}
	w.start()
}

func (w *world) loseJournal() { w.must(os.Remove(w.node.JournalPath())) }
func (w *world) loseRecords() { w.must(os.RemoveAll(w.cfg.Dir)) }

func (w *world) allocate(label string) string {
	time.Sleep(time.Second)
	reply, err := w.core.Allocate(w.Context(), &agentpb.AllocateRequest{
		Attempt: rand.Text(), Namespace: "default", Selector: &agentpb.Selector{}, Labels: map[string]string{"match": label},
		Annotations: map[string]string{"map": "dunes", "secret/token": "t", "pin": "1"}, Lists: map[string]*agentpb.ListAction{"players": {Add: []string{label}}},
	})
	if w.must(err); reply.GetRefusal() != nil {
		w.Fatal(reply)
	}
	return reply.GetServer().AllocationID()
}

// loseAllOf begins a match that only its GameServer remembers, and waits until the game's calls are no longer held back.
func (w *world) loseAllOf(label string, meanwhile ...func()) (recall func()) {
	id, at := w.allocate(label), time.Now().UnixNano()
	w.restart(append(meanwhile, w.loseJournal, w.loseRecords)...)
	time.Sleep(time.Minute)
	return func() {
		w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": label}}})
	}
}

// recallReleased tells the agent of a match that began a minute ago, and that its GameServer has released.
func (w *world) recallReleased(id, label string) {
	at := time.Now().Add(-time.Minute).UnixNano()
	w.direct(&agentpb.Directives{Release: id, Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": label}}})
}

func (w *world) direct(d *agentpb.Directives) {
	w.generation++
	d.Generation = w.generation
	_, err := w.core.Direct(w.spec.GetRun(), d)
	w.must(err)
}

func (w *world) edit(do func(*corev1.Pod)) {
	w.pod = w.pod.DeepCopy()
	do(w.pod)
}

func (w *world) becomes(do func(*corev1.Pod)) { w.edit(do); w.core.SetPod(w.pod) }

func exits(code int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.Now()}}
	}
}

func restarts(code int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		game := &pod.Status.ContainerStatuses[0]
		pod.Spec.RestartPolicy, game.ContainerID, game.RestartCount = corev1.RestartPolicyAlways, "second", 1
		game.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.Now(), ContainerID: "first"}
		game.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
	}
}

// exitsAgain ends the process that restarts began.
func exitsAgain(pod *corev1.Pod) {
	game := &pod.Status.ContainerStatuses[0]
	game.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: game.State.Running.StartedAt, FinishedAt: metav1.Now(), ContainerID: "second"}}
}

func deleted(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }

func (w *world) logDir() string {
	return filepath.Join(w.cfg.PodLogs, fmt.Sprintf("default_s_%s", w.pod.UID), w.spec.GetContainer())
}

func (w *world) say(text string) {
	time.Sleep(time.Millisecond)
	w.must(os.MkdirAll(w.logDir(), 0o700))
	file, err := os.OpenFile(filepath.Join(w.logDir(), "0.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	w.must(err)
	_, err = fmt.Fprintln(file, time.Now().Format(time.RFC3339Nano), "stdout F", text)
	w.must(err)
	w.must(file.Close())
	time.Sleep(time.Millisecond)
}

// records waits out the recorder's timers, and returns the records by their start.
func (w *world) records() (all []matches.Record) {
	time.Sleep(5 * time.Second)
	page, err := w.recorder.Read(w.Context(), "")
	w.must(err)
	for _, raw := range page.GetRecords() {
		all = append(all, matches.Record{})
		w.must(json.Unmarshal(raw, &all[len(all)-1]))
	}
	slices.SortFunc(all, func(a, b matches.Record) int { return a.Started.Compare(b.Started) })
	return all
}

func (w *world) wantRecords(want string) {
	w.Helper()
	var got []string
	for _, r := range w.records() {
		text := r.Labels["match"]
		if r.Kind == matches.KindFailure {
			text = "failure"
		}
		if e := r.Ending; e == nil {
			text += " going on"
		} else if text += fmt.Sprintf(" %s by %s", e.Reason, e.By); e.Lost {
			text += ", lost"
		}
		got = append(got, text)
	}
	if strings.Join(got, "; ") != want {
		w.Errorf("got %q, want %q", got, want)
	}
}

func TestEachMatchHasOneRecordWithItsEnding(t *testing.T) {
	ready := func(w *world) { w.must(core.Games{Core: w.core}.Ready(w.spec.GetRun())) }
	for name, c := range map[string]struct {
		script func(w *world)
		want   string
	}{
		"idle":     {func(*world) {}, ""},
		"going on": {func(w *world) { w.allocate("a"); w.restart() }, "a going on"},
		"exit":     {func(w *world) { w.allocate("a"); w.becomes(exits(0)); w.restart() }, "a Exited by Game"},
		"crash":    {func(w *world) { w.allocate("a"); w.becomes(exits(3)); w.core.DropPod(w.pod) }, "a Crashed by Game, lost"},
		"reuse":    {func(w *world) { w.allocate("a"); ready(w); w.allocate("b") }, "a ReadyAgain by Game; b going on"},
		"release":  {func(w *world) { w.direct(&agentpb.Directives{Release: w.allocate("a")}) }, "a Released by User"},
		"abandon": {func(w *world) {
			w.must(w.core.Abandon(w.allocate("a")))
			_, err := w.core.Retire(&agentpb.RetireRequest{Run: agentpb.RunOf(w.pod.Annotations).GetRun(), Reason: "AllocationAbandoned"})
			w.must(err)
			w.becomes(deleted)
		}, "a AllocationAbandoned by Berth"},
		"deletion": {func(w *world) { w.allocate("a"); w.becomes(deleted) }, "a PodDeleted by User, lost"},
		"kill":     {func(w *world) { w.allocate("a"); w.direct(&agentpb.Directives{OpsState: "Kill"}); w.becomes(deleted) }, "a Killed by User"},
		"deletion by a backend": {func(w *world) {
			w.allocate("a")
			w.becomes(func(pod *corev1.Pod) { deleted(pod); pod.Annotations["berth.dev/killed"] = "true" })
		}, "a Killed by User"},
		"preemption": {func(w *world) {
			w.allocate("a")
			w.becomes(func(pod *corev1.Pod) {
				deleted(pod)
				pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: "True", Reason: "PreemptionByScheduler"})
			})
		}, "a PodDeleted by Kubernetes, lost"},
		"crash and restart": {func(w *world) { w.allocate("a"); time.Sleep(time.Minute); w.becomes(restarts(1)) }, "a Crashed by Game, lost"},
		"exit and restart":  {func(w *world) { w.allocate("a"); time.Sleep(time.Minute); w.becomes(restarts(0)) }, "a Exited by Game"},
		"opsState": {func(w *world) {
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
			w.restart()
			w.direct(&agentpb.Directives{})
		}, " Released by User"},
		"reservation": {func(w *world) { w.must(core.Games{Core: w.core}.Reserve(w.spec.GetRun(), time.Hour)); ready(w) }, ""},

		"idle crash":          {func(w *world) { w.becomes(exits(3)); w.restart() }, "failure Crashed by Game"},
		"idle restart":        {func(w *world) { w.becomes(restarts(3)) }, "failure ContainerRestarted by Game"},
		"crash after a match": {func(w *world) { w.allocate("a"); ready(w); w.becomes(exits(3)) }, "failure Crashed by Game; a ReadyAgain by Game"},
		"exit after a match":  {func(w *world) { w.allocate("a"); ready(w); w.becomes(exits(0)) }, "a ReadyAgain by Game"},
		"crash under the opsState that confirmed a match": {func(w *world) {
			w.allocate("a")
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
			ready(w)
			w.becomes(exits(3))
		}, "failure Crashed by Game; a ReadyAgain by Game"},
		"a restart under the opsState that confirmed a match": {func(w *world) {
			w.allocate("a")
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
			ready(w)
			w.restart()
		}, "a ReadyAgain by Game"},
		"a crash behind its back, under the opsState that confirmed a match": {func(w *world) {
			w.allocate("a")
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
			ready(w)
			w.restart(func() { w.edit(exits(3)) })
		}, "failure Crashed by Game; a ReadyAgain by Game"},
		"an opsState marks the match after one that it confirmed": {func(w *world) {
			w.allocate("a")
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
			ready(w)
			time.Sleep(time.Minute)
			w.direct(&agentpb.Directives{})
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
		}, "a ReadyAgain by Game; a going on"},
		"scale-down": {func(w *world) {
			_, err := w.core.Retire(&agentpb.RetireRequest{Run: w.spec.GetRun(), Reason: string(reasons.ScaleDown)})
			w.must(err)
			w.becomes(deleted)
		}, ""},

		"crash behind its back": {func(w *world) { w.allocate("a"); w.restart(func() { w.edit(exits(3)) }) }, "a Crashed by Game, lost"},
		"lost journal": {func(w *world) {
			w.allocate("a")
			w.restart(w.loseJournal)
			w.direct(&agentpb.Directives{})
			w.restart()
			w.becomes(exits(0))
		}, "a Exited by Game"},
		"lost journal, idle":     {func(w *world) { w.restart(w.loseJournal); w.direct(&agentpb.Directives{}); w.becomes(exits(0)) }, ""},
		"lost journal and crash": {func(w *world) { w.allocate("a"); w.restart(w.loseJournal, func() { w.edit(exits(3)) }) }, "a Crashed by Game, lost"},
		"lost journal and pod":   {func(w *world) { w.allocate("a"); w.restart(w.loseJournal, func() { w.pod = nil }) }, "a Unreported by Node"},
		"lost journal, crash and restart": {func(w *world) {
			id, at := w.allocate("a"), time.Now().UnixNano()
			w.restart(w.loseJournal, func() { time.Sleep(time.Second); w.edit(restarts(1)) })
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at}})
			w.direct(&agentpb.Directives{Release: id})
		}, "a Crashed by Game, lost"},
		"a release, and then news of an earlier crash": {func(w *world) {
			id := w.allocate("a")
			w.edit(restarts(1))
			time.Sleep(2 * time.Second)
			w.direct(&agentpb.Directives{Release: id})
			time.Sleep(time.Second)
			w.core.SetPod(w.pod)
		}, "a Crashed by Game, lost"},
		"a crash and the next process's exit behind its back": {func(w *world) {
			w.allocate("a")
			w.restart(func() { time.Sleep(time.Second); w.edit(restarts(1)); time.Sleep(time.Minute); w.edit(exitsAgain) })
		}, "a Crashed by Game, lost"},
		"lost both, and ended before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			w.becomes(exits(0))
			recall()
		}, "a Exited by Game"},
		"lost both, and Ready and a crash before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			ready(w)
			w.becomes(exits(3))
			recall()
			if former := w.core.Inspect().GetServers()[0].GetFormerState(); former != "Ready" {
				w.Errorf("the run is said to have ended while %s", former)
			}
		}, "a ReadyAgain by Game; failure Crashed by Game"},
		"lost both, and Ready before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			ready(w)
			w.restart()
			recall()
			w.allocate("b")
		}, "a ReadyAgain by Game; b going on"},
		"lost both, and Ready and a restart before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			ready(w)
			time.Sleep(time.Minute)
			w.becomes(restarts(1))
			recall()
		}, "a ReadyAgain by Game; failure ContainerRestarted by Game"},
		"lost both, a crash behind its back, and the next process's Ready before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a", func() { time.Sleep(time.Second); w.edit(restarts(1)) })
			ready(w)
			recall()
		}, "a Crashed by Game, lost"},
		"lost both, and Ready before its sessions are recalled": {func(w *world) {
			id, at := w.allocate("a"), time.Now().UnixNano()
			w.restart(w.loseJournal, w.loseRecords)
			time.Sleep(time.Minute)
			ready(w)
			rule := &agentpb.InUseWhile{Counter: "rooms"}
			w.direct(&agentpb.Directives{InUseWhile: rule, Remembered: &agentpb.Remembered{
				AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": "a"}, Counters: map[string]*agentpb.Counter{"rooms": {Count: 3, Capacity: 4}},
			}})
			s := w.core.Inspect().GetServers()[0]
			if !s.InUse() || s.Cause().Reason != reasons.JournalLost {
				w.Errorf("the server is %s, with the reason %q", s.GetState(), s.GetReason())
			}
			w.direct(&agentpb.Directives{InUseWhile: rule, Release: s.AllocationID()})
		}, "a Released by User"},
		"lost both, and an exit and a restart before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			w.becomes(restarts(0))
			recall()
		}, "a Exited by Game"},
		"lost both, and a crash before it is recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			w.becomes(exits(3))
			recall()
			w.restart()
		}, "a Crashed by Game, lost"},
		"lost both, and a crash behind its back": {func(w *world) {
			w.loseAllOf("a", func() { time.Sleep(time.Second); w.edit(exits(3)) })()
		}, "a Crashed by Game, lost"},
		"lost both, and released before it is recalled": {func(w *world) {
			id := w.allocate("a")
			time.Sleep(time.Minute)
			w.restart(w.loseJournal, w.loseRecords)
			w.recallReleased(id, "a")
			w.restart()
		}, "a Released by User"},
		"lost both, released, and a crash before it is recalled": {func(w *world) {
			id := w.allocate("a")
			time.Sleep(time.Minute)
			w.restart(w.loseJournal, w.loseRecords)
			w.becomes(exits(3))
			w.recallReleased(id, "a")
		}, "a Crashed by Game, lost"},
		"lost both, released, and a crash behind its back": {func(w *world) {
			id := w.allocate("a")
			time.Sleep(time.Minute)
			w.restart(w.loseJournal, w.loseRecords, func() { w.edit(exits(3)) })
			w.recallReleased(id, "a")
		}, "a Crashed by Game, lost"},
		"lost journal, and released before it is recalled": {func(w *world) {
			id := w.allocate("a")
			time.Sleep(time.Minute)
			w.restart(w.loseJournal)
			w.recallReleased(id, "a")
			w.becomes(exits(3))
		}, "a Released by User; failure Crashed by Game"},
		"lost records, after a crash under an opsState": {func(w *world) {
			w.direct(&agentpb.Directives{OpsState: "Allocated"})
			w.becomes(exits(3))
			w.restart(w.loseRecords)
		}, ""},
		"lost journal, and Ready with nothing to recall": {func(w *world) {
			w.restart(w.loseJournal)
			time.Sleep(time.Minute)
			ready(w)
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{}})
		}, ""},
		"lost journal, and an idle crash": {func(w *world) {
			w.restart(w.loseJournal)
			w.becomes(exits(3))
			w.direct(&agentpb.Directives{})
		}, "failure Crashed by Game"},
		"lost journal, and an idle crash that no leader hears of": {func(w *world) {
			w.restart(w.loseJournal)
			w.becomes(exits(3))
			w.core.DropPod(w.pod)
		}, "failure Crashed by Game"},
		"lost journal and crash, and another restart": {func(w *world) {
			w.allocate("a")
			w.restart(w.loseJournal, func() { time.Sleep(time.Second); w.edit(exits(3)) })
			w.restart()
			w.direct(&agentpb.Directives{})
		}, "a Crashed by Game, lost"},
		"lost journal, and ended before it is recalled": {func(w *world) {
			id, at := w.allocate("a"), time.Now().UnixNano()
			w.restart(w.loseJournal, func() { time.Sleep(time.Second); w.edit(exits(3)) })
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": "a"}}})
		}, "a Crashed by Game, lost"},
		"lost journal, and ended with nothing to recall": {func(w *world) {
			w.allocate("a")
			w.restart(w.loseJournal, func() { time.Sleep(time.Second); w.edit(exits(3)) })
			w.direct(&agentpb.Directives{})
		}, "a Crashed by Game, lost"},
		"lost records": {func(w *world) { w.allocate("a"); w.restart(w.loseRecords); w.becomes(exits(0)) }, "a Exited by Game"},
		"lost both, and recalled": {func(w *world) {
			recall := w.loseAllOf("a")
			recall()
			w.becomes(exits(0))
		}, "a Exited by Game"},
		"a guess is recalled": {func(w *world) {
			w.allocate("a")
			allocation := func() *agentpb.Allocation { return w.core.Inspect().GetServers()[0].GetAllocation() }
			w.restart(w.loseJournal)
			guess := allocation()
			w.restart(w.loseJournal)
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: guess.GetId(), AllocatedAt: guess.GetAt() / 1e9 * 1e9}})
			w.direct(&agentpb.Directives{Release: allocation().GetId()})
		}, "a Released by User"},
		"an earlier match is recalled": {func(w *world) {
			id, at := w.allocate("a"), time.Now().UnixNano()
			ready(w)
			w.allocate("b")
			w.restart(w.loseJournal)
			w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": "a"}}})
			w.becomes(exits(3))
		}, "a ReadyAgain by Game; b Crashed by Game, lost"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(w *world) {
				c.script(w)
				w.wantRecords(c.want)
			})
		})
	}
}

func TestAMatchThatIsReleasedBeforeItsRecallLastsUntilThen(t *testing.T) {
	playEachLoss(t, func(w *world, lose func()) {
		id := w.allocate("a")
		lose()
		time.Sleep(time.Minute)
		released := time.Now()
		w.recallReleased(id, "a")
		if all := w.records(); len(all) != 1 || all[0].Ending == nil || !all[0].Ending.Time.Equal(released) {
			w.Errorf("got %+v, want an ending at %s", all, released)
		}
		if !w.core.Inspect().GetServers()[0].InUse() {
			w.Error("the server is free, though it may have a later match")
		}
	})
}

func TestAMatchWhoseReleaseWaitsForItsSessionsGoesOnAfterItsRecall(t *testing.T) {
	playEachLoss(t, func(w *world, lose func()) {
		id, at := w.allocate("a"), time.Now().UnixNano()
		lose()
		w.direct(&agentpb.Directives{Release: id, InUseWhile: &agentpb.InUseWhile{Counter: "rooms"}, Remembered: &agentpb.Remembered{
			AllocationId: id, AllocatedAt: at, Labels: map[string]string{"match": "a"}, Counters: map[string]*agentpb.Counter{"rooms": {Count: 3, Capacity: 4}},
		}})
		w.wantRecords("a going on")
		w.restart()
		w.becomes(exits(3))
		w.wantRecords("a Crashed by Game, lost")
	})
}

func TestALateReportOfACrashCorrectsARecalledRelease(t *testing.T) {
	playEachLoss(t, func(w *world, lose func()) {
		id := w.allocate("a")
		lose()
		time.Sleep(30 * time.Second)
		w.edit(exits(3))
		time.Sleep(30 * time.Second)
		w.recallReleased(id, "a")
		w.records()
		w.core.SetPod(w.pod)
		if all := w.records(); len(all) != 1 || all[0].ID != id || all[0].Ending.Reason != reasons.Crashed {
			w.Errorf("got %+v", all)
		}
	})
}

// The pod may have been deleted because its match had ended.
func TestAnEndingIsPresumedIfThePodWasAlreadyTerminating(t *testing.T) {
	play(t, func(w *world) {
		w.loseAllOf("a", func() { w.edit(deleted) })()
		if all := w.records(); len(all) != 1 || !all[0].Ending.Presumed {
			w.Errorf("got %+v", all)
		}
	})
}

func TestARecordHoldsWhatTheMatchHad(t *testing.T) {
	play(t, func(w *world) {
		w.say("booting")
		first := w.allocate("a")
		w.say("one")
		w.direct(&agentpb.Directives{Release: first})
		second := w.allocate("b")
		w.say("two")
		w.becomes(deleted)
		w.say("last words")
		w.must(os.RemoveAll(w.logDir()))
		w.core.DropPod(w.pod)
		all := w.records()
		if len(all) != 2 || all[0].ID != first || all[1].ID != second || all[0].Log.Text != "booting\none\n" || all[1].Log.Text != "two\nlast words\n" {
			w.Fatalf("%+v", all)
		}
		r := all[0]
		if r.Node != "n" || r.Address != agenttest.Address || len(r.Ports) != 1 || r.Set != "arena" || r.Pod != string(w.pod.UID) || fmt.Sprint(r.Lists["players"].Values) != "[a]" ||
			r.Annotations["map"] != "dunes" || len(r.Steps) != 4 || r.Steps[2].What != "Allocated" || !r.Steps[2].Time.Equal(r.Started) {
			w.Errorf("%+v", r)
		}
		files, err := filepath.Glob(w.cfg.Dir + "/*")
		w.must(err)
		for _, file := range files {
			if text, _ := os.ReadFile(file); strings.Contains(string(text), "secret/token") || strings.Contains(string(text), `"pin"`) {
				w.Errorf("an omitted annotation is on the disk: %s", text)
			}
		}
	})
}

func TestRecordsWaitForADiskThatTakesNone(t *testing.T) {
	play(t, func(w *world) {
		w.must(os.Mkdir(filepath.Join(w.cfg.Dir, "next"), 0o700))
		w.allocate("a")
		if w.becomes(exits(3)); len(w.records()) != 0 || w.recorder.unstored.Load() != 1 {
			w.Fatal("the disk took a record, or it is not counted")
		}
		w.must(os.Remove(filepath.Join(w.cfg.Dir, "next")))
		if all := w.records(); len(all) != 1 || all[0].Ending == nil || all[0].Log.Missing == "" {
			w.Errorf("%+v", all)
		}
	})
}

func TestAnExitIsToldAgainUntilItsRecordIsOnDisk(t *testing.T) {
	play(t, func(w *world) {
		w.allocate("a")
		w.records()
		w.must(os.Mkdir(filepath.Join(w.cfg.Dir, "next"), 0o700))
		w.becomes(exits(3))
		again := func() bool {
			reply, err := w.recorder.Exited(w.Context(), &agentpb.Exit{Pod: string(w.pod.UID), Finished: time.Now().UnixNano(), Code: 3})
			w.must(err)
			return reply.GetOpen()
		}
		if !again() {
			w.Error("the exit counts as taken, though it would go with this process")
		}
		w.must(os.Remove(filepath.Join(w.cfg.Dir, "next")))
		if again() {
			w.Error("the exit is asked for again, though its record is written")
		}
	})
}

func TestALogLeavesOutTheMatchBeforeARestart(t *testing.T) {
	play(t, func(w *world) {
		first := w.allocate("a")
		w.say("one")
		w.direct(&agentpb.Directives{Release: first})
		w.restart()
		w.allocate("b")
		w.say("two")
		w.becomes(exits(3))
		if all := w.records(); len(all) != 2 || all[1].Log.Text != "two\n" {
			w.Errorf("the last of %d has the log %+v", len(all), all[len(all)-1].Log)
		}
	})
}

func TestAMatchThatCrashesBeforeItIsRecalledHasItsLog(t *testing.T) {
	play(t, func(w *world) {
		id, at := w.allocate("a"), time.Now().UnixNano()
		w.say("out of cheese")
		w.restart(w.loseJournal, w.loseRecords)
		w.becomes(exits(3))
		w.direct(&agentpb.Directives{Remembered: &agentpb.Remembered{AllocationId: id, AllocatedAt: at}})
		if r := w.records()[0]; r.ID != id || r.Log.Text != "out of cheese\n" {
			w.Errorf("record %s has the log %+v", r.ID, r.Log)
		}
	})
}

func TestAMatchOnAQuietNodeIsWrittenAtOnce(t *testing.T) {
	play(t, func(w *world) {
		id := w.allocate("a")
		time.Sleep(gather / 5)
		if files, _ := filepath.Glob(w.cfg.Dir + "/*." + id + ".open"); len(files) != 1 {
			w.Error("a kill that took the journal too would leave no record")
		}
	})
}

func TestAnExitThatOnlyACoordinatorSawIsKeptOnTheNode(t *testing.T) {
	for _, journalLost := range []bool{false, true} {
		play(t, func(w *world) {
			w.allocate("a")
			time.Sleep(3 * time.Second)
			exit := &agentpb.Exit{Pod: string(w.pod.UID), Finished: time.Now().UnixNano(), Code: 3}
			tell := func(exit *agentpb.Exit) bool {
				reply, err := w.recorder.Exited(w.Context(), exit)
				w.must(err)
				return reply.GetOpen()
			}
			if !tell(exit) || tell(&agentpb.Exit{Pod: "other", Finished: exit.GetFinished()}) {
				t.Error("only the exit of a match that is under way is to be told again")
			}
			w.restart(func() {
				if w.pod = nil; journalLost {
					w.loseJournal()
				}
			})
			w.records()
			tell(&agentpb.Exit{Pod: exit.GetPod(), Started: exit.GetFinished(), Finished: exit.GetFinished()}) // a later process's
			if got := w.records(); len(got) != 1 || !got[0].Ending.Presumed {
				t.Fatalf("got %+v", got)
			}
			if tell(exit) {
				t.Error("the match still counts as under way")
			}
			w.restart()
			if got := w.records(); len(got) != 1 || got[0].Ending.Reason != reasons.Crashed || got[0].Ending.Presumed {
				t.Errorf("got %+v", got[0].Ending)
			}
		})
	}
}
