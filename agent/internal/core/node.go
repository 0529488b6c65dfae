package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// node is what the agent knows of its node.
type node struct {
	// object comes from the journal until the API server has been heard, which sets live.
	object   *corev1.Node
	encoded  []byte // the object as journalled, or nil until that is needed
	live     bool
	local    []netip.Addr
	tracker  *migration.Tracker
	closed   string
	deadline time.Time
	// lastDeadline is the annotation as last seen, and spentDeadline that of a drain that is over.
	lastDeadline, spentDeadline string
	// rangesErr bars leases: ports outside a node's own range may not be reachable.
	rangesErr error
	ephemeral portrange.Range
	warnings  map[reasons.Reason]string
	peers     []string
	saved     *agentpb.NodeMemory
	// state is the last description, and stale says that it may be out of date.
	state *agentpb.NodeState
	stale bool
	// followers counts the coordinators' streams that have been sent every server.
	followers atomic.Int32
}

// Follow counts a coordinator as knowing the node's servers, until leave.
func (c *Core) Follow() (leave func()) {
	c.node.followers.Add(1)
	return func() { c.node.followers.Add(-1) }
}

// Followers is how many coordinators know the node's servers.
func (c *Core) Followers() int { return int(c.node.followers.Load()) }

// SetNode takes in the Kubernetes Node.
func (c *Core) SetNode(object *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// This process has outlived the old Node, or has its journal. The boot id says whether the games have too.
	if old := c.node.object; old != nil && old.UID != object.UID {
		c.decide("", "NodeReplaced", "", "the Node was deleted and registered again, which by itself ends no game")
	}
	c.node.object, c.node.encoded, c.node.live = object, nil, true
	now := time.Now()
	c.observeNode(now)
	c.refresh(now)
	c.nodeChanged()
}

// SetPeers records gossip addresses for the next process to rejoin.
func (c *Core) SetPeers(peers []netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.node.peers = nil
	for _, peer := range peers {
		c.node.peers = append(c.node.peers, peer.String())
	}
}

// Readdressed reports whether the node has given up ip for another internal address of the same family.
func (c *Core) Readdressed(ip netip.Addr) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node.object == nil || ip.IsLoopback() || slices.Contains(c.node.local, ip) {
		return false
	}
	return slices.ContainsFunc(c.node.object.Status.Addresses, func(a corev1.NodeAddress) bool {
		other, _ := netip.ParseAddr(a.Address)
		return a.Type == corev1.NodeInternalIP && other.Is4() == ip.Is4() && slices.Contains(c.node.local, other)
	})
}

func (c *Core) readAddresses() {
	local, err := c.cfg.Host.Addresses()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warn(reasons.AddressesUnknown, err)
	if err == nil && !slices.Equal(local, c.node.local) {
		c.node.local = local
		now := time.Now()
		c.observeNode(now)
		c.refresh(now)
		c.nodeChanged()
	}
}

// observeNode derives the node's ranges, address and drain state.
func (c *Core) observeNode(now time.Time) {
	n := &c.node
	if n.object == nil {
		return
	}
	c.applyRanges()
	c.observeDrain(now)

	override, err := addressOverride(n.object)
	c.warn(reasons.BadAddress, err)
	before := n.tracker.Address()
	n.tracker.Observe(migration.Facts{Listed: n.object.Status.Addresses, Local: n.local, Override: override}, c.addressUsed, now)
	if after := n.tracker.Address(); after != before && before != "" {
		c.metrics.migrations.Inc()
		c.decide("", "Readdressed", "", fmt.Sprintf("the node advertises %s in place of %s", after, before))
	}

	if n.encoded == nil {
		trimmed := *n.object
		trimmed.ResourceVersion = ""
		n.encoded, _ = json.Marshal(&trimmed) // a Node always encodes
	}
	memory := &agentpb.NodeMemory{Node: n.encoded, Advertised: n.tracker.Memory(), Peers: n.peers}
	if !proto.Equal(memory, n.saved) && c.write(entry(journal.Node, "node", memory)) == nil {
		n.saved = memory
	}
	n.stale = true
}

func (c *Core) addressUsed(address string) bool {
	for _, r := range c.runs {
		if r.server.GetAddress() == address && !r.server.Phase().Ended() {
			return true
		}
	}
	return false
}

func (c *Core) applyRanges() {
	over, err := portrange.Parse(c.node.object.Annotations[v1alpha1.AnnotationPortRanges])
	ranges := portrange.Override(c.cfg.Ranges, over)
	if err == nil {
		err = portrange.Validate(ranges, c.cfg.Forbidden...)
	}
	if err == nil && !slices.Equal(ranges, c.table.Ranges()) {
		err = c.table.SetRanges(ranges)
	}
	if err != nil {
		err = fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationPortRanges, err)
	}
	c.node.rangesErr = err
	c.warn(reasons.BadPortRanges, err)

	var overlap error
	for _, r := range c.table.Ranges() {
		if e := c.node.ephemeral; e.First != 0 && r.Overlaps(e) {
			overlap = fmt.Errorf("range %s overlaps the kernel's ephemeral ports %d-%d, which outgoing connections take at random: move it, or add it to net.ipv4.ip_local_reserved_ports", r, e.First, e.Last)
		}
	}
	c.warn(reasons.EphemeralOverlap, overlap)
}

func addressOverride(object *corev1.Node) (string, error) {
	text := strings.TrimSpace(object.Annotations[v1alpha1.AnnotationAddress])
	if _, err := netip.ParseAddr(text); err == nil || text == "" || len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0 {
		return text, nil
	}
	return "", fmt.Errorf("annotation %s is ignored: %q is neither an IP address nor a DNS name", v1alpha1.AnnotationAddress, text)
}

// warn raises a warning, or clears it if err is nil. It logs only a change.
func (c *Core) warn(code reasons.Reason, err error) {
	old, raised := c.node.warnings[code]
	switch {
	case err == nil && raised:
		delete(c.node.warnings, code)
		c.decide("", "Recovered", code, "")
	case err != nil && old != err.Error():
		c.node.warnings[code] = err.Error()
		c.cfg.Log.Warn(err.Error(), "code", code)
		c.remember("", "Warning", code, err.Error())
	default:
		return
	}
	c.nodeChanged()
}

// noLeases says why no port can be granted. Unknown is never read as free.
func (c *Core) noLeases() error {
	switch {
	case !c.pods.synced || !c.node.live:
		return errors.New("the agent has not yet read its node and pods from the API server")
	case c.journalErr != nil:
		return c.journalErr
	case c.pods.socketsErr != nil:
		return c.pods.socketsErr
	}
	return c.node.rangesErr
}

func (c *Core) paused() string {
	switch address := c.node.tracker.Address(); {
	case address == "":
		return "the node has no address of a type in --address-types"
	case c.node.tracker.Standing(address) != migration.Present:
		return "the advertised address " + address + " is missing from the node"
	case c.journalErr != nil:
		return c.journalErr.Error()
	case c.pods.kubeletErr != nil:
		return c.pods.kubeletErr.Error()
	}
	return ""
}

func (c *Core) sortedWarnings() []*agentpb.Warning {
	var list []*agentpb.Warning
	for _, code := range slices.Sorted(maps.Keys(c.node.warnings)) {
		list = append(list, &agentpb.Warning{Code: string(code), Message: c.node.warnings[code]})
	}
	return list
}
