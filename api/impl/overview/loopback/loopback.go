// Package loopback guards pages that have no password because only their own machine can reach them.
package loopback

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Host reports whether a Host header names this machine's loopback interface.
func Host(header string) bool {
	name := (&url.URL{Host: header}).Hostname()
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback() || strings.EqualFold(name, "localhost")
}

// Only refuses requests for any other host. Without it, a web site could point its own name
// at 127.0.0.1 and read the pages through an operator's browser.
func Only(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !Host(r.Host) {
			http.Error(w, "this page answers only to localhost, 127.0.0.1 or [::1]", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
