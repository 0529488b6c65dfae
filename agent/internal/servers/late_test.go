package servers

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

var noon = time.Unix(1_000_000, 0)

func allocatedAt(at time.Time) *agentpb.Server {
	spec := &agentpb.RunSpec{Container: "game", Sdk: true, Health: &agentpb.Health{PeriodSeconds: 1, FailureThreshold: 1}}
	s := New(spec, &agentpb.Directives{ClaimTimeoutSeconds: 5}, noon.Add(-time.Hour))
	s.Pod = &agentpb.Pod{ContainerId: "old", Running: true}
	Allocate(s, &agentpb.AllocateRequest{Attempt: "a"}, at)
	return s
}

func podWith(game corev1.ContainerStatus) *corev1.Pod {
	game.Name = "game"
	return &corev1.Pod{
		Spec:   corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{game}},
	}
}

func TestReserveUndoesNoAllocation(t *testing.T) {
	s := allocatedAt(noon)
	SDKTake(s, v1alpha1.Reserved, "own", noon.Add(time.Second), noon)
	if Settle(s, Facts{Now: noon.Add(2 * time.Second)}); s.Phase() != v1alpha1.Allocated || s.GetAllocation().GetId() != "a" {
		t.Errorf("the server is %s with %v", s.GetState(), s.GetAllocation())
	}
}

func TestADeafAgentBlamesNoGame(t *testing.T) {
	for name, silent := range map[string]bool{"claim timeout": false, "missed pings": true} {
		for _, deaf := range []bool{true, false} {
			s := allocatedAt(noon)
			s.Allocation.Overdue = true
			if Settle(s, Facts{Now: noon.Add(time.Minute), GameSilent: silent, CatchingUp: deaf}); (s.InUse() && s.Unclaimed() == "") != deaf {
				t.Errorf("%s, deaf %t: the server is %s", name, deaf, s.GetState())
			}
		}
	}
}

func TestAnUnconfirmedServerCannotTakeItself(t *testing.T) {
	s := New(&agentpb.RunSpec{Sdk: true}, nil, noon)
	if refused := SDKTake(s, v1alpha1.Allocated, "own", time.Time{}, noon); refused.GetReason() != string(reasons.Unconfirmed) || s.InUse() {
		t.Errorf("got %v, and the server is %s", refused, s.GetState())
	}
}

func TestAWaitingContainerMayBeRunning(t *testing.T) {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	for id, want := range map[string]bool{"": false, "old": true} {
		if got := MayHaveRunBefore(podWith(corev1.ContainerStatus{ContainerID: id, State: waiting}), &agentpb.RunSpec{Container: "game"}, noon); got != want {
			t.Errorf("container id %q: got %t", id, got)
		}
	}
}
