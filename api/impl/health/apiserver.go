package health

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

// ServeAPIServer is Serve, over TLS, for calls that the API server makes. Each reply over HTTP/1.1 ends its connection.
//
// The API server keeps such connections, also to a pod that has left the Service, and does not repeat a call that meets a
// closing one. So an idle one could never be closed safely. HTTP/2 has its GOAWAY for that.
func ServeAPIServer(ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler) error {
	return Serve(ctx, tls.NewListener(listener, config), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	}))
}
