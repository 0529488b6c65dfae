package relay_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// The mark is written in one way in JSON, and in another in the text of a gRPC message.
var mark = regexp.MustCompile(regexp.QuoteMeta(v1alpha1.AnnotationMissed) + `"(?::|\s+value:\s*)"(\d+)"`)

func missedIn(message string) (missed int) {
	if found := mark.FindStringSubmatch(message); found != nil {
		missed, _ = strconv.Atoi(found[1])
	}
	return missed
}

// expect reads one message from each watch.
func (p *pod) expect(watches map[string]func() (string, error), text string, missed int) {
	p.Helper()
	for name, next := range watches {
		if got, err := next(); err != nil || !strings.Contains(got, text) || missedIn(got) != missed {
			p.Fatalf("%s: got %.500s, %v; want %s with %d missed", name, got, err, text, missed)
		}
	}
}

func (p *pod) edit(change func(*agentpb.Server)) {
	_, err := p.backend.Edit(run, func(s *agentpb.Server) error { change(s); return nil })
	must(p.T, err)
}

// seat makes one allocation for each name.
func (p *pod) seat(names ...string) {
	for _, name := range names {
		p.edit(func(s *agentpb.Server) {
			s.Allocations++
			s.State, s.Annotations = string(v1alpha1.Allocated), map[string]string{v1alpha1.AnnotationLastAllocated: "seat-" + name}
		})
	}
}

func TestAResumedWatchIsToldWhatItMissed(t *testing.T) {
	release := func(s *agentpb.Server) { s.State, s.Annotations = string(v1alpha1.Ready), nil }
	loseJournal := func(s *agentpb.Server) { s.CreatedAt, s.Allocations, s.Annotations = s.CreatedAt+1, 0, nil }
	for name, test := range map[string]struct {
		unsent func(*pod)
		text   string
		missed int
	}{
		"one allocation":       {func(p *pod) { p.seat("c") }, "seat-c", 0},
		"three allocations":    {func(p *pod) { p.seat("c", "d", "e") }, "seat-e", 2},
		"no allocation":        {func(p *pod) { p.annotate("map", "dunes") }, "dunes", 0},
		"a match that is over": {func(p *pod) { p.seat("c", "d"); p.edit(release) }, "Ready", 2},
		"a lost journal":       {func(p *pod) { p.edit(loseJournal) }, "Allocated", 0},
		"allocations after a lost journal": {
			func(p *pod) { p.edit(loseJournal); p.seat("c", "d", "e", "f") }, "seat-f", 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t)
			watches := p.watches()
			p.expect(watches, "Scheduled", 0)
			p.seat("a", "b")
			p.expect(watches, "seat-a", 0)
			p.expect(watches, "seat-b", 0)

			p.agent.Close()
			test.unsent(p)
			p.startAgent()
			p.expect(watches, test.text, test.missed)
			p.expect(p.watches(), test.text, 0)

			// A further agent repeats neither the message nor its mark.
			p.agent.Close()
			p.agent = sdk.New(p.dir, p.backend, quiet)
			p.backend.OnChange(func(s *agentpb.Server) { p.agent.Record(s); p.agent.Notify(run) })
			p.agent.Record(p.record())
			p.seat("z")
			must(t, p.agent.Open(run))
			p.expect(watches, "seat-z", 0)
		})
	}
}

func TestAMissedMatchIsMarkedThoughTheServerLooksTheSame(t *testing.T) {
	p := newPod(t)
	must(t, p.backend.Ready(run))
	watches := p.watches()
	p.expect(watches, "Ready", 0)
	p.agent.Close()
	p.seat("a")
	p.edit(func(s *agentpb.Server) { s.State, s.Annotations = string(v1alpha1.Ready), nil })
	p.startAgent()
	p.expect(watches, "Ready", 1)
}

func TestAWatchThatIsOpenedAfterARestartOfTheGameHasNoMark(t *testing.T) {
	p := newPod(t)
	p.agent.Drop(run)
	p.seat("a", "b", "c")
	p.edit(func(s *agentpb.Server) { s.Restarts, s.State, s.Annotations = 1, string(v1alpha1.Starting), nil })
	must(t, p.agent.Open(run))
	p.expect(p.watches(), "Scheduled", 0)

	// A relay of an earlier version sends no header, and gets nothing but messages.
	conn, err := net.Dial("unix", filepath.Join(p.dir, run, sdk.SocketName))
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /watch/gameserver HTTP/1.1\r\nHost: agent\r\n\r\n")
	must(t, err)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // It ends with the connection.
	must(t, err)
	if got, err := bufio.NewReader(reply.Body).ReadString('\n'); err != nil || !strings.HasPrefix(got, `{"result":`) || missedIn(got) != 0 {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWhatAnEarlierAgentSentIsNotCountedAsMissed(t *testing.T) {
	p := newPod(t)
	resp, err := p.open("GET", "/watch/gameserver", "")
	must(t, err)
	defer resp.Body.Close()
	lines := bufio.NewReader(resp.Body)
	watch := map[string]func() (string, error){"lines": func() (string, error) { return lines.ReadString('\n') }}
	p.expect(watch, "Scheduled", 0)

	l := p.deadAgent()
	p.agent.Close()
	p.seat("a", "b")
	earlier := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "seat-a\nseat-b\n"); _ = l.Close() })}
	_ = earlier.Serve(l) // until its one call has closed the listener
	defer earlier.Close()
	p.expect(watch, "seat-a", 0)
	p.expect(watch, "seat-b", 0)
	p.startAgent()
	p.expect(watch, "seat-b", 0)
}

func TestAKilledAgentsAllocationsAreSentOrMarked(t *testing.T) {
	program := filepath.Join(t.TempDir(), "agent")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../internal/sdk/testdata/agent").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	p := newPod(t)
	p.agent.Close()
	start := func() (kill func()) {
		agent := exec.Command(program, p.dir)
		must(t, agent.Start())
		kill = func() { _, _ = agent.Process.Kill(), agent.Wait() }
		t.Cleanup(kill)
		return kill
	}
	call := func(method, path, body string) {
		if got := p.rest(method, path, body); got != "200 {}" {
			t.Fatalf("%s: %s", path, got)
		}
	}
	kill := start()
	call("PUT", "/metadata/annotation", `{"key":"padding","value":"`+strings.Repeat("x", 60_000)+`"}`)
	watches := p.watches()
	p.expect(watches, "Scheduled", 0)

	const total = 300 // more than the sockets hold, while the game does not read
	for range total {
		call("POST", "/allocate", "{}")
	}
	kill()
	start()
	call("POST", "/shutdown", "{}")
	for name, next := range watches {
		sent, missed := 0, 0
		for {
			got, err := next()
			must(t, err)
			if missed += missedIn(got); strings.Contains(got, "Shutdown") {
				break
			}
			sent++
		}
		if sent+missed != total || missed == 0 {
			t.Errorf("%s: of %d allocations, %d were sent and %d marked as missed", name, total, sent, missed)
		}
	}
}
