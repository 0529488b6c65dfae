package leader

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// raiseTimeout bounds one attempt to raise the fence, which takes four requests or more.
	raiseTimeout = 20 * time.Second
	// raiseAgainAfter spaces the attempts to raise a fence that is down.
	raiseAgainAfter = time.Second
)

// GuardWrites wraps the transport of a Kubernetes client, so that it writes only during a term, and in that term's name.
// A write belongs to the term of its context. One without, such as an Event, belongs to the running term.
func (e *Election) GuardWrites(next http.RoundTripper) http.RoundTripper { return &guard{e, next} }

type guard struct {
	election *Election
	next     http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (g *guard) WrappedRoundTripper() http.RoundTripper { return g.next }

// RoundTrip implements http.RoundTripper.
func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if !writes(req) {
		return g.next.RoundTrip(req)
	}
	e, t := g.election, TermOf(req.Context())
	if t == nil {
		t = e.current.Load()
	}
	err := ErrNotLeading
	if t != nil {
		err = t.Permit()
	} else {
		e.stopped.Inc()
	}
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // a RoundTripper must, and nothing was read
		}
		return nil, err
	}
	if e.cfg.Fence == nil || t.unfenced.Load() {
		return g.next.RoundTrip(req)
	}
	reply, err := e.cfg.Fence.Name(t.Number, g.next).RoundTrip(req)
	if err != nil || reply.StatusCode != http.StatusForbidden {
		return reply, err
	}
	body, err := io.ReadAll(reply.Body)
	if err = errors.Join(err, reply.Body.Close()); err != nil {
		return nil, err
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte("cannot impersonate")) {
		e.rejected.Inc()
		select {
		case t.rejected <- struct{}{}:
		default:
		}
	}
	return reply, nil
}

// writes is false of reads, and of reviews, which are posted but store nothing.
func writes(req *http.Request) bool {
	review := strings.Contains(req.URL.Path, "/apis/authentication.k8s.io/") || strings.Contains(req.URL.Path, "/apis/authorization.k8s.io/")
	return req.Method != http.MethodGet && !review
}

// keepFence raises the fence for t, and again whenever a write is rejected, until t ends. It calls settled once the
// leader can write. Only if the role is missing or forbidden does the rightful leader write without it. A slow API
// server is waited for, since that is when a former term's writes are still on their way.
func (e *Election) keepFence(t *Term, settled func()) {
	defer settled()
	stillLeads := func(ctx context.Context) error {
		_, err := e.readLease(ctx, t)
		return errors.Join(err, t.over())
	}
	for t.over() == nil {
		ctx, cancel := context.WithTimeout(t.ctx, raiseTimeout)
		err := e.cfg.Fence.Raise(ctx, t.Number, stillLeads)
		cancel()
		switch {
		case err == nil:
			if t.unfenced.Swap(false) {
				e.cfg.Log.Info("the API server refuses former leaders' writes again")
			}
			settled()
		case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
			if t.over() == nil {
				e.cfg.Log.Warn("the API server has not taken the new term yet; trying again", "error", err)
			}
		case !t.unfenced.Load() && stillLeads(t.ctx) == nil:
			t.unfenced.Store(true)
			e.cfg.Log.Warn("the API server cannot be made to refuse former leaders' writes; check that the chart's roles are installed", "error", err)
			settled()
		}
		select {
		case <-time.After(raiseAgainAfter):
		case <-t.ctx.Done():
		}
		if err == nil {
			select {
			case <-t.rejected:
			case <-t.ctx.Done():
			}
		}
	}
}
