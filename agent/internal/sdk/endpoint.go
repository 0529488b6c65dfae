package sdk

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Headers that a relay adds, which make it safe to repeat a call whose reply was lost.
const (
	// headerRequest is the call's id. A relay sends one call at a time, so only the last id need be kept.
	headerRequest = "Berth-Request"
	// headerFirstTry is on a repeated call. It is the time of the first try, in nanoseconds since the Unix epoch.
	headerFirstTry = "Berth-First-Try"
)

// headerWatch is "new" on a watch that the game has just opened. Any other may be one that an earlier agent served.
const headerWatch = "Berth-Watch"

// headerCovers is on the reply to a ping. It is the duration for which the relay may drop further pings.
const headerCovers = "Berth-Covers"

// endpoint is one run's socket. It takes gRPC and REST, each over HTTP/1.1 or HTTP/2.
type endpoint struct {
	run     string
	backend Backend
	http    *http.Server
	// open lasts until the endpoint closes.
	open    context.Context
	cancel  context.CancelFunc
	socket  atomic.Pointer[socket]
	contact contact

	connections atomic.Int32
	// calls holds a token for each running handler.
	calls    chan struct{}
	pace     *rate.Limiter
	watchers watchers
	backlog  *backlog
	log      *slog.Logger
	// sending counts the watches that may hold a record which they have taken from the backlog.
	sending atomic.Int32
	// deletedAt is when the pod was first seen terminating, in seconds since the Unix epoch.
	deletedAt atomic.Int64
}

func newEndpoint(run string, backend Backend, backlog *backlog, log *slog.Logger) *endpoint {
	ctx, cancel := context.WithCancel(context.Background())
	e := &endpoint{
		run: run, backend: backend, backlog: backlog, log: log, open: ctx, cancel: cancel,
		calls: make(chan struct{}, maxCalls),
		pace:  rate.NewLimiter(callsPerSecond, callBurst),
	}
	e.http = &http.Server{
		Handler:           e,
		BaseContext:       func(l net.Listener) context.Context { return context.WithValue(ctx, socketKey{}, l) },
		ConnState:         e.countConnection,
		ErrorLog:          slog.NewLogLogger(log.With("run", run).Handler(), slog.LevelDebug),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		Protocols:         new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          2 * maxCalls,
			MaxReadFrameSize:              16 << 10,
			MaxReceiveBufferPerConnection: 64 << 10,
			MaxReceiveBufferPerStream:     64 << 10,
		},
	}
	e.http.Protocols.SetHTTP1(true)
	e.http.Protocols.SetUnencryptedHTTP2(true)
	return e
}

// awaitEnd returns once the endpoint has closed and no handler can reach the backend any more.
func (e *endpoint) awaitEnd() {
	<-e.open.Done()
	for range maxCalls {
		e.calls <- struct{}{}
	}
}

// close cuts the connections before it cancels the handlers, so that a caller sees a lost agent and not a failed call.
func (e *endpoint) close() {
	_ = e.http.Close()
	e.cancel()
}

func (e *endpoint) countConnection(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if e.connections.Add(1) > maxConnections {
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		e.connections.Add(-1)
	}
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve, fail := serveREST, failREST
	if strings.HasPrefix(r.Header.Get("Content-Type"), grpcContentType) {
		serve, fail = serveGRPC, failGRPC
	}
	select {
	case e.calls <- struct{}{}:
		defer func() { <-e.calls }()
	case <-e.open.Done():
		fail(w, status.Convert(errUnknownRun))
		return
	default:
		fail(w, status.Newf(codes.ResourceExhausted, "this server has %d calls and streams open, which is the limit", maxCalls))
		return
	}
	e.heard(r, time.Now())
	c, err := e.begin(w, r)
	if err == nil {
		err = serve(c, w, r)
	}
	if err != nil {
		fail(w, status.Convert(err))
	}
}

// call is one request from a run.
type call struct {
	*endpoint
	reply http.Header
	// id is empty, and firstTry is 0, unless a relay has set them.
	id       string
	firstTry int64
}

func (e *endpoint) begin(w http.ResponseWriter, r *http.Request) (call, error) {
	c := call{endpoint: e, reply: w.Header(), id: r.Header.Get(headerRequest)}
	if len(c.id) > maxRequestID || strings.ContainsFunc(c.id, func(r rune) bool { return r > '~' }) {
		return c, status.Errorf(codes.InvalidArgument, "%s must be at most %d ASCII characters", headerRequest, maxRequestID)
	}
	if text := r.Header.Get(headerFirstTry); text != "" {
		var err error
		if c.firstTry, err = strconv.ParseInt(text, 10, 64); err != nil {
			return c, status.Errorf(codes.InvalidArgument, "%s must be a number", headerFirstTry)
		}
	}
	return c, e.wait(r.Context())
}

// wait holds the run to its rate.
func (e *endpoint) wait(ctx context.Context) error {
	if err := e.pace.Wait(ctx); err != nil {
		return status.Error(codes.Unavailable, "the call ended while it waited for its turn")
	}
	return nil
}

func readBody(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxRequestBytes+1))
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "read the request: %v", err)
	}
	if len(data) > maxRequestBytes {
		return nil, errTooLarge
	}
	return data, nil
}

var errTooLarge = status.Errorf(codes.ResourceExhausted, "the request is larger than %d KiB", maxRequestBytes>>10)
