//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func (b backend) edits() {
	fleet := rig.DemoFleet(b.Namespace, "lobby", 1)
	spec := &fleet.Spec.Template.Spec
	spec.Counters, spec.Lists, spec.Players = map[string]agonesv1.Counter{"rooms": {Capacity: 9}}, map[string]agonesv1.List{"modes": {Capacity: 9}}, &agonesv1.Players{InitialCapacity: 4}
	b.create(fleet)
	b.waitFleet("lobby", 1, 0)
	gs := b.server(b.Servers("lobby")[0].Name)

	b.Must(b.update(gs.Name, func(gs *agonesv1.GameServer) {
		gs.Labels["region"], gs.Annotations["motd"] = "north", "welcome"
		gs.Status.Counters["rooms"], gs.Status.Lists["modes"] = agonesv1.Counter{Count: 7, Capacity: 9}, agonesv1.List{Capacity: 9, Values: []string{"duel"}}
	}))
	b.sees(gs, `"region":"north"`, `"motd":"welcome"`, `"count":"7"`, `"duel"`)
	if err := b.update(gs.Name, func(gs *agonesv1.GameServer) { gs.Status.Counters["rooms"] = agonesv1.Counter{Count: 10, Capacity: 9} }); !apierrors.IsInvalid(err) {
		b.T.Errorf("a count past its capacity got %v", err)
	}
	b.Play("tcp", addressOf(gs), `SDK PUT /metadata/label {"key": "phase", "value": "warm"}`)
	b.Play("tcp", addressOf(gs), `SDK POST /alpha/player/connect {"playerID": "p1"}`)
	b.waitServer(gs.Name, "to show what the game said", func(gs *agonesv1.GameServer) bool {
		return gs.Labels["agones.dev/sdk-phase"] == "warm" && slices.Equal(gs.Status.Players.IDs, []string{"p1"}) && gs.Labels["region"] == "north"
	})

	// A backend that allocates by writing the state races the allocator, which does not wait for the GameServer.
	allocator := b.Allocator(rig.AnyReplica)
	for round := range 10 {
		ready := b.waitServer(gs.Name, "to be Ready", is(agonesv1.Ready))
		var winners atomic.Int32
		var group sync.WaitGroup
		for writer := range 2 {
			group.Go(func() {
				mine := ready.DeepCopy()
				mine.Status.State, mine.Labels["holder"] = agonesv1.Allocated, fmt.Sprint(round, "-", writer)
				if _, err := b.agones.Servers(b.Namespace).Update(b.Ctx, mine, metav1.UpdateOptions{}); err == nil {
					winners.Add(1)
				} else if !apierrors.IsConflict(err) {
					b.T.Errorf("a write of the state got %v", err)
				}
			})
		}
		time.Sleep(time.Duration(round*round) * time.Millisecond)
		if _, err := allocator.GRPC(b.Ctx, b.Request("lobby"), ""); err == nil {
			winners.Add(1)
		}
		if group.Wait(); winners.Load() != 1 {
			b.Fatalf("in round %d, %d callers got the one server", round, winners.Load())
		}
		b.waitServer(gs.Name, "to be Allocated", is(agonesv1.Allocated))
		b.Must(b.update(gs.Name, func(gs *agonesv1.GameServer) { gs.Status.State = agonesv1.RequestReady }))
	}

	idle := b.waitServer(gs.Name, "to be Ready", is(agonesv1.Ready))
	b.Allocate("lobby")
	if err := b.agones.Servers(b.Namespace).Delete(b.Ctx, gs.Name, *metav1.NewRVDeletionPrecondition(idle.ResourceVersion)); !apierrors.IsConflict(err) {
		b.Fatalf("deleting the server in the version that showed it idle got %v", err)
	}
	seen := b.waitServer(gs.Name, "to be Allocated", is(agonesv1.Allocated))
	join := b.Request("lobby")
	join.GameServerSelectors[0].GameServerState = allocation.GameServerSelector_ALLOCATED
	joined := b.AllocateWith(allocator.GRPC, join).GetMetadata().GetAnnotations()[v1alpha1.AnnotationLastAllocated]
	seen.Status.State = agonesv1.Shutdown
	if _, err := b.agones.Servers(b.Namespace).Update(b.Ctx, seen, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		b.Fatalf("ending the match in the version from before a join got %v", err)
	}
	b.waitServer(gs.Name, "to show the join", func(gs *agonesv1.GameServer) bool { return gs.Annotations[v1alpha1.AnnotationLastAllocated] == joined })
	b.Must(b.update(gs.Name, func(gs *agonesv1.GameServer) { gs.Status.State = agonesv1.Shutdown }))
	b.waitGone("gameservers", gs.Name)
	b.waitFleet("lobby", 1, 0)
}

func (b backend) lone(name string, edit func(*agonesv1.GameServer)) *agonesv1.GameServer {
	b.T.Helper()
	gs := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{agonesv1.LabelFleet: name}}, Spec: rig.DemoFleet("", "", 0).Spec.Template.Spec}
	edit(gs)
	_, err := b.agones.Servers(b.Namespace).Create(b.Ctx, gs, metav1.CreateOptions{})
	b.Must(err)
	return b.waitServer(name, "to be Ready", is(agonesv1.Ready))
}

func (b backend) loneServers() {
	dev := b.lone("laptop", func(gs *agonesv1.GameServer) {
		gs.Annotations = map[string]string{agonesv1.AnnotationDevAddress: "192.0.2.7"}
		gs.Spec.Ports = []agonesv1.Port{{PortPolicy: "Static", HostPort: 7777, ContainerPort: 7777}}
	})
	if reply := b.Allocate(dev.Name); rig.ReplyAddress(reply) != "192.0.2.7:7777" || b.server(dev.Name).Status.State != agonesv1.Allocated {
		b.T.Errorf("the development server was given out as %v", reply)
	}

	done := b.lone("done", func(*agonesv1.GameServer) {})
	if reply := b.Allocate(done.Name); rig.ReplyAddress(reply) != addressOf(done) {
		b.T.Errorf("got %v for %+v", reply, done.Status)
	}
	b.Play("udp", addressOf(done), "EXIT 0")
	b.waitGone("gameservers", done.Name)

	deleted := b.lone("deleted", func(*agonesv1.GameServer) {})
	allocator := b.Allocator(rig.AnyReplica)
	b.Must(b.agones.Servers(b.Namespace).Delete(b.Ctx, deleted.Name, metav1.DeleteOptions{}))
	if reply, err := allocator.GRPC(b.Ctx, b.Request(deleted.Name), ""); status.Code(err) != codes.ResourceExhausted {
		b.T.Errorf("straight after its deletion, a request for the server got %v, %v", reply, err)
	}
	b.waitGone("gameservers", deleted.Name)

	crashed := b.lone("crashed", func(*agonesv1.GameServer) {})
	b.Play("udp", addressOf(crashed), "EXIT 3")
	if why := b.waitServer(crashed.Name, "to be Unhealthy", is(agonesv1.Unhealthy)).Annotations["berth.dev/reason"]; !strings.Contains(why, "code 3") {
		b.T.Errorf("the reason is %q", why)
	}
	b.Kubectl("delete", "gameservers.agones.dev", crashed.Name)
	if left := b.Kubectl("get", "gameservers.berth.dev", "-o", "name"); strings.TrimSpace(left) != "" {
		b.T.Errorf("behind no GameServer there is %s", left)
	}
}

func (b backend) deletionWithoutLeader() {
	const size = 4
	b.create(rig.DemoFleet(b.Namespace, "arena", size))
	b.waitFleet("arena", size, 0)
	var matches []*allocation.AllocationResponse
	for range size {
		matches = append(matches, b.Allocate("arena"))
	}
	b.waitFleet("arena", 0, size)
	var group sync.WaitGroup
	defer group.Wait()
	a, thaw := safetyFreezeLeader(b.Env)
	defer thaw()
	deleted := make(chan *allocation.AllocationResponse, size)
	for _, match := range matches { // a deletion whose review goes to the frozen replica outlasts its Lease
		group.Go(func() {
			if err := b.agones.Servers(b.Namespace).Delete(b.Ctx, match.GameServerName, metav1.DeleteOptions{}); err != nil {
				b.T.Error(err)
			}
			deleted <- match
		})
	}
	match := <-deleted
	_, _ = b.Player("tcp", rig.ReplyAddress(match)).Send(b.Ctx, "SDK POST /ready {}") // a new leader may have ended it
	time.Sleep(time.Second)
	if reply, err := a.GRPC(b.Ctx, b.Request("arena"), ""); err == nil && reply.GameServerName == match.GameServerName {
		b.T.Error("the deleted server went to another match")
	}
}
