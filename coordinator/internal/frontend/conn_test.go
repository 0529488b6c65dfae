package frontend

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

type recorder struct {
	net.Conn
	writes [][]byte
}

func (r *recorder) Write(p []byte) (int, error) {
	if len(p) > 0 {
		r.writes = append(r.writes, bytes.Clone(p))
	}
	return len(p), nil
}

func frame(kind, flags byte, size int) []byte {
	return append([]byte{byte(size >> 16), byte(size >> 8), byte(size), kind, flags, 0, 0, 0, 1}, make([]byte, size)...)
}

func TestTheFramesOfAReplyLeaveTogether(t *testing.T) {
	headers, body, trailers, ping := frame(frameHeaders, 4, 5), frame(frameData, 0, 300), frame(frameHeaders, 5, 2), frame(6, 1, 8)
	large := frame(frameData, 0, holdBytes)
	for name, c := range map[string]struct {
		http1          bool
		give, now, due [][]byte
	}{
		"a reply":          {give: [][]byte{headers, body, trailers}, now: [][]byte{slices.Concat(headers, body, trailers)}},
		"two replies":      {give: [][]byte{headers, trailers, headers, trailers}, now: [][]byte{slices.Concat(headers, trailers), slices.Concat(headers, trailers)}},
		"another's end":    {give: [][]byte{slices.Concat(trailers, headers)}, now: [][]byte{slices.Concat(trailers, headers)}},
		"a ping":           {give: [][]byte{headers, ping}, now: [][]byte{slices.Concat(headers, ping)}},
		"a stalled reply":  {give: [][]byte{ping, headers, body}, now: [][]byte{ping}, due: [][]byte{slices.Concat(headers, body)}},
		"a large body":     {give: [][]byte{headers, large}, now: [][]byte{slices.Concat(headers, large)}},
		"part of a frame":  {give: [][]byte{body[:100]}, now: [][]byte{body[:100]}},
		"HTTP/1 lookalike": {http1: true, give: [][]byte{body}, now: [][]byte{body}},
	} {
		synctest.Test(t, func(t *testing.T) {
			wire := &recorder{}
			conn := &conn{Conn: wire, framed: !c.http1, handshake: func() error { return nil }}
			for _, p := range c.give {
				if n, err := conn.Write(p); n != len(p) || err != nil {
					t.Fatalf("%s: wrote %d of %d: %v", name, n, len(p), err)
				}
			}
			for _, want := range [][][]byte{c.now, c.due} {
				conn.mu.Lock()
				if diff := cmp.Diff(want, wire.writes); diff != "" {
					t.Errorf("%s: %s", name, diff)
				}
				wire.writes = nil
				conn.mu.Unlock()
				time.Sleep(2 * holdFor)
			}
		})
	}
}

func TestAReplyLargerThanTheClientsWindowArrives(t *testing.T) {
	r := newRig(t, 1)
	client := r.client(r.keys.Client, true)
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1000}
	text := strings.Repeat("x", 50_000)
	if code, body := r.post(client, `{"metadata":{"annotations":{"a":"`+text+`"}}}`); code != 200 || !strings.Contains(body, text) {
		t.Errorf("got %d and %d bytes", code, len(body))
	}
}

func TestPlainHTTPIsToldToUseTLS(t *testing.T) {
	r := newRig(t, 1)
	conn, err := net.Dial("tcp", r.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "POST "+restPath+" HTTP/1.1\r\nHost: a\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "use https") {
		t.Errorf("got %q", reply)
	}
}
