package health

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestACallerLeavesAStoppingServerBeforeItCloses(t *testing.T) {
	stopping := make(chan struct{})
	replica := func(name string, stopping <-chan struct{}) *httptest.Server {
		s := httptest.NewServer(Draining(stopping, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })))
		t.Cleanup(s.Close)
		return s
	}
	var endpoint atomic.Pointer[httptest.Server]
	var dials atomic.Int32
	// Like a Service, the dialer steers only new connections.
	transport := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, endpoint.Load().Listener.Addr().String())
	}}
	defer transport.CloseIdleConnections()
	old := replica("old", stopping)
	answers := func(want ...string) {
		t.Helper()
		for _, name := range want {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, old.URL, strings.NewReader("{}"))
			reply, err := transport.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			got, _ := io.ReadAll(reply.Body)
			if _ = reply.Body.Close(); string(got) != name {
				t.Fatalf("the %s replica answered, and not the %s one", got, name)
			}
		}
	}
	endpoint.Store(old)
	answers("old", "old", "old")
	close(stopping)
	endpoint.Store(replica("new", nil))
	answers("old", "new", "new")
	if dials.Load() != 2 {
		t.Errorf("got %d connections, want one to each replica", dials.Load())
	}
}
