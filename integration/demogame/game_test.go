package main

import (
	"errors"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/integration/internal/gameclient"
)

func TestCommands(t *testing.T) {
	t.Setenv("MAP", "two\nlines")
	exits := make(chan int, 100)
	g := newGame("arena-1", "id", func(code int) { exits <- code })
	g.files = t.TempDir()
	udp, udpErr := net.ListenPacket("udp", "127.0.0.1:0")
	tcp, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(udpErr, tcpErr); err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	defer tcp.Close()
	go func() { _ = g.serveUDP(udp) }()
	go func() { _ = g.serveTCP(tcp) }()

	for _, addr := range []net.Addr{udp.LocalAddr(), tcp.Addr()} {
		client := gameclient.Client{Network: addr.Network(), Address: addr.String()}
		for _, c := range [][2]string{
			{`say "hi"`, `say "hi"`}, {"ENV MAP", "two\nlines"}, {"WRITE a b c", "OK"}, {"FILE a", "b c"},
			{"FILE " + g.files + "/a", "b c"}, {"FILE ../a", "ERROR openat ../a: path escapes from parent"},
			{"JOIN a", "OK"}, {"JOIN b", "OK"}, {"JOIN a", "OK"}, {"CALLERS", "a b"}, {"MUTE", "ERROR start the game with -sdk to use MUTE"},
			{"STARTED", g.started.Format(time.RFC3339Nano)}, {"EXIT 3", "BYE"},
		} {
			got, err := client.Send(t.Context(), c[0])
			if want := (gameclient.Reply{Name: "arena-1", Instance: "id", Text: c[1]}); got != want {
				t.Fatalf("%s over %s: got %+v, %v; want %+v", c[0], addr.Network(), got, err, want)
			}
		}
		if code := <-exits; code != 3 {
			t.Errorf("exit code %d", code)
		}
	}

	status := httptest.NewServer(g)
	defer status.Close()
	for text, healthy := range map[string]bool{"players=2": true, "failing": false} {
		if _, err := (gameclient.Client{Address: udp.LocalAddr().String()}).Expect(t.Context(), "SET "+text, "OK"); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := probe(&out, status.URL); (err == nil) != healthy || out.String() != text {
			t.Errorf("status %q: probe printed %q, %v", text, out.String(), err)
		}
	}
}
