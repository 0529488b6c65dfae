package relay

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	// pingGap is the least time between pings to the agent. It spares the agent a game that pings on every frame.
	pingGap = 100 * time.Millisecond
	// lateness is a delay that means that the relay was not running, or that it kept the game waiting.
	lateness = 500 * time.Millisecond
)

// health takes whatever arrives as a ping, and answers without the agent.
func (r *Relay) health(running context.Context, w http.ResponseWriter, req *http.Request, grpc bool) {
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
			if grpc && running.Err() == nil {
				r.reportDisconnect(running)
			}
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
	r.excused.Store(true)
	r.heard.Store(true)
	if until := r.covered.Load(); until != nil && time.Now().Before(*until) {
		return
	}
	select {
	case r.pinged <- struct{}{}:
	default:
	}
}

// tellHealth passes on pings, and reports the periods without one. The agent ends a match only on such a report, since
// it cannot tell a silent game from a relay that does not get through. What finds no agent is dropped.
func (r *Relay) tellHealth(ctx context.Context) {
	var tick <-chan time.Time
	if r.cfg.Period > 0 {
		ticker := time.NewTicker(r.cfg.Period)
		defer ticker.Stop()
		tick = ticker.C
	}
	for silent, last := 0, time.Now(); ; {
		select {
		case <-r.pinged:
			r.forwardPing(ctx)
		case <-tick:
			// A game that waits for a call may be unable to ping, and a relay that was stopped could not hear it.
			if r.excused.Swap(false) || len(r.turn) > 0 || (time.Since(last)-r.cfg.Period).Abs() > lateness {
				silent = 0
			} else {
				silent++
			}
			last = time.Now()
			if silent > 0 {
				r.reportSilence(ctx, silent)
			}
		case <-r.callIn.C:
			r.reportSilence(ctx, 0)
		case <-ctx.Done():
			return
		}
	}
}

func (r *Relay) reportSilence(ctx context.Context, periods int) {
	report := call{method: http.MethodPost, target: "/silence", body: strconv.AppendInt(nil, int64(periods), 10)}
	if !r.heard.Load() {
		report.target = "/unheard"
	}
	_ = r.exchange(ctx, report, func(*http.Response) error { return nil })
}

// reportDisconnect passes on the first sign that the game may have exited. It is of no use late, so it is tried once.
func (r *Relay) reportDisconnect(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = r.exchange(ctx, call{method: http.MethodPost, target: "/disconnected"}, func(*http.Response) error { return nil })
}

func (r *Relay) forwardPing(ctx context.Context) {
	sent := time.Now() // before the agent's count starts, so that the cover ends here first
	_ = r.exchange(ctx, call{method: http.MethodPost, target: restHealthPath, body: []byte("{}")}, func(reply *http.Response) error {
		covers, _ := time.ParseDuration(reply.Header.Get("Berth-Covers")) // 0 without the header
		r.covered.Store(new(sent.Add(covers)))
		return nil
	})
	sleep(ctx, pingGap)
}
