//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestCapacityRestoresAPodsLabel(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 2)
	servers := e.WaitReady("arena", 2)
	for range servers {
		e.Allocate("arena")
	}
	e.WaitCounts("arena", 0, 2)
	lowest, other := &servers[0], &servers[1]
	relJoin(e, rig.ServerAddress(lowest))

	e.Kubectl("label", "pod", lowest.Name, v1alpha1.LabelRun+"-")
	e.Play("tcp", rig.ServerAddress(other), "EXIT 0")
	e.WaitReplaced(other)
	e.Eventually("the label to be back", func(context.Context) error {
		if got := e.Pod(lowest.Name).Labels[v1alpha1.LabelRun]; got != lowest.Status.Run {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
	capacityWaitEvent(e, "that says so", func(event corev1.Event) bool {
		return event.Reason == string(reasons.LabelRestored) && event.InvolvedObject.Name == lowest.Name
	})
	e.WaitCounts("arena", 1, 1)
	e.Must(relUnchanged(e, *lowest))
}

func TestCapacityGoesAroundATakenName(t *testing.T) {
	e := rig.Shared(t)
	// The gate spares the machine from running a pod of which only the name matters.
	spec := rig.DemoSet("", "", 1).Spec.GameServerTemplate.Spec
	spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test.berth.dev/never"}}
	stranger, err := e.Kube.CoreV1().Pods(e.Namespace).Create(e.Ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "arena-0"}, Spec: spec}, metav1.CreateOptions{})
	e.Must(err)

	e.CreateSet("arena", 2)
	setsWaitClass(e, stranger.Name, v1alpha1.ClassFailing, reasons.NameTaken)
	capacityServe(e, "arena")
	capacityServe(e, "arena")
	if now := e.Pod(stranger.Name); now.UID != stranger.UID || now.DeletionTimestamp != nil || len(now.OwnerReferences) > 0 || len(now.Labels) > 0 {
		t.Errorf("the stranger's pod is now %+v", now.ObjectMeta)
	}

	setsDeletePod(e, stranger.Name)
	e.WaitState(stranger.Name, v1alpha1.Ready) // scaling before this would start a fourth, beside the stand-in's match
	e.Scale("arena", 3)
	e.WaitCounts("arena", 1, 2)
}

func TestCapacityNamesADeniedPodUpdate(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	name := e.WaitReady("arena", 1)[0].Name
	relWaitMarked(e, name, false)
	lift := setsRefusePodUpdates(e, name)

	match := capacityServe(e, "arena")
	e.WaitServer(name, "in use, and naming the denial", func(gs *v1alpha1.GameServer) bool {
		c := meta.FindStatusCondition(gs.Status.Conditions, v1alpha1.ConditionActionFailed)
		return gs.Status.Class == v1alpha1.ClassInUse && gs.Status.Reason == reasons.FailedPodUpdate &&
			c != nil && c.Status == metav1.ConditionTrue && strings.Contains(c.Message, "closed by policy")
	})
	e.WaitCounts("arena", 0, 1)

	lift()
	relWaitMarked(e, name, true)
	e.WaitServer(name, "rid of the failure", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Reason == "" && meta.FindStatusCondition(gs.Status.Conditions, v1alpha1.ConditionActionFailed) == nil
	})
	e.Must(relUnchanged(e, *match))
}
