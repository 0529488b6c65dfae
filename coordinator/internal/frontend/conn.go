package frontend

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

const (
	handshakeTimeout = 10 * time.Second
	// A reply's first frames wait for its last one for at most holdFor, and only while they are under holdBytes.
	// The time limit matters when the rest of the reply waits for the client, as under flow control.
	holdFor   = 2 * time.Millisecond
	holdBytes = 16 << 10

	// From HTTP/2's frame header.
	frameHeaderBytes = 9
	frameData        = 0
	frameHeaders     = 1
	flagEndStream    = 1
)

// listener ends TLS itself, so that its connections see HTTP/2's frames.
type listener struct {
	net.Listener
	tls *tls.Config
	log *slog.Logger
}

func newListener(plain net.Listener, config *tls.Config, log *slog.Logger) net.Listener {
	config = config.Clone()
	config.NextProtos = []string{"h2", "http/1.1"}
	return listener{plain, config, log}
}

func (l listener) Accept() (net.Conn, error) {
	plain, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	secure := tls.Server(plain, l.tls)
	c := &conn{Conn: secure, closeWrite: secure.CloseWrite}
	c.handshake = sync.OnceValue(func() error {
		err := handshake(secure)
		if err != nil { // load balancers' health checks fail it all day
			l.log.Debug("a caller failed the TLS handshake", "address", plain.RemoteAddr(), "error", err)
		}
		c.framed = secure.ConnectionState().NegotiatedProtocol == "h2"
		return err
	})
	return c, nil
}

func handshake(c *tls.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	err := c.HandshakeContext(ctx)
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = io.WriteString(notTLS.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nThe allocator speaks only TLS: use https, with a client certificate.\n")
	}
	return err
}

// conn sends an HTTP/2 reply in one write. net/http writes its headers, body and trailers apart, and each write
// costs both ends a packet and a wake-up, which together is more than the allocation costs.
type conn struct {
	net.Conn
	handshake  func() error
	closeWrite func() error
	framed     bool // set by handshake

	mu    sync.Mutex
	held  []byte
	timer *time.Timer
}

func (c *conn) Read(p []byte) (int, error) {
	if err := c.handshake(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error { return c.closeWrite() }

func (c *conn) Write(p []byte) (int, error) {
	if err := c.handshake(); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	hold := c.framed && len(c.held)+len(p) < holdBytes && unfinished(p)
	switch {
	case len(c.held) == 0 && !hold:
		return c.Conn.Write(p)
	case len(c.held) > 0:
	case c.timer == nil:
		c.timer = time.AfterFunc(holdFor, c.overdue)
	default:
		c.timer.Reset(holdFor)
	}
	if c.held = append(c.held, p...); !hold {
		c.timer.Stop()
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (c *conn) overdue() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.flush() // TLS gives the same error to the next write
}

func (c *conn) flush() error {
	_, err := c.Conn.Write(c.held)
	if c.held = c.held[:0]; cap(c.held) > holdBytes {
		c.held = nil
	}
	return err
}

// unfinished reports whether p is nothing but whole frames of replies that have more to come. A write that starts
// in mid-frame can be misjudged, which changes only when its bytes are sent.
func unfinished(p []byte) bool {
	for len(p) >= frameHeaderBytes {
		size, kind, flags := frameHeaderBytes+int(p[0])<<16+int(p[1])<<8+int(p[2]), p[3], p[4]
		if size > len(p) || kind != frameData && kind != frameHeaders || flags&flagEndStream != 0 {
			return false
		}
		if p = p[size:]; len(p) == 0 {
			return true
		}
	}
	return false
}
