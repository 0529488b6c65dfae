package core

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func (w *world) warns(code string) bool {
	return slices.ContainsFunc(w.Inspect().GetNode().GetWarnings(), func(w *agentpb.Warning) bool { return w.GetCode() == code })
}

func TestAGameThatHasExitedIsNotHandedOut(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){"at once": func(*world) {}, "while the agent was away": (*world).restart} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.start("a", "b")
			w.dead["game-a"] = true
			meanwhile(w)
			w.wantTake("1", "a", false, "b")
			w.wantTake("2", "a", false, "")
		})
	}
}

func TestAGameThatOutlivesItsPodKeepsItsPorts(t *testing.T) {
	w := newWorld(t, 1)
	w.start("a")
	pod := w.truth["a"]
	delete(w.truth, "a")
	w.DropPod(pod)
	if w.audit(); !w.server("a").Phase().Ended() || w.leaseRun("b").GetRefusal() == nil {
		t.Errorf("its port is free, and the server is %v", w.server("a"))
	}
	w.dead["game-a"] = true
	if w.audit(); w.server("a") != nil || w.leaseRun("b").GetRefusal() != nil {
		t.Errorf("after its exit, the server is %v", w.server("a"))
	}
}

func TestABrokenStreamOfPingsWithholdsAServerOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.startSDK("a", 600, 3)
		Games{w.Core}.Disconnected("a")
		w.wantTake("1", "a", false, "")
		w.survives("a", 5)
		Games{w.Core}.Disconnected("a")
		w.wantTake("2", "a", false, "a")
	})
}

func TestAContainerThatWasNeverSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.dead["game-a"] = true
		w.start("a")
		w.wantTake("1", "a", false, "") // it may have exited before the kubelet reported its start
		if w.audit(); w.warns("ExitsUnwatched") {
			t.Error("the warning comes before the kubelet could report an exit")
		}
		w.survives("a", 11)
		if w.audit(); !w.warns("ExitsUnwatched") {
			t.Error("nothing says that this game's exit would be missed")
		}
		w.wantTake("2", "a", false, "a")
	})
}

func TestANewProcessSeesNothingOfTheLastMatch(t *testing.T) {
	w := newWorld(t, 1)
	w.startSDK("a", 5, 3)
	w.wantTake("1", "a", false, "a")
	w.dead["game-a"] = true
	games := Games{w.Core}
	if s, _ := games.Get("a"); s != nil {
		t.Errorf("the new process is shown %v", s)
	}
	for name, call := range map[string]func(string) error{"Ready": games.Ready, "Allocate": games.Allocate} {
		if err := call("a"); status.Code(err) != codes.Unavailable {
			t.Errorf("%s got %v", name, err)
		}
	}
	if err := games.Shutdown("a"); err != nil || w.server("a").Cause().Reason != reasons.SDKShutdown {
		t.Errorf("a last Shutdown got %v, and the server is %v", err, w.server("a"))
	}
}

func TestTheSDKProtectsAServerOrFails(t *testing.T) {
	for name, doom := range map[string]func(*world){
		"retired":   func(w *world) { _, _ = w.Retire(&agentpb.RetireRequest{Run: "a", Reason: string(reasons.ScaleDown)}) },
		"shut down": func(w *world) { w.check(Games{w.Core}.Shutdown("a")) },
		"deleted": func(w *world) {
			w.truth["a"].DeletionTimestamp = &metav1.Time{}
			w.SetPod(w.truth["a"])
		},
		"past a drain's deadline": func(w *world) {
			node := w.node.Object.DeepCopy()
			node.Annotations = map[string]string{v1alpha1.AnnotationDrain: "", v1alpha1.AnnotationDrainDeadline: "2001-01-01T00:00:00Z"}
			w.SetNode(node)
		},
	} {
		for _, reserve := range []bool{false, true} {
			w := newWorld(t, 1)
			w.startSDK("a", 5, 3)
			doom(w)
			call := Games{w.Core}.Allocate
			if reserve {
				call = func(run string) error { return Games{w.Core}.Reserve(run, 0) }
			}
			if err := call("a"); status.Code(err) != codes.FailedPrecondition {
				t.Errorf("%s, reserve %t: got %v", name, reserve, err)
			}
		}
	}
}

func TestAStrangersPodEndsNoServer(t *testing.T) {
	for _, phase := range []corev1.PodPhase{corev1.PodPending, corev1.PodFailed, corev1.PodRunning} {
		for _, lost := range []bool{false, true} {
			w := newWorld(t, 2)
			w.start("a")
			stranger, spec := w.truth["a"].DeepCopy(), agentpb.RunOf(w.truth["a"].Annotations)
			stranger.Namespace, stranger.UID, stranger.CreationTimestamp = "other", "copy", metav1.Now()
			stranger.Status, spec.Namespace = corev1.PodStatus{Phase: phase}, "other"
			stranger.Annotations[v1alpha1.AnnotationRunSpec] = protojson.Format(spec)
			w.truth["copy"] = stranger
			if lost {
				w.loseJournal()
			}
			w.SetPod(stranger)
			w.connect()
			if s := w.server("a"); s.Phase().Ended() || s.GetConflict() != "" || s.GetPod().GetUid() != "uid-a" {
				t.Errorf("beside a %s copy, journal lost %t: got %v", phase, lost, s)
			}
			if w.DropPod(stranger); w.server("a") == nil {
				t.Errorf("the server went with its %s copy, journal lost %t", phase, lost)
			}
		}
	}
}

func TestARemovedJournalIsWrittenAgain(t *testing.T) {
	w := newWorld(t, 2)
	w.start("a", "b")
	w.check(os.Remove(w.path))
	w.tick()
	w.wantTake("1", "a", false, "a")
	w.spares = t.TempDir()
	w.restart()
	w.connect()
	if a, b := w.server("a"), w.server("b"); a.GetAllocation().GetId() != "1" || !b.Idle() {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestAnUnwatchedServerWaitsUntilARestartWouldHaveBeenReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.containers.Kernel = nil
		var away error
		w.SetPodCheck(func(context.Context, *corev1.Pod) (bool, error) { return away == nil, away })
		w.startSDK("a", 600, 3)
		w.truth["a"].Spec.RestartPolicy = corev1.RestartPolicyAlways
		w.wantTake("1", "a", false, "a")
		w.check(Games{w.Core}.Ready("a"))
		check := func() { w.checkReports(t.Context()) }
		away = errors.New("the API server is down")
		w.survives("a", 60, check)
		away = nil
		w.survives("a", 5, check)
		w.wantTake("2", "a", false, "")
		w.survives("a", 7, check)
		w.wantTake("3", "a", false, "a")
	})
}

func TestARecordThatMissedAChangeIsNotHandedOut(t *testing.T) {
	w := newWorld(t, 1)
	w.start("a")
	w.check(w.book.Close()) // every write now fails
	w.truth["a"].DeletionTimestamp = &metav1.Time{}
	w.SetPod(w.truth["a"])
	w.journal, _ = w.openJournal()
	w.wantTake("1", "a", false, "")
}

func TestAGameThatExitedWhileTheJournalWasLostIsReplaced(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		w := newWorld(t, 1)
		w.start("a")
		w.wantTake("1", "a", false, "a")
		pod := w.truth["a"]
		pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
		exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, ContainerID: "game-a"}}
		restart := func() {
			pod.Status.ContainerStatuses[0] = corev1.ContainerStatus{
				Name: "game", ContainerID: "second", LastTerminationState: exit,
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
			}
		}
		pod.Status.ContainerStatuses[0].State = exit
		if w.loseJournal(); restarted {
			restart()
		}
		w.connect()
		restart()
		w.SetPod(pod)
		_, err := w.Direct("a", &agentpb.Directives{})
		w.check(err)
		w.AskKubelet(t.Context())
		w.wantTake("2", "a", false, "") // the first caller's players may have found the new process
		if s := w.server("a"); s.Cause().Reason != reasons.Crashed {
			t.Errorf("restarted before the agent was back %t: got %v", restarted, s)
		}
	}
}

func TestTheSearchGoesPastEachGameThatHasExited(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a", "b", "c", "d")
	w.dead["game-a"], w.dead["game-b"], w.dead["game-d"] = true, true, true
	w.wantTake("1", "d", false, "c")
	w.wantTake("2", "d", false, "")
}
