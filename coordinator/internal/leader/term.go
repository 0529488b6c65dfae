package leader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"berth.dev/berth/api/impl/term"
)

// ErrNotLeading is the error of a write or command that was not sent, because its term is over.
var ErrNotLeading = errors.New("this replica no longer leads")

var errLapsed = errors.New("the Lease was not renewed in time")

// Term is one spell as leader. Once over it stays over, even if the same replica leads again.
type Term struct {
	// Number is higher than that of every earlier term.
	Number term.Number

	ctx     context.Context
	end     context.CancelCauseFunc
	stopped prometheus.Counter

	// unfenced is set while the API server cannot be told of the term, so writes must not name it.
	unfenced atomic.Bool
	// rejected hears of a write that the API server refused for its term.
	rejected chan struct{}

	mu    sync.Mutex
	until time.Time
	timer *time.Timer
}

type termKey struct{}

// TermOf returns the term that ctx descends from, or nil.
func TermOf(ctx context.Context) *Term {
	t, _ := ctx.Value(termKey{}).(*Term)
	return t
}

func newTerm(ctx context.Context, n term.Number, until time.Time, stopped prometheus.Counter) *Term {
	t := &Term{Number: n, until: until, stopped: stopped, rejected: make(chan struct{}, 1)}
	t.ctx, t.end = context.WithCancelCause(context.WithValue(ctx, termKey{}, t))
	t.timer = time.AfterFunc(time.Until(until), func() { _ = t.over() })
	return t
}

// Permit must be asked just before each write or command. It returns ErrNotLeading, and counts that, if the term is over.
func (t *Term) Permit() error {
	if cause := t.over(); cause != nil {
		t.stopped.Inc()
		return fmt.Errorf("%w: %w", ErrNotLeading, cause)
	}
	return nil
}

// over returns why the term has ended, or nil. It reads the clock itself, because a process that thaws runs its
// work and its overdue timers in any order.
func (t *Term) over() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !time.Now().Before(t.until) {
		t.end(errLapsed)
	}
	return context.Cause(t.ctx)
}

// extend has no effect on a term that is over.
func (t *Term) extend(until time.Time) {
	if t.over() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until = until
	t.timer.Reset(time.Until(until))
}
