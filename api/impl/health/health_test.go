package health

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// A request that is cut off may have a server to take back, which it must say before its replica stops listening for that.
func TestServeWaitsBrieflyForTheRequestsThatItCutsOff(t *testing.T) {
	for name, cleanUp := range map[string]time.Duration{"quick": 50 * time.Millisecond, "stuck": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithCancel(t.Context())
			go func() {
				defer stop()
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+listener.Addr().String(), nil)
				if reply, err := http.DefaultClient.Do(request); err == nil {
					_ = reply.Body.Close()
				}
			}()
			var ended atomic.Bool
			err = Serve(ctx, listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				stop()
				<-r.Context().Done()
				select {
				case <-time.After(cleanUp):
					ended.Store(true)
				case <-t.Context().Done():
				}
			}))
			if err != nil || ended.Load() != (name == "quick") {
				t.Errorf("got %v, and whether the request has ended: %v", err, ended.Load())
			}
		})
	}
}
