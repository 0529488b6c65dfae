//go:build e2e

package e2e

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// These tests have a request overtake an earlier one, which waits for a part of Berth that is away.

func TestSafetyNoCallerOvertakesAGamesWaitingCall(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1].Name
	calls := []string{"/allocate {}", `/reserve {"seconds":60}`, "/shutdown {}", "/allocate {}"}
	size := int32(len(calls))
	e.CreateSet("arena", size, rig.OnNode(node), safetyGame(corev1.RestartPolicyNever, true))
	servers, a := e.WaitReady("arena", size), e.Allocator(rig.AnyReplica)
	ctx, cancel := context.WithCancel(e.Ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()
	relKillAgent(e, node, func() {
		for i, gs := range servers {
			group.Go(func() { _, _ = e.Player("tcp", rig.ServerAddress(&gs)).Send(ctx, "SDK POST "+calls[i]) }) // a game that shuts down may not answer
		}
		time.Sleep(4 * time.Second) // for the coordinators to find the agent silent
		for range servers {
			group.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) { // the kubelet takes up to 10 s to restart the agent
					reply, err := a.GRPC(rig.Waiting(ctx, 8*time.Second), e.Request("arena"), "")
					if err == nil && slices.ContainsFunc(servers, func(gs v1alpha1.GameServer) bool { return rig.ServerAddress(&gs) == rig.ReplyAddress(reply) }) {
						t.Errorf("a caller got %s, whose game had taken it or shut it down seconds before", reply.GameServerName)
					}
				}
			})
		}
	})
	for i, gs := range servers {
		e.WaitServer(gs.Name, "the effect of "+calls[i], func(now *v1alpha1.GameServer) bool {
			// The server that was shut down gets a new pod, which shows that the callers are still asking.
			return now.Status.State.InUse() && (now.Status.Run != gs.Status.Run) == (calls[i] == "/shutdown {}")
		})
	}
}

func TestSafetyNoCallerOvertakesAGameAfterAShortFreeze(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1].Name
	const size = 6
	e.CreateSet("arena", size, rig.OnNode(node), safetyGame(corev1.RestartPolicyNever, true))
	servers, a := e.WaitReady("arena", size), e.Allocator(rig.AnyReplica)
	agent, err := e.AgentPod(e.Ctx, node)
	e.Must(err)
	var group sync.WaitGroup
	defer group.Wait()
	e.Must(e.Signal(e.Ctx, agent, syscall.SIGSTOP))
	defer func() { e.Must(e.Signal(e.Ctx, agent, syscall.SIGCONT)) }()
	for _, gs := range servers {
		group.Go(func() { _, _ = e.Player("tcp", rig.ServerAddress(&gs)).Send(e.Ctx, "SDK POST /allocate {}") })
	}
	time.Sleep(time.Second)
	for range servers {
		group.Go(func() {
			if reply, err := a.GRPC(e.Ctx, e.Request("arena"), ""); err == nil {
				t.Errorf("a caller got %s, whose game had taken it a second before", reply.GameServerName)
			}
		})
	}
	time.Sleep(200 * time.Millisecond)
}

// safetyFreezeLeader returns the other replica's allocator.
func safetyFreezeLeader(e *rig.Env) (a *rig.Allocator, thaw func()) {
	e.T.Helper()
	leader, err := e.Leader(e.Ctx)
	e.Must(err)
	a = e.Allocator(slices.DeleteFunc(e.Replicas(), func(name string) bool { return name == leader })[0])
	pod, err := e.CoordinatorPod(e.Ctx, leader)
	e.Must(err)
	e.Must(e.Signal(e.Ctx, pod, syscall.SIGSTOP))
	return a, sync.OnceFunc(func() { e.Must(e.Signal(e.Ctx, pod, syscall.SIGCONT)) })
}

func TestSafetyNoCallerOvertakesAProbe(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 1, rig.Args("-http=8080"), setsQualities(setsQuality("players", setsHTTP(8080),
		v1alpha1.QualityAction{State: true, Result: "busy", OpsState: v1alpha1.OpsAllocated},
		v1alpha1.QualityAction{State: true, Result: "idle", OpsState: v1alpha1.OpsNone})))
	gs := e.WaitReady("arena", 1)[0]
	e.Play("udp", rig.ServerAddress(&gs), "SET idle")
	setsWaitOutcome(e, gs.Name, true, "idle", "players")
	a, thaw := safetyFreezeLeader(e)
	defer thaw()
	e.Play("udp", rig.ServerAddress(&gs), "SET busy")
	time.Sleep(4 * time.Second) // for the probe, whose period is one
	relNothingFree(e, a, "arena")
	thaw()
	e.WaitServer(gs.Name, "in use", func(gs *v1alpha1.GameServer) bool { return gs.Status.OpsState == v1alpha1.OpsAllocated })
	e.Play("udp", rig.ServerAddress(&gs), "SET idle")
	e.Allocate("arena")
}

func TestSafetyALateReleaseFreesNoLaterJoin(t *testing.T) {
	safetyOvertakeRelease(rig.Exclusive(t), func(e *rig.Env, a *rig.Allocator, _ *v1alpha1.GameServer) {
		join := e.Request("arena")
		join.GameServerSelectors[0].GameServerState = allocation.GameServerSelector_ALLOCATED
		e.AllocateWith(a.GRPC, join)
	})
}

func TestSafetyALateReleaseFreesNoLaterReserve(t *testing.T) {
	safetyOvertakeRelease(rig.Exclusive(t), func(e *rig.Env, _ *rig.Allocator, match *v1alpha1.GameServer) {
		e.Play("tcp", rig.ServerAddress(match), `SDK POST /reserve {"seconds":0}`)
	})
}

// safetyOvertakeRelease has a match taken again while its release waits for the leader.
func safetyOvertakeRelease(e *rig.Env, take func(*rig.Env, *rig.Allocator, *v1alpha1.GameServer)) {
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true))
	e.WaitReady("arena", 1)
	match := relMatch(e, "arena")
	a, thaw := safetyFreezeLeader(e)
	defer thaw()
	e.Kubectl("annotate", "gs.berth.dev", match.Name, v1alpha1.AnnotationRelease+"="+match.Status.AllocationID)
	take(e, a, match)
	e.Kubectl("annotate", "gs.berth.dev", match.Name, "note=a later write by the release's author")
	thaw()
	gs := e.WaitServer(match.Name, "the release to be settled", func(gs *v1alpha1.GameServer) bool {
		return gs.Annotations[v1alpha1.AnnotationRelease] == "" || gs.Status.State != v1alpha1.Allocated
	})
	if gs.Status.State != v1alpha1.Allocated {
		e.Fatalf("the server that has just been taken again is %s", gs.Status.State)
	}
	setsRelease(e, match.Name)
	e.WaitState(match.Name, v1alpha1.Ready)
}
