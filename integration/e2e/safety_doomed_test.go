//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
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

func safetyLiveness(set *v1alpha1.GameServerSet) {
	safetyGame(corev1.RestartPolicyAlways, true, "-http=8080")(set)
	safetySlowStop(set)
	rig.Game(set).LivenessProbe = &corev1.Probe{ProbeHandler: setsHTTP(8080), InitialDelaySeconds: 2, PeriodSeconds: 1, TimeoutSeconds: 5}
}

func TestSafetyAGameWhoseLivenessProbeHasFailedIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyLiveness)
	gs := e.WaitReady("arena", 1)[0]
	failed := e.Play("udp", rig.ServerAddress(&gs), "SET fail").Instance
	safetyWaitWithheld(e, gs.Name, reasons.PodFailed)
	safetyWaitRefused(e, gs)
	next := e.Allocate("arena")
	if address := rig.ReplyAddress(next); address != rig.ServerAddress(&gs) || e.Play("tcp", address, "hello").Instance == failed {
		t.Errorf("the next caller got %s at %s, and not the restarted game", next.GameServerName, address)
	}
}

func TestSafetyAGameThatIsStoppedWhileNobodyLeadsIsNotHandedOut(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 1, safetyLiveness, func(set *v1alpha1.GameServerSet) { rig.Game(set).LivenessProbe.FailureThreshold = 1 })
	gs := e.WaitReady("arena", 1)[0]
	a, thaw := safetyFreezeLeader(e)
	defer thaw()
	e.Play("udp", rig.ServerAddress(&gs), "SET fail")
	time.Sleep(5 * time.Second) // for the probe, and half of the Lease
	relNothingFree(e, a, "arena")
	safetyWaitRefused(e, gs)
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

// safetyWaitRefused waits until the agent knows that a game is being stopped, and checks that its Allocate then fails.
func safetyWaitRefused(e *rig.Env, gs v1alpha1.GameServer) {
	e.T.Helper()
	agentShows(e, &gs, "stopping", func(s *agentpb.Server) bool { return s.GetPod().GetStopping() })
	if reply := e.Play("tcp", rig.ServerAddress(&gs), "SDK POST /allocate {}").Text; !strings.Contains(reply, "stopping") {
		e.T.Errorf("the game's Allocate got %s", reply)
	}
}

func TestSafetyADeletedServerThatAFinalizerHoldsIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true))
	gs := e.WaitReady("arena", 1)[0]
	e.Kubectl("patch", "gs.berth.dev", gs.Name, "--type=merge", "--patch", `{"metadata":{"finalizers":["example.com/billing"]}}`)
	defer e.Kubectl("patch", "gs.berth.dev", gs.Name, "--type=merge", "--patch", `{"metadata":{"finalizers":null}}`)
	e.Kubectl("delete", "gs.berth.dev", gs.Name, "--wait=false")
	safetyWaitRefused(e, gs)
	if reply, err := e.Allocator(rig.AnyReplica).GRPC(e.Ctx, e.Request("arena"), ""); err == nil && reply.GameServerName == gs.Name {
		t.Error("the deleted server was handed out")
	}
}

func TestSafetyADeletionThatItsNodeHasNotHeardOfStopsCallers(t *testing.T) {
	e := rig.Exclusive(t)
	leader, far := relLeader(e), "node-1"
	if leader.Spec.NodeName == far {
		far = "node-2"
	}
	e.CreateSet("arena", 2, rig.OnNode(far), safetyGame(corev1.RestartPolicyNever, true))
	servers, a := e.WaitReady("arena", 2), e.Allocator(leader.Name)
	api, err := e.Kube.DiscoveryV1().EndpointSlices("default").Get(e.Ctx, "kubernetes", metav1.GetOptions{})
	e.Must(err)
	heal, err := e.Cluster.Cut(e.Ctx, cluster.Link{From: far, To: "hub", Protocol: "tcp", Ports: []int{int(*api.Ports[0].Port)}})
	e.Must(err)
	defer func() { e.Must(heal(e.Ctx)) }()
	e.Kubectl("delete", "pod", servers[1].Name, "--force", "--grace-period=0")
	setsDeletePod(e, servers[0].Name)
	safetyWaitRefused(e, servers[0])
	safetyWaitRefused(e, servers[1])
	relNothingFree(e, a, "arena")
}

func TestSafetyADeletedNamespaceServesNoCaller(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	e.WaitReady("arena", 1)
	a := e.Allocator(rig.AnyReplica)
	e.Must(e.Kube.CoreV1().Namespaces().Delete(e.Ctx, e.Namespace, metav1.DeleteOptions{}))
	time.Sleep(3 * time.Second) // Kubernetes begins to empty it after five
	relNothingFree(e, a, "arena")
}
