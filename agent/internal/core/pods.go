package core

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/podindex"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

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
	c.listPods = list
	c.mu.Unlock()
	c.audit()
}

func (c *Core) setPod(object *corev1.Pod, now time.Time) {
	token := c.pods.Set(object, c.records)
	c.nodeChanged()
	if r := c.runs[token]; r != nil {
		_ = c.change(r, now, nil)
		c.cfg.Changed(token, r.server, object)
	} else if token != "" {
		poke(c.wake) // adopting it needs a fresh look at the sockets
	}
}

func (c *Core) dropPod(uid types.UID, now time.Time) {
	token, freed := c.pods.Drop(uid, now)
	if r := c.runs[token]; r != nil {
		c.release(r, now)
	} else if len(freed) > 0 {
		_ = c.write(c.quarantine(freed, now)...)
	}
	c.nodeChanged()
}

// release forgets a run whose pod is gone, and quarantines its ports. After a forced deletion the game can still be
// there, and would get the next server's players. Its run then keeps the ports until an audit finds that it has exited.
func (c *Core) release(r *run, now time.Time) {
	_ = c.change(r, now, func(s *agentpb.Server) {
		servers.PodDeleted(s, v1alpha1.Unhealthy, "the pod is gone", now)
	})
	if c.containers.Process(r.server.GetPod().GetContainerId()) == servers.Present {
		return
	}
	c.forget(r, c.quarantine(c.table.Release(r.server.GetSpec().GetRun(), now), now)...)
}

// forget drops a run even if the write fails: the next process would find that it has no pod.
func (c *Core) forget(r *run, with ...journal.Entry) {
	token := r.server.GetSpec().GetRun()
	_ = c.write(append(with, journal.Entry{Kind: journal.Servers, Key: token})...)
	delete(c.runs, token)
	if r.server.GetSpec().GetStatusFile() && r.server.GetPod() != nil { // a pod that is only late may have the folder mounted
		c.cfg.StatusDir.Remove(token)
	}
	c.version++
	c.stale = true
	c.announce(token, nil)
}

// quarantine starts the clean-up of freed ports, and returns the journal entries that record their release.
func (c *Core) quarantine(blocks []ports.Block, now time.Time) (entries []journal.Entry) {
	for _, b := range blocks {
		for port := b.Port; port < b.Port+b.Count; port++ {
			value, _ := json.Marshal(ports.Released{Port: port, Protocol: b.Protocol, At: now}) // plain fields always encode
			entries = append(entries, journal.Entry{Kind: journal.Releases, Key: strconv.Itoa(port), Value: value})
		}
	}
	c.clearFlows(blocks, nil)
	c.mappingsDue = time.Time{}
	poke(c.wake)
	return entries
}

// adopt makes a record for a game pod that has none: one that waited for a node, came after its lease had expired,
// or outlived the journal or its machine.
func (c *Core) adopt(object *corev1.Pod, now time.Time) {
	spec := podindex.Spec(object)
	if spec == nil {
		return
	}
	s := c.newServer(spec, nil, now)
	// The kernel's boot id cannot be stale, as the Node's can.
	migrated, why := agentpb.MachineOf(object.Annotations).Migration(c.cfg.Node, c.cfg.BootID)
	_, provisional := object.Annotations[v1alpha1.AnnotationProvisional]
	switch {
	case migrated != "":
		c.table.Restore(spec.GetRun(), ports.BlocksOf(spec))
		servers.End(s, migrated, reasons.Migrated, why, now)
		s.FormerState = "" // only the GameServer knows
	case !provisional && servers.MayHaveRunBefore(object, spec, c.journalCreated):
		c.table.Restore(spec.GetRun(), ports.BlocksOf(spec))
		servers.AssumeInUse(s, now)
	case !provisional && servers.EndIfExitedUnrecorded(s, object, c.journalCreated, now):
		c.table.Restore(spec.GetRun(), ports.BlocksOf(spec))
	case c.node.NoLeases() != nil:
		return
	default:
		requests := ports.RequestsOf(spec)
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
	return !c.node.PodsSynced || c.runs[token] != nil || c.pods.Games[token] != nil
}
