package feed

import (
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
	waiting map[string][]*agentpb.Server
}

func (b *backlog) add(node string, servers ...*agentpb.Server) {
	if len(servers) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[string][]*agentpb.Server{}
	}
	if _, draining := b.waiting[node]; !draining {
		go b.drain(node)
	}
	b.waiting[node] = append(b.waiting[node], servers...)
}

func (b *backlog) drain(node string) {
	began := time.Now()
	for batch := b.take(node); len(batch) > 0; batch = b.take(node) {
		for !b.send(node, batch) && time.Since(began) < triedFor {
			time.Sleep(retryAfter)
		}
	}
}

// take forgets the node only when it finds nothing, which is after the last batch has been sent.
func (b *backlog) take(node string) []*agentpb.Server {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := b.waiting[node]
	n := min(len(all), b.size)
	if b.waiting[node] = all[n:]; n == 0 {
		delete(b.waiting, node)
	}
	return all[:n]
}

func (b *backlog) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) == 0
}
