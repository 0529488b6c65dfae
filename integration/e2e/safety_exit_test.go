//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func safetyGame(policy corev1.RestartPolicy, sdk bool, args ...string) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.RestartPolicy = policy
		if rig.Game(set).Args = args; sdk {
			set.Spec.SDK, rig.Game(set).Args = v1alpha1.SDKAgones, append(args, "-sdk")
		}
	}
}

// safetyExit returns 100 ms after the game's process has gone, which closes its connections.
func safetyExit(e *rig.Env, address string, code int) (instance string) {
	e.T.Helper()
	instance = e.Play("tcp", address, "hello").Instance
	conn, err := e.Cluster.Hub().Dial(e.Ctx, "tcp", address)
	e.Must(err)
	defer conn.Close()
	e.Must(conn.SetDeadline(time.Now().Add(rig.Patience)))
	_, err = fmt.Fprintln(conn, "EXIT", code)
	for e.Must(err); err == nil; {
		_, err = conn.Read(make([]byte, 256))
	}
	time.Sleep(100 * time.Millisecond)
	return instance
}

// safetyJoin reports the callers of the process that answers at an address, after this one has joined it.
func safetyJoin(e *rig.Env, address, caller string, patience time.Duration) (callers string, reached bool) {
	ctx, cancel := context.WithTimeout(e.Ctx, patience)
	defer cancel()
	if _, err := e.Player("udp", address).Send(ctx, "JOIN "+caller); err != nil {
		return "", false
	}
	reply, err := e.Player("udp", address).Send(ctx, "CALLERS")
	return reply.Text, err == nil
}

func TestSafetyAnExitedGameIsNotHandedOut(t *testing.T) {
	e := rig.Shared(t)
	sets := map[string]rig.Mutator{
		"never": safetyGame(corev1.RestartPolicyNever, false), "never-sdk": safetyGame(corev1.RestartPolicyNever, true),
		"always": safetyGame(corev1.RestartPolicyAlways, false), "on-failure-sdk": safetyGame(corev1.RestartPolicyOnFailure, true),
	}
	for name, game := range sets {
		e.CreateSet(name, 1, game)
	}
	a := e.Allocator(rig.AnyReplica)
	for name := range sets {
		gs := e.WaitReady(name, 1)[0]
		safetyExit(e, rig.ServerAddress(&gs), 1)
		reply, err := a.GRPC(e.Ctx, e.Request(name), "")
		if status.Code(err) == codes.ResourceExhausted {
			continue
		}
		// On a slow machine the request can come after the restart, and then the allocation must last.
		e.Must(err)
		e.WaitServer(gs.Name, "the exit to be recorded", func(now *v1alpha1.GameServer) bool { return now.Status.LastEnding != nil })
		e.Consistently("the allocation of "+reply.GameServerName+", made 100 ms after its game's exit,", setsQuiet, func(context.Context) error {
			if s := e.Server(gs.Name).Status; s.State != v1alpha1.Allocated {
				return fmt.Errorf("the server is %s", s.State)
			}
			return nil
		})
	}
	for name := range sets {
		if callers, _ := safetyJoin(e, rig.ReplyAddress(e.Allocate(name)), "next", rig.Patience); callers != "next" {
			t.Errorf("set %s: the next caller finds %q", name, callers)
		}
	}
}

// safetyCrashAroundAllocation lets a first caller's players dial for as long as they can, and then serves a second.
func safetyCrashAroundAllocation(e *rig.Env, set string, exitFirst bool) {
	e.T.Helper()
	gs := e.WaitReady(set, 1)[0]
	if exitFirst {
		safetyExit(e, rig.ServerAddress(&gs), 1)
	}
	first := rig.ReplyAddress(e.Allocate(set))
	if !exitFirst {
		safetyExit(e, first, 1)
	}
	e.WaitServer(gs.Name, "the exit to be recorded", func(now *v1alpha1.GameServer) bool { return now.Status.LastEnding != nil })
	gs = *e.WaitServer(gs.Name, "to run again", func(now *v1alpha1.GameServer) bool {
		return now.Status.State == v1alpha1.Ready || now.Status.State == v1alpha1.Allocated
	})
	safetyJoin(e, first, "first", time.Second)
	if gs.Status.State == v1alpha1.Allocated { // the first caller has the new process
		relNothingFree(e, e.Allocator(rig.AnyReplica), set)
	} else if callers, _ := safetyJoin(e, rig.ReplyAddress(e.Allocate(set)), "second", rig.Patience); callers != "second" {
		e.T.Errorf("set %s: the second caller's process has the callers %q", set, callers)
	}
}

func TestSafetyARestartedGameGoesToOneCaller(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("plain", 1, safetyGame(corev1.RestartPolicyAlways, false))
	e.CreateSet("sdk", 1, safetyGame(corev1.RestartPolicyOnFailure, true))
	safetyCrashAroundAllocation(e, "plain", false)
	safetyCrashAroundAllocation(e, "sdk", false)
}

func TestSafetyARestartedGameGoesToOneCallerOfTheResources(t *testing.T) {
	e := rig.Shared(t)
	mark := func(gs *v1alpha1.GameServer) {
		e.UpdateServer(gs.Name, func(gs *v1alpha1.GameServer) { gs.Spec.OpsState = v1alpha1.OpsAllocated })
	}
	crash := func(gs *v1alpha1.GameServer) { safetyExit(e, rig.ServerAddress(gs), 1) }
	sets := map[string]func(*v1alpha1.GameServer){
		"marked-before": func(gs *v1alpha1.GameServer) { setsOps(e, gs.Name, v1alpha1.OpsAllocated); crash(gs) },
		"marked-after":  func(gs *v1alpha1.GameServer) { crash(gs); mark(gs) },
		"released-after": func(gs *v1alpha1.GameServer) {
			id := relMatch(e, "released-after").Status.AllocationID
			crash(gs)
			e.UpdateServer(gs.Name, func(gs *v1alpha1.GameServer) {
				metav1.SetMetaDataAnnotation(&gs.ObjectMeta, v1alpha1.AnnotationRelease, id)
			})
		},
	}
	for name := range sets {
		e.CreateSet(name, 1, safetyGame(corev1.RestartPolicyAlways, false))
	}
	for name, play := range sets {
		first := &e.WaitReady(name, 1)[0]
		play(first)
		gs := e.WaitServer(first.Name, "to run again", func(gs *v1alpha1.GameServer) bool {
			return gs.Status.LastEnding != nil && gs.Status.State == v1alpha1.Ready && gs.Status.OpsState == gs.Spec.OpsState
		})
		safetyJoin(e, rig.ServerAddress(first), "first", time.Second)
		if gs.Spec.OpsState == v1alpha1.OpsAllocated { // the first caller has the new process
			relNothingFree(e, e.Allocator(rig.AnyReplica), name)
		} else if callers, _ := safetyJoin(e, rig.ReplyAddress(e.Allocate(name)), "second", rig.Patience); callers != "second" {
			t.Errorf("set %s: the second caller's process has the callers %q", name, callers)
		}
	}
}

func TestSafetyWithoutCgroupsAGameStillGoesToOneCaller(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	o.UseValues(rig.Values{"agent.cgroupDir": ""})
	o.CreateSet("plain", 1, safetyGame(corev1.RestartPolicyAlways, false))
	o.CreateSet("sdk", 1, safetyGame(corev1.RestartPolicyAlways, true))
	o.Eventually("berth status to say that exits are not seen", func(context.Context) error {
		text, _ := o.run("status")
		return operatorFinds(text, "ExitsUnwatched", "agent.cgroupDir")
	})
	safetyCrashAroundAllocation(o.Env, "plain", true)
	safetyCrashAroundAllocation(o.Env, "sdk", true)
}
