//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/term"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// leaderClient reaches a node's agent with the coordinators' keys.
func leaderClient(e *rig.Env, name string) agentpb.AgentClient {
	e.T.Helper()
	node, err := e.Cluster.Node(name)
	e.Must(err)
	state, err := identity.ParseState(relSecret(e, "berth-keys")["state.json"])
	e.Must(err)
	material, err := state.Coordinator()
	e.Must(err)
	keys := &identity.Credentials{}
	keys.Set(material)
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(node.IP(), "9371"), grpc.WithTransportCredentials(credentials.NewTLS(keys.AgentClient())),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return e.Cluster.Hub().Dial(ctx, "tcp", address)
		}))
	e.Must(err)
	e.T.Cleanup(func() { _ = conn.Close() })
	return agentpb.NewAgentClient(conn)
}

func leaderFreeze(e *rig.Env, pod corev1.Pod) (thaw func()) {
	e.T.Helper()
	e.Must(e.Signal(e.Ctx, pod, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() { e.Must(e.Signal(e.Ctx, pod, syscall.SIGCONT)) })
	e.T.Cleanup(thaw)
	return thaw
}

// The successor is frozen in its turn while the former leader thaws, so whatever happens then is the former leader's doing.
// agentShows waits until the agent's own record of a server is as described.
func agentShows(e *rig.Env, gs *v1alpha1.GameServer, what string, such func(*agentpb.Server) bool) {
	e.T.Helper()
	agent := leaderClient(e, gs.Status.NodeName)
	e.Eventually("the agent to show "+gs.Name+" as "+what, func(ctx context.Context) error {
		seen, err := agent.Inspect(ctx, &agentpb.InspectRequest{})
		if err == nil && !slices.ContainsFunc(seen.GetServers(), func(s *agentpb.Server) bool { return s.GetSpec().GetRun() == gs.Status.Run && such(s) }) {
			err = errors.New("it does not")
		}
		return err
	})
}

func TestSafetyFormerLeaderDoesNothing(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("idle", 1, rig.OnNode("node-1"))
	idle := e.WaitReady("idle", 1)[0]
	// The leader keeps trying to make this set's pod, so it has work pending when it freezes.
	_, lift := setsRefusePods(e)
	leases := func() float64 {
		metrics, err := e.AgentMetrics(e.Ctx, "node-1")
		e.Must(err)
		return metrics.Sum("berth_agent_leases_total")
	}
	before := leases()
	e.CreateSet("pending", 1, rig.OnNode("node-1"))
	e.Eventually("the leader to try", func(context.Context) error {
		if leases() == before {
			return errors.New("it has asked for no ports")
		}
		return nil
	})
	lease, err := e.Kube.CoordinationV1().Leases(rig.SystemNamespace).Get(e.Ctx, term.LeaseName, metav1.GetOptions{})
	e.Must(err)
	_, formerTerm := term.Holder(lease)
	former := relLeader(e)
	successor, err := e.CoordinatorPod(e.Ctx, relFollower(e))
	e.Must(err)

	thawFormer, frozen := leaderFreeze(e, former), time.Now()
	e.Eventually("the other replica to lead, behind its fence", func(ctx context.Context) error {
		if metrics, err := e.CoordinatorMetrics(ctx, successor.Name); err != nil || metrics.Sum("berth_leader") != 1 || metrics.Sum("berth_leader_unfenced") != 0 {
			return errors.Join(errors.New("it does not"), err)
		}
		return nil
	})
	t.Logf("the other replica led after %s", time.Since(frozen).Round(100*time.Millisecond))
	// The new leader has no command for node-2, and a command that changes nothing teaches its agent nothing.
	asFormer, bystander := term.Send(e.Ctx, formerTerm), leaderClient(e, "node-2")
	if err := rig.Poll(e.Ctx, 20*time.Second, func(context.Context) error {
		if _, err := bystander.Cancel(asFormer, &agentpb.RunRequest{}); status.Code(err) != codes.FailedPrecondition {
			return errors.Join(errors.New("it does not refuse the former leader"), err)
		}
		return nil
	}); err != nil {
		t.Errorf("an agent with no work: %v", err)
	}

	thawSuccessor := leaderFreeze(e, successor)
	e.Scale("idle", 0)
	e.Scale("pending", 2)
	lift()
	before = leases()
	thawFormer()
	e.Consistently("the former leader doing nothing", 3*time.Second, func(context.Context) error {
		pods, err := e.Kube.CoreV1().Pods(e.Namespace).List(e.Ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if servers, asked := len(e.Servers("pending"))-1, leases()-before; servers > 0 || len(pods.Items) > 1 || asked > 0 {
			return fmt.Errorf("it made %d servers and %d pods, and asked for ports %v times", servers, len(pods.Items)-1, asked)
		}
		return relUnchanged(e, idle)
	})

	// These stand for commands that were already on their way, from this version and from one that numbers no terms.
	refuses := func(node string) {
		t.Helper()
		agent := leaderClient(e, node)
		for _, ctx := range []context.Context{asFormer, e.Ctx} {
			e.Eventually("the agent of "+node+" to refuse", func(context.Context) error {
				reply, err := agent.Retire(ctx, &agentpb.RetireRequest{Run: idle.Status.Run, Reason: string(reasons.ScaleDown)})
				if err == nil {
					e.Fatalf("it obeyed a former leader: %v", reply)
				} else if status.Code(err) != codes.FailedPrecondition {
					return err
				}
				return nil
			})
		}
	}
	refuses("node-1")
	thawSuccessor()
	relKillAgent(e, "node-2")
	refuses("node-2")
	e.WaitReady("pending", 2)
	setsWaitIDs(e, "idle")
}
