package core

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/reasons"
)

// audit compares the tables with the node's pods, sockets and NAT rules, and repairs them.
func (c *Core) audit() {
	c.readSockets()
	c.benchLeftovers()
	c.followPods()
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.memory.Expire(now)
	if c.pods.list != nil {
		c.pods.synced = true
		c.auditPods(now)
		c.auditRuns(now)
		if !c.complete {
			c.complete = true
			_ = c.write(journal.Entry{Kind: journal.Node, Key: completeKey, Value: []byte{}}) // without it, the next process waits for its pods
		}
	}
	c.findConflicts()
	c.refresh(now)
	c.warnOfExits(now)
	c.nodeChanged()
}

// auditPods makes good any event that was missed or came out of order.
func (c *Core) auditPods(now time.Time) {
	seen := map[types.UID]bool{}
	list := c.pods.list()
	for _, object := range list {
		seen[object.UID] = true
	}
	for uid := range c.pods.all {
		if !seen[uid] {
			c.found("StalePod")
			c.dropPod(uid, now)
		}
	}
	for _, object := range list {
		if c.pods.all[object.UID] == nil {
			c.found("MissedPod")
			c.setPod(object, now)
		}
	}
}

func (c *Core) auditRuns(now time.Time) {
	for token, r := range c.runs {
		spec := r.server.GetSpec()
		_, listed := c.pods.listed[types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()}]
		switch {
		case c.pods.games[token] != nil:
		case r.server.GetPod() != nil:
			c.found("RunWithoutPod")
			c.release(r, now)
		case now.Sub(time.Unix(0, r.server.GetCreatedAt())) > leaseLife && (!listed || c.nameTaken(spec.GetNamespace(), spec.GetName())):
			c.found("ExpiredLease")
			c.cancel(r, reasons.LeaseExpired)
		}
	}
	for _, owner := range c.table.Owners() {
		if c.runs[owner] == nil {
			c.found("LeaseWithoutRun")
			c.table.Release(owner, now)
		}
	}
	for token, object := range c.pods.games {
		if c.runs[token] == nil {
			c.adopt(object, now)
		}
	}
}

// nameTaken tells a pod that the kubelet lists for another run from one that our watch has yet to deliver.
func (c *Core) nameTaken(namespace, name string) bool {
	for _, p := range c.pods.all {
		if p.object.Namespace == namespace && p.object.Name == name {
			return true
		}
	}
	return false
}

func (c *Core) findConflicts() {
	if !c.pods.synced || c.pods.socketsErr != nil {
		return
	}
	conflicts := map[string]string{}
	for token, list := range c.table.Conflicts() {
		r := c.runs[token]
		for _, conflict := range list {
			if r == nil || c.harmless(r, conflict) {
				continue
			}
			conflicts[token] = fmt.Sprintf("port %d is also held by %s", conflict.Port, conflict.Holder)
			if c.pods.conflicts[token] == "" {
				c.found("PortConflict")
			}
			break
		}
	}
	c.pods.conflicts = conflicts
}

// harmless is true of what cannot keep players from the server: what may be the game's own socket, a pod that the
// agent has refused, and a pod that the kubelet keeps out. Anybody who can make a pod can have it name any port.
func (c *Core) harmless(r *run, conflict ports.Conflict) bool {
	if other := c.runs[conflict.Holder.Owner]; other != nil && other.server.Phase().Ended() {
		return true
	}
	if conflict.Holder.State == ports.StateSocket {
		return r.server.GetSpec().GetHostNetwork()
	}
	// Of two pods that map one port, the kubelet admits only the first.
	if own := c.pods.games[r.server.GetSpec().GetRun()]; own != nil && admitted(own) {
		return true
	}
	for _, p := range c.pods.all {
		if p.object.Namespace+"/"+p.object.Name == conflict.Holder.Pod {
			return !admitted(p.object)
		}
	}
	return false
}

func admitted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodPending && pod.Status.StartTime != nil
}

// benchLeftovers keeps out of use each port that has a NAT rule but no pod. A rule that is only on its way out
// benches its port until the next look.
func (c *Core) benchLeftovers() {
	c.mu.Lock()
	due := c.pods.list != nil && !time.Now().Before(c.pods.mappingsDue)
	if due {
		c.pods.mappingsDue = time.Now().Add(time.Minute)
	}
	c.mu.Unlock()
	if !due {
		return
	}
	mappings, err := c.cfg.Host.Mappings()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.warn(reasons.NATRulesUnknown, fmt.Errorf("leftover NAT rules cannot be found: %w", err))
		return
	}
	c.warn(reasons.NATRulesUnknown, nil)
	held := map[int]bool{}
	for _, p := range c.pods.all {
		for _, port := range ports.HostPorts(p.object) {
			held[port.Port] = true
		}
	}
	var benched []int
	for _, m := range mappings {
		if !held[m.Port] {
			benched = append(benched, m.Port)
		}
	}
	c.table.SetBenched(benched)
	if len(benched) > 0 {
		c.pods.mappingsDue = time.Time{}
	}
}

func (c *Core) found(kind string) { c.metrics.findings.WithLabelValues(kind).Inc() }
