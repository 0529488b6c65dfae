//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// safetySlowStop makes a game that goes on serving after SIGTERM, until it is killed.
func safetySlowStop(set *v1alpha1.GameServerSet) {
	rig.Game(set).Args = append(rig.Game(set).Args, "-stop-after=60s")
	set.Spec.GameServerTemplate.Spec.TerminationGracePeriodSeconds = new(int64(15))
}

func safetyWaitWithheld(e *rig.Env, name string, why reasons.Reason) {
	e.T.Helper()
	e.WaitServer(name, "withheld as "+string(why), func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Class == v1alpha1.ClassWithheld && gs.Status.Reason == why
	})
	relNothingFree(e, e.Allocator(rig.AnyReplica), "arena")
}

func TestSafetyAGameWhosePodHasFailedIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true), safetySlowStop)
	gs := e.WaitReady("arena", 1)[0]
	e.Kubectl("patch", "pod", gs.Name, "--patch", `{"spec":{"activeDeadlineSeconds":1}}`)
	safetyWaitWithheld(e, gs.Name, reasons.PodFailed)
	if reply := e.Play("tcp", rig.ServerAddress(&gs), "SDK POST /allocate {}").Text; !strings.Contains(reply, "stopping") {
		t.Errorf("the game's Allocate got %s", reply)
	}
}

func TestSafetyAGameWhoseLivenessProbeHasFailedIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyAlways, true, "-http=8080"), safetySlowStop, func(set *v1alpha1.GameServerSet) {
		rig.Game(set).LivenessProbe = &corev1.Probe{
			ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(8080)}},
			InitialDelaySeconds: 2, PeriodSeconds: 1, TimeoutSeconds: 5,
		}
	})
	gs := e.WaitReady("arena", 1)[0]
	failed := e.Play("udp", rig.ServerAddress(&gs), "SET fail").Instance
	safetyWaitWithheld(e, gs.Name, reasons.PodFailed)
	if reply := e.Play("tcp", rig.ServerAddress(&gs), "SDK POST /allocate {}").Text; !strings.Contains(reply, "stopping") {
		t.Errorf("the game's Allocate got %s", reply)
	}
	next := e.Allocate("arena")
	if address := rig.ReplyAddress(next); address != rig.ServerAddress(&gs) || e.Play("tcp", address, "hello").Instance == failed {
		t.Errorf("the next caller got %s at %s, and not the restarted game", next.GameServerName, address)
	}
}

func TestSafetyAGameWhosePortIsDeadIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true), func(set *v1alpha1.GameServerSet) {
		spec := &set.Spec.GameServerTemplate.Spec
		spec.Containers = append(spec.Containers, corev1.Container{Name: "proxy", Image: spec.Containers[0].Image, Args: []string{"-port=7700"}})
		set.Spec.Ports = []v1alpha1.Port{{Name: "game", Container: "proxy", ContainerPort: 7700, Protocol: v1alpha1.TCPUDP}}
	})
	gs := e.WaitReady("arena", 1)[0]
	safetyExit(e, rig.ServerAddress(&gs), 1)
	safetyWaitWithheld(e, gs.Name, reasons.NotReady)
}

func TestSafetyAForcedDeletionSendsNoCallerToTheOldGame(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, rig.OnNode(e.Cluster.Nodes()[1].Name), safetySlowStop,
		rig.Ports(v1alpha1.Port{Name: "game", PortPolicy: v1alpha1.Static, HostPort: 9511, ContainerPort: rig.GamePort, Protocol: v1alpha1.TCPUDP}))
	e.WaitReady("arena", 1)
	match := relMatch(e, "arena")
	safetyJoin(e, rig.ServerAddress(match), "first", rig.Patience)
	e.Kubectl("delete", "pod", match.Name, "--force", "--grace-period=0")
	if callers, _ := safetyJoin(e, rig.ReplyAddress(e.Allocate("arena")), "second", rig.Patience); callers != "second" {
		t.Errorf("the second caller's process has the callers %q", callers)
	}
}
