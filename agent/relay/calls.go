package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

// pingGap is the least time between pings to the agent. It spares the agent a game that pings on every frame.
const pingGap = 100 * time.Millisecond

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
	if !answered {
		abort()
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

// health takes whatever arrives as a ping, and answers without the agent.
func (r *Relay) health(w http.ResponseWriter, req *http.Request, grpc bool) {
	if !grpc && req.ContentLength == 0 {
		r.ping()
	}
	for buffer := make([]byte, 64); ; {
		n, err := req.Body.Read(buffer)
		if n > 0 {
			r.ping()
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			abort()
		}
	}
	answer := reply{status: http.StatusOK, header: http.Header{"Content-Type": {"application/json"}}, body: []byte("{}")}
	if grpc {
		answer.header.Set("Content-Type", grpcContentType)
		answer.body, answer.trailer = make([]byte, grpcPrefixBytes), http.Header{"Grpc-Status": {"0"}}
	}
	answer.write(w)
}

// ping drops a ping that the agent has credited in advance.
func (r *Relay) ping() {
	if until := r.covered.Load(); until != nil && time.Now().Before(*until) {
		return
	}
	select {
	case r.pinged <- struct{}{}:
	default:
	}
}

// forwardPings drops a ping that finds no agent: a new agent starts its count afresh.
func (r *Relay) forwardPings(ctx context.Context) {
	ping := call{method: http.MethodPost, target: restHealthPath, body: []byte("{}")}
	for {
		select {
		case <-r.pinged:
		case <-ctx.Done():
			return
		}
		sent := time.Now() // before the agent's count starts, so that the cover ends here first
		_ = r.exchange(ctx, ping, func(reply *http.Response) error {
			covers, _ := time.ParseDuration(reply.Header.Get("Berth-Covers")) // 0 without the header
			r.covered.Store(new(sent.Add(covers)))
			return nil
		})
		sleep(ctx, pingGap)
	}
}
