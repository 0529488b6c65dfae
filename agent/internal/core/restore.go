package core

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/nodestate"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// Restore replays the journal, before anything new is granted. It returns the gossip peers of the last process.
func (c *Core) Restore(j *journal.Journal, contents journal.Contents) ([]netip.AddrPort, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.journal, c.journalCreated = j, contents.Created
	_, c.complete = contents.Tables[journal.Node][journal.Complete] // a new journal is not, even if it is opened a second time
	c.catchUpUntil = now.Add(health.Grace)
	// Starting from the clock keeps versions rising when the journal is lost.
	c.version = uint64(now.UnixNano())
	if contents.Damage != nil {
		c.cfg.Log.Error("the journal is unreadable", "cause", contents.Damage)
	}
	if found := len(contents.Tables[journal.Servers]); contents.Fresh && (found > 0 || contents.Damage != nil) {
		c.cfg.Log.Warn("the journal is lost; a running server that has no spare record will count as in use", "spares", found)
	}
	var err error
	c.node, err = nodestate.Restore(nodestate.Config{
		Ranges: c.cfg.Ranges, Forbidden: c.cfg.Forbidden, Addresses: c.cfg.Addresses, Drain: c.cfg.Drain, AddressUsed: c.addressUsed, Write: c.write,
	}, contents.Tables[journal.Node], c.table, c.history)
	if err != nil {
		return nil, err
	}

	var releases []ports.Released
	for _, value := range contents.Tables[journal.Releases] {
		var r ports.Released
		if err := json.Unmarshal(value, &r); err != nil {
			return nil, fmt.Errorf("decoding the journal's releases: %w", err)
		}
		releases = append(releases, r)
	}
	c.table.RestoreReleases(releases, now)
	if err := c.memory.Restore(contents, now); err != nil {
		return nil, err
	}

	for token, value := range contents.Tables[journal.Servers] {
		s := &agentpb.Server{}
		if err := proto.Unmarshal(value, s); err != nil {
			return nil, fmt.Errorf("decoding the journal's run %s: %w", token, err)
		}
		r := inherited(s, now)
		r.server, r.directedAt = s, s.GetVersion()
		c.containers.Follow(s.GetPod().GetContainerId())
		c.runs[token] = r
		c.version = max(c.version, s.GetVersion())
		if s.Cause().Reason != reasons.PortRefused {
			c.table.Restore(token, ports.BlocksOf(s.GetSpec()))
		}
		c.showFile(r) // the last process may have ended between the journal and the file
		c.cfg.Changed(token, s, nil)
	}
	for _, r := range c.runs { // a journal that is kept on disk outlasts a reboot
		if state, why := r.server.Machine().Migration(c.cfg.Node, c.cfg.BootID); state != "" {
			_ = c.change(r, now, func(s *agentpb.Server) { servers.End(s, state, reasons.Migrated, why, now) })
		}
	}
	c.node.Observe(now)
	c.lastTick.Store(new(time.Now()))
	return slices.Clone(c.node.Peers), nil
}
