package waiting

import (
	"container/list"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/allocator"
)

// All that this file declares is guarded by Room.mu.

// hall holds a namespace's lines.
type hall struct {
	namespace string
	lines     map[lineID]*line
	// ripe holds the lines that a server may be free for.
	ripe map[*line]struct{}
	// changed holds, by run, the servers that have yet to be tried against the lines.
	changed map[string]*agentpb.Server
	// contested holds the lines whose last server another request is taking, by the channel that closes when that ends.
	contested map[<-chan struct{}][]*line
	// settled is nil unless a dispatcher runs, and is closed when that ends. wake tells it of news.
	settled, wake chan struct{}
}

// lineID is the same on every replica.
type lineID string

// line holds the callers with the same selectors, earliest first. What fits one of them fits them all.
type line struct {
	id      lineID
	hall    *hall
	want    *want
	waiters list.List
	// next is the first waiter that has had no turn since the line last ripened.
	next *list.Element
	// round counts the ripenings, and ripeSince is when the first of the present spell came.
	round     uint64
	ripeSince time.Time
}

// callerKey is a hash of a namespace and an idempotency key, or 0 for none. It decides only what is counted.
type callerKey uint64

func keyOf(req *allocator.Request) callerKey {
	if req.Key == "" {
		return 0
	}
	return callerKey(req.KeyNumber() | 1)
}

type waiter struct {
	line   *line
	want   *want
	at     *list.Element
	since  time.Time
	key    callerKey
	places int
	// troubled says that its last attempt met a fault, for which more servers are no cure.
	troubled bool
	// attempting is set during a turn, which began in this round of the line, and is closed at its end.
	attempting chan struct{}
	round      uint64
	// elsewhere says that another replica was seen to hold a caller with the same key, and counted that this one counts it.
	elsewhere, counted bool

	turn, hopeless chan struct{}
}

// PlacesFor weighs a request by the memory that it holds while it waits. Decoded, a selector is many times its size.
func PlacesFor(req *allocator.Request) int {
	conditions := proto.Size(&agentpb.AllocateRequest{Priorities: req.Priorities, Counters: req.Counters, Lists: req.Lists, Labels: req.Labels})
	for _, sel := range req.Selectors {
		conditions += proto.Size(sel)
	}
	if req.Reach != nil {
		conditions += proto.Size(req.Reach.Message.GetLatency())
	}
	return 1 + conditions>>10 + proto.Size(&agentpb.AllocateRequest{Annotations: req.Annotations})>>13
}

func (r *Room) join(req *allocator.Request, want *want, troubled bool) (*waiter, error) {
	id := lineID(req.SelectorsHash())
	w := &waiter{want: want, key: keyOf(req), places: PlacesFor(req), troubled: troubled, turn: make(chan struct{}, 1), hopeless: make(chan struct{}, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if limit := r.cfg.MaxWaiting; !r.places.Take(req.Namespace, w.places, limit) {
		return nil, &allocator.Refusal{Code: codes.Unavailable, RetryAfter: new(time.Second), Cause: reasons.Cause{
			Reason: reasons.TooManyWaiting, Message: fmt.Sprintf("no server is free, and this replica is at its limit of %d waiting callers", limit),
		}}
	}
	h := r.halls[req.Namespace]
	if h == nil {
		h = &hall{
			namespace: req.Namespace, lines: map[lineID]*line{}, ripe: map[*line]struct{}{}, changed: map[string]*agentpb.Server{},
			contested: map[<-chan struct{}][]*line{}, wake: make(chan struct{}, 1),
		}
		r.halls[req.Namespace] = h
	}
	l := h.lines[id]
	if l == nil {
		l = &line{id: id, hall: h, want: want}
		h.lines[id] = l
	}
	w.line = l
	if twins := r.byKey[w.key]; len(twins) > 0 && twins[0].line == l { // a retry has the place of the first try
		w.since, w.at = twins[0].since, l.waiters.InsertAfter(w, twins[0].at)
	} else {
		w.since, w.at = time.Now(), l.waiters.PushBack(w)
	}
	if w.key != 0 {
		r.byKey[w.key] = append(r.byKey[w.key], w)
	}
	r.waiters.Add(1)
	r.ripen(l) // a server may have come since the caller's attempt
	signal(r.news)
	return w, nil
}

func (r *Room) leave(w *waiter, served bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, h := w.line, w.line.hall
	w.endTurn()
	if l.next == w.at {
		l.next = w.at.Next()
	}
	l.waiters.Remove(w.at)
	r.places.Free(h.namespace, w.places)
	r.waiters.Add(-1)
	if twins := slices.DeleteFunc(r.byKey[w.key], func(other *waiter) bool { return other == w }); len(twins) == 0 {
		delete(r.byKey, w.key)
	} else {
		r.byKey[w.key] = twins
		twins[0].counted = twins[0].counted || w.counted
	}
	if l.waiters.Len() > 0 {
		if !served { // it may have had a turn, and not used it
			r.ripen(l)
		}
	} else {
		delete(h.ripe, l)
		delete(h.lines, l.id)
		if signal(h.wake); len(h.lines) == 0 {
			delete(r.halls, h.namespace)
		}
	}
	signal(r.news)
}

// wakeTwins lets the callers with a key fetch the server that it has got.
func (r *Room) wakeTwins(key callerKey) {
	if r.waiters.Load() == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, twin := range r.byKey[key] {
		signal(twin.turn)
	}
}

// backInLine follows an attempt that got no server.
func (r *Room) backInLine(w *waiter, troubled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	missed := w.attempting != nil && w.round != w.line.round
	w.endTurn()
	if missed || w.troubled && !troubled {
		r.ripen(w.line)
	}
	if w.troubled != troubled {
		w.troubled = troubled
		signal(r.news)
	}
}

func (w *waiter) endTurn() {
	if w.attempting != nil {
		close(w.attempting)
		w.attempting = nil
	}
}

// due returns the line's first waiter that can have a turn, or nil. One in trouble retries by itself.
func (l *line) due() *waiter {
	for ; l.next != nil; l.next = l.next.Next() {
		if w := l.next.Value.(*waiter); w.attempting == nil && !w.troubled {
			return w
		}
	}
	return nil
}
