// Package frontend serves the allocator to matchmakers in Agones's wire format: gRPC and REST on one port, which has mutual TLS
// unless the Frontend is a plain one.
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
	"sync"
	"time"

	"google.golang.org/grpc"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/waiting"
)

const (
	// MaxRequestBytes bounds a request's body.
	MaxRequestBytes = 1 << 20
	// maxReading bounds the requests that are open at once, above the allocator's own default limit.
	maxReading = 2 * allocator.DefaultMaxInFlight
	// maxCalls lets one connection carry all the callers that may wait, and other requests beside them.
	maxCalls       = 2 * waiting.DefaultMaxWaiting
	writeTimeout   = 30 * time.Second
	readTimeout    = 10 * time.Second
	idleTimeout    = time.Hour
	maxHeaderBytes = 32 << 10

	// KeyHeader makes a request safe to repeat.
	KeyHeader = "Idempotency-Key"

	// drainFor is how long open connections are still served after a stop, so that a busy client
	// learns of it from a reply. HTTP/1.1 has no other way to close without failing a request.
	drainFor = 500 * time.Millisecond
	// goAwayFor lets clients learn that their connection is closing before their waits end, so that they retry on another.
	goAwayFor = 50 * time.Millisecond
	// stopTimeout outlasts the slowest allocation.
	stopTimeout = 20 * time.Second
)

// Allocator commits servers. Its errors are gRPC statuses.
type Allocator interface {
	Allocate(context.Context, *allocator.Request, waiting.Terms) (*allocator.Result, error)
}

// Frontend is the allocator's server.
type Frontend struct {
	// Tracer and Host may be set before Serve. Without a Host, other clusters find only Agones's service.
	Tracer *tracing.Tracer
	Host   Host

	allocator Allocator
	tls       *tls.Config
	// plain is apart from tls, so that a configuration which is missing never opens the port to everybody.
	plain bool
	log   *slog.Logger
	// The time limits are fields so that tests can shorten them.
	readTimeout, verifyEvery time.Duration

	// draining ends when the replica starts to stop, and endWaits is closed a little later.
	draining  context.Context
	drain     context.CancelFunc
	endWaits  chan struct{}
	usage                   // of all clients together
	receiving chan struct{} // the common slots: it has an item for each gRPC message that is being read in one
}

// New returns a Frontend. tlsConfig decides who may allocate, and log may be nil.
func New(a Allocator, tlsConfig *tls.Config, log *slog.Logger) *Frontend {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	draining, drain := context.WithCancel(context.Background())
	return &Frontend{
		draining: draining, drain: drain, endWaits: make(chan struct{}),
		allocator: a, tls: tlsConfig, log: log, readTimeout: readTimeout, verifyEvery: verifyEvery,
		receiving: make(chan struct{}, maxBufferedBytes/maxMessageBytes),
	}
}

// NewPlain returns a Frontend without TLS. Whoever reaches it may allocate in every namespace.
func NewPlain(a Allocator, log *slog.Logger) *Frontend {
	f := New(a, nil, log)
	f.plain = true
	return f
}

// Serve answers on l, a plain TCP listener, until ctx ends. It then finishes the requests in flight. Call it once.
func (f *Frontend) Serve(ctx context.Context, l net.Listener) error {
	if f.tls == nil && !f.plain {
		return errors.Join(errors.New("the allocator needs a TLS configuration"), l.Close())
	}
	port := newPort(l, f.tls, f.verifyEvery, newAccounts(&f.usage), f.log)
	rpc := f.newGRPCServer(grpc.NumStreamWorkers(streamWorkers))
	// grpc-go cannot stop gracefully while it serves a call for net/http, so those calls have a server of their own.
	adapter := f.newGRPCServer()
	defer adapter.Stop()
	web := f.newHTTPServer(adapter)
	var group sync.WaitGroup
	defer group.Wait()
	// These two end only when they are stopped, since a queue fails in no other way.
	group.Go(func() { _ = rpc.Serve(port.grpc) })
	group.Go(func() { _ = web.Serve(port.http) })

	var failure error
	if err := port.accept(ctx); err != nil {
		failure = fmt.Errorf("serve the allocator on %s: %w", l.Addr(), err)
	}
	f.drain()
	for end := time.Now().Add(drainFor); port.open.Load() > 0 && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	port.dropUnsorted()

	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	defer context.AfterFunc(stopCtx, rpc.Stop)()
	var stopping sync.WaitGroup
	stopping.Go(rpc.GracefulStop)
	time.AfterFunc(goAwayFor, func() { close(f.endWaits) })
	if web.Shutdown(stopCtx) != nil {
		_ = web.Close() // the deadline is reported below
	}
	stopping.Wait()
	if err := stopCtx.Err(); err != nil {
		return errors.Join(failure, fmt.Errorf("stop the allocator: %w", err))
	}
	return failure
}

func (f *Frontend) newHTTPServer(rpc *grpc.Server) *http.Server {
	web := &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.route(w, r, rpc) }),
		Protocols:   &http.Protocols{},
		ErrorLog:    slog.NewLogLogger(f.log.Handler(), slog.LevelDebug),
		ReadTimeout: f.readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: maxCalls},
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
	}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true) // as net/http sees it: the port ends TLS
	return web
}

// connKey finds the *conn in an HTTP request's context.
type connKey struct{}

// bodyKey finds the *meteredBody in the context of a gRPC call that came through net/http.
type bodyKey struct{}

func (f *Frontend) route(w http.ResponseWriter, r *http.Request, rpc *grpc.Server) {
	c := r.Context().Value(connKey{}).(*conn)
	if !f.plain {
		r.TLS = &c.state
	}
	if f.draining.Err() != nil {
		w.Header().Set("Connection", "close") // over HTTP/2, net/http turns this into a GOAWAY
	}
	body := &meteredBody{ReadCloser: r.Body, account: c.account}
	defer body.release()
	if r.ProtoMajor == 2 && isGRPC(r.Header.Get("Content-Type")) {
		// This connection is a plain one or began with REST, so only grpc-go's slower adapter can serve the call.
		r.Body = body
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(waiting.MaxWait + writeTimeout)) // HTTP/2 supports it
		rpc.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), bodyKey{}, body)))
		return
	}
	defer c.account.leave()
	if !c.account.admit() {
		writeError(w, http.StatusServiceUnavailable, errOverloaded)
		return
	}
	f.rest(w, r, c, body)
}

func isGRPC(contentType string) bool { return strings.HasPrefix(contentType, "application/grpc") }

// allocate is the one path behind both protocols. Keys belong to a namespace, so the check covers their repeats too.
// release takes the request's bytes off the account.
func (f *Frontend) allocate(ctx context.Context, c *conn, in *allocation.AllocationRequest, keys, preferences []string, release func()) (*allocator.Result, error) {
	req, wait, err := Convert(in, keys, preferences)
	if err != nil {
		return nil, err
	}
	if err := f.admit(c, req.Namespace); err != nil {
		return nil, err
	}
	if req.Reach != nil {
		req.Reach.Admit = func(namespace string) error { return f.admit(c, namespace) }
	}
	terms, done := f.terms(c, wait, release)
	defer done()
	result, err := f.allocator.Allocate(ctx, req, terms)
	Describe(tracing.From(ctx), req, result)
	return result, err
}

// terms lets a caller that waits, which counts toward the limit on those, make room among the open requests until done.
func (f *Frontend) terms(c *conn, wait *time.Duration, release func()) (_ waiting.Terms, done func()) {
	waited := false
	began := func() {
		waited = true
		c.account.leave()
		release()
	}
	return waiting.Terms{Wait: wait, Stop: f.endWaits, Began: began}, func() {
		if waited {
			c.account.admit()
		}
	}
}
