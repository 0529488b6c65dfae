package core

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Processes is the kernel's word on containers, which it names as the kubelet does.
type Processes interface {
	// Follow may read the disk, and must precede Runs.
	Follow(container string) error
	Runs(container string) bool
	Keep(wanted func(container string) bool)
}

// follow starts to watch a game pod's containers. The caller holds no lock, so that allocations do not wait for it.
func (c *Core) follow(object *corev1.Pod) {
	if c.cfg.Processes == nil || object.Annotations[v1alpha1.AnnotationRunSpec] == "" {
		return
	}
	for _, status := range []corev1.ContainerStatus{servers.GameStatus(object, agentpb.RunOf(object.Annotations)), relayStatus(object)} {
		if status.State.Running != nil {
			c.followContainer(status.ContainerID)
		}
	}
}

func (c *Core) followContainer(id string) {
	if _, sought := c.followed.Load(id); sought || id == "" || c.cfg.Processes == nil {
		return
	}
	if err := c.cfg.Processes.Follow(id); err != nil {
		c.cfg.Log.Warn("Cannot read a container's cgroup", "container", id, "error", err)
		return
	}
	c.followed.Store(id, time.Now())
}

// followPods makes good what follow has missed, and drops the containers that no run has. Those that are new stay,
// since a container is followed before its pod is taken in.
func (c *Core) followPods() {
	if c.cfg.Processes == nil {
		return
	}
	wanted := map[string]bool{}
	c.mu.Lock()
	for _, r := range c.runs {
		wanted[r.server.GetPod().GetContainerId()] = true
	}
	for _, object := range c.pods.games {
		wanted[relayStatus(object).ContainerID] = true
	}
	c.mu.Unlock()
	for id := range wanted {
		c.followContainer(id)
	}
	stale := map[string]bool{}
	for id, since := range c.followed.Range {
		if !wanted[id.(string)] && time.Since(since.(time.Time)) > time.Minute {
			stale[id.(string)] = true
			c.followed.Delete(id)
		}
	}
	c.cfg.Processes.Keep(func(id string) bool { return !stale[id] })
}

func (c *Core) process(container string) servers.Process {
	if c.cfg.Processes == nil {
		return servers.Hidden
	}
	if c.cfg.Processes.Runs(container) {
		return servers.Present
	}
	if _, sought := c.followed.Load(container); !sought {
		return servers.Hidden
	}
	return servers.Absent
}

// stillRuns reports whether a server's record can be trusted to say that its game runs.
func (c *Core) stillRuns(r *run) bool { return !r.behind && !c.exited(r) }

// exited looks whether a game's process has gone unreported, and records it if so. The answer holds even if that
// cannot be journalled.
func (c *Core) exited(r *run) bool {
	pod := r.server.GetPod()
	if pod.GetExitedAt() == 0 && (!pod.GetWatched() || c.process(pod.GetContainerId()) != servers.Absent) {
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
	pod := c.pods.games[r.server.GetSpec().GetRun()]
	return process == servers.Absent && now.Sub(r.containerSeen) < servers.KubeletLag && (pod == nil || pod.Spec.RuntimeClassName == nil)
}

// warnOfExits says so if some game's exit would be known only from the kubelet, or is known only from the kernel.
func (c *Core) warnOfExits(now time.Time) {
	var cause error
	if c.cfg.Processes == nil {
		cause = errors.New("the agent cannot read the node's cgroups; check the chart value agent.cgroupDir")
	}
	for _, r := range c.runs {
		if p := r.server.GetPod(); cause == nil && p.GetRunning() && !p.GetWatched() && !r.server.Phase().Ended() && now.Sub(r.containerSeen) > servers.KubeletLag {
			cause = errors.New("some games have no process in their container's cgroup, as under a sandboxed runtime")
		}
	}
	if cause != nil {
		cause = fmt.Errorf("a game's exit is known only from the kubelet, so a dead server can be handed out for a second or two: %w", cause)
	}
	c.warn(reasons.ExitsUnwatched, cause)

	var unreported error
	for _, r := range c.runs {
		if at := r.server.GetPod().GetExitedAt(); at != 0 && !r.server.Phase().Ended() && now.Sub(time.Unix(0, at)) > time.Minute {
			unreported = errors.New("a game's process has been gone for over a minute, and the kubelet has not reported it; check the kubelet and the container runtime")
		}
	}
	c.warn(reasons.ExitUnreported, unreported)
}
