package story

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
)

func TestAMarkAfterAnExitHasTheNewProcessesLog(t *testing.T) {
	pod := func(restarts int32) *corev1.Pod {
		game := corev1.ContainerStatus{Name: "game", ContainerID: "c", RestartCount: restarts, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "a", UID: "u"}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{game}}}
	}
	spec, mark := &agentpb.RunSpec{Container: "game"}, &agentpb.Directives{OpsState: "Allocated"}
	none := func(string) bool { return false }
	var run Run
	run.Follow(Change{Server: &agentpb.Server{Spec: spec, State: "Ready", Directives: mark, MarkedAt: 2, Pod: &agentpb.Pod{Watched: true, ExitedAt: 1}}, Pod: pod(0), At: time.Unix(10, 0), Recorded: none})
	next := Change{Server: &agentpb.Server{Spec: spec, State: "Ready", Directives: mark, MarkedAt: 2, Restarts: 1, LastExit: "code 1", Pod: &agentpb.Pod{Watched: true, Running: true}}, Pod: pod(1), At: time.Unix(12, 0), Recorded: none}
	run.Follow(next)
	if got, want := run.Open.Log.Path, logPath(next, false); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
