package relay

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// unary repeats a call until an agent answers or the game gives up.
//
// Calls go one at a time. That keeps their order across a gap, and lets the agent recognise a repeated call
// by remembering a single id.
func (r *Relay) unary(running context.Context, w http.ResponseWriter, req *http.Request, c call) {
	if !r.takeTurn(req.Context()) {
		abort()
	}
	var answer reply
	id, first := fmt.Sprintf("Berth-Request: %016x\r\n", rand.Uint64()), time.Now()
	c.headers = id
	answered := retry(req.Context(), func() error {
		// A try runs to its end even if the game has given up, or it could land after the next call.
		err := r.exchange(running, c, answer.read)
		if err != nil {
			c.headers = fmt.Sprintf("%sBerth-First-Try: %d\r\n", id, first.UnixNano())
		}
		return err
	})
	<-r.turn
	if time.Since(first) > lateness {
		r.excused.Store(true)
	}
	if !answered {
		abort()
	}
	if after, err := time.ParseDuration(answer.header.Get("Berth-Call-In")); err == nil {
		r.callIn.Reset(after)
	}
	answer.write(w)
}

// takeTurn takes a free turn even if ctx has ended, because a game may call Shutdown and hang up at once.
func (r *Relay) takeTurn(ctx context.Context) bool {
	select {
	case r.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case r.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
