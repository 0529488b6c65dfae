package health

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheAPIServerIsLeftNoConnectionThatCouldCloseUnderACall(t *testing.T) {
	for http2, wantDials := range map[bool]int{false: 3, true: 1} {
		keys := httptest.NewUnstartedServer(nil) // for its certificate, and a client that trusts it
		keys.EnableHTTP2 = http2
		keys.StartTLS()
		defer keys.Close()
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- ServeAPIServer(ctx, listener, keys.TLS, http.NotFoundHandler()) }()

		dials, transport := 0, keys.Client().Transport.(*http.Transport)
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			dials++
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		for range 3 {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+listener.Addr().String(), strings.NewReader("{}"))
			reply, err := transport.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, reply.Body)
			_ = reply.Body.Close()
		}
		stop()
		if err := <-stopped; err != nil || dials != wantDials {
			t.Errorf("with HTTP/2 %t: got %d connections and %v, want %d", http2, dials, err, wantDials)
		}
	}
}
