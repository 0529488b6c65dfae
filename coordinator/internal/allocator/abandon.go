package allocator

import (
	"context"
	"errors"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/takeback"
)

// storedFor is how long the leader tries a stored take-back. It outlasts the upgrade of a large cluster's agents.
const storedFor = 24 * time.Hour

// errOldAgent holds a take-back until the agent is upgraded.
var errOldAgent = errors.New("its agent is of a version that would end the server without looking at its opsState")

// orphan is an attempt that may have committed a server which no caller has.
type orphan struct{ node, attempt string }

func (o orphan) Entry() takeback.Entry {
	return takeback.Entry{Node: o.node, Attempt: o.attempt, Expires: time.Now().Add(storedFor)}
}

func (a *Allocator) abandon(node, attempt string) {
	o := orphan{node, attempt}
	if err := a.orphans.Add(o); err != nil {
		a.giveUp(o, err)
	}
}

func (a *Allocator) giveUp(o orphan, why error) {
	a.metrics.leaked.Inc()
	a.log.Warn("could not take back an allocation that no caller received; a server may stay Allocated and empty",
		"node", o.node, "attempt", o.attempt, "reason", why)
}

// Run takes back allocations that reached no caller, until ctx ends. It then logs those that are left, and returns nil.
func (a *Allocator) Run(ctx context.Context) error {
	a.orphans.Run(ctx, a.takeBack, a.giveUp)
	return nil
}

// Drain waits for the requests in flight, and then for Run to take back every allocation that reached no caller, or until
// ctx ends. It leaves those that take long to the store. Call it once no more requests come, and before Run and the view stop.
func (a *Allocator) Drain(ctx context.Context) { a.orphans.Drain(ctx, &a.inFlight) }

// takeBack asks for as long as the server may exist.
func (a *Allocator) takeBack(ctx context.Context, o orphan) error {
	for wait := 50 * time.Millisecond; !a.view.Gone(o.node); wait = min(2*wait, 2*time.Second) {
		err := a.sendAbandon(ctx, o)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(wait):
		}
	}
	return nil
}

// Resume tries a stored take-back once, and reports whether nothing more is to be done about it.
func (a *Allocator) Resume(ctx context.Context, e takeback.Entry) (done bool) {
	o := orphan{e.Node, e.Attempt}
	if time.Now().After(e.Expires) {
		a.giveUp(o, ErrExpired)
		return true
	}
	return a.view.Gone(o.node) || a.sendAbandon(ctx, o) == nil
}

func (a *Allocator) sendAbandon(ctx context.Context, o orphan) error {
	client, err := a.view.Client(o.node)
	if err != nil {
		return err
	}
	if node, _ := a.view.Node(o.node); node.State.GetKeys() == nil {
		return errOldAgent
	}
	ctx, cancel := context.WithTimeout(ctx, a.timing.patient)
	defer cancel()
	reply, err := client.Abandon(ctx, &agentpb.AbandonRequest{Attempt: o.attempt})
	a.view.Observe(o.node, reply.GetServer())
	if err == nil {
		a.metrics.takenBack.Inc()
	}
	return err
}
