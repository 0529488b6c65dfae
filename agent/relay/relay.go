// Package relay stands between a game's Agones SDK and the node's agent.
//
// SDKs call localhost, and most never reopen a broken stream. The relay holds their connections for the pod's
// whole life, and reaches whichever agent is running through a unix socket, or else the network.
// It never decodes a message.
// One runs in every pod that uses an SDK, so it imports the standard library only.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The ports that SDKs call unless their environment names others.
const (
	DefaultGRPCPort = 9357
	DefaultHTTPPort = 9358
)

const (
	grpcContentType = "application/grpc"
	grpcHealthPath  = "/agones.dev.sdk.SDK/Health"
	grpcWatchPath   = "/agones.dev.sdk.SDK/WatchGameServer"
	restHealthPath  = "/health"
	restWatchPath   = "/watch/gameserver"

	// maxRequestBytes is one more than the agent takes, so that the agent refuses a request that was cut short here.
	maxRequestBytes = 256<<10 + 1
)

// Config says how a relay finds its agent.
type Config struct {
	// Socket is the agent's socket for this pod. It need not exist yet.
	Socket string
	// Address, if set, is where the agent listens on the network, and Run is the pod's token. A mount goes on showing
	// a folder that has been deleted, so no later agent could give this pod a socket again.
	Address, Run string
	// Period, if set, is that of the game's health check. The relay reports each one that passes without a ping.
	Period time.Duration
}

// Relay serves one pod.
type Relay struct {
	cfg Config
	log *slog.Logger

	// turn is held by the one unary call that is with the agent. Waiting calls get it in the order that they came.
	turn chan struct{}
	// pinged holds a ping that has not been passed on yet.
	pinged chan struct{}
	// covered is until when the agent needs no further ping.
	covered atomic.Pointer[time.Time]
	// excused is set by a ping, and by anything that keeps the game waiting. Each period clears it.
	excused atomic.Bool
	// heard is set by the first ping. Until then, the game may be holding a broken stream to an earlier relay.
	heard atomic.Bool
	// callIn fires when the agent wants to hear that the relay is still there.
	callIn *time.Timer
	// route is how the last try reached the agent, or empty if it did not.
	route atomic.Value
}

// New returns a relay that serves nothing until Run.
func New(cfg Config, log *slog.Logger) *Relay {
	callIn := time.NewTimer(time.Hour)
	callIn.Stop()
	return &Relay{cfg: cfg, callIn: callIn, log: log, turn: make(chan struct{}, 1), pinged: make(chan struct{}, 1)}
}

// Listen opens each port on both loopback addresses, since SDKs differ in which they take localhost to be.
// A pod that has only one of the two is served on that one.
func Listen(ports ...int) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, port := range ports {
		var err error
		before := len(listeners)
		for _, host := range []string{"127.0.0.1", "::1"} {
			var l net.Listener
			if l, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
				listeners = append(listeners, l)
			} else if !noSuchAddress(err) {
				break
			}
		}
		if err != nil && (!noSuchAddress(err) || len(listeners) == before) {
			for _, l := range listeners {
				_ = l.Close()
			}
			return nil, fmt.Errorf("cannot serve the SDK on port %d: %w", port, err)
		}
	}
	return listeners, nil
}

func noSuchAddress(err error) bool {
	return errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)
}

// Run serves gRPC and REST on every listener until ctx ends or a listener fails. It closes the listeners.
func (r *Relay) Run(ctx context.Context, listeners ...net.Listener) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// Each handler holds a read lock, so that taking the write lock waits for them all.
	var handlers sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			handlers.RLock()
			defer handlers.RUnlock()
			r.serve(running, w, req)
		}),
		BaseContext:    func(net.Listener) context.Context { return running },
		ErrorLog:       slog.NewLogLogger(r.log.Handler(), slog.LevelWarn),
		MaxHeaderBytes: 16 << 10,
		Protocols:      new(http.Protocols),
		HTTP2:          &http.HTTP2Config{MaxReadFrameSize: 16 << 10},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	var wg sync.WaitGroup
	wg.Go(func() { r.tellHealth(running) })
	for _, l := range listeners {
		wg.Go(func() { stop(server.Serve(l)) })
	}
	<-running.Done()
	_ = server.Close()
	wg.Wait()
	handlers.Lock()
	defer handlers.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (r *Relay) serve(running context.Context, w http.ResponseWriter, req *http.Request) {
	grpc := strings.HasPrefix(req.Header.Get("Content-Type"), grpcContentType)
	path := req.URL.Path
	if grpc && path == grpcHealthPath || !grpc && path == restHealthPath && req.Method == http.MethodPost {
		r.health(running, w, req, grpc)
		return
	}
	body, err := io.ReadAll(io.LimitReader(req.Body, maxRequestBytes))
	if err != nil {
		abort()
	}
	c := call{method: req.Method, target: req.URL.RequestURI(), grpc: grpc, body: body}
	switch {
	case grpc && path == grpcWatchPath:
		r.watchStream(w, req, c)
	case grpc || path != restWatchPath || req.Method != http.MethodGet:
		r.unary(running, w, req, c)
	case strings.EqualFold(req.Header.Get("Upgrade"), "websocket"):
		r.watchWebSocket(w, req, c)
	default:
		r.watchStream(w, req, c)
	}
}

// abort ends a handler with a broken stream. Merely returning would tell a REST caller that its call had worked.
func abort() { panic(http.ErrAbortHandler) }

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
