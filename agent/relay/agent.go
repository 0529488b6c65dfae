package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// The pauses between tries to reach the agent.
const (
	firstPause = 10 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// call is a request to the agent. gRPC goes over HTTP/1.1 like the rest, which the agent accepts.
type call struct {
	method, target string
	grpc           bool
	body           []byte
	// headers are further header lines, each with its CRLF.
	headers string
}

// exchange makes one try on a connection of its own, and gives the reply to read.
// A pool would save little on a unix socket, and would cost memory on both sides.
func (r *Relay) exchange(ctx context.Context, c call, read func(*http.Response) error) error {
	conn, err := r.dial(ctx)
	if err != nil {
		r.reached("", err)
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	route := conn.RemoteAddr().Network()
	if route != "unix" {
		c.headers += "Berth-Run: " + r.cfg.Run + "\r\n"
	}
	if r.cfg.Period > 0 {
		c.headers += "Berth-Reports-Every: " + r.cfg.Period.String() + "\r\n"
	}
	contentType := "application/json"
	if c.grpc {
		contentType = grpcContentType
	}
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: agent\r\nConnection: close\r\nContent-Type: %s\r\nContent-Length: %d\r\n%s\r\n",
		c.method, c.target, contentType, len(c.body), c.headers)
	// The agent may refuse a call without reading it all. Whether it did or has gone, the read tells.
	_, _ = conn.Write(append(head, c.body...))
	resp, err := http.ReadResponse(bufio.NewReaderSize(conn, 1024), &http.Request{Method: c.method})
	if err != nil {
		return err
	}
	// Closing a body reads it to its end, which a watch does not have.
	defer func() { _, _ = conn.Close(), resp.Body.Close() }()
	if route != "unix" && resp.Header.Get("Berth-Run") == "" { // whatever listens there does not serve this run
		r.reached("", errUnavailable)
		return errUnavailable
	}
	r.reached(route, nil)
	if resp.StatusCode == http.StatusServiceUnavailable || resp.Header.Get("Grpc-Status") == "14" {
		return errUnavailable
	}
	return read(resp)
}

func (r *Relay) dial(ctx context.Context) (net.Conn, error) {
	conn, err := net.Dial("unix", r.cfg.Socket)
	if err == nil || r.cfg.Address == "" {
		return conn, err
	}
	conn, second := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", r.cfg.Address)
	if second != nil {
		return nil, errors.Join(err, second)
	}
	return conn, nil
}

// reached logs only a change of route.
func (r *Relay) reached(route string, err error) {
	switch last := r.route.Swap(route); {
	case last == route || last == nil && route == "unix":
	case err != nil:
		r.log.Info("Waiting for the agent", "error", err)
	default:
		r.log.Info("Reached the agent", "over", route)
	}
}

var errUnavailable = errors.New("the agent is not ready")

// retry repeats try until it succeeds or ctx ends, and reports which. It always tries once.
func retry(ctx context.Context, try func() error) bool {
	for pause := firstPause; try() != nil; pause = min(2*pause, lastPause) {
		if !sleep(ctx, pause) {
			return false
		}
	}
	return true
}

// reply is a whole answer. It is passed on only when complete, so that an agent which dies halfway is just asked again.
type reply struct {
	status          int
	header, trailer http.Header
	body            []byte
}

func (a *reply) read(resp *http.Response) error {
	body, err := io.ReadAll(resp.Body)
	*a = reply{resp.StatusCode, resp.Header, resp.Trailer, body}
	return err
}

func (a *reply) write(w http.ResponseWriter) {
	for _, key := range []string{"Content-Type", "Grpc-Status", "Grpc-Message"} {
		if values, ok := a.header[key]; ok {
			w.Header()[key] = values
		}
	}
	w.WriteHeader(a.status)
	if len(a.body) == 0 {
		return
	}
	_, _ = w.Write(a.body)
	if len(a.trailer) > 0 {
		// Without a flush the reply would get a Content-Length, and some gRPC clients stop reading there.
		_ = http.NewResponseController(w).Flush()
	}
	for key, values := range a.trailer {
		w.Header()[http.TrailerPrefix+key] = values
	}
}
