package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/exits"
	"berth.dev/berth/agent/internal/podindex"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Processes is the kernel's word on containers.
type Processes = exits.Processes

// follow starts to watch a game pod's containers. The caller holds no lock, so that allocations do not wait for it.
func (c *Core) follow(object *corev1.Pod) {
	if object.Annotations[v1alpha1.AnnotationRunSpec] == "" {
		return
	}
	for _, status := range []corev1.ContainerStatus{servers.GameStatus(object, agentpb.RunOf(object.Annotations)), podindex.Relay(object)} {
		if status.State.Running != nil {
			c.containers.Follow(status.ContainerID)
		}
	}
}

// followPods makes good what follow has missed, and drops the containers that no run has.
func (c *Core) followPods() {
	wanted := map[string]bool{}
	c.mu.Lock()
	for _, r := range c.runs {
		wanted[r.server.GetPod().GetContainerId()] = true
	}
	for _, object := range c.pods.Games {
		if relay := podindex.Relay(object); relay.State.Running != nil { // its cgroup is looked for only once
			wanted[relay.ContainerID] = true
		}
	}
	c.mu.Unlock()
	c.containers.FollowOnly(wanted)
}

// stillRuns reports whether a server's record can be trusted to say that its game runs, and that an idle game
// is still idle, with its relay in reach.
func (c *Core) stillRuns(r *run) bool {
	if r.behind || c.exited(r) {
		return false
	}
	if r.server.Phase() != v1alpha1.Ready {
		return true
	}
	spec, now := r.server.GetSpec(), time.Now()
	if r.unprobed(r.server, now) || spec.GetSdk() && (c.relayExited(r, c.pods.Games[spec.GetRun()]) || c.cfg.Contact(spec.GetRun()).Lost) {
		_ = c.change(r, now, nil)
		return false
	}
	return true
}

// exited looks whether a game's process has gone unreported, and records it if so. The answer holds even if that
// cannot be journalled.
func (c *Core) exited(r *run) bool {
	pod := r.server.GetPod()
	if pod.GetExitedAt() == 0 && (!pod.GetWatched() || c.containers.Process(pod.GetContainerId()) != servers.Absent) {
		return false
	}
	_ = c.change(r, time.Now(), nil)
	return true
}

// disconnectDoubt is long enough for the kernel or the kubelet to report the exit that broke a stream of pings.
const disconnectDoubt = 5 * time.Second

// doubts reports whether a container may have exited unreported: it has dropped its stream of pings, or no process
// of it has been in sight. If the kubelet has had time to report the latter and has not, the runtime must be hiding it.
func (c *Core) doubts(r *run, container string, process servers.Process, now time.Time) bool {
	if r.container != container {
		r.container, r.containerSeen, r.disconnectedAt = container, now, time.Time{}
	}
	if now.Sub(r.disconnectedAt) < disconnectDoubt {
		return true
	}
	pod := c.pods.Games[r.server.GetSpec().GetRun()]
	return process == servers.Absent && now.Sub(r.containerSeen) < agentpb.KubeletLag && (pod == nil || pod.Spec.RuntimeClassName == nil)
}

// warnOfExits says so if some game's exit would be known only from the kubelet, or is known only from the kernel.
func (c *Core) warnOfExits(now time.Time) {
	var cause error
	if c.cfg.Processes == nil {
		cause = errors.New("the agent cannot read the node's cgroups; check the chart value agent.cgroupDir")
	}
	for _, r := range c.runs {
		if p := r.server.GetPod(); cause == nil && p.GetRunning() && !p.GetWatched() && !r.server.Phase().Ended() && now.Sub(r.containerSeen) > agentpb.KubeletLag {
			cause = errors.New("some games have no process in their container's cgroup, as under a sandboxed runtime")
		}
	}
	if cause != nil {
		cause = fmt.Errorf("a game's exit is known only from the kubelet, so a dead server can be handed out for a second or two: %w", cause)
	}
	c.history.Warn(reasons.ExitsUnwatched, cause)

	var unreported error
	for _, r := range c.runs {
		if at := r.server.GetPod().GetExitedAt(); at != 0 && !r.server.Phase().Ended() && now.Sub(time.Unix(0, at)) > time.Minute {
			unreported = errors.New("a game's process has been gone for over a minute, and the kubelet has not reported it; check the kubelet and the container runtime")
		}
	}
	c.history.Warn(reasons.ExitUnreported, unreported)
}

// SetPodCheck takes a way to ask the API server whether a copy of a pod is its latest version.
func (c *Core) SetPodCheck(current func(context.Context, *corev1.Pod) (bool, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.podIsCurrent = current
}

// checkReports finds out, for each server that waits to hear of a restart, whether that news could have come. A pod
// that has not changed proves nothing while the API server, the watch or the kubelet is away.
func (c *Core) checkReports(ctx context.Context) {
	waiting := map[*run]*corev1.Pod{}
	c.mu.Lock()
	current, reachable := c.podIsCurrent, c.history.Warning(reasons.KubeletSilent) == nil
	for token, r := range c.runs {
		if pod := c.pods.Games[token]; pod != nil && current != nil && r.server.WithheldFor() == reasons.MayHaveExited {
			waiting[r] = pod
		} else {
			r.currentSince = time.Time{}
		}
	}
	c.mu.Unlock()
	for r, pod := range waiting {
		asked, same := time.Now(), false
		if reachable {
			var err error
			same, err = current(ctx, pod)
			reachable = err == nil
		}
		c.mu.Lock()
		switch {
		case !same:
			r.currentSince = time.Time{}
		case r.currentSince.IsZero():
			r.currentSince = asked
		case asked.Sub(r.currentSince) >= agentpb.KubeletLag:
			r.reportedUpTo = asked.Add(-agentpb.KubeletLag)
		}
		c.mu.Unlock()
	}
}
