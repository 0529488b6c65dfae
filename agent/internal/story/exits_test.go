package story

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

// A kubelet that restarts can forget the first of two exits.
func TestALaterProcessesExitIsNotTheMatchs(t *testing.T) {
	began := time.Unix(1000, 0)
	second := &corev1.ContainerStateTerminated{ContainerID: "second", StartedAt: metav1.Unix(1003, 0), FinishedAt: metav1.Unix(1010, 0)}
	for policy, want := range map[corev1.RestartPolicy]reasons.Reason{corev1.RestartPolicyOnFailure: reasons.Crashed, corev1.RestartPolicyAlways: reasons.Unreported} {
		e := &Entry{Container: "first", Record: matches.Record{Started: began}}
		c := Change{Server: &agentpb.Server{Spec: &agentpb.RunSpec{Container: "game"}}, Pod: &corev1.Pod{
			Spec:   corev1.PodSpec{RestartPolicy: policy},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "game", State: corev1.ContainerState{Terminated: second}}}},
		}}
		if got := e.checked(ending(reasons.Exited, "", second.FinishedAt.Time), c); got.Reason != want || !got.Presumed {
			t.Errorf("under %s: got %+v, want a presumed %s", policy, got, want)
		}
	}
}
