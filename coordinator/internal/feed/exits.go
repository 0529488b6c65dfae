package feed

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const maxExits = 1000

// PodChanged tells the store and the node of a game's exits. The pod may be deleted before an agent that is away is back, which could then
// only say that it is gone. The node may never return, and the store may have to fill again from the nodes, so both need to know.
// Every replica does this, since the leader may be failing too. It does so whatever the agent seems
// to know, since one that answers may have lost its journal or be unable to write.
func (f *Feed) PodChanged(pod *corev1.Pod) {
	game := kubecache.GameStatus(pod)
	last, present := game.LastTerminationState.Terminated, game.State.Terminated
	if last != nil && time.Since(last.FinishedAt.Time) < triedFor { // the pod shows it for as long as the next process runs
		f.tell(pod, last)
	}
	if present != nil && (pod.DeletionTimestamp == nil && pod.Status.Reason == "" || f.mayHaveExitedFirst(pod)) {
		f.tell(pod, present)
	}
}

// mayHaveExitedFirst reports whether the agent gives cause to think that an exit was not the effect of its pod's end.
func (f *Feed) mayHaveExitedFirst(pod *corev1.Pod) bool {
	s, _, _ := f.agents.Server(pod.Spec.NodeName, pod.Labels[v1alpha1.LabelRun])
	return s.Cause().Reason == reasons.HealthFailed || s.GetFreed() == string(reasons.Released) && s.GetPod().GetExitedAt() != 0
}

func (f *Feed) tell(pod *corev1.Pod, end *corev1.ContainerStateTerminated) {
	exit := search.Exit{Node: pod.Spec.NodeName, Pod: string(pod.UID), Started: end.StartedAt.UTC(), Time: end.FinishedAt.UTC(), Code: end.ExitCode}
	if _, told := f.told.Get(exit); told || exit.Time.IsZero() {
		return
	}
	f.told.Add(exit, nil, triedFor)
	f.keepTrying(&f.toStore, func() bool {
		_, err := call[struct{}](context.Background(), f.store, "exit", exit)
		return err == nil
	})
	told := &agentpb.Exit{Pod: exit.Pod, Finished: exit.Time.UnixNano(), Code: exit.Code}
	if !exit.Started.IsZero() {
		told.Started = exit.Started.UnixNano()
	}
	f.keepTrying(&f.toNodes, func() bool {
		return f.tellNode(exit.Node, func(ctx context.Context, agent agentpb.AgentClient) (bool, error) {
			reply, err := agent.Exited(ctx, told)
			return !reply.GetOpen(), err
		})
	})
}

func (f *Feed) keepTrying(underWay *atomic.Int32, try func() (done bool)) {
	if underWay.Add(1) > maxExits {
		underWay.Add(-1)
		return
	}
	go func() {
		defer underWay.Add(-1)
		for began := time.Now(); time.Since(began) < triedFor && !try(); {
			time.Sleep(retryAfter)
		}
	}()
}
