package story

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// The recorder's tests have the real core make the changes. These are of exits that reach it late.
func TestAnExitThatIsReportedLateIsTheEnding(t *testing.T) {
	const second = int64(time.Second)
	match := &agentpb.Allocation{Id: "A", At: 10 * second}
	silent := &agentpb.Server{State: "Unhealthy", FormerState: "Allocated", Reason: string(reasons.HealthFailed), StateSince: 30 * second, Allocation: match}
	released := func(exitedAt int64) *agentpb.Server {
		return &agentpb.Server{State: "Ready", Freed: string(reasons.Released), Pod: &agentpb.Pod{ExitedAt: exitedAt}}
	}
	exited := &agentpb.Server{State: "Shutdown", FormerState: "Ready", Reason: string(reasons.Exited), Freed: string(reasons.Released), WasUsed: true}
	exitAt := func(at int64) *corev1.Pod {
		state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Unix(at, 0)}}
		return &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{LastTerminationState: state}}}}
	}
	deleted := &agentpb.Server{State: "Shutdown", Reason: string(reasons.PodDeleted), StateSince: 30 * second, Allocation: match, Pod: &agentpb.Pod{Terminating: true}}
	removed := &agentpb.Server{
		State: "Shutdown", Reason: string(reasons.PodDeleted), Retired: string(reasons.ScaleDown), StateSince: 30 * second, Freed: string(reasons.Released),
		Pod: &agentpb.Pod{Terminating: true, ExitedAt: 1},
	}
	releasedAt30 := func(withheld reasons.Reason) *agentpb.Server {
		return &agentpb.Server{State: "Ready", StateSince: 30*second + second/2, Freed: string(reasons.Released), Withheld: string(withheld)}
	}
	terminating := func(pod *corev1.Pod) *corev1.Pod { pod.DeletionTimestamp = new(metav1.Unix(30, 0)); return pod }
	later := exitAt(26)
	later.Status.ContainerStatuses[0].RestartCount = 2
	later.Status.ContainerStatuses[0].LastTerminationState.Terminated.StartedAt = metav1.Unix(20, 0)
	restarted := &agentpb.Server{State: "Starting", Restarts: 1, LastExit: "exit code 0", LastExitClean: true}
	for name, c := range map[string]struct {
		changes  []Change
		want     reasons.Reason
		presumed bool
	}{
		"silent, having exited":                {changes: []Change{{Server: silent}, {Server: silent, Pod: exitAt(26)}}, want: reasons.Exited},
		"silent, and then stopped":             {changes: []Change{{Server: silent}, {Server: silent, Pod: exitAt(30)}}, want: reasons.HealthFailed},
		"silent, after an old exit":            {changes: []Change{{Server: silent, Pod: exitAt(5)}}, want: reasons.HealthFailed},
		"released, having exited":              {changes: []Change{{Server: released(1)}, {Server: exited}}, want: reasons.Exited},
		"released, and then exiting":           {changes: []Change{{Server: released(0)}, {Server: exited}}, want: reasons.Released},
		"released, having exited, and removed": {changes: []Change{{Server: released(1)}, {Server: removed}, {Server: removed, Pod: terminating(exitAt(30))}}, want: reasons.Exited},
		"removed before its exit is reported":  {[]Change{{Server: released(1)}, {Server: removed}}, reasons.Unreported, true},
		"released in doubt":                    {changes: []Change{{Server: releasedAt30(reasons.MayHaveExited)}, {Server: exited, Pod: exitAt(30)}}, want: reasons.Exited},
		"released in the second of its exit":   {changes: []Change{{Server: releasedAt30("")}, {Server: exited, Pod: exitAt(30)}}, want: reasons.Released},
		"deleted and exited, in either order":  {[]Change{{Server: deleted, Pod: terminating(exitAt(26))}}, reasons.PodDeleted, true},
		"deleted, and then stopped":            {changes: []Change{{Server: deleted}, {Server: deleted, Pod: terminating(exitAt(30))}}, want: reasons.PodDeleted},
		"only a later process's exit":          {[]Change{{Server: restarted, Pod: later}}, reasons.Unreported, true},
		"restarted and ended at once":          {changes: []Change{{Server: &agentpb.Server{State: "Unhealthy", Reason: string(reasons.PortConflict), Restarts: 1, LastExit: "exit code 0", LastExitClean: true}}}, want: reasons.Exited},
		"replaced without a word": {[]Change{{
			Server: &agentpb.Server{State: "Unhealthy", FormerState: "Allocated", Reason: string(reasons.Crashed), Allocation: match},
			Pod:    &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}}},
		}}, reasons.Unreported, true},
		"released as earlier restarts are recalled": {
			changes: []Change{{Server: &agentpb.Server{State: "Ready", Freed: string(reasons.Released), Restarts: 4}}}, want: reasons.Released,
		},
		"a pod that is simply gone": {[]Change{{Server: &agentpb.Server{State: "Unhealthy", Reason: string(reasons.PodDeleted), Allocation: match}}}, reasons.PodDeleted, true},
	} {
		var run Run
		run.Follow(Change{Server: &agentpb.Server{State: "Allocated", Allocation: match, Labels: map[string]string{"a": "b"}}, Recorded: func(string) bool { return false }})
		var last *Entry
		for _, change := range c.changes {
			change.Recorded = func(string) bool { return true }
			if ended, corrected := run.Follow(change); len(ended) > 0 {
				last = ended[0]
			} else if corrected != nil {
				last = corrected
			}
		}
		if last == nil || last.Record.Ending.Reason != c.want || last.Record.Ending.Presumed != c.presumed || last.Record.Labels["a"] != "b" {
			t.Errorf("%s: %+v", name, last)
		}
	}
}

func TestAMatchWhoseEndWasMissedEndsBeforeTheNext(t *testing.T) {
	var run Run
	allocated := func(id string, at int64) []*Entry {
		s := &agentpb.Server{State: "Allocated", Freed: string(reasons.Released), Allocation: &agentpb.Allocation{Id: id, At: at}}
		ended, _ := run.Follow(Change{Server: s, At: time.Unix(99, 0), Recorded: func(string) bool { return false }})
		return ended
	}
	allocated("A", 1)
	if ended := allocated("B", 2); len(ended) != 1 || ended[0].Record.Ending.Time.After(run.Open.Record.Started) {
		t.Errorf("%+v", ended)
	}
}

func TestAMatchWhoseEndWasMissedDoesNotGetTheNextOnesCrash(t *testing.T) {
	crash := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.Unix(30, 0)}}
	for restarts, game := range []corev1.ContainerStatus{{State: crash}, {LastTerminationState: crash}} {
		var run Run
		none := func(string) bool { return false }
		run.Follow(Change{Server: &agentpb.Server{State: "Allocated", Allocation: &agentpb.Allocation{Id: "A", At: int64(10 * time.Second)}}, Recorded: none})
		ended, _ := run.Follow(Change{
			Server: &agentpb.Server{
				State: "Unhealthy", FormerState: "Allocated", Reason: string(reasons.Crashed), StateSince: int64(40 * time.Second), Restarts: int32(restarts),
				Directives: &agentpb.Directives{}, Allocation: &agentpb.Allocation{Id: "B", At: int64(20 * time.Second)},
			},
			Pod: &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{game}}}, At: time.Unix(40, 0), Recorded: none,
		})
		if len(ended) != 2 || ended[0].Record.Ending.Reason != reasons.Unreported || ended[1].Record.Ending.Reason != reasons.Crashed {
			t.Errorf("with %d restarts, %d ended, the first with %+v", restarts, len(ended), ended[0].Record.Ending)
		}
	}
}
