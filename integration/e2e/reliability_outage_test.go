//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

func TestAllocationOutlivesTheAPIServer(t *testing.T) {
	const node = "node-1"
	e := rig.Exclusive(t)
	e.CreateSet("arena", 3, rig.OnNode(node))
	servers := e.WaitReady("arena", 3)
	a := e.Allocator(rig.AnyReplica)
	relNothingFree(e, a, "absent") // opens the connection

	e.Must(e.Cluster.PauseAPIServer())
	resume := sync.OnceFunc(func() { e.Must(e.Cluster.ResumeAPIServer()) })
	defer resume()
	match := relRetry(e, a.GRPC, "arena", "match")
	relJoin(e, rig.ReplyAddress(match))

	rest := relOthers(servers, match.GameServerName)
	exited, spare := &rest[0], &rest[1]
	e.Play("tcp", rig.ServerAddress(exited), "EXIT 0")
	e.Eventually("the agent to withhold the server whose game exited", func(ctx context.Context) error {
		var page struct {
			Servers []struct {
				Spec     struct{ Run string }
				Withheld reasons.Reason
			}
		}
		if err := e.AgentDebug(ctx, node, "/debug/servers", &page); err != nil {
			return err
		}
		for _, s := range page.Servers {
			if s.Spec.Run == exited.Status.Run && s.Withheld == reasons.Exited {
				return nil
			}
		}
		return fmt.Errorf("the agent has %+v", page.Servers)
	})

	relKillAgent(e, node)
	if got := relRetry(e, a.GRPC, "arena", "next").GameServerName; got != spare.Name {
		t.Errorf("the restarted agent handed out %s, want %s: %s is in use and %s has exited", got, spare.Name, match.GameServerName, exited.Name)
	}
	if got := relRetry(e, a.GRPC, "arena", "match").GameServerName; got != match.GameServerName {
		t.Errorf("the key got %s, and after the agent's restart %s", match.GameServerName, got)
	}
	relNothingFree(e, a, "arena")

	resume()
	relWantEnding(e, exited, reasons.Exited)
	e.WaitCounts("arena", 1, 2)
	e.Must(relUnchanged(e, relOthers(servers, exited.Name)...))
}

// relPartition runs a set on the node that lacks the leader, and lets cut part the two. It calls during once
// the leader has noticed.
func relPartition(e *rig.Env, cut func(*cluster.Node) error, during func(*cluster.Node)) {
	leader := relLeader(e)
	node := e.Cluster.Nodes()[0]
	if node.Name == leader.Spec.NodeName {
		node = e.Cluster.Nodes()[1]
	}
	e.CreateSet("arena", 3, rig.OnNode(node.Name))
	servers := e.WaitReady("arena", 3)
	match := relMatch(e, "arena")
	instance := e.Play("udp", rig.ServerAddress(match), "hello").Instance
	a := e.Allocator(leader.Name)

	e.T.Cleanup(func() { e.Must(e.Cluster.HealAll(e.Ctx)) })
	e.Must(cut(node))
	e.WaitSet("arena", "three unknown servers, none Ready", func(set *v1alpha1.GameServerSet) bool {
		return set.Status.UnknownReplicas == 3 && set.Status.Replicas == 3 && set.Status.ReadyReplicas == 0
	})
	if reply, err := a.GRPC(e.Ctx, e.Request("arena"), ""); status.Code(err) != codes.ResourceExhausted || !rig.Refused(err, reasons.AgentSilent) {
		e.Fatalf("with every server on a silent node, an allocation gave %v, %v", reply, err)
	}
	e.Scale("arena", 2)
	e.WaitSet("arena", "the scale-down to be considered", func(*v1alpha1.GameServerSet) bool { return true })
	during(node)
	e.Must(relUnchanged(e, servers...))
	e.WaitServer(match.Name, "Allocated, with its agent silent", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.State == v1alpha1.Allocated && gs.Status.Reason == reasons.AgentSilent
	})

	e.Must(e.Cluster.HealAll(e.Ctx))
	healed := time.Now()
	if e.AllocateWith(a.GRPC, e.Request("arena")).GameServerName == match.Name {
		e.T.Errorf("%s was handed out again", match.Name)
	}
	e.T.Logf("the node allocated again %s after the partition healed", time.Since(healed).Round(100*time.Millisecond))
	e.WaitCounts("arena", 0, 2)
	if e.Play("udp", rig.ServerAddress(match), "hello").Instance != instance {
		e.T.Error("the match's game was restarted")
	}
}

func TestNodeLostToGossipKeepsItsServers(t *testing.T) {
	e := rig.Exclusive(t)
	relPartition(e, func(n *cluster.Node) error {
		_, err := e.Cluster.Cut(e.Ctx, cluster.Link{From: n.Name, Ports: []int{9370}})
		return err
	}, func(*cluster.Node) {})
}

func relRemoveSpares(e *rig.Env, node *cluster.Node) {
	_, err := node.Run(e.Ctx, "sh", "-ec", rig.RemoveSpares)
	e.Must(err)
}

func TestKubeletRestartAndLostJournalEndNoMatch(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1]
	e.CreateSet("arena", 2, rig.OnNode(node.Name))
	servers := e.WaitReady("arena", 2)
	match := relMatch(e, "arena")
	idle := relOthers(servers, match.Name)[0].Name
	relJoin(e, rig.ServerAddress(match))
	a := e.Allocator(rig.AnyReplica)

	t.Cleanup(func() { e.Must(node.StartKubelet(e.Ctx)) })
	e.Must(node.StopKubelet(e.Ctx))
	relWaitWithheld(e, idle, reasons.NodePaused)
	relNothingFree(e, a, "arena")
	e.Must(node.StartKubelet(e.Ctx))
	if got := e.AllocateWith(a.GRPC, e.Request("arena")).GameServerName; got != idle {
		t.Errorf("after the kubelet's restart %s was handed out, want %s", got, idle)
	}
	relRelease(e, idle)

	journal := node.Dir() + "/run/berth/journal.db"
	remove := func() { e.Must(os.Remove(journal)) }
	corrupt := func() {
		data, err := os.ReadFile(journal)
		e.Must(err)
		remove()
		e.Must(os.WriteFile(journal, bytes.ReplaceAll(data, []byte("arena"), []byte("arenA")), 0o600))
	}
	// The spare records tell the idle server from the match.
	relKillAgent(e, node.Name, corrupt)
	e.Eventually("the idle server to be handed out", func(ctx context.Context) error {
		got, err := a.GRPC(ctx, e.Request("arena"), "")
		if err == nil && got.GameServerName != idle {
			t.Fatalf("%s was handed out, want %s", got.GameServerName, idle)
		}
		return err
	})
	relNothingFree(e, a, "arena")
	relRelease(e, idle)
	e.WaitServer(match.Name, "in its match, with no reason", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Reason == "" && gs.Status.AllocationID == match.Status.AllocationID
	})

	relKillAgent(e, node.Name, remove, func() { relRemoveSpares(e, node) })
	for _, name := range []string{idle, match.Name} {
		e.WaitServer(name, "in use for want of a record", func(gs *v1alpha1.GameServer) bool {
			return gs.Status.State == v1alpha1.Allocated && gs.Status.Reason == reasons.JournalLost
		})
	}
	relNothingFree(e, a, "arena")
	relRelease(e, idle)
	e.Must(relUnchanged(e, servers...))
	e.Must(os.Remove(journal + ".damaged"))
	e.Scale("arena", 0)
	e.WaitCounts("arena", 0, 1)
	e.Must(relUnchanged(e, *match))
}
