package core

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/reasons"
)

// SetPodCheck takes a way to ask the API server whether a copy of a pod is its latest version.
func (c *Core) SetPodCheck(current func(context.Context, *corev1.Pod) (bool, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pods.current = current
}

// checkReports finds out, for each server that waits to hear of a restart, whether that news could have come. A pod
// that has not changed proves nothing while the API server, the watch or the kubelet is away.
func (c *Core) checkReports(ctx context.Context) {
	waiting := map[*run]*corev1.Pod{}
	c.mu.Lock()
	current, reachable := c.pods.current, c.pods.kubeletErr == nil
	for token, r := range c.runs {
		if pod := c.pods.games[token]; pod != nil && current != nil && r.server.WithheldFor() == reasons.MayHaveExited {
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
		case asked.Sub(r.currentSince) >= servers.KubeletLag:
			r.reportedUpTo = asked.Add(-servers.KubeletLag)
		}
		c.mu.Unlock()
	}
}
