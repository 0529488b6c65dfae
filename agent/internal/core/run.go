package core

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const (
	tickEvery  = time.Second
	auditEvery = 5 * time.Second
	// stall is a gap between ticks that means that the agent itself was not running.
	stall = 3 * time.Second
)

// Run keeps the tables true to the kubelet, the kernel and the clock until ctx ends.
func (c *Core) Run(ctx context.Context) {
	ephemeral, err := c.cfg.Host.EphemeralRange()
	c.mu.Lock()
	if err == nil {
		c.node.Ephemeral = ephemeral
	}
	c.catchUpUntil = time.Now().Add(health.Grace) // the games' sockets open only now
	c.mu.Unlock()
	var group sync.WaitGroup
	group.Go(func() { c.sweeper.Run(ctx) })
	group.Go(func() { c.cfg.Host.WatchAddresses(ctx, c.readAddresses) })
	group.Go(func() { repeat(ctx, time.Second, c.relist, func() { c.AskKubelet(ctx) }) })
	group.Go(func() { repeat(ctx, auditEvery, c.wake, c.audit) })
	group.Go(func() { repeat(ctx, auditEvery, nil, func() { c.checkReports(ctx) }) })
	group.Go(func() { c.beat(ctx) })
	repeat(ctx, tickEvery, nil, c.tick)
	group.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mendJournal()
}

// repeat calls do on each interval and on each signal, with a short rest between calls.
func repeat(ctx context.Context, interval time.Duration, signal <-chan struct{}, do func()) {
	for {
		do()
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		case <-signal:
			time.Sleep(interval / 25)
		}
	}
}

// AskKubelet reads which pods run. Without an answer, nothing is handed out.
func (c *Core) AskKubelet(ctx context.Context) {
	listed, err := c.cfg.Kubelet.Pods(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		listed, err = nil, fmt.Errorf("the kubelet does not answer: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := !maps.Equal(listed, c.pods.Listed)
	c.pods.Listed = listed
	c.history.Warn(reasons.KubeletSilent, err)
	if changed {
		c.refresh(time.Now())
	}
}

// tick acts on what time alone changes.
func (c *Core) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	stalled := c.sinceTick(now) > stall
	c.lastTick.Store(&now)
	c.mendJournal()
	if stalled || c.journalErr() != nil {
		c.forgive(now)
	}
	if c.cfg.GossipFault != nil {
		c.history.Warn(reasons.GossipUDPBlocked, c.cfg.GossipFault())
	}
	address := c.node.Tracker.Address()
	c.node.Observe(now)
	c.stale = true // streams carry what it finds with their next heartbeat, and gossip after the next audit
	for _, r := range c.runs {
		r.health.Listen(now)
		fileChanged := c.tendFile(r)
		if s := r.server; fileChanged || c.node.Closed != "" || s.GetAddress() != c.node.Tracker.Address() || address != s.GetAddress() || timed(r, s) {
			_ = c.change(r, now, nil)
		}
	}
}

// timed spares the tick the cost of settling a server that no timer can affect.
func timed(r *run, s *agentpb.Server) bool {
	return r.behind || s.GetAllocation().GetClaimDeadline() != 0 || s.Phase() == v1alpha1.Reserved ||
		s.WithheldFor() == reasons.MayHaveExited || s.WithheldFor() == reasons.RelayLost ||
		s.Phase() == v1alpha1.Allocated && s.InUseWhile() != nil && s.Sessions() == 0 ||
		s.GetSpec().GetSdk() && !s.GetSpec().GetHealth().GetDisabled() && r.health.Silent()
}

// mendJournal puts back a file that was removed, and finds out whether a disk that was full has room again.
func (c *Core) mendJournal() {
	mended, err := c.journal.Mend()
	c.history.Warn(reasons.JournalRemoved, err)
	if mended {
		c.history.Decide("", "JournalMended", "", "the journal's file was removed, and has been written again")
	}
	if c.journalErr() != nil && c.journal.CheckRoom(c.unwritten) == nil {
		c.unwritten = 0
		c.forgive(time.Now())
		c.history.Warn(reasons.JournalUnwritable, nil)
	}
}

// Alive fails when the tables have not been tended for half a minute. It takes no lock, so it can report a deadlock.
func (c *Core) Alive() error {
	if gap := time.Since(*c.lastTick.Load()); gap > 30*time.Second {
		return fmt.Errorf("the agent's tables have been stuck for %s", gap.Round(time.Second))
	}
	return nil
}

// Ready fails while the agent cannot do its work. The API server's absence alone never fails it after a first start.
func (c *Core) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.complete {
		return errors.New("the agent has no journal, and has not yet read its node's pods")
	}
	return errors.Join(c.journalErr(), c.history.Warning(reasons.KubeletSilent), c.history.Warning(reasons.SocketsUnknown))
}
