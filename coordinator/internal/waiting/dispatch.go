package waiting

import (
	"context"
	"maps"
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
)

// maxChanged is how many changed servers are tried against each line. Past it, asking the view for each line is quicker.
const maxChanged = 16

// ServerChanged takes an event of the view.
func (r *Room) ServerChanged(_ string, _, cur *agentpb.Server) {
	if r.waiters.Load() == 0 || cur.GetWithheld() != "" || cur.Phase() != v1alpha1.Ready && cur.Phase() != v1alpha1.Allocated {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.halls[cur.GetSpec().GetNamespace()]; h != nil {
		h.changed[cur.GetSpec().GetRun()] = cur
		r.rouse(h)
	}
}

// NodeChanged takes an event of the view. A node that opens again brings servers that have not changed.
func (r *Room) NodeChanged(old, cur agents.Node) {
	if r.waiters.Load() == 0 || old.Open() || !cur.Open() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.halls {
		for _, l := range h.lines {
			r.ripen(l)
		}
	}
}

// peerChanged lets the lines that hold back for another replica look again.
func (r *Room) peerChanged() {
	if r.waiters.Load() == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.halls {
		signal(h.wake)
	}
	signal(r.news)
}

// letEarlierCallersPass keeps a new request from taking a server that has just come for one who waits.
func (r *Room) letEarlierCallersPass(ctx context.Context, namespace string) {
	if r.waiters.Load() == 0 {
		return
	}
	var settled chan struct{}
	r.mu.Lock()
	if h := r.halls[namespace]; h != nil {
		settled = h.settled
	}
	r.mu.Unlock()
	if settled != nil {
		select {
		case <-settled:
		case <-ctx.Done():
		case <-time.After(r.timing.courtesy):
		}
	}
}

// ripen offers each of a line's waiters another turn, for as long as a server fits. It needs the lock.
func (r *Room) ripen(l *line) {
	if l.waiters.Len() == 0 {
		return
	}
	if _, ripe := l.hall.ripe[l]; !ripe {
		l.hall.ripe[l], l.ripeSince = struct{}{}, time.Now()
	}
	l.next = l.waiters.Front()
	l.round++
	r.rouse(l.hall)
}

func (r *Room) rouse(h *hall) {
	if h.settled == nil {
		h.settled = make(chan struct{})
		r.dispatchers.Go(func() { r.dispatch(h) })
	}
	signal(h.wake)
}

// dispatch gives turns, one at a time and earliest first, until no free server fits any line.
func (r *Room) dispatch(h *hall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		r.match(h)
		w, heldUntil := r.earliest(h)
		switch {
		case w != nil && r.fits(w.line):
			if w.attempting != nil || w.line.next != w.at { // the line changed while the view was asked
				continue
			}
			done := make(chan struct{})
			w.attempting, w.round, w.line.next = done, w.line.round, w.at.Next()
			signal(w.turn)
			r.pause(done, r.timing.turn)
		case w != nil:
			r.sweep(h) // the other lines were probably ripe for the same server
		case len(h.ripe)+len(h.changed) == 0:
			close(h.settled)
			h.settled = nil
			return
		default:
			if r.sweep(h); len(h.ripe) > 0 {
				r.pause(h.wake, time.Until(heldUntil))
			}
		}
	}
}

// pause gives up the lock until a signal comes, or the time has passed.
func (r *Room) pause(until <-chan struct{}, atMost time.Duration) {
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-until:
	case <-time.After(atMost):
	}
}

// match ripens the lines that a changed server fits.
func (r *Room) match(h *hall) {
	if len(h.changed) == 0 {
		return
	}
	changed := slices.Collect(maps.Values(h.changed))
	clear(h.changed)
	for _, l := range h.lines {
		if len(changed) > maxChanged || slices.ContainsFunc(changed, func(s *agentpb.Server) bool {
			return slices.ContainsFunc(l.want.Selectors, func(sel *agentpb.Selector) bool { return match.Matches(s, sel) })
		}) {
			r.ripen(l)
		}
	}
}

// earliest returns the waiter whose turn is next, or nil and the time at which a line stops holding back for another replica.
func (r *Room) earliest(h *hall) (first *waiter, heldUntil time.Time) {
	now := time.Now()
	for l := range h.ripe {
		switch w, until := l.due(), l.ripeSince.Add(r.timing.courtesy); {
		case w == nil:
			delete(h.ripe, l)
		case first != nil && !w.since.Before(first.since):
		case !now.Before(until) || !r.cfg.Board.earlier(l.id, w.since):
			first = w
		case heldUntil.IsZero() || until.Before(heldUntil):
			heldUntil = until
		}
	}
	return first, heldUntil
}

func (r *Room) sweep(h *hall) {
	for _, l := range slices.Collect(maps.Keys(h.ripe)) {
		r.fits(l)
	}
}

// fits reports whether a server is free for a line, which otherwise stops being ripe. It gives up the lock meanwhile.
func (r *Room) fits(l *line) bool {
	h, round := l.hall, l.round
	r.mu.Unlock()
	var found bool
	var busy <-chan struct{}
	for _, sel := range l.want.Selectors {
		var taken <-chan struct{}
		if found, taken = r.cfg.View.Peek(agents.Query{Namespace: h.namespace, Selector: sel}); found {
			break
		} else if taken != nil {
			busy = taken
		}
	}
	r.mu.Lock()
	if found || l.round != round {
		return found
	}
	delete(h.ripe, l)
	if busy != nil { // a request that gives its candidate back changes no server
		if h.contested[busy] = append(h.contested[busy], l); len(h.contested[busy]) == 1 {
			r.dispatchers.Go(func() { r.ripenAfter(h, busy) })
		}
	}
	return false
}

func (r *Room) ripenAfter(h *hall, busy <-chan struct{}) {
	<-busy
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range h.contested[busy] {
		r.ripen(l)
	}
	delete(h.contested, busy)
}
