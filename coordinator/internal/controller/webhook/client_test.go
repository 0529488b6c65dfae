package webhook

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"berth.dev/berth/api/agones/autoscaling"
	"berth.dev/berth/api/v1alpha1"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// webhookOf is a well-behaved webhook.
func webhookOf(t *testing.T, decide func(*autoscaling.Request) (scale bool, replicas int32)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review autoscaling.FleetAutoscaleReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			return // the poll has ended
		}
		if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || review.Request.UID == "" {
			t.Errorf("the request is %s with %v and %+v", r.Method, r.Header, review.Request)
		}
		scale, replicas := decide(review.Request)
		review.Response = &autoscaling.Response{UID: review.Request.UID, Scale: scale, Replicas: &replicas}
		_ = json.NewEncoder(w).Encode(review)
	}
}

func seven(*autoscaling.Request) (bool, int32) { return true, 7 }

func askOnce(t *testing.T, w v1alpha1.Webhook, timeout time.Duration) Answer {
	return newClient(&w, "games", timeout, true).ask(t.Context(), autoscaling.Request{})
}

func wantProblem(t *testing.T, got Answer, words string) {
	t.Helper()
	if m := got.Problem.Message; got.Known || got.Problem.Reason == "" || !strings.Contains(m, words) || strings.Contains(m, "secret") {
		t.Errorf("got %+v, want a problem with %q that quotes nothing", got, words)
	}
}

func TestAddress(t *testing.T) {
	type service = v1alpha1.WebhookService
	for want, w := range map[string]v1alpha1.Webhook{
		"http://a/b?c":                  {URL: "http://a/b?c"},
		"http://a.games.svc:8000":       {Service: &service{Name: "a"}},
		"http://a.b.svc:1/scale":        {Service: &service{Name: "a", Namespace: "b", Path: "scale", Port: 1}},
		"https://a.games.svc:8000/@b/c": {Service: &service{Name: "a", Path: "/@b/c"}, CABundle: []byte("x")},
	} {
		if got := address(&w, "games"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFailureIsExplainedWithoutQuotingTheOtherEnd(t *testing.T) {
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, reply)
		}
	}
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP status 500":       raw("HTTP/1.1 500 secret\r\n\r\nsecret"),
		"HTTP status 307":       raw("HTTP/1.1 307 secret\r\nLocation: " + elsewhere + "/secret\r\n\r\n"),
		"valid HTTP":            raw("secret banner\r\n"),
		"closed the connection": raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsecret"),
		"is not JSON":           raw("HTTP/1.1 200 OK\r\n\r\nsecret"),
		"longer than 1 MiB": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("secret", 1000))
			}
		},
	} {
		wantProblem(t, askOnce(t, v1alpha1.Webhook{URL: serve(t, handler) + "/?token=secret"}, time.Minute), want)
	}

	stalls := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	wantProblem(t, askOnce(t, v1alpha1.Webhook{URL: stalls}, 100*time.Millisecond), "did not answer within 100ms")

	unresolved := &url.Error{URL: "secret", Err: &net.OpError{Err: &net.DNSError{Name: "secret", IsTimeout: true}}}
	if got := (&client{}).explain(unresolved); got != "the webhook's host name does not resolve" {
		t.Error(got)
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(webhookOf(t, seven))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if got := askOnce(t, v1alpha1.Webhook{URL: server.URL, CABundle: bundle}, time.Minute); got != (Answer{Known: true, Scale: true, Replicas: 7}) {
		t.Errorf("got %+v", got)
	}
	wantProblem(t, askOnce(t, v1alpha1.Webhook{URL: server.URL}, time.Minute), "not trusted")
	wantProblem(t, askOnce(t, v1alpha1.Webhook{URL: server.URL, CABundle: []byte("secret")}, time.Minute), "no PEM certificate")
	plain := strings.Replace(serve(t, webhookOf(t, seven)), "http:", "https:", 1)
	wantProblem(t, askOnce(t, v1alpha1.Webhook{URL: plain}, time.Minute), "speaks http")
}

func TestLoopbackIsRefusedWhenItIsDialled(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(webhookOf(t, seven))
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	defer server.Close()
	for _, address := range []string{server.URL, fmt.Sprint("http://localhost:", server.Listener.Addr().(*net.TCPAddr).Port)} {
		got := newClient(&v1alpha1.Webhook{URL: address}, "games", time.Minute, false).ask(t.Context(), autoscaling.Request{})
		wantProblem(t, got, "address is loopback")
	}
	if connections.Load() > 0 {
		t.Error("the server was reached")
	}
}
