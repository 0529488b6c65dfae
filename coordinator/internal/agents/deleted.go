package agents

import "berth.dev/berth/api/impl/agentpb"

// Fate says whether a run's pod is known, and if so whether it is being deleted, or soon will be. It runs under the View's lock.
type Fate func(*agentpb.RunSpec) (known, deleted bool)

// Recheck takes a run out of the choice if its pod has gone or is going, or puts it back. An agent that is frozen, or cut off
// from the API server, would go on granting it. Call it only for a pod that has been known: one that is merely unknown may be new.
func (v *View) Recheck(namespace, name, run string) {
	v.mu.Lock()
	e := v.runs[run]
	// Anybody can label a pod with another server's token.
	if e == nil || e.server.GetSpec().GetNamespace() != namespace || e.server.GetSpec().GetName() != name {
		v.unlock(nil)
		return
	}
	n := e.node
	defer v.unlock(n)
	if known, deleted := v.fate(e.server.GetSpec()); e.deleted != (deleted || !known) {
		v.count(e, -1)
		v.unindex(e)
		e.deleted = !e.deleted
		v.count(e, 1)
		v.index(e)
		if n.changes++; !e.deleted { // callers may be waiting for it
			n.events = append(n.events, event{old: e.server, cur: e.server})
		}
	}
}
