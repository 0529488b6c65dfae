//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestAllocateAndPlay(t *testing.T) {
	e := rig.Shared(t)
	e.Kubectl("apply", "-f", "../../docs/examples/arena.yaml")
	var names []string
	for _, gs := range e.WaitReady("arena", 4) {
		names = append(names, gs.Name)
	}
	if want := []string{"arena-0", "arena-1", "arena-2", "arena-3"}; !slices.Equal(names, want) {
		t.Errorf("the servers are %v, want %v", names, want)
	}

	direct := e.Allocator(rig.AnyReplica)
	service := e.ServiceAllocator("node-1")
	for _, allocate := range []rig.AllocateFunc{direct.REST, direct.GRPC, service.REST, service.GRPC} {
		reply := e.AllocateWith(allocate, e.Request("arena"))
		address := rig.ReplyAddress(reply)
		for _, network := range []string{"udp", "tcp"} {
			got := e.Play(network, address, "ENV BERTH_PORT_GAME")
			if got.Name != reply.GameServerName || got.Text != strconv.Itoa(int(reply.Ports[0].Port)) {
				t.Errorf("%s at %s answered %+v over %s", reply.GameServerName, address, got, network)
			}
		}
		if gs := e.WaitState(reply.GameServerName, v1alpha1.Allocated); rig.ServerAddress(gs) != address || gs.Status.NodeName != reply.NodeName {
			t.Errorf("the reply was %v, but the status is %+v", reply, gs.Status)
		}
	}
	e.WaitCounts("arena", 0, 4)

	if _, err := direct.GRPC(e.Ctx, e.Request("arena"), ""); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("with nothing free, gRPC gave %v", err)
	}
	if _, err := direct.REST(e.Ctx, e.Request("arena"), ""); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "HTTP 429") {
		t.Errorf("with nothing free, REST gave %v", err)
	}
}

func TestEndedServersAreReplaced(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 3)
	e.WaitReady("arena", 3)
	finished := e.WaitState(e.Allocate("arena").GameServerName, v1alpha1.Allocated)
	idle := slices.DeleteFunc(e.Servers("arena"), func(gs v1alpha1.GameServer) bool { return gs.Name == finished.Name })
	crashed, lost := &idle[0], &idle[1]

	e.Play("tcp", rig.ServerAddress(finished), "EXIT 0")
	e.Play("tcp", rig.ServerAddress(crashed), "EXIT 3")
	e.Must(e.Kube.CoreV1().Pods(e.Namespace).Delete(e.Ctx, lost.Name, metav1.DeleteOptions{}))

	for reason, old := range map[reasons.Reason]*v1alpha1.GameServer{
		reasons.Exited: finished, reasons.Crashed: crashed, reasons.PodDeleted: lost,
	} {
		gs := e.WaitReplaced(old)
		if end := gs.Status.LastEnding; end == nil || end.Reason != reason || end.Run != old.Status.Run {
			t.Errorf("%s records the ending %+v, want %s of run %s", gs.Name, end, reason, old.Status.Run)
		}
		if got := e.Play("udp", rig.ServerAddress(gs), "hello"); got.Name != gs.Name {
			t.Errorf("%s answered in place of the new %s", got.Name, gs.Name)
		}
	}
	e.WaitReady("arena", 3)
}

func TestScaleDownSparesServersInUse(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 4)
	e.WaitReady("arena", 4)
	// The scale-down follows the replies at once, so it may be decided before any status shows them.
	matches := []*allocation.AllocationResponse{e.Allocate("arena"), e.Allocate("arena")}
	e.Scale("arena", 0)
	instances := map[string]string{}
	for _, match := range matches {
		instances[rig.ReplyAddress(match)] = e.Play("udp", rig.ReplyAddress(match), "hello").Instance
	}
	e.WaitCounts("arena", 0, 2)
	e.WaitSet("arena", "ScaleDownBlocked", func(set *v1alpha1.GameServerSet) bool {
		return meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionScaleDownBlocked)
	})
	for address, instance := range instances {
		if got := e.Play("tcp", address, "EXIT 0"); got.Instance != instance {
			t.Errorf("the game at %s is no longer the same process", address)
		}
	}
	e.WaitReady("arena", 0)
}

// Starting 40 pods would stall every other test's pods, so this test runs alone.
func TestClientsRaceForServers(t *testing.T) {
	const clients, servers = 32, 40
	e := rig.Exclusive(t)
	e.CreateSet("arena", servers, rig.Distributed)
	e.WaitReady("arena", servers)
	replicas := e.Replicas()
	if len(replicas) != 2 {
		t.Fatalf("the coordinators are %v, want two", replicas)
	}

	var (
		racing  sync.WaitGroup
		start   = make(chan struct{})
		winners [clients][]*allocation.AllocationResponse
	)
	for i := range clients {
		a := e.Allocator(replicas[i%2])
		allocate := []rig.AllocateFunc{a.REST, a.GRPC}[i/2%2]
		// This opens the connection, so that no client starts a handshake behind the others.
		if _, err := allocate(e.Ctx, e.Request("absent"), ""); status.Code(err) != codes.ResourceExhausted {
			t.Fatalf("a request for no set gave %v", err)
		}
		racing.Go(func() {
			select {
			case <-start:
			case <-t.Context().Done():
				return
			}
			for range servers + 1 {
				reply, err := allocate(e.Ctx, e.Request("arena"), "")
				if err != nil {
					if status.Code(err) != codes.ResourceExhausted {
						t.Errorf("client %d: %v", i, err)
					}
					return
				}
				winners[i] = append(winners[i], reply)
			}
		})
	}
	close(start)
	racing.Wait()

	won := map[string]bool{}
	for _, reply := range slices.Concat(winners[:]...) {
		if won[reply.GameServerName] {
			t.Errorf("%s was handed out twice", reply.GameServerName)
		}
		won[reply.GameServerName] = true
		if got := e.Play("udp", rig.ReplyAddress(reply), "hello"); got.Name != reply.GameServerName {
			t.Errorf("the winner of %s reached %s", reply.GameServerName, got.Name)
		}
	}
	if len(won) != servers {
		e.Fatalf("every client was refused after only %d of %d servers were taken", len(won), servers)
	}
	e.WaitCounts("arena", 0, servers)
}

// Placement weighs every server on a node, so this test needs the cluster to itself.
func TestPackedAndDistributed(t *testing.T) {
	e := rig.Exclusive(t)
	e.RequireNoServers()
	spread := func(servers []v1alpha1.GameServer) []int {
		nodes := map[string]int{}
		for _, gs := range servers {
			nodes[gs.Status.NodeName]++
		}
		return slices.Sorted(maps.Values(nodes))
	}
	e.CreateSet("wide", 4, rig.Distributed)
	if got := spread(e.WaitReady("wide", 4)); !slices.Equal(got, []int{2, 2}) {
		t.Errorf("Distributed put %v servers on the nodes", got)
	}
	e.CreateSet("tight", 3)
	if got := spread(e.WaitReady("tight", 3)); !slices.Equal(got, []int{3}) {
		t.Errorf("Packed put %v servers on the nodes", got)
	}

	a := e.Allocator(rig.AnyReplica)
	first := e.AllocateWith(a.GRPC, e.Request("wide"))
	apart := e.Request("wide")
	apart.Scheduling = allocation.AllocationRequest_Distributed
	if second := e.AllocateWith(a.GRPC, apart); second.NodeName == first.NodeName {
		t.Errorf("a Distributed allocation joined the only other match, on %s", first.NodeName)
	}
	busy := e.AllocateWith(a.GRPC, e.Request("tight")).NodeName
	if packed := e.AllocateWith(a.GRPC, e.Request("wide")); packed.NodeName != busy {
		t.Errorf("a Packed allocation went to %s, although %s has more matches", packed.NodeName, busy)
	}
}

func TestKilledAgentForgetsNothing(t *testing.T) {
	const node = "node-1"
	e := rig.Exclusive(t)
	e.CreateSet("arena", 3, rig.OnNode(node))
	before := e.WaitReady("arena", 3)
	leases := func() map[string]int {
		ports, err := e.AgentPorts(e.Ctx, node)
		e.Must(err)
		leased := map[string]int{}
		for _, p := range ports {
			if p.State == "leased" && strings.HasPrefix(p.Server, e.Namespace+"/") {
				leased[p.Server] = p.Port
			}
		}
		return leased
	}
	leased := leases()
	if len(leased) != 3 {
		t.Fatalf("the leases are %v, want three", leased)
	}
	agent, err := e.AgentPod(e.Ctx, node)
	e.Must(err)

	// With the API server frozen, the allocation cannot reach a GameServer: only the journal has it.
	a := e.Allocator(rig.AnyReplica)
	e.Must(e.Cluster.PauseAPIServer())
	resume := sync.OnceFunc(func() { e.Must(e.Cluster.ResumeAPIServer()) })
	defer resume()
	match := e.AllocateWith(a.GRPC, e.Request("arena"))
	e.Must(e.Signal(e.Ctx, agent, syscall.SIGKILL))
	instance := e.Play("udp", rig.ReplyAddress(match), "hello").Instance
	resume()

	e.Eventually("the agent to restart", func(ctx context.Context) error {
		now, err := e.AgentPod(ctx, node)
		if err == nil && now.Status.ContainerStatuses[0].RestartCount == agent.Status.ContainerStatuses[0].RestartCount {
			return errors.New("it has not")
		}
		return errors.Join(err, e.Healthy(ctx))
	})
	// If the kubelet was slow to restart the agent, extra servers have come and must go first.
	e.WaitCounts("arena", 2, 1)
	setsWaitLeases(e, 3)
	if diff := cmp.Diff(leased, leases()); diff != "" {
		t.Errorf("the leases changed:\n%s", diff)
	}
	for i, gs := range e.WaitCounts("arena", 2, 1) {
		if gs.Status.Run != before[i].Status.Run || (gs.Status.State == v1alpha1.Allocated) != (gs.Name == match.GameServerName) {
			t.Errorf("%s is %s in run %s; it was in run %s, and %s was allocated", gs.Name, gs.Status.State, gs.Status.Run, before[i].Status.Run, match.GameServerName)
		}
	}
	a = e.Allocator(rig.AnyReplica)
	for range 2 {
		if e.AllocateWith(a.GRPC, e.Request("arena")).GameServerName == match.GameServerName {
			t.Errorf("%s was handed out again", match.GameServerName)
		}
	}
	if reply, err := a.GRPC(e.Ctx, e.Request("arena"), ""); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a fourth allocation of three servers gave %v, %v", reply, err)
	}
	if e.Play("udp", rig.ReplyAddress(match), "hello").Instance != instance {
		t.Error("the match's game was restarted")
	}
}

func TestHeldPortsAreSkipped(t *testing.T) {
	const node, firstFree = "node-2", 7998
	e := rig.Exclusive(t)
	// Of 7000 to 8000, UDP sockets, TCP sockets and another pod's hostPort leave only the last two.
	var held [2][]int
	for port := 7000; port < firstFree; port++ {
		held[port%2] = append(held[port%2], port)
	}
	e.Hold(node, "udp", held[0]...)
	e.Hold(node, "tcp", held[1]...)
	other := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: rig.DemoSet("", "", 1, rig.OnNode(node)).Spec.GameServerTemplate.Spec}
	other.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: firstFree, ContainerPort: rig.GamePort, Protocol: corev1.ProtocolUDP}}
	_, err := e.Kube.CoreV1().Pods(e.Namespace).Create(e.Ctx, other, metav1.CreateOptions{})
	e.Must(err)
	e.Eventually("the other pod to run", func(context.Context) error {
		if pod := e.Pod("other"); !rig.PodReady(pod) {
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
		return nil
	})

	e.CreateSet("arena", 2, rig.OnNode(node))
	for _, gs := range e.WaitReady("arena", 2) {
		if port := gs.Status.Ports[0].Port; port <= firstFree {
			t.Errorf("%s was given port %d, which is held", gs.Name, port)
		}
		if got := e.Play("udp", rig.ServerAddress(&gs), "hello"); got.Name != gs.Name {
			t.Errorf("%s answered in place of %s", got.Name, gs.Name)
		}
	}
}
