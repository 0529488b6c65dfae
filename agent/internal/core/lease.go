package core

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// leaseLife is how long a lease waits for its pod.
const leaseLife = time.Minute

// Lease grants ports to new runs, after one socket dump for them all.
func (c *Core) Lease(items []*agentpb.LeaseRequest_Item) *agentpb.LeaseResponse {
	c.readSockets()
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	reply, requested := &agentpb.LeaseResponse{}, c.requested()
	for _, item := range items {
		result := c.lease(item, requested, now)
		outcome := "Granted"
		if r := result.GetRefusal(); r != nil {
			outcome = r.GetReason()
			c.history.Decide(item.GetSpec().GetNamespace()+"/"+item.GetSpec().GetName(), "LeaseRefused", r.Cause().Reason, r.GetMessage())
		}
		c.history.Leases.WithLabelValues(outcome).Inc()
		reply.Results = append(reply.Results, result)
	}
	c.nodeChanged()
	reply.Node, reply.Counts = c.describe(now), c.count(now)
	return reply
}

// lease adds what it grants to requested.
func (c *Core) lease(item *agentpb.LeaseRequest_Item, requested map[string]int64, now time.Time) *agentpb.ServerResponse {
	if err := ports.CheckRun(item.GetSpec()); err != nil {
		return refusal(reasons.Invalid, "%v", err)
	}
	spec := proto.CloneOf(item.GetSpec())
	if r := c.runs[spec.GetRun()]; r != nil {
		return &agentpb.ServerResponse{Server: r.server}
	}
	if c.journalErr() != nil {
		return refusal(reasons.JournalUnwritable, "%v", c.journalErr())
	}
	if err := c.node.NoLeases(); err != nil {
		return refusal(reasons.PortsUnknown, "%v", err)
	}
	if c.node.Closed != "" {
		return refusal(reasons.NodesClosed, "the node is closed: %s", c.node.Closed)
	}
	if name := c.node.ShortOf(spec.GetRequests(), requested); name != "" {
		return refusal(reasons.InsufficientResources, "it is short of %s", name)
	}
	blocks, err := c.leasePorts(spec.GetRun(), ports.RequestsOf(spec), now)
	if refused := (*ports.Refusal)(nil); errors.As(err, &refused) {
		return refusal(refused.Reason, "%s", refused.Message)
	}
	for i, port := range ports.OnHost(spec) {
		port.HostPort = int32(blocks[i].Port)
	}
	s := c.newServer(spec, item.GetDirectives(), now)
	r := newRun(s)
	c.settle(r, s, now)
	if err := c.commit(r, s); err != nil {
		c.table.Cancel(spec.GetRun())
		return refusal(reasons.JournalUnwritable, "%v", err)
	}
	for name, amount := range spec.GetRequests() {
		requested[name] += amount
	}
	return &agentpb.ServerResponse{Server: s}
}

// leasePorts notes the fixed ports that it cannot grant.
func (c *Core) leasePorts(token string, requests []ports.Request, now time.Time) ([]ports.Block, error) {
	blocks, err := c.table.Lease(token, requests, now)
	if refused, ok := errors.AsType[*ports.Refusal](err); ok && refused.Reason == reasons.PortHeld {
		for _, r := range requests {
			for i := 0; r.Port != 0 && i < r.Count; i++ {
				c.node.Refused[r.Port+i] = true
			}
		}
	}
	return blocks, err
}

// Cancel gives up a lease, unless its pod has come.
func (c *Core) Cancel(token string) *agentpb.ServerResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runs[token]
	if r != nil && r.server.GetPod() != nil {
		return refusal(reasons.HasPod, "the run's pod is on the node")
	}
	if r != nil {
		c.cancel(r, reasons.LeaseCancelled)
	}
	return &agentpb.ServerResponse{}
}

func (c *Core) cancel(r *run, reason reasons.Reason) {
	c.table.Cancel(r.server.GetSpec().GetRun())
	c.history.Decide(r.server.Key(), "LeaseEnded", reason, "no pod followed the lease")
	c.forget(r)
}

// readSockets dumps the sockets outside the main lock, so that allocations do not wait for it.
func (c *Core) readSockets() {
	c.dumping.Lock()
	defer c.dumping.Unlock()
	sockets, err := c.cfg.Host.Sockets()
	c.history.Dumps.Inc()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		err = fmt.Errorf("the node's sockets are unknown: %w", err)
	} else {
		c.table.SetSockets(sockets, time.Now())
	}
	c.history.Warn(reasons.SocketsUnknown, err)
}

// clearFlows drops the UDP flows to some ports, except those that reach one of the pod IPs.
func (c *Core) clearFlows(blocks []ports.Block, podIPs []string) {
	var keep []netip.Addr
	for _, text := range podIPs {
		if ip, err := netip.ParseAddr(text); err == nil {
			keep = append(keep, ip)
		}
	}
	var clears []hostnet.Clear
	for _, b := range blocks {
		for port := b.Port; port < b.Port+b.Count && b.Protocol&ports.UDP != 0; port++ {
			clears = append(clears, hostnet.Clear{Port: port, Keep: keep})
		}
	}
	if len(clears) > 0 {
		c.sweeper.Add(clears)
	}
}

// serverName is a run's namespace/name, or empty if it has no record.
func (c *Core) serverName(token string) string {
	if r := c.runs[token]; r != nil {
		return r.server.Key()
	}
	return ""
}
