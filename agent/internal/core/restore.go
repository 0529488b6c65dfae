package core

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// completeKey marks a journal that holds every game of the node. A new one does not, even if it is opened a second time.
const completeKey = "complete"

// release is a port's last release, as journalled.
type release struct {
	Port     int       `json:"port"`
	Protocol uint8     `json:"protocol"`
	At       time.Time `json:"at"`
}

// Restore replays the journal, before anything new is granted. It returns the gossip peers of the last process.
func (c *Core) Restore(j *journal.Journal, contents journal.Contents) ([]netip.AddrPort, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.journal, c.journalCreated = j, contents.Created
	_, c.complete = contents.Tables[journal.Node][completeKey]
	c.catchUpUntil = now.Add(health.Grace)
	// Starting from the clock keeps versions rising when the journal is lost.
	c.version = uint64(now.UnixNano())
	if contents.Damage != nil {
		c.cfg.Log.Error("the journal is unreadable; running servers will count as in use", "cause", contents.Damage)
	}
	if err := c.table.SetRanges(c.cfg.Ranges); err != nil {
		return nil, err
	}

	saved := &agentpb.NodeMemory{}
	if err := proto.Unmarshal(contents.Tables[journal.Node]["node"], saved); err != nil {
		return nil, fmt.Errorf("decoding the journal's node: %w", err)
	}
	c.node.saved, c.node.peers = saved, saved.GetPeers()
	c.node.spentDeadline = string(contents.Tables[journal.Node][spentKey])
	c.node.tracker = migration.New(c.cfg.Addresses, saved.GetAdvertised())
	if object := new(corev1.Node); json.Unmarshal(saved.GetNode(), object) == nil {
		c.node.object = object
	}

	var releases []ports.Released
	for _, value := range contents.Tables[journal.Releases] {
		var r release
		if err := json.Unmarshal(value, &r); err != nil {
			return nil, fmt.Errorf("decoding the journal's releases: %w", err)
		}
		releases = append(releases, ports.Released{Port: r.Port, Protocol: ports.Protocol(r.Protocol), At: r.At})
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
		r.server = s
		c.followContainer(s.GetPod().GetContainerId())
		c.runs[token] = r
		c.version = max(c.version, s.GetVersion())
		if s.Cause().Reason != reasons.PortRefused {
			c.table.Restore(token, blocksOf(s.GetSpec()))
		}
		c.cfg.Changed(token, s, nil)
	}
	for _, r := range c.runs { // a journal that is kept on disk outlasts a reboot
		if state, why := r.server.Machine().Migration(c.cfg.Node, c.cfg.BootID); state != "" {
			_ = c.change(r, now, func(s *agentpb.Server) { servers.End(s, state, reasons.Migrated, why, now) })
		}
	}
	c.observeNode(now)
	c.lastTick.Store(new(time.Now()))

	var peers []netip.AddrPort
	for _, text := range saved.GetPeers() {
		if peer, err := netip.ParseAddrPort(text); err == nil {
			peers = append(peers, peer)
		}
	}
	return peers, nil
}
