package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"berth.dev/berth/integration/internal/gameclient"
)

func TestSDK(t *testing.T) {
	var readies atomic.Int32
	ready, pinged, waiting, proceed := make(chan bool), make(chan bool), make(chan bool), make(chan bool)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /ready", func(w http.ResponseWriter, _ *http.Request) {
		if readies.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		close(ready)
	})
	mux.HandleFunc("POST /health", func(http.ResponseWriter, *http.Request) {
		select {
		case pinged <- true:
		default:
		}
	})
	mux.HandleFunc("GET /watch/gameserver", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `{"result":{"n":1}}`+"\n"+`{"result":{"n":2}}`+"\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("POST /reserve", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		close(waiting)
		<-proceed
		http.Error(w, string(body), http.StatusBadRequest)
	})
	relay := httptest.NewServer(mux)
	t.Cleanup(relay.Close)
	g := newGame("arena-1", "id", nil)
	g.sdk = newSDK(relay.URL)
	go g.sdk.run(t.Context(), time.Millisecond)
	<-ready
	<-pinged

	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	go func() { _ = g.serveUDP(udp) }()
	conn, err := net.Dial("udp", udp.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	answer := make(chan string)
	go func() {
		reply, err := gameclient.Exchange(conn, `SDK POST /reserve {"seconds": 1}`, time.Minute)
		answer <- fmt.Sprint(reply.Text, " ", err)
	}()
	<-waiting
	client := gameclient.Client{Address: udp.LocalAddr().String()}
	for request, want := range map[string]string{"WATCHED": `{"n":2}`, "MUTE": "OK", "SDK GET @host": "ERROR use SDK METHOD /PATH [BODY]"} {
		if _, err := client.Expect(t.Context(), request, want); err != nil {
			t.Error(err)
		}
	}
	close(proceed)
	if got, want := <-answer, `400 {"seconds": 1} <nil>`; got != want {
		t.Errorf("the SDK call gave %q, want %q", got, want)
	}
}
