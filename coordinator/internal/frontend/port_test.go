package frontend

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/identity"
)

func TestOnlyTheFirstAcknowledgementIsDropped(t *testing.T) {
	ack := []byte{0, 0, 0, 4, 1, 0, 0, 0, 0}
	settings := []byte{0, 0, 0, 4, 0, 0, 0, 0, 0}
	lookalike := append([]byte{0, 0, 9, 0, 1, 0, 0, 0, 1}, ack...)
	stream, want := slices.Concat(settings, lookalike, ack, lookalike, ack), slices.Concat(settings, lookalike, lookalike, ack)
	for size := 1; size <= len(stream); size++ {
		var dropper ackDropper
		var got []byte
		for chunk := range slices.Chunk(stream, size) {
			got = append(got, dropper.filter(chunk)...)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("in pieces of %d: got %v", size, got)
		}
	}
}

// The client here waits for settings and pings before its first request, and counts what it is answered.
func TestAConnectionThatIdlesFirstKeepsToHTTP2(t *testing.T) {
	r := newRig(t, 2)
	for _, c := range []struct{ path, contentType, body, want string }{
		{restPath, "application/json", "{}", "n-0"},
		{allocation.AllocationService_Allocate_FullMethodName, "application/grpc", "\x00\x00\x00\x00\x00", "n-1"},
	} {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("%s: %v", c.contentType, err)
			}
		}
		config := r.keys.Client.Clone()
		config.NextProtos = []string{"h2"}
		conn, err := tls.Dial("tcp", r.addr, config)
		must(err)
		must(conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, http2.ClientPreface)
		must(err)
		framer := http2.NewFramer(conn, conn)
		var acks, pongs int
		var reply string
		readUntil := func(done func() bool) {
			for !done() {
				frame, err := framer.ReadFrame()
				must(err)
				switch frame := frame.(type) {
				case *http2.SettingsFrame:
					if frame.IsAck() {
						acks++
					} else {
						must(framer.WriteSettingsAck())
					}
				case *http2.PingFrame:
					pongs++
				case *http2.DataFrame:
					reply += string(frame.Data())
				case *http2.GoAwayFrame:
					t.Fatalf("%s: %v", c.contentType, frame.ErrCode)
				}
			}
		}
		must(framer.WriteSettings())
		must(framer.WritePing(false, [8]byte{1}))
		readUntil(func() bool { return acks == 1 && pongs == 1 })

		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for pair := range slices.Chunk([]string{":method", "POST", ":scheme", "https", ":authority", "a", ":path", c.path, "content-type", c.contentType}, 2) {
			must(encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]}))
		}
		must(framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true}))
		must(framer.WriteData(1, true, []byte(c.body)))
		readUntil(func() bool { return strings.Contains(reply, c.want) })
		if acks != 1 || pongs != 1 {
			t.Errorf("%s: one frame of settings and one ping got %d and %d answers", c.contentType, acks, pongs)
		}
		must(framer.WritePing(false, [8]byte{2}))
		readUntil(func() bool { return pongs > 1 })
		must(conn.Close())
	}
}

func TestAnOpenConnectionEndsWithItsCertificate(t *testing.T) {
	r := newRig(t, 0, func(f *Frontend) { f.verifyEvery = 10 * time.Millisecond })
	answered := func() (n int) {
		for _, c := range []*http.Client{r.http1, r.http2} {
			if code, _ := r.post(c, "{}"); code != 0 {
				n++
			}
		}
		if _, err := r.grpc.Allocate(t.Context(), &allocation.AllocationRequest{}); strings.Contains(err.Error(), "ResourceExhausted") {
			n++
		}
		return n
	}
	if n := answered(); n != 3 {
		t.Fatalf("%d of 3 clients were answered", n)
	}
	other, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	keys := r.keys.Coordinator.Material()
	keys.Allocator.Trust = other.Coordinator.Material().Allocator.Trust
	r.keys.Coordinator.Set(keys)
	agenttest.Eventually(t, "every client is cut off", func() bool { return answered() == 0 })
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
