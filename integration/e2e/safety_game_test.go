//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

func TestSafetyTheSDKRefusesAServerThatIsStopping(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true, "-stop-after=60s"), func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.TerminationGracePeriodSeconds = new(int64(60))
	})
	address := rig.ServerAddress(&e.WaitReady("arena", 1)[0])
	e.Scale("arena", 0)
	e.Eventually("the game to see its end", func(context.Context) error {
		return operatorFinds(e.Play("tcp", address, "WATCHED").Text, `"state":"Shutdown"`)
	})
	for _, call := range []string{"POST /allocate {}", `POST /reserve {"seconds":5}`} {
		if got := e.Play("tcp", address, "SDK "+call).Text; !strings.HasPrefix(got, `400 {"code":9`) {
			t.Errorf("%s got %s", call, got)
		}
	}
	e.Play("tcp", address, "EXIT")
}

func TestSafetyBerthsSilenceEndsNoMatch(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1]
	const limit = 3 * time.Second // one period of cover, and two of silence
	e.CreateSet("arena", 3, rig.OnNode(node.Name), safetyGame(corev1.RestartPolicyNever, true, "-ping-every=200ms"), func(set *v1alpha1.GameServerSet) {
		set.Spec.Health = v1alpha1.Health{InitialDelaySeconds: 5, PeriodSeconds: 1, FailureThreshold: 2}
		set.Spec.Counters = map[string]v1alpha1.Counter{"rooms": {Capacity: 100}}
	})
	e.WaitReady("arena", 3)
	var matches []v1alpha1.GameServer
	for range 3 {
		matches = append(matches, *relMatch(e, "arena"))
	}
	count := func(gs *v1alpha1.GameServer, want int) {
		t.Helper()
		got := e.Play("tcp", rig.ServerAddress(gs), `SDK PATCH /v1beta1/counters/rooms {"countDiff":1}`).Text
		e.Must(operatorFinds(got, fmt.Sprintf(`"count":"%d"`, want)))
		e.WaitServer(gs.Name, "to show the count", func(gs *v1alpha1.GameServer) bool { return gs.Status.Counters["rooms"].Count == int64(want) })
	}
	relay := func(gs v1alpha1.GameServer, signal syscall.Signal) {
		e.Must(node.SignalContainer(e.Ctx, e.Namespace, gs.Name, v1alpha1.RelayContainer, signal))
	}
	remove := func(pattern string) {
		paths, err := filepath.Glob(node.Dir() + "/run/berth/" + pattern)
		for _, path := range paths {
			err = errors.Join(err, os.RemoveAll(path))
		}
		e.Must(err)
	}
	count(&matches[0], 1)

	remove("sdk")
	count(&matches[0], 2)
	relKillAgent(e, node.Name, func() { remove("*") })
	relay(matches[1], syscall.SIGSTOP)
	t.Cleanup(func() { relay(matches[1], syscall.SIGCONT) })
	// A new agent first gives relays 5 s, and games their initial delay.
	e.Consistently("the matches going on", 10*time.Second+2*limit, func(context.Context) error { return relUnchanged(e, matches...) })
	relay(matches[1], syscall.SIGCONT)
	count(&matches[0], 3)
	for _, old := range matches {
		if now := e.Server(old.Name).Status; now.AllocationID != old.Status.AllocationID || e.Pod(old.Name).Status.InitContainerStatuses[0].RestartCount != 0 {
			t.Errorf("%s has a new relay, or its status went from %+v to %+v", old.Name, old.Status, now)
		}
	}

	// A game's own silence still ends its match.
	e.Play("tcp", rig.ServerAddress(&matches[2]), "MUTE")
	relWantEnding(e, &matches[2], reasons.HealthFailed)
	e.Must(relUnchanged(e, matches[:2]...))
}

func TestSafetyAnIdleGameWhoseRelayHasDiedIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	node := e.Cluster.Nodes()[1]
	e.CreateSet("arena", 1, rig.OnNode(node.Name), safetyGame(corev1.RestartPolicyNever, true, "-ping-every=200ms"), func(set *v1alpha1.GameServerSet) {
		set.Spec.Health = v1alpha1.Health{InitialDelaySeconds: 5, PeriodSeconds: 2, FailureThreshold: 5}
	})
	name, a := e.WaitReady("arena", 1)[0].Name, e.Allocator(rig.AnyReplica)
	// The runtime knows of the exit before the kubelet reports it.
	relay := func() string {
		id, _, _ := node.RunningContainer(e.Ctx, e.Namespace, name, v1alpha1.RelayContainer) // empty while none runs
		return id
	}
	first, pod := relay(), e.Pod(name).UID
	e.Must(node.SignalContainer(e.Ctx, e.Namespace, name, v1alpha1.RelayContainer, syscall.SIGKILL))
	e.Eventually("the relay to exit", func(context.Context) error {
		if relay() == first {
			return errors.New("it still runs")
		}
		return nil
	})
	e.Eventually("a server to be handed out", func(ctx context.Context) error {
		_, err := a.GRPC(ctx, e.Request("arena"), "")
		return err
	})
	// The game pings the new relay, but nothing shows that it has opened its watch again.
	if e.Pod(name).UID == pod {
		t.Error("the game whose relay had died was handed out")
	}
	if end := e.Server(name).Status.LastEnding; end == nil || end.Reason != reasons.RelayRestarted {
		t.Errorf("its pod was replaced with the ending %+v", end)
	}
}

func TestSafetyALostJournalInventsNoRestart(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1]
	e.CreateSet("arena", 1, rig.OnNode(node.Name), setsImage(images.DemoGame.Ref()), setsRolling(v1alpha1.RollingUpdate{PodUpdatePolicy: v1alpha1.InPlaceOnly}))
	e.WaitReady("arena", 1)
	e.UpdateSet("arena", setsImage(setsSecondTag(e)))
	setsWaitUpdated(e, "arena")
	req := e.Request("arena")
	req.Metadata = &allocation.MetaPatch{Labels: map[string]string{"map": "dust"}}
	name := e.AllocateWith(e.Allocator(rig.AnyReplica).GRPC, req).GameServerName
	setsOps(e, name, v1alpha1.OpsAllocated)
	before := e.WaitServer(name, "in use", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.State == v1alpha1.Allocated && gs.Status.OpsState == v1alpha1.OpsAllocated && gs.Status.Restarts == 1
	})

	relKillAgent(e, node.Name, func() { e.Must(os.Remove(node.Dir() + "/run/berth/journal.db")) }, func() { relRemoveSpares(e, node) })
	after := e.WaitServer(name, "adopted", func(gs *v1alpha1.GameServer) bool { return gs.Status.Reason == reasons.JournalLost })
	if s := after.Status; after.Spec.OpsState != v1alpha1.OpsAllocated || s.OpsState != v1alpha1.OpsAllocated || s.Restarts != 1 ||
		!s.LastEnding.Time.Equal(&before.Status.LastEnding.Time) || s.AllocationID != before.Status.AllocationID || after.Labels["map"] != "dust" {
		t.Errorf("the server was\n%+v\nand is\n%+v", before, after)
	}
}

func TestSafetyACopyOfAPodEndsNothing(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	original := *setsWaitClass(e, "arena-0", v1alpha1.ClassAllocatable)
	other, err := e.Kube.CoreV1().Namespaces().Create(e.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace + "-other"}}, metav1.CreateOptions{})
	e.Must(err)
	t.Cleanup(func() { e.Must(e.RemoveNamespace(e.Ctx, other.Name)) })

	// The other team also gives its copy a GameServer, and asks for that one's removal.
	pod, pods, servers := e.Pod(original.Name), e.Kube.CoreV1().Pods(other.Name), e.Berth.Servers(other.Name)
	e.Eventually("the copy to be made", func(ctx context.Context) error {
		_, err := pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec,
		}, metav1.CreateOptions{})
		return err
	})
	_, err = servers.Create(e.Ctx, &v1alpha1.GameServer{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: original.Labels}, Spec: v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsMaintaining},
	}, metav1.CreateOptions{})
	e.Must(err)
	_, err = e.Berth.Sets(other.Name).Create(e.Ctx, rig.DemoSet(other.Name, "arena", 0), metav1.CreateOptions{})
	e.Must(err)

	e.Consistently("the original being untouched", 7*time.Second, func(context.Context) error { // longer than between two audits
		if gs := e.Server(original.Name); gs.ResourceVersion != original.ResourceVersion {
			return fmt.Errorf("it is now %+v", gs.Status)
		}
		return nil
	})
	e.Play("udp", rig.ReplyAddress(e.Allocate("arena")), "hello")
	e.Must(relUnchanged(e, original))
}

func TestSafetyAMatchOutlivesANodeThatRegistersAgain(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1]
	e.CreateSet("arena", 2, rig.OnNode(node.Name))
	servers := e.WaitReady("arena", 2)
	match := relMatch(e, "arena")
	idle := relOthers(servers, match.Name)[0]
	relJoin(e, rig.ServerAddress(match))

	t.Cleanup(func() { e.Must(node.StartKubelet(e.Ctx)) })
	e.Must(node.StopKubelet(e.Ctx))
	e.Kubectl("delete", "node", node.Name)
	// For all that the leader can tell, the idle one was allocated a moment ago.
	after := e.WaitServer(idle.Name, "silent or ended, which shows that the leader has acted", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Reason == reasons.AgentSilent || gs.Status.LastEnding != nil
	})
	if after.Status.LastEnding != nil {
		t.Errorf("the server ended while its agent was alive: %+v", after.Status)
	}
	e.Must(node.StartKubelet(e.Ctx))
	e.WaitServer(idle.Name, "allocatable", func(gs *v1alpha1.GameServer) bool { return gs.Status.Class == v1alpha1.ClassAllocatable })
	e.WaitCounts("arena", 1, 1)
	e.Must(relUnchanged(e, *match, idle))
}
