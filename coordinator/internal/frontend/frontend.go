// Package frontend serves the allocator to matchmakers in Agones's wire format: gRPC and REST on one mutual-TLS port.
package frontend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/coordinator/internal/allocator"
)

const (
	maxRequestBytes = 1 << 20
	// maxReading bounds the requests that are open at once, above the allocator's own default limit.
	maxReading  = 2 * allocator.DefaultMaxInFlight
	readTimeout = 10 * time.Second
	keyHeader   = "Idempotency-Key"

	// drainFor is how long open connections are still served after a stop, so that a busy client
	// learns of it from a reply. HTTP/1.1 has no other way to close without failing a request.
	drainFor = 500 * time.Millisecond
	// stopTimeout outlasts the slowest allocation.
	stopTimeout = 20 * time.Second
)

// Allocator commits servers. Its errors are gRPC statuses.
type Allocator interface {
	Allocate(context.Context, *allocator.Request) (*allocator.Result, error)
}

// Frontend is the allocator's server.
type Frontend struct {
	allocator Allocator
	tls       *tls.Config
	log       *slog.Logger

	draining atomic.Bool
	open     atomic.Int64 // requests being served
	buffered atomic.Int64 // bytes of their bodies
}

// New returns a Frontend. tlsConfig decides who may allocate, and log may be nil.
func New(a Allocator, tlsConfig *tls.Config, log *slog.Logger) *Frontend {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Frontend{allocator: a, tls: tlsConfig, log: log}
}

// Serve answers on l, a plain TCP listener, until ctx ends. It then finishes the requests in flight. Call it once.
func (f *Frontend) Serve(ctx context.Context, l net.Listener) error {
	if f.tls == nil {
		return errors.Join(errors.New("the allocator needs a TLS configuration: it never serves in clear"), l.Close())
	}
	var conns atomic.Int64
	// net/http carries gRPC too, since only a request's content type tells it from REST over HTTP/2.
	server := &http.Server{
		Handler:     http.HandlerFunc(f.route),
		Protocols:   &http.Protocols{},
		ErrorLog:    slog.NewLogLogger(f.log.Handler(), slog.LevelDebug),
		ReadTimeout: readTimeout, WriteTimeout: 30 * time.Second, IdleTimeout: time.Hour,
		MaxHeaderBytes: 32 << 10,
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: maxReading},
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed:
				conns.Add(-1)
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // as net/http sees it: the listener ends TLS
	served := make(chan error, 1)
	go func() { served <- server.Serve(newListener(l, f.tls, f.log)) }()
	select {
	case err := <-served:
		server.Close()
		l.Close()
		return fmt.Errorf("serve the allocator on %s: %w", l.Addr(), err)
	case <-ctx.Done():
	}

	f.draining.Store(true)
	l.Close()
	<-served
	for end := time.Now().Add(drainFor); conns.Load() > 0 && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := server.Shutdown(stopCtx); err != nil {
		server.Close()
		return fmt.Errorf("stop the allocator: %w", err)
	}
	return nil
}

func (f *Frontend) route(w http.ResponseWriter, r *http.Request) {
	isGRPC := r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
	if f.draining.Load() {
		w.Header().Set("Connection", "close") // over HTTP/2, net/http turns this into a GOAWAY
	}
	body := &meteredBody{ReadCloser: r.Body, total: &f.buffered}
	defer body.release()
	defer f.open.Add(-1)
	switch full := f.open.Add(1) > maxReading || f.buffered.Load() > maxBufferedBytes; {
	case full && isGRPC:
		writeStatus(w, errOverloaded)
	case full:
		writeError(w, http.StatusServiceUnavailable, errOverloaded)
	case isGRPC:
		f.grpc(w, r, body)
	default:
		f.rest(w, r, body)
	}
}

// allocate is the one path behind both protocols.
func (f *Frontend) allocate(ctx context.Context, in *allocation.AllocationRequest, keys []string) (*allocation.AllocationResponse, error) {
	req, err := convertRequest(in, keys)
	if err != nil {
		return nil, err
	}
	result, err := f.allocator.Allocate(ctx, req)
	if err != nil {
		return nil, err
	}
	return convertResult(result), nil
}
