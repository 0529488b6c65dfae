package logging

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// batchFor is the longest that a line waits, and so the most of the log that a crash can lose.
	batchFor   = 100 * time.Millisecond
	batchBytes = 64 << 10
)

// batcher joins routine lines that follow each other closely into one write. Each write to a container's log wakes
// two processes of its runtime, which costs more than the allocation that it tells of. A line after a quiet spell,
// a warning and an error are written at once.
type batcher struct {
	out io.Writer

	mu      sync.Mutex
	busy    bool // a line has been written within batchFor
	pending []byte
}

func (b *batcher) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, line...)
	head := line[:min(len(line), 64)] // the time and the level
	if b.busy && len(b.pending) < batchBytes && (bytes.Contains(head, []byte(`"level":"INFO"`)) || bytes.Contains(head, []byte(`"level":"DEBUG"`))) {
		return len(line), nil
	}
	if !b.busy {
		b.busy = true
		time.AfterFunc(batchFor, b.tick)
	}
	return len(line), b.drain()
}

func (b *batcher) tick() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.busy = len(b.pending) > 0; b.busy {
		_ = b.drain() // there is nowhere to report a broken log
		time.AfterFunc(batchFor, b.tick)
	}
}

func (b *batcher) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.drain()
}

func (b *batcher) drain() (err error) {
	if len(b.pending) > 0 {
		_, err = b.out.Write(b.pending)
	}
	b.pending = nil
	return err
}
