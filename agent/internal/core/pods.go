package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// pods is what the agent knows of its node's pods and sockets.
type pods struct {
	synced bool
	list   func() []*corev1.Pod
	// current asks the API server whether a copy of a pod is the latest.
	current func(context.Context, *corev1.Pod) (bool, error)
	all     map[types.UID]*pod
	games   map[string]*corev1.Pod // by run token
	// listed is the kubelet's last answer, or nil if it gave none.
	listed     map[types.NamespacedName]struct{}
	kubeletErr error
	socketsErr error
	conflicts  map[string]string // by run token
	// refused holds the fixed ports of each run that was refused a lease.
	refused map[int]bool
	// mappingsDue is when to read the NAT rules next.
	mappingsDue time.Time
}

type pod struct {
	object *corev1.Pod
	// run is empty for a pod that is not a game server.
	run      string
	requests map[string]int64
}

// SetPod takes in a pod of the node.
func (c *Core) SetPod(object *corev1.Pod) {
	c.follow(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setPod(object, time.Now())
}

// DropPod takes in the deletion of a pod.
func (c *Core) DropPod(object *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropPod(object.UID, time.Now())
}

// PodsSynced says that every pod of the node has been passed to SetPod.
func (c *Core) PodsSynced(list func() []*corev1.Pod) {
	c.mu.Lock()
	c.pods.list = list
	c.mu.Unlock()
	c.audit()
}

func (c *Core) setPod(object *corev1.Pod, now time.Time) {
	p := &pod{object: object, run: c.runOf(object)}
	if phase := object.Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
		p.requests = map[string]int64{string(corev1.ResourcePods): 1000}
		for name, quantity := range resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{}) {
			p.requests[string(name)] = quantity.MilliValue()
		}
	}
	c.pods.all[object.UID] = p
	c.table.SetPod(string(object.UID), object.Namespace+"/"+object.Name, p.run, ports.HostPorts(object))
	c.nodeChanged()
	if p.run == "" {
		return
	}
	if rival := c.pods.games[p.run]; rival != nil && rival.UID != object.UID {
		c.pods.all[rival.UID].run = ""
		c.table.SetPod(string(rival.UID), rival.Namespace+"/"+rival.Name, "", ports.HostPorts(rival))
	}
	c.pods.games[p.run] = object
	r := c.runs[p.run]
	if r == nil {
		poke(c.wake) // adopting it needs a fresh look at the sockets
		return
	}
	_ = c.change(r, now, nil)
	c.cfg.Changed(p.run, r.server, object)
}

// runOf names the run that a pod belongs to, whatever has become of its label.
// A copy of a game pod, as "kubectl debug" makes, belongs to none.
func (c *Core) runOf(object *corev1.Pod) string {
	if known := c.pods.all[object.UID]; known != nil && known.run != "" {
		return known.run
	}
	for token, r := range c.runs {
		if r.server.GetPod().GetUid() == string(object.UID) {
			return token
		}
	}
	spec := specOf(object)
	token := cmp.Or(spec.GetRun(), object.Labels[v1alpha1.LabelRun])
	if token == "" {
		return ""
	}
	if r := c.runs[token]; r != nil {
		if uid := r.server.GetPod().GetUid(); uid != "" && uid != string(object.UID) {
			return ""
		}
		spec = r.server.GetSpec()
	} else if rival := c.pods.games[token]; rival != nil && !object.CreationTimestamp.Before(&rival.CreationTimestamp) {
		return "" // without a record, the token belongs to the pod that had it first
	}
	if spec.GetRun() != token || spec.GetNamespace() != object.Namespace || spec.GetName() != object.Name {
		return ""
	}
	return token
}

func specOf(object *corev1.Pod) *agentpb.RunSpec {
	spec := agentpb.RunOf(object.Annotations)
	if checkSpec(spec) != nil {
		return nil
	}
	// Anybody who can make a pod can write the annotation, so it may name only the ports that the pod really takes.
	declared := map[int]bool{}
	for _, port := range ports.HostPorts(object) {
		declared[port.Port] = true
	}
	for _, b := range blocksOf(spec) {
		for port := b.Port; port < b.Port+b.Count; port++ {
			if !declared[port] {
				return nil
			}
		}
	}
	return spec
}

func (c *Core) dropPod(uid types.UID, now time.Time) {
	p := c.pods.all[uid]
	if p == nil {
		return
	}
	delete(c.pods.all, uid)
	delete(c.pods.games, p.run)
	var freed []ports.Block
	for _, port := range c.table.DropPod(string(uid), now) {
		if !c.table.Leased(port.Port) { // the flows to a leased port are another server's players
			freed = append(freed, ports.Block{Port: port.Port, Count: 1, Protocol: port.Protocol})
		}
	}
	if r := c.runs[p.run]; r != nil {
		c.release(r, now)
	} else if len(freed) > 0 {
		_ = c.write(c.quarantine(freed, now)...)
	}
	c.nodeChanged()
}

// release forgets a run whose pod is gone, and quarantines its ports.
func (c *Core) release(r *run, now time.Time) {
	_ = c.change(r, now, func(s *agentpb.Server) {
		servers.PodDeleted(s, v1alpha1.Unhealthy, "the pod is gone", now)
	})
	c.forget(r, c.quarantine(c.table.Release(r.server.GetSpec().GetRun(), now), now)...)
}

// forget drops a run even if the write fails: the next process would find that it has no pod.
func (c *Core) forget(r *run, with ...journal.Entry) {
	token := r.server.GetSpec().GetRun()
	_ = c.write(append(with, journal.Entry{Kind: journal.Servers, Key: token})...)
	delete(c.runs, token)
	c.version++
	c.node.stale = true
	c.announce(token, nil)
}

// quarantine starts the clean-up of freed ports, and returns the journal entries that record their release.
func (c *Core) quarantine(blocks []ports.Block, now time.Time) []journal.Entry {
	var entries []journal.Entry
	var clears []hostnet.Clear
	for _, b := range blocks {
		for port := b.Port; port < b.Port+b.Count; port++ {
			value, _ := json.Marshal(release{Port: port, Protocol: uint8(b.Protocol), At: now}) // plain fields always encode
			entries = append(entries, journal.Entry{Kind: journal.Releases, Key: strconv.Itoa(port), Value: value})
			if b.Protocol&ports.UDP != 0 {
				clears = append(clears, hostnet.Clear{Port: port})
			}
		}
	}
	if len(clears) > 0 {
		c.sweeper.Add(clears, nil)
	}
	c.pods.mappingsDue = time.Time{}
	poke(c.wake)
	return entries
}

// adopt makes a record for a game pod that has none: one that waited for a node, came after its lease had expired,
// or outlived the journal or its machine.
func (c *Core) adopt(object *corev1.Pod, now time.Time) {
	spec := specOf(object)
	if spec == nil {
		return
	}
	s := c.newServer(spec, nil, now)
	// The kernel's boot id cannot be stale, as the Node's can.
	migrated, why := agentpb.MachineOf(object.Annotations).Migration(c.cfg.Node, c.cfg.BootID)
	_, provisional := object.Annotations[v1alpha1.AnnotationProvisional]
	switch {
	case migrated != "":
		c.table.Restore(spec.GetRun(), blocksOf(spec))
		servers.End(s, migrated, reasons.Migrated, why, now)
		s.FormerState = "" // only the GameServer knows
	case !provisional && servers.MayHaveRunBefore(object, spec, c.journalCreated):
		c.table.Restore(spec.GetRun(), blocksOf(spec))
		servers.AssumeInUse(s, rand.Text(), now)
	case c.noLeases() != nil:
		return
	default:
		requests := requestsOf(spec)
		for i := range requests {
			requests[i].IgnoreSockets = spec.GetHostNetwork() && len(object.Status.PodIPs) > 0
		}
		if _, err := c.leasePorts(spec.GetRun(), requests, now); err != nil {
			servers.End(s, v1alpha1.Unhealthy, reasons.PortRefused, fmt.Sprintf("node %s cannot grant the pod's ports: %v", c.cfg.Node, err), now)
		}
	}
	r := inherited(s, now)
	c.settle(r, s, now)
	if c.commit(r, s) != nil {
		c.table.Cancel(spec.GetRun())
	}
}

// newServer starts the record of a run on this machine.
func (c *Core) newServer(spec *agentpb.RunSpec, directives *agentpb.Directives, now time.Time) *agentpb.Server {
	s := servers.New(spec, directives, now)
	s.Node, s.BootId = c.cfg.Node, c.cfg.BootID
	return s
}

// Knows reports whether a run may still be on the node.
func (c *Core) Knows(token string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.pods.synced || c.runs[token] != nil || c.pods.games[token] != nil
}
