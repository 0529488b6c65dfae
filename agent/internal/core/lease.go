package core

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// leaseLife is how long a lease waits for its pod.
const leaseLife = time.Minute

// A run's token names a folder, and can come from any pod's label.
var tokenForm = regexp.MustCompile(`^[A-Za-z0-9]{1,32}$`)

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
			c.decide(item.GetSpec().GetNamespace()+"/"+item.GetSpec().GetName(), "LeaseRefused", r.Cause().Reason, r.GetMessage())
		}
		c.metrics.leases.WithLabelValues(outcome).Inc()
		reply.Results = append(reply.Results, result)
	}
	c.nodeChanged()
	reply.Node, reply.Counts = c.describe(now), c.count(now)
	return reply
}

// lease adds what it grants to requested.
func (c *Core) lease(item *agentpb.LeaseRequest_Item, requested map[string]int64, now time.Time) *agentpb.ServerResponse {
	if err := checkSpec(item.GetSpec()); err != nil {
		return refusal(reasons.Invalid, "%v", err)
	}
	spec := proto.CloneOf(item.GetSpec())
	if r := c.runs[spec.GetRun()]; r != nil {
		return &agentpb.ServerResponse{Server: r.server}
	}
	if c.journalErr != nil {
		return refusal(reasons.JournalUnwritable, "%v", c.journalErr)
	}
	if err := c.noLeases(); err != nil {
		return refusal(reasons.PortsUnknown, "%v", err)
	}
	if c.node.closed != "" {
		return refusal(reasons.NodesClosed, "the node is closed: %s", c.node.closed)
	}
	if name := c.shortOf(spec.GetRequests(), requested); name != "" {
		return refusal(reasons.InsufficientResources, "it is short of %s", name)
	}
	blocks, err := c.leasePorts(spec.GetRun(), requestsOf(spec), now)
	if refused := (*ports.Refusal)(nil); errors.As(err, &refused) {
		return refusal(refused.Reason, "%s", refused.Message)
	}
	for i, port := range hostPortsOf(spec) {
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

// shortOf names a resource of which the node has too little left, if any. Sets that grow at the same moment each see
// the same room, and only here do they meet before kube-scheduler would refuse their pods.
func (c *Core) shortOf(wanted, requested map[string]int64) string {
	if c.node.object == nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if all, known := c.node.object.Status.Allocatable[corev1.ResourceName(name)]; known && wanted[name] > 0 && wanted[name] > all.MilliValue()-requested[name] {
			return name
		}
	}
	return ""
}

// leasePorts notes the fixed ports that it cannot grant, so that the node's reports say when they are free.
func (c *Core) leasePorts(token string, requests []ports.Request, now time.Time) ([]ports.Block, error) {
	blocks, err := c.table.Lease(token, requests, now)
	refused, ok := errors.AsType[*ports.Refusal](err)
	if ok && refused.Reason == reasons.PortHeld {
		for _, r := range requests {
			for i := 0; r.Port != 0 && i < r.Count; i++ {
				c.pods.refused[r.Port+i] = true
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
	c.decide(r.server.Key(), "LeaseEnded", reason, "no pod followed the lease")
	c.forget(r)
}

// readSockets dumps the sockets outside the main lock, so that allocations do not wait for it.
func (c *Core) readSockets() {
	c.dumping.Lock()
	defer c.dumping.Unlock()
	sockets, err := c.cfg.Host.Sockets()
	c.metrics.dumps.Inc()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		err = fmt.Errorf("the node's sockets are unknown: %w", err)
	} else {
		c.table.SetSockets(sockets, time.Now())
	}
	c.pods.socketsErr = err
	c.warn(reasons.SocketsUnknown, err)
}

// clearFlows drops the flows that began before a pod's mapping was in place, which would never reach it.
func (c *Core) clearFlows(s *agentpb.Server, podIPs []string) {
	if s.GetSpec().GetHostNetwork() {
		return
	}
	var keep []netip.Addr
	for _, text := range podIPs {
		if ip, err := netip.ParseAddr(text); err == nil {
			keep = append(keep, ip)
		}
	}
	var clears []hostnet.Clear
	for _, b := range blocksOf(s.GetSpec()) {
		for port := b.Port; port < b.Port+b.Count && b.Protocol&ports.UDP != 0; port++ {
			clears = append(clears, hostnet.Clear{Port: port, Keep: keep})
		}
	}
	if len(clears) > 0 {
		c.sweeper.Add(clears, nil)
	}
}

func checkSpec(spec *agentpb.RunSpec) error {
	if !tokenForm.MatchString(spec.GetRun()) || spec.GetNamespace() == "" || spec.GetName() == "" {
		return errors.New("a run needs a namespace, a name, and a token of up to 32 letters and digits")
	}
	if len(spec.GetPorts()) > ports.MaxRequests {
		return fmt.Errorf("a run has at most %d ports", ports.MaxRequests)
	}
	for _, p := range spec.GetPorts() {
		if p.GetCount() < 1 || p.GetCount() > 64 || !p.GetTcp() && !p.GetUdp() {
			return fmt.Errorf("port %q needs a protocol, and a count from 1 to 64", p.GetName())
		}
	}
	return nil
}

func hostPortsOf(spec *agentpb.RunSpec) []*agentpb.Port {
	var list []*agentpb.Port
	for _, p := range spec.GetPorts() {
		if p.GetRange() != "" || p.GetHostPort() != 0 {
			list = append(list, p)
		}
	}
	return list
}

func requestsOf(spec *agentpb.RunSpec) []ports.Request {
	var requests []ports.Request
	for _, p := range hostPortsOf(spec) {
		// A fixed port is meant to come back at the same address, so it does not wait out a quarantine.
		requests = append(requests, ports.Request{
			Range: p.GetRange(), Protocol: protocolOf(p), Count: int(p.GetCount()), Port: int(p.GetHostPort()), IgnoreQuarantine: p.GetRange() == "",
		})
	}
	return requests
}

func blocksOf(spec *agentpb.RunSpec) []ports.Block {
	var blocks []ports.Block
	for _, p := range hostPortsOf(spec) {
		blocks = append(blocks, ports.Block{Port: int(p.GetHostPort()), Count: int(p.GetCount()), Protocol: protocolOf(p)})
	}
	return blocks
}

func protocolOf(p *agentpb.Port) (protocol ports.Protocol) {
	if p.GetTcp() {
		protocol |= ports.TCP
	}
	if p.GetUdp() {
		protocol |= ports.UDP
	}
	return protocol
}
