package core

import (
	"errors"
	"fmt"
	"time"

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
	c.journal.TrimSpares(now.Add(-c.cfg.Quarantine))
	if c.listPods != nil {
		c.node.PodsSynced = true
		c.auditPods(now)
		c.auditRuns(now)
		c.cfg.StatusDir.Prune(func(token string) bool { return c.runs[token] != nil || c.pods.Games[token] != nil }, now)
		if !c.complete {
			c.complete = true
			_ = c.write(journal.Entry{Kind: journal.Node, Key: journal.Complete, Value: []byte{}}) // without it, the next process waits for its pods
		}
	}
	c.findConflicts(now)
	c.refresh(now)
	c.warnOfExits(now)
	c.warnOfUnheard(now)
	c.nodeChanged()
}

// auditPods makes good any event that was missed or came out of order.
func (c *Core) auditPods(now time.Time) {
	stale, missed := c.pods.Diff(c.listPods())
	for _, uid := range stale {
		c.found("StalePod")
		c.dropPod(uid, now)
	}
	for _, object := range missed {
		c.found("MissedPod")
		c.setPod(object, now)
	}
}

func (c *Core) auditRuns(now time.Time) {
	for token, r := range c.runs {
		// A pod that the kubelet lists is on its way through our watch, unless it is known to be another run's.
		switch {
		case c.pods.Games[token] != nil:
		case r.server.GetPod() != nil:
			if !r.server.Phase().Ended() {
				c.found("RunWithoutPod")
			}
			c.release(r, now)
		case now.Sub(time.Unix(0, r.server.GetCreatedAt())) > leaseLife && (!c.pods.IsListed(r.server.GetSpec()) || c.pods.Named(r.server.Key()) != nil):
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
	for token, object := range c.pods.Games {
		if c.runs[token] == nil {
			c.adopt(object, now)
		}
	}
}

func (c *Core) findConflicts(now time.Time) {
	if !c.node.PodsSynced || c.history.Warning(reasons.SocketsUnknown) != nil {
		return
	}
	all, conflicts := c.table.Conflicts(), map[string]string{}
	var shadowed error
	for token, list := range all {
		r := c.runs[token]
		for _, conflict := range list {
			// Anybody who can make a pod can have it name any port, so one that the agent has refused counts for nothing.
			other := c.runs[conflict.Holder.Owner]
			if r == nil || other != nil && other.server.Phase().Ended() || c.pods.Harmless(r.server.GetSpec(), conflict.Holder) {
				continue
			}
			if conflict.Holder.State == ports.StateSocket && c.conflicts[token] == "" && !r.server.Phase().Ended() && c.shadows.Excuses(c.escapes(r, all, now), now) {
				shadowed = errShadowed
				continue
			}
			conflicts[token] = fmt.Sprintf("port %d is also held by %s", conflict.Port, conflict.Holder)
			if c.conflicts[token] == "" {
				c.found("PortConflict")
			}
			break
		}
	}
	c.conflicts = conflicts
	c.history.Warn(reasons.PortsShadowed, shadowed)
}

var errShadowed = errors.New("something on the node, such as its container runtime, binds each server's host port; the mapping comes first, so the servers stay")

// escapes reports whether another server of r's set has had its ports to itself for a minute.
func (c *Core) escapes(r *run, conflicts map[string][]ports.Conflict, now time.Time) bool {
	for token, other := range c.runs {
		s, like := other.server, r.server.GetSpec()
		if len(conflicts[token]) == 0 && s.GetPod().GetRunning() && s.GetStartedUpAt() != 0 && now.Sub(time.Unix(0, s.GetStartedUpAt())) > time.Minute &&
			s.GetSpec().GetNamespace() == like.GetNamespace() && s.GetSpec().GetSet() == like.GetSet() && like.GetSet() != "" {
			return true
		}
	}
	return false
}

// benchLeftovers keeps out of use each port that has a NAT rule but no pod. A rule that is only on its way out
// benches its port until the next look.
func (c *Core) benchLeftovers() {
	c.mu.Lock()
	due := c.listPods != nil && !time.Now().Before(c.mappingsDue)
	if due {
		c.mappingsDue = time.Now().Add(time.Minute)
	}
	c.mu.Unlock()
	if !due {
		return
	}
	mappings, err := c.cfg.Host.Mappings()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.history.Warn(reasons.NATRulesUnknown, fmt.Errorf("leftover NAT rules cannot be found: %w", err))
		return
	}
	c.history.Warn(reasons.NATRulesUnknown, nil)
	var benched []int
	for _, m := range mappings {
		benched = append(benched, m.Port)
	}
	benched = c.pods.Unmapped(benched)
	c.table.SetBenched(benched)
	if len(benched) > 0 {
		c.mappingsDue = time.Time{}
	}
}

func (c *Core) found(kind string) { c.history.Findings.WithLabelValues(kind).Inc() }
