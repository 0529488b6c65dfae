package servers

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// reportRestart is the kubelet's word that the game exited some time ago, and has run again since.
func reportRestart(code int32, ago time.Duration) step {
	return func(s *scene) {
		at := s.f.Now.Add(-ago).Truncate(time.Second)
		s.game().LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ContainerID: "c1", ExitCode: code, StartedAt: metav1.Unix(1000, 0), FinishedAt: metav1.NewTime(at)}
		s.game().ContainerID, s.game().State = "c2", running(at)
		if s.f.Process == Absent {
			s.f.Process = Present
		}
	}
}

func earlierStop(s *scene) {
	Forewarn(s.Server, &agentpb.Forewarning{PodUid: s.Pod.Uid, Stops: map[string]int64{"game": 999}})
}
func exitThenRestart(code int32) step { return reportRestart(code, 0) }
func neverShown(s *scene) {
	s.Pod, *s.game() = nil, corev1.ContainerStatus{Name: "game"}
}
func gone(s *scene)   { s.f.Process = Absent }
func hidden(s *scene) { s.f.Process = Hidden }

func editReady(s *scene) {
	Edit(s.Server, &agentpb.EditRequest{To: &agentpb.Values{State: string(v1alpha1.Ready)}}, s.f.Now)
}

func TestExitsAndRestarts(t *testing.T) {
	const second = time.Second // each step takes one
	hour := wait(time.Hour)
	for name, test := range map[string]struct {
		sdk   bool
		steps []step
		want  string
	}{
		"an exit withholds at once":        {false, []step{gone}, "Ready//Exited"},
		"an exit ends nothing by itself":   {true, []step{sdkReady, allocate, gone, gameSilent, hour}, "Allocated//Exited"},
		"an exit is not forgotten":         {false, []step{gone, hidden}, "Ready//Exited"},
		"absence alone is no exit":         {false, []step{hidden, gone}, "Ready"},
		"absence while a report may come":  {false, []step{hidden, func(s *scene) { s.f.Process, s.f.Doubted = Absent, true }}, "Ready//MayHaveExited"},
		"an idle game restarts":            {false, []step{always, gone, exitThenRestart(1)}, "Ready"},
		"a match finishes":                 {false, []step{always, allocate, hour, gone, exitThenRestart(0)}, "Ready"},
		"the kubelet cuts a match short":   {false, []step{always, allocate, hour, stopBegins("game"), gone, exitThenRestart(0)}, "Shutdown/Exited"},
		"it had stopped an earlier game":   {false, []step{always, earlierStop, allocate, hour, gone, exitThenRestart(0)}, "Ready"},
		"a mark on a reservation":          {true, []step{always, sdkReady, reserve, wait(40 * time.Second), ops(v1alpha1.OpsAllocated), exitThenRestart(0)}, "Shutdown/Exited"},
		"a match crashes":                  {false, []step{always, allocate, hour, gone, exitThenRestart(1)}, "Unhealthy/Crashed"},
		"an exit before the players come":  {false, []step{always, allocate, gone, exitThenRestart(0)}, "Shutdown/Exited"},
		"an exit just after a late join":   {false, []step{always, allocate, hour, allocate, exitThenRestart(0)}, "Shutdown/Exited"},
		"an exit that has no record":       {false, []step{always, allocate, hour, restarted}, "Unhealthy/Crashed"},
		"a crash after the game's Ready":   {true, []step{always, sdkReady, allocate, sdkReady, exitThenRestart(1)}, "Starting"},
		"a crash under opsState alone":     {false, []step{always, ops(v1alpha1.OpsAllocated), hour, exitThenRestart(1)}, "Unhealthy/Crashed"},
		"an exit just after that mark":     {false, []step{always, hour, ops(v1alpha1.OpsAllocated), exitThenRestart(0)}, "Shutdown/Exited"},
		"a release after a crash":          {false, []step{always, allocate, gone, release("try"), exitThenRestart(1)}, "Unhealthy/Crashed"},
		"the mark's removal after a crash": {false, []step{always, ops(v1alpha1.OpsAllocated), hour, gone, ops(v1alpha1.OpsNone), exitThenRestart(1)}, "Unhealthy/Crashed"},
		"an edit to Ready after a crash":   {false, []step{always, allocate, hour, gone, editReady, exitThenRestart(1)}, "Unhealthy/Crashed"},
		"a mark after an idle crash":       {false, []step{always, gone, ops(v1alpha1.OpsAllocated), reportRestart(1, 2*second)}, "Ready//OpsState"},
		"unseen, marked after":             {false, []step{always, hidden, hour, ops(v1alpha1.OpsAllocated), reportRestart(1, 3*second)}, "Ready//OpsState"},
		"a crash after a release":          {false, []step{always, allocate, release("try"), gone, exitThenRestart(1)}, "Ready"},
		"unseen, released after":           {false, []step{always, hidden, allocate, wait(0), release("try"), reportRestart(1, 2*second)}, "Unhealthy/Crashed"},
		"unseen, allocated before":         {false, []step{always, hidden, allocate, wait(0), reportRestart(1, second)}, "Unhealthy/Crashed"},
		"unseen, allocated after":          {false, []step{always, hidden, allocate, reportRestart(1, 2*second)}, "Allocated"},
		"unseen, allocated before a Ready": {true, []step{always, hidden, sdkReady, wait(0), allocate, reportRestart(1, 2*second)}, "Unhealthy/Crashed"},
		"unseen, allocated after a Ready":  {true, []step{always, hidden, sdkReady, allocate, reportRestart(1, 3*second)}, "Allocated"},
		"unseen, a Ready ends a match":     {true, []step{always, hidden, sdkReady, allocate, sdkReady}, "Ready//MayHaveExited"},
		"unseen, and nothing is reported":  {true, []step{always, hidden, sdkReady, allocate, sdkReady, hour}, "Ready//MayHaveExited"},
		"unseen, and no report is missing": {true, []step{always, hidden, sdkReady, allocate, sdkReady, func(s *scene) { s.f.ReportedUpTo = s.f.Now }}, "Ready"},
		"taken by a process never shown":   {true, []step{always, neverShown, sdkAllocate, exitThenRestart(1)}, "Unhealthy/Crashed"},
		"Ready by a process never shown":   {true, []step{always, neverShown, sdkReady, exitThenRestart(1)}, "Starting"},
		"unseen, the new process's Ready":  {true, []step{always, hidden, sdkReady, allocate, sdkReady, reportRestart(1, 3*second)}, "Unhealthy/Crashed"},
		"unseen, Ready after a whole match": {true, []step{
			always, hidden, sdkReady, allocate, hour, sdkReady, reportRestart(0, 3*second),
		}, "Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, got := play(t, test.sdk, test.steps...); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestALostRecordComesBackFromTheGameServer(t *testing.T) {
	s, got := play(t, true, func(s *scene) { s.Directives = nil }, lost, func(s *scene) {
		s.Labels = map[string]string{"phase": "late"}
		Direct(s.Server, &agentpb.Directives{OpsState: string(v1alpha1.OpsAllocated), Restarts: 2, Remembered: &agentpb.Remembered{
			AllocationId: "match", AllocatedAt: 7, Labels: map[string]string{"map": "dust", "phase": "early"},
			Counters: map[string]*agentpb.Counter{"rooms": {Count: 3, Capacity: 5}, "undeclared": {}},
		}}, time.Now())
	})
	if got != "Allocated/JournalLost/JournalLost" || s.Restarts != 2 || s.OpsState() != v1alpha1.OpsAllocated || s.Allocation.GetId() != "match" ||
		s.Labels["map"] != "dust" || s.Labels["phase"] != "late" || s.Counters["rooms"].GetCount() != 3 || len(s.Counters) != 1 || s.Directives.Remembered != nil {
		t.Errorf("got %v", s.Server)
	}
	if Direct(s.Server, &agentpb.Directives{Restarts: 2}, time.Now()); s.Restarts != 2 {
		t.Errorf("later directives made the restarts %d", s.Restarts)
	}
}

// A kubelet that was away reports the exit only when the game has long been silent.
func TestANewProcessDoesNotAnswerForTheSilenceOfTheLast(t *testing.T) {
	began := time.Unix(1000, 0)
	s := New(&agentpb.RunSpec{Container: "game", Sdk: true}, &agentpb.Directives{}, began)
	Allocate(s, &agentpb.AllocateRequest{Attempt: "A"}, began)
	s.Pod = &agentpb.Pod{ContainerId: "first", Watched: true, ExitedAt: began.Add(time.Minute).UnixNano()}
	pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: "game", ContainerID: "first",
		State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(began.Add(time.Minute))}},
	}}}}
	Settle(s, Facts{Now: began.Add(2 * time.Minute), Pod: pod, Silent: true, GameSilent: true})
	if s.Phase().Ended() || s.GetRestarts() != 1 {
		t.Errorf("%s (%s) after %d restarts", s.GetState(), s.GetReason(), s.GetRestarts())
	}
}
