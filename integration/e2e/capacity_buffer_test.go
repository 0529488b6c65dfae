//go:build e2e

package e2e

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestCapacityDoesNotWaitForASlowSidecar(t *testing.T) {
	e := rig.Shared(t)
	// The sidecar outlasts every wait of the test, so the test has to end it.
	e.CreateSet("arena", 0, capacityBuffer(4), capacitySidecar("-stop-after=3m"), func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.TerminationGracePeriodSeconds = new(int64(180))
	})
	t.Cleanup(func() {
		e.Must(e.RemoveNamespace(e.Ctx, e.Namespace))
		pods, err := e.Kube.CoreV1().Pods(e.Namespace).List(e.Ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
		e.Must(err)
		for _, pod := range pods.Items {
			_ = portsNode(e, pod.Spec.NodeName).SignalContainer(e.Ctx, e.Namespace, pod.Name, capacitySidecarName, syscall.SIGKILL) // It may have gone.
		}
	})
	// No caller comes before there is a server, since one who was refused would start servers too.
	e.WaitReady("arena", 1)
	ended := capacityServe(e, "arena")
	e.WaitCounts("arena", 1, 1)
	old := e.Pod(ended.Name)
	e.Play("tcp", rig.ServerAddress(ended), "EXIT 0")
	e.Eventually("the finished match's pod to be deleted", func(context.Context) error {
		if e.Pod(ended.Name).DeletionTimestamp == nil {
			return errors.New("it is not")
		}
		return nil
	})

	e.WaitSet("arena", "no match", func(set *v1alpha1.GameServerSet) bool { return set.Status.AllocatedReplicas == 0 })
	capacityServe(e, "arena")
	e.WaitSet("arena", "a buffer", func(set *v1alpha1.GameServerSet) bool {
		return set.Status.AllocatedReplicas == 1 && set.Status.ReadyReplicas == 1
	})
	capacityServe(e, "arena")
	if e.Pod(ended.Name).UID != old.UID {
		t.Error("the last caller was served only after the old pod had gone")
	}
}

func TestCapacityMakesUpForAnUnreadyGame(t *testing.T) {
	o := newOperator(t, rig.Shared)
	e := o.Env
	e.CreateSet("arena", 0, capacityBuffer(1), rig.Args("-http", "8080"), func(set *v1alpha1.GameServerSet) {
		rig.Game(set).ReadinessProbe = &corev1.Probe{
			PeriodSeconds: 1, TimeoutSeconds: 30, FailureThreshold: 1,
			ProbeHandler: setsHTTP(8080),
		}
	})
	sick := e.WaitReady("arena", 1)[0]
	e.Play("udp", rig.ServerAddress(&sick), "SET fail")
	setsWaitClass(e, sick.Name, v1alpha1.ClassWithheld, reasons.NotReady)

	// At its maximum the set can serve nobody, and must say so.
	capacityWaitCause(e, "arena", v1alpha1.ConditionReady, false, string(reasons.NotReady))
	o.Eventually("berth why to give the cause", func(context.Context) error {
		out, _ := o.run("why", sick.Name)
		if strings.Contains(out, "and can be handed out") || !regexp.MustCompile(`(?i)not ?ready`).MatchString(out) {
			return errors.New(out)
		}
		return nil
	})
	e.Must(setsHaveIDs(e, "arena", 0)(e.Ctx))

	e.UpdateSet("arena", capacityBuffer(4))
	e.WaitSet("arena", "an extra server", func(set *v1alpha1.GameServerSet) bool {
		return set.Status.ReadyReplicas == 1 && set.Status.ExtraReplicas == 1 && set.Status.TargetReplicas == 1
	})
	if match := capacityServe(e, "arena"); match.Status.Run == sick.Status.Run {
		t.Errorf("%s was handed out while it was not ready", sick.Name)
	}

	// A game that stays unready for a minute is replaced, so on a slow machine there may be nobody left to cure.
	ctx, cancel := context.WithTimeout(e.Ctx, 10*time.Second)
	defer cancel()
	if _, err := e.Player("udp", rig.ServerAddress(&sick)).Send(ctx, "SET ok"); err != nil {
		t.Logf("%s no longer answers: %v", sick.Name, err)
	}
	e.WaitCounts("arena", 1, 1)
	e.WaitSet("arena", "no extra server", func(set *v1alpha1.GameServerSet) bool { return set.Status.ExtraReplicas == 0 })
}

func TestCapacityCountsReservedServersAsBuffer(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 0, capacityBuffer(4), safetyGame(corev1.RestartPolicyNever, true))
	gs := e.WaitReady("arena", 1)[0]
	e.Must(operatorFinds(e.Play("tcp", rig.ServerAddress(&gs), `SDK POST /reserve {"seconds":3600}`).Text, "200 "))
	e.WaitSet("arena", "a Reserved server", func(set *v1alpha1.GameServerSet) bool { return set.Status.ReservedReplicas == 1 })
	e.Consistently("a single server", setsQuiet, setsHaveIDs(e, "arena", 0))

	e.UpdateSet("arena", func(set *v1alpha1.GameServerSet) { set.Spec.Autoscaling = nil })
	setsWaitCondition(e, "arena", v1alpha1.ConditionScaleDownBlocked, true, reasons.ServersInUse)
	e.Must(relUnchanged(e, gs))
	portsReach(e, &gs)
}

func TestCapacityReplacesAStartThatTimesOut(t *testing.T) {
	e := rig.Shared(t)
	// The game does not speak the SDK, so it never calls Ready.
	e.CreateSet("arena", 1, func(set *v1alpha1.GameServerSet) {
		set.Spec.SDK, set.Spec.Health = v1alpha1.SDKAgones, v1alpha1.Health{Disabled: true}
	})
	first := e.WaitState("arena-0", v1alpha1.Starting)
	e.Consistently("a start without a limit", setsQuiet, setsUntouched(e, *first))

	e.UpdateSet("arena", func(set *v1alpha1.GameServerSet) { set.Spec.StartTimeoutSeconds = 3 })
	next := e.WaitServer(first.Name, "in another run", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Run != "" && gs.Status.Run != first.Status.Run
	})
	if end := next.Status.LastEnding; end == nil || end.Reason != reasons.StartTimeout || end.FormerState != v1alpha1.Starting {
		t.Errorf("the start ended with %+v", end)
	}
	capacityWaitCause(e, "arena", v1alpha1.ConditionReady, false, string(reasons.StartTimeout))
}

func TestCapacityKillOfSurplusKeepsReplicas(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 3)
	servers := e.WaitReady("arena", 3)
	for range servers {
		e.Allocate("arena")
	}
	e.WaitCounts("arena", 0, 3)
	e.Scale("arena", 1)
	setsWaitCondition(e, "arena", v1alpha1.ConditionScaleDownBlocked, true, reasons.ServersInUse)
	setsKill(e, "arena-1")
	setsKill(e, "arena-2")
	e.WaitCounts("arena", 0, 1)
	if got := *e.Set("arena").Spec.Replicas; got != 1 {
		t.Errorf("killing the surplus took replicas from 1 to %d", got)
	}
	e.Must(relUnchanged(e, servers[0]))
}
