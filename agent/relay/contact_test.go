package relay_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"berth.dev/berth/agent/relay"
	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/impl/agentpb"
)

// networked returns a pod whose relay also knows the agent's port. Nothing else is served there.
func networked(t *testing.T, podIP string) (p *pod, restart func()) {
	var handler atomic.Pointer[http.Handler]
	port := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }))
	t.Cleanup(port.Close)
	p = newPod(t, func(c *relay.Config) { c.Address, c.Run = port.Listener.Addr().String(), run })
	handler.Store(new(p.agent.Beside(http.NotFoundHandler())))
	_, err := p.backend.Edit(run, func(s *agentpb.Server) error { s.Pod = &agentpb.Pod{Ips: []string{podIP}}; return nil })
	must(t, err)
	return p, func() {
		p.agent.Close()
		p.dir += "/elsewhere" // as the relay's mount sees it, the folder stays empty
		p.startAgent()
		handler.Store(new(p.agent.Beside(http.NotFoundHandler())))
	}
}

func TestTheRelayFindsTheAgentWithoutItsSocket(t *testing.T) {
	p, restart := networked(t, "127.0.0.1")
	watches := p.watches()
	must(t, os.RemoveAll(p.dir+"/"+run))
	for _, value := range []string{"first", "second"} {
		restart()
		if got := p.rest("PUT", "/metadata/label", `{"key":"k","value":"`+value+`"}`); got != "200 {}" {
			t.Fatal(got)
		}
		for name, next := range watches {
			eventually(t, "the watch over "+name+" shows the label", func() bool {
				got, err := next()
				must(t, err)
				return strings.Contains(got, value)
			})
		}
	}
	eventually(t, "a ping arrives", func() bool { p.rest("POST", "/health", "{}"); return p.backend.Pings.Load() > 0 })
}

func TestOnlyARunsOwnPodIsServedOverTheNetwork(t *testing.T) {
	p, _ := networked(t, "192.0.2.7")
	handler := p.agent.Beside(http.NotFoundHandler())
	for call, want := range map[[2]string]int{{run, "192.0.2.8:1"}: 403, {"other", "192.0.2.7:1"}: 403, {"", "192.0.2.7:1"}: 404, {run, "192.0.2.7:1"}: 200} {
		req, reply := httptest.NewRequest("GET", "/gameserver", nil), httptest.NewRecorder()
		req.Header.Set("Berth-Run", call[0])
		req.RemoteAddr = call[1]
		if handler.ServeHTTP(reply, req); reply.Code != want {
			t.Errorf("run %q from %s got %d, want %d", call[0], call[1], reply.Code, want)
		}
	}
}

func TestTheRelayReportsOnlyTheGamesOwnSilence(t *testing.T) {
	const period = 20 * time.Millisecond
	p := newPod(t, func(c *relay.Config) { c.Period = period })
	silent := p.backend.Silent.Load
	eventually(t, "silence is reported", func() bool { return silent() >= 30 })
	if contact := p.agent.Contact(run, time.Now()); !contact.Reports || p.backend.Heard.Load() {
		t.Errorf("the agent has the contact %+v, and the game counts as heard: %t", contact, p.backend.Heard.Load())
	}
	p.rest("POST", "/health", "{}")
	eventually(t, "a ping starts the count again", func() bool { return silent() < 30 && p.backend.Heard.Load() })

	// The game waits for its call for longer than it has ever been silent.
	p.agent.Close()
	answered := make(chan string)
	go func() { answered <- p.rest("POST", "/ready", "{}") }()
	time.Sleep(100 * period)
	p.backend.Silent.Store(0)
	p.startAgent()
	<-answered
	eventually(t, "silence is reported again", func() bool { return silent() > 0 })
	if n := silent(); n >= 100 {
		t.Errorf("%d periods are held against a game that was waiting for the agent", n)
	}
}

func TestASocketIsContactOnlyOnceUsedAndWhileInPlace(t *testing.T) {
	p := newPod(t)
	expect := func(when string, want bool) {
		t.Helper()
		if got := p.agent.Contact(run, time.Now()); got.Since.IsZero() == want || got.Reports {
			t.Errorf("%s, the contact is %+v", when, got)
		}
	}
	for range 2 {
		expect("before a call", false)
		p.rest("GET", "/gameserver", "")
		expect("after a call", true)
		must(t, os.RemoveAll(p.dir+"/"+run))
		expect("without the socket", false)
		p.agent.Mend()
	}
}

func TestOnlyAFolderThatTheRelayHasUsedOutlivesTheAgent(t *testing.T) {
	p := newPod(t)
	expectAfterRestart := func(when string, lost bool) {
		t.Helper()
		p.agent.Close()
		if p.startAgent(); p.agent.Contact(run, time.Now()).Lost != lost {
			t.Errorf("%s, the contact is %+v", when, p.agent.Contact(run, time.Now()))
		}
	}
	p.rest("GET", "/gameserver", "")
	expectAfterRestart("after a call", false)
	expectAfterRestart("after a second restart", false)
	must(t, os.RemoveAll(p.dir+"/"+run))
	expectAfterRestart("in a new folder", true)
	expectAfterRestart("in the new folder of the last agent", true)
}

func TestTheRelayCallsWhenAReservationEnds(t *testing.T) {
	p := newPod(t, func(c *relay.Config) { c.Period = time.Hour })
	p.rest("POST", "/reserve", `{"seconds":1}`)
	until := time.Unix(0, p.record().GetAllocation().GetReservedUntil())
	eventually(t, "the relay calls", func() bool { return !p.agent.Contact(run, time.Now()).Last.Before(until) })
}

func TestABrokenStreamOfPingsIsReported(t *testing.T) {
	p := newPod(t)
	ended, err := p.sdk.Health(p.ctx)
	must(t, err)
	_, err = ended.CloseAndRecv()
	if must(t, err); p.backend.Disconnects.Load() != 0 {
		t.Error("a stream that the game ended is reported")
	}
	ctx, drop := context.WithCancel(p.ctx)
	broken, err := p.sdk.Health(ctx)
	must(t, err)
	must(t, broken.Send(&sdkpb.Empty{}))
	eventually(t, "the ping arrives", func() bool { return p.backend.Pings.Load() > 0 })
	drop()
	eventually(t, "the agent hears of it", func() bool { return p.backend.Disconnects.Load() == 1 })
}
