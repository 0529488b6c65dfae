package feed

import (
	"slices"
	"sync"
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

// A backlog sends each node's servers in order, so many at a time. A node that has any waiting has one goroutine.
type backlog struct {
	size int
	// send reports false if it is worth trying again.
	send func(node string, servers []*agentpb.Server) bool

	mu      sync.Mutex
	waiting map[string][]owed
}

type owed struct {
	*agentpb.Server
	until time.Time
}

// add holds one state of a run once, however often its node comes and goes.
func (b *backlog) add(node string, servers ...*agentpb.Server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[string][]owed{}
	}
	for _, s := range servers {
		list, draining := b.waiting[node]
		if !draining {
			go b.drain(node)
		}
		i := slices.IndexFunc(list, func(o owed) bool {
			return o.GetSpec().GetRun() == s.GetSpec().GetRun() && o.GetStateSince() == s.GetStateSince()
		})
		if i < 0 {
			i, list = len(list), append(list, owed{})
		}
		list[i], b.waiting[node] = owed{s, time.Now().Add(triedFor)}, list
	}
}

func (b *backlog) drain(node string) {
	for batch := b.next(node, 0); len(batch) > 0; {
		sent := len(batch)
		if !b.send(node, batch) {
			sent = 0
			time.Sleep(retryAfter)
		}
		batch = b.next(node, sent)
	}
}

// next drops the servers that have been sent or have had their time, and forgets the node if none is left.
func (b *backlog) next(node string, sent int) (batch []*agentpb.Server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	list := slices.DeleteFunc(b.waiting[node][sent:], func(o owed) bool { return now.After(o.until) })
	if b.waiting[node] = list; len(list) == 0 {
		delete(b.waiting, node)
	}
	for _, o := range list[:min(len(list), b.size)] {
		batch = append(batch, o.Server)
	}
	return batch
}

func (b *backlog) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) == 0
}
