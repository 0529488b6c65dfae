//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

const takeBacks = "berth-take-backs"

func takeBacksStored(e *rig.Env, want int) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%d take-backs to be stored", want), func(ctx context.Context) error {
		cm, err := e.Kube.CoreV1().ConfigMaps(rig.SystemNamespace).Get(ctx, takeBacks, metav1.GetOptions{})
		if err == nil && len(cm.Data) != want {
			err = fmt.Errorf("it has %v", cm.Data)
		}
		return err
	})
}

func TestSafetyTakeBacksOutliveTheirReplicaAndSpareMatches(t *testing.T) {
	const node = "node-1"
	e := rig.Exclusive(t)
	e.Kubectl("--namespace", rig.SystemNamespace, "delete", "configmap", takeBacks, "--ignore-not-found")
	e.CreateSet("arena", 4, rig.OnNode(node))
	e.WaitReady("arena", 4)
	taken := func() *v1alpha1.GameServer {
		return e.WaitState(e.Allocate("arena").GameServerName, v1alpha1.Allocated)
	}
	unsent, held, match := taken(), taken(), taken()

	// A replica gives up on a frozen agent, and is killed while it still has that attempt to take back.
	replica := relLeader(e)
	a := e.Allocator(replica.Name)
	agent, err := e.AgentPod(e.Ctx, node)
	e.Must(err)
	thaw := leaderFreeze(e, agent)
	if _, err := a.GRPC(e.Ctx, e.Request("arena"), ""); status.Code(err) != codes.Unavailable {
		t.Fatalf("a request to a frozen agent gave %v", err)
	}
	takeBacksStored(e, 1)
	e.Must(e.Signal(e.Ctx, replica, syscall.SIGKILL))

	// These stand for attempts that the agent had committed. Somebody comes to rely on one while it is away.
	e.UpdateServer(held.Name, func(gs *v1alpha1.GameServer) { gs.Spec.OpsState = v1alpha1.OpsAllocated })
	for key, attempt := range map[string]string{"unsent": unsent.Status.AllocationID, "held": held.Status.AllocationID, "late": "AN-EARLIER-MATCH"} {
		entry := fmt.Sprintf(`{"attempt":%q,"node":%q,"expires":%q}`, attempt, node, time.Now().Add(time.Hour).Format(time.RFC3339))
		e.Kubectl("--namespace", rig.SystemNamespace, "patch", "configmap", takeBacks, "--patch", fmt.Sprintf(`{"data":{%q:%q}}`, key, entry))
	}
	time.Sleep(6 * time.Second) // the leader's next round
	thaw()

	takeBacksStored(e, 0)
	e.WaitReplaced(unsent)
	for _, was := range []*v1alpha1.GameServer{held, match} {
		if is := e.Server(was.Name).Status; is.Run != was.Status.Run || is.State != v1alpha1.Allocated {
			t.Errorf("the match on %s has ended: %+v", was.Name, is)
		}
	}
}

// The leader is frozen, so it is certain that the agent gets each take-back before it hears of the opsState.
func TestSafetyATakeBackSparesAMarkThatItsAgentHasNotHeardOf(t *testing.T) {
	const node = "node-1"
	e := rig.Exclusive(t)
	e.CreateSet("arena", 2, rig.OnNode(node))
	e.WaitReady("arena", 2)
	unsent, held := relMatch(e, "arena"), relMatch(e, "arena")

	thaw := leaderFreeze(e, relLeader(e))
	e.UpdateServer(held.Name, func(gs *v1alpha1.GameServer) { gs.Spec.OpsState = v1alpha1.OpsAllocated })
	for _, gs := range []*v1alpha1.GameServer{held, unsent} {
		_, err := leaderClient(e, node).Abandon(e.Ctx, &agentpb.AbandonRequest{Attempt: gs.Status.AllocationID})
		e.Must(err)
	}
	thaw()

	relWantEnding(e, unsent, reasons.AllocationAbandoned)
	e.WaitCounts("arena", 1, 1)
	e.Must(relUnchanged(e, *held))
	join := e.Request("arena")
	join.GameServerSelectors[0].GameServerState = allocation.GameServerSelector_ALLOCATED
	e.Eventually("the marked server to take players", func(ctx context.Context) error {
		_, err := e.Allocator(relFollower(e)).GRPC(ctx, join, "")
		return err
	})
}
