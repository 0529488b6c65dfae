//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestSetsQuota(t *testing.T) {
	e := rig.Shared(t)
	e.Kubectl("create", "quota", "few", "--hard=pods=1")
	e.Kubectl("wait", "quota/few", "--for=jsonpath={.status.hard.pods}=1", "--timeout=90s")
	history := setsWatch(e)
	e.CreateSet("arena", 5)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, "FailedCreate", "exceeded quota: few")
	e.WaitState("arena-0", v1alpha1.Ready)
	setsWaitLeases(e, 1)
	if got := history().names(); len(got) != 1 {
		t.Errorf("the pods made were %v", got)
	}
	e.Scale("arena", 1)
	setsWaitIDs(e, "arena", 0)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, false, "None")
}

func TestSetsMissingServiceAccount(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 2, func(set *v1alpha1.GameServerSet) { set.Spec.GameServerTemplate.Spec.ServiceAccountName = "game" })
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, "FailedCreate", `serviceaccount "game" not found`)
	e.WaitServer("arena-0", "the cause", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.State == v1alpha1.Pending && gs.Status.Reason == "FailedCreate" && len(gs.Status.Ports) == 0
	})
	setsWaitLeases(e, 0)
	e.Kubectl("create", "serviceaccount", "game")
	e.WaitReady("arena", 2)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, false, "None")
}

// A refused pod leaves no trace in the namespace, but the API server counts a policy's refusals.
func TestSetsRefusedPodsBackOff(t *testing.T) {
	e := rig.Shared(t)
	setsForbid(e, admissionv1.Create, "", "pods", func(ctx context.Context) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "try"}, Spec: rig.DemoSet("", "", 1).Spec.GameServerTemplate.Spec}
		_, err := e.Kube.CoreV1().Pods(e.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	began := time.Now()
	e.CreateSet("arena", 500)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, "FailedCreate", "closed by policy")
	e.Consistently("a single server", 2*setsQuiet, setsHaveIDs(e, "arena", 0))
	text, err := e.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(e.Ctx)
	e.Must(err)
	metrics, err := rig.ParseMetrics(text)
	e.Must(err)
	tries := metrics.Sum("apiserver_validating_admission_policy_check_total", fmt.Sprintf("policy=%q", e.Namespace)) - 1 // the dry run
	// The waits are 1 s, 2 s, 4 s and so on. A slow machine only makes the tries fewer.
	if most := 1 + math.Log2(1+time.Since(began).Seconds()); tries < 1 || tries > most {
		t.Errorf("Berth tried %v pods in %v, want 1 to %.0f", tries, time.Since(began), math.Floor(most))
	}
	setsWaitLeases(e, 0)
	e.Scale("arena", 0)
	setsWaitIDs(e, "arena")
}

func TestSetsCrashLoop(t *testing.T) {
	e := rig.Shared(t)
	history := setsWatch(e)
	e.CreateSet("arena", 1, rig.Args("-no-such-flag"))
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, v1alpha1.ReasonCrashed, "code 2")
	gs := e.WaitServer("arena-0", "a third back-off", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Failures >= 3 && gs.Status.Reason == v1alpha1.ReasonBackOff
	})
	failures := int(gs.Status.Failures)
	e.Eventually("the next run", func(context.Context) error {
		if h := history(); len(h.created) <= failures {
			return fmt.Errorf("there were %d pods", len(h.created))
		}
		return nil
	})
	waited := history().created[failures].CreationTimestamp.Sub(gs.Status.LastEnding.Time.Time)
	if want := time.Second << (failures - 1); waited < want {
		t.Errorf("after %d failures the next pod came in %v, want %v or more", failures, waited, want)
	}
	e.Scale("arena", 0)
	setsWaitIDs(e, "arena")
	setsWaitLeases(e, 0)
}

func TestSetsInvalidTemplate(t *testing.T) {
	e := rig.Shared(t)
	history := setsWatch(e)
	e.CreateSet("arena", 1, rig.Ports(v1alpha1.Port{Name: "a", ContainerPort: 7654}, v1alpha1.Port{Name: "b", ContainerPort: 7654}))
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, "InvalidSpec", `port "a" and port "b"`)
	e.UpdateSet("arena", rig.Ports(v1alpha1.Port{Name: "a", ContainerPort: 7654}))
	e.WaitReady("arena", 1)
	if got := history().names(); len(got) != 1 {
		t.Errorf("the pods made were %v", got)
	}
}
