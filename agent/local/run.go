package local

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Run is one pod on the node, and so one process of the game.
type Run struct {
	node  *Node
	token string
	// reporting orders the changes of pod.
	reporting sync.Mutex
	pod       atomic.Pointer[corev1.Pod]
	record    atomic.Pointer[agentpb.Server]
	ended     chan struct{}
	pings     pings
}

// Add takes the pod of a leased run, whose game has yet to start. The run before it must have been removed.
func (n *Node) Add(pod *corev1.Pod) *Run {
	spec := agentpb.RunOf(pod.Annotations)
	r := &Run{node: n, token: spec.GetRun(), ended: make(chan struct{}), pings: newPings(spec.GetHealth())}
	pod = pod.DeepCopy()
	pod.Status.PodIPs = []corev1.PodIP{{IP: n.machine.IP.String()}} // by which the SDK's server knows the relay
	r.pod.Store(pod)
	if spec.GetSdk() {
		_ = n.sdk.Open(r.token) // only its unix socket can fail, which nothing uses
	}
	n.present.Store(r)
	n.core.SetPod(pod)
	return r
}

// Started reports that the game runs. Only the first call counts.
func (r *Run) Started() {
	r.report(func(pod *corev1.Pod) {
		if pod.Status.Phase != "" {
			return
		}
		r.node.machine.Start(pod)
		r.node.core.AskKubelet(context.Background())
		for _, c := range pod.Spec.InitContainers { // the relay
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{
				Name: c.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			})
		}
	})
}

func (r *Run) running() bool { return r.pod.Load().Status.Phase == corev1.PodRunning }

// Exited reports that a game which had started has exited. how may be empty.
func (r *Run) Exited(code int, how string) {
	r.report(func(pod *corev1.Pod) {
		fakenode.Finish(pod)
		exit := pod.Status.ContainerStatuses[0].State.Terminated
		exit.ExitCode, exit.Reason = int32(code), how
	})
}

// left ends the run of an attached game, whose exit code nobody here can know.
func (r *Run) left() {
	_, _ = core.Games{Core: r.node.core}.Edit(r.token, func(s *agentpb.Server) error { // a run that is gone needs no end
		servers.End(s, v1alpha1.Shutdown, reasons.Exited, "the game's connection to the SDK broke", time.Now())
		return nil
	})
}

// takeBack ends a run that is still unclaimed. No opsState can claim it here, so that needs no coordinator.
func (r *Run) takeBack() {
	_, _ = core.Games{Core: r.node.core}.Edit(r.token, func(s *agentpb.Server) error { // a run that is gone needs no end
		if why, unclaimed := agentpb.TakeBack(s.Unclaimed()); unclaimed {
			servers.End(s, v1alpha1.Shutdown, why.Reason, why.Message, time.Now())
		}
		return nil
	})
}

func (r *Run) report(edit func(*corev1.Pod)) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if r.node.present.Load() != r {
		return
	}
	pod := r.pod.Load().DeepCopy()
	edit(pod)
	r.pod.Store(pod)
	r.node.core.SetPod(pod)
}

// Remove deletes the pod.
func (r *Run) Remove() {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	n, pod := r.node, r.pod.Load()
	n.present.Store(nil)
	n.machine.Unlist(pod)
	n.core.DropPod(pod)
	n.sdk.Drop(r.token)
}

// Ended is closed once the server is Shutdown or Unhealthy.
func (r *Run) Ended() <-chan struct{} { return r.ended }

// Record is the agent's latest record of the run.
func (r *Run) Record() *agentpb.Server { return r.record.Load() }

// StatusFile is the path that a game with sdk: File reads.
func (r *Run) StatusFile() string {
	return filepath.Join(string(r.node.machine.CoreConfig().StatusDir), r.token, statusfile.Name)
}
