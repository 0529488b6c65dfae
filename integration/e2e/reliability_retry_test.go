//go:build e2e

package e2e

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestOneKeyOneServer(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 4, rig.Distributed)
	servers := e.WaitReady("arena", 4)
	var ways []rig.AllocateFunc
	for _, replica := range e.Replicas() {
		a := e.Allocator(replica)
		ways = append(ways, a.GRPC, a.REST)
		relNothingFree(e, a, "absent") // opens the connection
	}

	keys := []string{"first", "second"}
	var replies [2][16]string
	var racing sync.WaitGroup
	start := make(chan struct{})
	for k, key := range keys {
		for i := range replies[k] {
			racing.Go(func() {
				<-start
				reply, err := ways[i%len(ways)](e.Ctx, e.Request("arena"), key)
				if err != nil {
					t.Errorf("key %s: %v", key, err)
				}
				replies[k][i] = reply.GetGameServerName()
			})
		}
	}
	close(start)
	racing.Wait()
	for k, names := range replies {
		for _, name := range names {
			if name != names[0] || name == replies[1-k][0] {
				t.Fatalf("two keys got %v, want one server for each", replies)
			}
		}
	}

	other := e.Request("arena")
	other.Metadata = &allocation.MetaPatch{Labels: map[string]string{"mode": "duel"}}
	for _, allocate := range ways {
		if reply, err := allocate(e.Ctx, other, keys[0]); status.Code(err) != codes.InvalidArgument {
			t.Errorf("a used key with another request gave %v, %v", reply, err)
		}
	}
	e.WaitCounts("arena", 2, 2)

	relRelease(e, replies[0][0])
	e.WaitCounts("arena", 3, 1)
	for range 3 {
		e.Allocate("arena")
	}
	// The annotation names the earlier allocation, so it must not release this one.
	e.WaitCounts("arena", 0, 4)
	e.Must(relUnchanged(e, servers...))
}

func TestClaimTimeoutTakesBackOnlyTheUnconfirmed(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 2, func(set *v1alpha1.GameServerSet) { set.Spec.ClaimTimeoutSeconds = 10 })
	e.WaitReady("arena", 2)
	name := e.Allocate("arena").GameServerName
	e.UpdateServer(name, func(gs *v1alpha1.GameServer) { gs.Spec.OpsState = v1alpha1.OpsAllocated })
	confirmed := e.WaitState(name, v1alpha1.Allocated)
	relJoin(e, rig.ServerAddress(confirmed))

	relWantEnding(e, relMatch(e, "arena"), reasons.ClaimTimeout)
	e.WaitCounts("arena", 1, 1)
	e.Must(relUnchanged(e, *confirmed))
}

// relScalingResumes adds a server to a set, and returns how long after since its pod exists.
func relScalingResumes(e *rig.Env, set, pod string, since time.Time) time.Duration {
	e.T.Helper()
	e.Scale(set, *e.Set(set).Spec.Replicas+1)
	e.Eventually("scaling to resume", func(ctx context.Context) error {
		_, err := e.Kube.CoreV1().Pods(e.Namespace).Get(ctx, pod, metav1.GetOptions{})
		return err
	})
	return time.Since(since).Round(100 * time.Millisecond)
}

func TestLeaderIsKilled(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 2, rig.Distributed)
	servers := e.WaitReady("arena", 2)
	leader, follower := relLeader(e), e.Allocator(relFollower(e))

	// This matchmaker is connected to the leader, and reconnects through the Service.
	service, err := e.Kube.CoreV1().Services(rig.SystemNamespace).Get(e.Ctx, "berth-allocator", metav1.GetOptions{})
	e.Must(err)
	config, err := e.AllocatorTLS(e.Ctx)
	e.Must(err)
	var dials atomic.Int32
	a, err := rig.NewAllocator(config, func(ctx context.Context) (net.Conn, error) {
		if dials.Add(1) == 1 {
			return e.AllocatorDialer(leader.Name)(ctx)
		}
		return e.Cluster.Nodes()[0].Network().Dial(ctx, "tcp", net.JoinHostPort(service.Spec.ClusterIP, "443"))
	})
	e.Must(err)
	t.Cleanup(a.Close)
	match := relRetry(e, a.GRPC, "arena", "before")
	relJoin(e, rig.ReplyAddress(match))
	stopNear, stopFar := relTraffic(e, a.GRPC, "arena", true), relTraffic(e, follower.GRPC, "arena", false)

	e.Must(e.Signal(e.Ctx, leader, syscall.SIGKILL))
	killed := time.Now()
	if again, err := follower.REST(e.Ctx, e.Request("arena"), "before"); again.GetGameServerName() != match.GameServerName {
		t.Errorf("the key got %s, and after the failover %v, %v", match.GameServerName, again, err)
	}
	resumed := relScalingResumes(e, "arena", "arena-2", killed)
	near, far := stopNear(), stopFar()
	t.Logf("after kill -9 of the leader: allocation paused %s for its client and %s for the other replica's; scaling resumed after %s",
		near.longest.Round(time.Millisecond), far.longest.Round(time.Millisecond), resumed)
	if dials.Load() < 2 || len(far.failed) > 0 {
		t.Errorf("the leader's client dialled %d times, and the other replica's met %v", dials.Load(), far.failed)
	}

	if again := relRetry(e, e.Allocator(leader.Name).GRPC, "arena", "before"); again.GameServerName != match.GameServerName {
		t.Errorf("the key got %s, and from the restarted replica %s", match.GameServerName, again.GameServerName)
	}
	e.WaitCounts("arena", 2, 1)
	e.Must(relUnchanged(e, servers...))
}
