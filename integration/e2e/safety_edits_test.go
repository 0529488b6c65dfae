//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// These tests edit or orphan the objects above a match that only its opsState holds.

// safetyProbed makes a game that serves its status on a port, and a probe that finds its players there.
func safetyProbed(probe string, port int, others ...v1alpha1.ServiceQuality) rig.Mutator {
	players := setsQuality(probe, setsHTTP(port),
		v1alpha1.QualityAction{State: true, Result: "busy", OpsState: v1alpha1.OpsAllocated},
		v1alpha1.QualityAction{State: true, Result: "ok", OpsState: v1alpha1.OpsNone},
		v1alpha1.QualityAction{OpsState: v1alpha1.OpsMaintaining})
	return func(set *v1alpha1.GameServerSet) {
		rig.Args("-http", strconv.Itoa(port))(set)
		set.Spec.ServiceQualities = append(others, players)
	}
}

func safetyBusy(e *rig.Env) v1alpha1.GameServer {
	e.T.Helper()
	gs := e.WaitReady("arena", 1)[0]
	e.Play("tcp", rig.ServerAddress(&gs), "SET busy")
	e.WaitCounts("arena", 0, 1)
	return gs
}

func safetyStaysMarked(e *rig.Env, match v1alpha1.GameServer, period time.Duration) {
	e.T.Helper()
	e.Consistently("the match staying in use", period, func(context.Context) error {
		if ops := e.Server(match.Name).Spec.OpsState; ops != v1alpha1.OpsAllocated {
			return fmt.Errorf("its opsState is %s", ops)
		}
		return relUnchanged(e, match)
	})
}

func TestSafetyAnOldGameKeepsItsProbes(t *testing.T) {
	o := newOperator(t, rig.Shared)
	e := o.Env
	e.CreateSet("arena", 1, safetyProbed("players", 8080))
	match := safetyBusy(e)
	e.UpdateSet("arena", safetyProbed("players", 8081))
	safetyStaysMarked(e, match, 6*time.Second)
	e.Play("tcp", rig.ServerAddress(&match), "SET ok")
	e.WaitReplaced(&match)
	setsWaitOutcome(e, match.Name, true, "ok", "players")

	match = safetyBusy(e)
	o.says(0, "rollout undo arena")
	safetyStaysMarked(e, match, 3*time.Second)
	e.Play("tcp", rig.ServerAddress(&match), "SET ok")
	e.WaitReplaced(&match)
	setsWaitOutcome(e, match.Name, true, "ok", "players")
}

func TestSafetyAMatchOutlivesAnEditOfItsProbe(t *testing.T) {
	t.Parallel()
	free := v1alpha1.QualityAction{State: true, OpsState: v1alpha1.OpsNone}
	// The heir of the probe "players" is slow to report, and another probe says None at once.
	heir := func(name string) v1alpha1.ServiceQuality {
		q := setsQuality(name, setsHTTP(8080), free, v1alpha1.QualityAction{State: true, Result: "busy", OpsState: v1alpha1.OpsAllocated})
		q.SuccessThreshold = 6
		return q
	}
	for name, after := range map[string][]v1alpha1.ServiceQuality{
		"new name":     {heir("sessions")},
		"moved action": {heir("sessions"), setsQuality("players", setsHTTP(8080), v1alpha1.QualityAction{State: true, DeletionPriority: new(int32(1))})},
		"new handler":  {heir("health")},
	} {
		t.Run(name, func(t *testing.T) {
			e := rig.Shared(t)
			e.CreateSet("arena", 1, safetyProbed("players", 8080, setsQuality("health", setsTCP(rig.GamePort), free)))
			match := safetyBusy(e)
			setsWaitOutcome(e, match.Name, true, "", "health")
			e.UpdateSet("arena", setsQualities(append(after, setsQuality("port", setsTCP(rig.GamePort), free))...))
			safetyStaysMarked(e, match, 6*time.Second)
			e.Play("tcp", rig.ServerAddress(&match), "SET ok")
			e.WaitCounts("arena", 1, 0)
		})
	}
}

func TestSafetyAnOrphansProbeStillFindsPlayers(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyProbed("players", 8080))
	gs := e.WaitReady("arena", 1)[0]
	setsWaitOutcome(e, gs.Name, true, "ok", "players")
	e.Kubectl("delete", "gss.berth.dev", "arena", "--cascade=orphan")
	e.Play("tcp", rig.ServerAddress(&gs), "SET busy")
	e.WaitServer(gs.Name, "marked", func(gs *v1alpha1.GameServer) bool { return gs.Spec.OpsState == v1alpha1.OpsAllocated })
	e.CreateSet("arena", 1, safetyProbed("players", 8081))
	safetyStaysMarked(e, gs, 4*time.Second)
}

func TestSafetyAnOrphanedPodKeepsItsMark(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	match := e.WaitReady("arena", 1)[0]
	setsOps(e, match.Name, v1alpha1.OpsAllocated)
	e.Kubectl("delete", "gs.berth.dev", match.Name, "--cascade=orphan", "--wait=false")
	e.Eventually("the pod to be adopted", func(ctx context.Context) error {
		gs, err := e.Berth.Servers(e.Namespace).Get(ctx, match.Name, metav1.GetOptions{})
		if err == nil && (gs.UID == match.UID || gs.Status.Run != match.Status.Run) {
			err = fmt.Errorf("its GameServer is %s, with run %q", gs.UID, gs.Status.Run)
		}
		return err
	})
	safetyStaysMarked(e, match, time.Second)
	relNothingFree(e, e.Allocator(rig.AnyReplica), "arena")
}
