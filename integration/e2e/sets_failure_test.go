//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

func TestSetsQuota(t *testing.T) {
	e := rig.Shared(t)
	e.Kubectl("create", "quota", "few", "--hard=pods=1")
	e.Kubectl("wait", "quota/few", "--for=jsonpath={.status.hard.pods}=1", "--timeout=90s")
	history := setsWatch(e)
	e.CreateSet("arena", 5)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, reasons.FailedCreate, "exceeded quota: few")
	e.WaitSet("arena", "one Ready", func(set *v1alpha1.GameServerSet) bool { return set.Status.ReadyReplicas == 1 })
	setsWaitLeases(e, 1)
	e.Scale("arena", 1)
	kept := e.WaitReady("arena", 1)[0]
	if got := history().names(); !slices.Equal(got, []string{kept.Name}) {
		t.Errorf("the pods made were %v, and %s is left", got, kept.Name)
	}
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, false, reasons.None)
}

func TestSetsMissingServiceAccount(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 2, func(set *v1alpha1.GameServerSet) { set.Spec.GameServerTemplate.Spec.ServiceAccountName = "game" })
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, reasons.FailedCreate, `serviceaccount "game" not found`)
	e.WaitServer("arena-0", "the cause", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.State == v1alpha1.Pending && gs.Status.Reason == reasons.FailedCreate && len(gs.Status.Ports) == 0
	})
	setsWaitLeases(e, 0)
	e.Kubectl("create", "serviceaccount", "game")
	e.WaitReady("arena", 2)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, false, reasons.None)
}

// setsRefusePods makes the API server refuse new pods. A refused pod leaves no trace in the namespace, but the API
// server counts a policy's refusals, and wantBackOff checks that count.
func setsRefusePods(e *rig.Env) (wantBackOff, lift func()) {
	lift = setsForbid(e, admissionv1.Create, "", "pods", func(ctx context.Context) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "try"}, Spec: rig.DemoSet("", "", 1).Spec.GameServerTemplate.Spec}
		_, err := e.Kube.CoreV1().Pods(e.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	began := time.Now()
	return func() {
		e.T.Helper()
		text, err := e.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(e.Ctx)
		e.Must(err)
		metrics, err := rig.ParseMetrics(text)
		e.Must(err)
		tries := metrics.Sum("apiserver_validating_admission_policy_check_total", fmt.Sprintf("policy=%q", e.Namespace)) - 1 // the dry run
		// The waits are 1 s, 2 s, 4 s and so on. A slow machine only makes the tries fewer.
		if most := 1 + math.Log2(1+time.Since(began).Seconds()); tries < 1 || tries > most {
			e.T.Errorf("Berth tried %v pods in %v, want 1 to %.0f", tries, time.Since(began), math.Floor(most))
		}
	}, lift
}

// setsRefusePodUpdates makes the API server refuse every change of a pod. The named one must exist.
func setsRefusePodUpdates(e *rig.Env, pod string) (lift func()) {
	return setsForbid(e, admissionv1.Update, "", "pods", func(ctx context.Context) error {
		patch := []byte(`{"metadata":{"labels":{"try":"1"}}}`)
		_, err := e.Kube.CoreV1().Pods(e.Namespace).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
}

func TestSetsRefusedPodsBackOff(t *testing.T) {
	e := rig.Shared(t)
	wantBackOff, _ := setsRefusePods(e)
	e.CreateSet("arena", 500)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, reasons.FailedCreate, "closed by policy")
	// Each try is for another id, in case the refusal concerns only one.
	e.Consistently("only a few servers", 2*setsQuiet, func(context.Context) error {
		if n := len(e.Servers("arena")); n > 10 {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})
	wantBackOff()
	setsWaitLeases(e, 0)
	e.Scale("arena", 0)
	setsWaitIDs(e, "arena")
}

// A paused rollout gives new servers the old revision.
func TestSetsOldRevisionBacksOff(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, setsVersion("1"), setsRolling(v1alpha1.RollingUpdate{Paused: true}))
	e.WaitReady("arena", 1)
	e.UpdateSet("arena", setsVersion("2"))
	old := setsWaitCondition(e, "arena", v1alpha1.ConditionProgressing, false, reasons.Paused).Status.CurrentRevision
	wantBackOff, _ := setsRefusePods(e)
	e.Scale("arena", 2)
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, reasons.FailedCreate, "closed by policy")
	e.Consistently("two servers", 2*setsQuiet, setsHaveIDs(e, "arena", 0, 1))
	wantBackOff()
	if tried := e.Server("arena-1").Status.Revision; tried != old {
		t.Errorf("the refused pod was of revision %q, want the old %q", tried, old)
	}
}

// The first patch of the pod fails, and the server comes into use before the second.
func TestSetsRetriedInPlaceUpdateSparesAMatch(t *testing.T) {
	e := rig.Shared(t)
	tag := setsSecondTag(e)
	e.CreateSet("arena", 1, setsImage(images.DemoGame.Ref()), setsRolling(v1alpha1.RollingUpdate{PodUpdatePolicy: v1alpha1.InPlaceOnly}))
	gs := e.WaitReady("arena", 1)[0]
	instance := func() string { return e.Play("udp", rig.ServerAddress(&gs), "hello").Instance }
	first := instance()
	lift := setsRefusePodUpdates(e, gs.Name)
	e.UpdateSet("arena", setsImage(tag))
	e.WaitServer(gs.Name, "committed to the update", func(gs *v1alpha1.GameServer) bool { return gs.Status.NextRevision != "" })
	e.UpdateServer(gs.Name, func(gs *v1alpha1.GameServer) { gs.Spec.OpsState = v1alpha1.OpsAllocated })
	e.WaitServer(gs.Name, "let off the update", func(gs *v1alpha1.GameServer) bool { return gs.Status.NextRevision == "" })
	lift()
	relWaitMarked(e, gs.Name, true)
	if e.Pod(gs.Name).Spec.Containers[0].Image == tag || instance() != first {
		t.Fatal("the server in use was updated")
	}

	setsOps(e, gs.Name, v1alpha1.OpsNone)
	setsWaitUpdated(e, "arena")
	if e.Pod(gs.Name).Spec.Containers[0].Image != tag {
		t.Error("the update did not follow the match")
	}
}

func TestSetsCrashLoop(t *testing.T) {
	e := rig.Shared(t)
	history := setsWatch(e)
	e.CreateSet("arena", 1, rig.Args("-no-such-flag"))
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, reasons.Crashed, "code 2")
	gs := e.WaitServer("arena-0", "a third back-off", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Failures >= 3 && gs.Status.Reason == reasons.BackOff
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
	setsWaitCondition(e, "arena", v1alpha1.ConditionReplicaFailure, true, reasons.InvalidSpec, `port "a" and port "b"`)
	e.UpdateSet("arena", rig.Ports(v1alpha1.Port{Name: "a", ContainerPort: 7654}))
	e.WaitReady("arena", 1)
	if got := history().names(); len(got) != 1 {
		t.Errorf("the pods made were %v", got)
	}
}
