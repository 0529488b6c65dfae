//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/internal/tools"
)

// The steps put old and new agents under an old leader and then under a new one, with old and new
// replicas allocating, so that every pair of versions meets in one upgrade.
func TestSafetyUpgradeFromTheRelease(t *testing.T) {
	u := startUpgrade(t)
	u.replaceAgents(1)
	u.stay("old coordinators, with an old and a new agent")
	u.rollout.StartCoordinators()
	u.stay("an old leader and new replicas, with an old and a new agent")
	u.replaceLeader()
	u.stay("a new leader and an old replica, with an old and a new agent")
	u.finish()
	u.loseSockets()
	u.games.wantOrphaningCompletes()
}

// An upgrade is a helm upgrade from the last release to the present build, taken step by step under running matches.
type upgrade struct {
	*rig.Env
	rollout *rig.HeldRollout
	games   *upgradeGames
	began   time.Time
}

// startUpgrade installs the release afresh, fills it, and runs helm upgrade. No pod has been replaced when it returns.
func startUpgrade(t *testing.T) *upgrade {
	if !tools.KubernetesAtLeast(31) {
		t.Skip("Kubernetes 1.30 refuses the last release's CRDs, so there is nothing to upgrade from")
	}
	t.Helper()
	// This comes before the rig, which skips a test on a machine that cannot run it.
	if err := images.CheckHistory(t.Context()); err != nil {
		t.Fatal(err)
	}
	u := &upgrade{Env: rig.Exclusive(t), began: time.Now()}
	u.UseRelease()
	u.wantOnly(rig.Released)
	u.logf("the release is installed")
	u.games = newUpgradeGames(u.Env)
	u.rollout = u.HoldRollout()
	u.stay("the release")
	u.games.startBackfill()
	u.Must(u.StartSwitch(u.Ctx, rig.Present))
	return u
}

func (u *upgrade) logf(format string, args ...any) {
	u.T.Helper()
	u.T.Logf("%s: %s", time.Since(u.began).Round(time.Second), fmt.Sprintf(format, args...))
}

// stay uses Berth as it now is, and checks before and after that nothing has been lost.
func (u *upgrade) stay(mix string) {
	u.T.Helper()
	u.rollout.WaitServing()
	u.logf("%s", mix)
	var ways []rig.AllocateFunc
	for _, replica := range u.Replicas() {
		a := u.Allocator(replica)
		ways = append(ways, a.GRPC, a.REST)
	}
	u.games.wantIntact()
	u.games.use(ways)
	u.games.repeatKeys(ways)
	u.games.wantEvictionsJudged()
	u.games.wantIntact()
}

// replaceAgents replaces n of the old agents.
func (u *upgrade) replaceAgents(n int) {
	u.T.Helper()
	before := len(u.PodsOf(rig.Present, rig.Agent))
	for _, pod := range u.PodsOf(rig.Released, rig.Agent)[:n] {
		u.rollout.Replace(pod)
		u.rollout.WaitServing()
	}
	if got := len(u.PodsOf(rig.Present, rig.Agent)); got != before+n {
		u.Fatalf("%d agents are of the present build, want %d", got, before+n)
	}
}

// replaceLeader passes the Lease from an old coordinator to a new one. The other old one is frozen meanwhile, so that it cannot win.
func (u *upgrade) replaceLeader() {
	u.T.Helper()
	leader, old, successors := relLeader(u.Env), u.PodsOf(rig.Released, rig.Coordinator), u.PodsOf(rig.Present, rig.Coordinator)
	followers := slices.DeleteFunc(slices.Clone(old), func(pod corev1.Pod) bool { return pod.Name == leader.Name })
	if len(old) != 2 || len(followers) != 1 {
		u.Fatalf("%s leads, and should be one of two old coordinators; there are %d", leader.Name, len(old))
	}
	thaw := sync.OnceFunc(func() { u.Must(u.Signal(u.Ctx, followers[0], syscall.SIGCONT)) })
	defer thaw()
	u.Must(u.Signal(u.Ctx, followers[0], syscall.SIGSTOP))
	u.rollout.Replace(leader)
	u.Eventually("a new coordinator to lead", func(ctx context.Context) error {
		name, err := u.Leader(ctx)
		if err == nil && !slices.ContainsFunc(successors, func(pod corev1.Pod) bool { return pod.Name == name }) {
			return fmt.Errorf("%s leads", name)
		}
		return err
	})
}

// replaceCoordinators replaces the old coordinators that are left.
func (u *upgrade) replaceCoordinators() {
	u.T.Helper()
	for _, pod := range u.PodsOf(rig.Released, rig.Coordinator) {
		u.rollout.Replace(pod)
	}
	u.rollout.WaitServing()
}

// finish completes the rollout, and checks the present build against all that the steps left behind.
func (u *upgrade) finish() {
	u.T.Helper()
	u.replaceCoordinators()
	u.replaceAgents(len(u.PodsOf(rig.Released, rig.Agent)))
	u.Must(u.WaitHealthy(u.Ctx))
	u.wantOnly(rig.Present)
	u.games.stopBackfill()
	u.stay("the present build")
	u.games.wantNothingAdded()
	u.games.wantEndedKeyRefused()
}

// wantOnly requires that every pod of Berth is of one build, and that none has crashed.
func (u *upgrade) wantOnly(build rig.Build) {
	u.T.Helper()
	for _, c := range []rig.Component{rig.Agent, rig.Coordinator} {
		all, err := u.Pods(u.Ctx, c)
		u.Must(err)
		if got := len(u.PodsOf(build, c)); got != len(all) {
			u.Fatalf("%d of %d %s pods are of the %s build", got, len(all), c, build)
		}
		for _, pod := range all {
			if s := pod.Status.ContainerStatuses[0]; s.RestartCount > 0 {
				u.T.Errorf("%s was restarted after %+v", pod.Name, s.LastTerminationState.Terminated)
			}
		}
	}
}

// loseSockets removes the folders through which relays reach the agent. A pod of the release keeps its old
// relay, which never finds the new folder, so its match lives only if the agent does not blame the game.
func (u *upgrade) loseSockets() {
	u.T.Helper()
	for _, node := range u.Cluster.Nodes() {
		_, err := node.Run(u.Ctx, "rm", "-r", rig.AgentStateDir+"/sdk")
		u.Must(err)
		relKillAgent(u.Env, node.Name)
	}
	u.logf("the agents have restarted without their sockets")
	// The release would have ended the matches by then: it gives relays five seconds, and notices a period and a second late.
	h := upgradeHealth
	limit := time.Duration(5+h.InitialDelaySeconds+h.PeriodSeconds*(h.FailureThreshold+1)+1) * time.Second
	time.Sleep(limit + 3*time.Second)
	u.Must(u.WaitHealthy(u.Ctx))
	ways := []rig.AllocateFunc{u.Allocator(rig.AnyReplica).GRPC}
	u.games.joinMatches(ways)
	u.games.repeatKeys(ways)
	binary, err := operatorBinary()
	u.Must(err)
	u.Eventually("berth status to name a match that cannot end by itself", func(context.Context) error {
		text, _ := operator{u.Env, binary}.run("status")
		return operatorFinds(text, "MatchUnheard", u.Namespace+"/")
	})
	u.games.wantIntact()
}
