package main

import (
	"net"
	"slices"
	"sync"
	"time"
)

type slowListener struct{ net.Listener }

func (l slowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &slowConn{Conn: conn}, nil
}

// slowConn delays what is written, in order, without limiting the rate.
type slowConn struct {
	net.Conn

	mu      sync.Mutex
	delayed [][]byte
}

func (c *slowConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delay := latency.get()
	if delay == 0 && len(c.delayed) == 0 {
		return c.Conn.Write(p)
	}
	c.delayed = append(c.delayed, slices.Clone(p))
	time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, _ = c.Conn.Write(c.delayed[0]) // the reader finds out about a broken connection
		c.delayed = c.delayed[1:]
	})
	return len(p), nil
}
