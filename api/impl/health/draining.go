package health

import "net/http"

// Draining has clients give up their connections once stopping is closed, which must be a while before the server stops.
//
// The API server keeps its HTTP/1.1 connections to a webhook, also to a pod that has left the Service, and does not repeat
// a call that meets a closing one. Only a reply can end such a connection safely, and SetKeepAlivesEnabled would close the
// idle ones at once. HTTP/2 has its GOAWAY when the server stops.
func Draining(stopping <-chan struct{}, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-stopping:
			if r.ProtoMajor == 1 {
				w.Header().Set("Connection", "close")
			}
		default:
		}
		handler.ServeHTTP(w, r)
	})
}
