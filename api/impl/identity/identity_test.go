package identity

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func handshake(server, client *tls.Config) error {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = ln.Close() }()
	served := make(chan error, 1)
	go func() {
		conn := tls.Server(must(ln.Accept()), server)
		served <- conn.Handshake()
		_ = conn.Close()
	}()
	conn, err := tls.Dial("tcp", ln.Addr().String(), client)
	if err == nil {
		defer func() { _ = conn.Close() }()
	}
	return errors.Join(err, <-served)
}

func load(s State) (agent, coordinator *Credentials) {
	agent, coordinator = &Credentials{}, &Credentials{}
	agent.Set(must(s.AgentFiles().Mesh(AgentName)))
	coordinator.Set(must(s.Coordinator()))
	return agent, coordinator
}

// step advances by way of the stored form.
func step(s State, in Inputs) State {
	in.AllocatorHosts, in.WebhookHosts = []string{"127.0.0.1"}, []string{"127.0.0.1"}
	next, _, err := s.Advance(in)
	return must(ParseState(must(must(next, err).Marshal())))
}

func TestEachServerAcceptsOneRole(t *testing.T) {
	in, other := must(Generate()), must(Generate())
	clients := map[string]*tls.Certificate{
		"agent": in.Agent.Material().Mesh.Certificate, "coordinator": in.Coordinator.Material().Mesh.Certificate,
		"matchmaker": &in.Client.Certificates[0], "nobody": {},
		"foreign coordinator": other.Coordinator.Material().Mesh.Certificate, "foreign matchmaker": &other.Client.Certificates[0],
	}
	for want, server := range map[string]*tls.Config{"coordinator": in.Agent.AgentServer(), "matchmaker": in.Coordinator.AllocatorServer()} {
		for name, cert := range clients {
			err := handshake(server, &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{*cert}}) //nolint:gosec // only the server's check is under test
			if (err == nil) != (name == want) {
				t.Errorf("%s at the server for a %s: %v", name, want, err)
			}
		}
	}
	for name, server := range map[string]*tls.Config{"webhook": in.Coordinator.WebhookServer(), "foreign agent": server(tls.VersionTLS13, func() *tls.Certificate { return other.Agent.Material().Mesh.Certificate }), "empty": new(Credentials).AgentServer()} {
		if handshake(server, in.Coordinator.AgentClient()) == nil {
			t.Errorf("a coordinator took the %s server for an agent", name)
		}
	}
}

func TestRotationKeepsNeighbouringStagesTalking(t *testing.T) {
	now := time.Now()
	states := []State{step(State{}, Inputs{Now: now.Add(-2 * time.Hour)})}
	if step(states[0], Inputs{Now: now, RotateAfter: 3 * time.Hour, Settled: true}).Stage() != Steady {
		t.Fatal("young keys rotated")
	}
	for i, want := range []Stage{Trusting, Switched, Steady} {
		// The leader's clock is an hour ahead of ours.
		next := step(states[i], Inputs{Now: now.Add(time.Hour), RotateAfter: time.Hour, Settled: true})
		if next.Stage() != want || step(next, Inputs{Now: now}).Stage() != want {
			t.Fatalf("want to stay at %s until settled, got %s", want, next.Stage())
		}
		states = append(states, next)
	}
	for i, a := range states {
		for j, c := range states {
			agent, _ := load(a)
			_, coordinator := load(c)
			err := handshake(agent.AgentServer(), coordinator.AgentClient())
			webhookErr := handshake(coordinator.WebhookServer(), &tls.Config{RootCAs: must(Files{FileCA: a.WebhookCABundle()}.Trust())})
			sent := coordinator.Material().GossipKeys[0]
			gossips := slices.ContainsFunc(agent.Material().GossipKeys, func(k []byte) bool { return bytes.Equal(k, sent) })
			if apart := max(i-j, j-i); apart <= 1 && (err != nil || webhookErr != nil || !gossips) || apart == 3 && (err == nil || webhookErr == nil || gossips) {
				t.Errorf("stages %d and %d: gRPC %v, webhook %v, gossip %v", i, j, err, webhookErr, gossips)
			}
		}
	}
}

func TestCopiedClientSecretLastsUntilRevoked(t *testing.T) {
	now := time.Now()
	s := step(step(State{}, Inputs{Now: now.Add(-11 * year / 2)}), Inputs{Now: now.Add(-3 * year / 2)})
	copied := s.ClientFiles()
	s = step(s, Inputs{Now: now})
	if renewed := s.ClientFiles(); bytes.Equal(renewed[FileCA], copied[FileCA]) || bytes.Equal(renewed[FileCert], copied[FileCert]) {
		t.Fatal("the CA and the client certificate were not both renewed")
	}
	_, coordinator := load(s)
	server := coordinator.AllocatorServer()
	if err := handshake(server, must(copied.ClientConfig())); err != nil {
		t.Fatal(err)
	}
	s = step(s, Inputs{Now: now, ReplaceAllocatorCA: true})
	coordinator.Set(must(s.Coordinator()))
	copied[FileCA] = s.ClientFiles()[FileCA]
	if handshake(server, must(copied.ClientConfig())) == nil {
		t.Error("a revoked client was accepted")
	}
	if err := handshake(server, must(s.ClientFiles().ClientConfig())); err != nil {
		t.Error(err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	s := must(Generate()).State
	files := s.AgentFiles()
	for name, data := range files {
		files[name] = []byte("\ufeff" + strings.ReplaceAll(string(data)+"\n", "\n", "\r\n"))
	}
	if m, err := files.Mesh(AgentName); err != nil || m.Label != s.d.Install {
		t.Errorf("label %q, %v", m.Label, err)
	}
	for name := range files {
		bad := s.AgentFiles()
		bad[name] = nil
		if _, err := bad.Mesh(AgentName); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("without %s: %v", name, err)
		}
	}
	if _, err := s.CoordinatorFiles().Mesh(AgentName); err == nil {
		t.Error("an agent loaded the coordinator's certificate")
	}
}

func TestWatchDirFollowsTheKubeletsLink(t *testing.T) {
	dir := t.TempDir()
	var c Credentials
	go c.WatchDir(t.Context(), dir, slog.New(slog.DiscardHandler))
	for range 2 {
		s := must(Generate()).State
		link := filepath.Join(dir, "..next")
		if err := errors.Join(s.AgentFiles().WriteDir(filepath.Join(dir, s.d.Install)), os.Symlink(s.d.Install, link), os.Rename(link, filepath.Join(dir, "..data"))); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); c.Material().Label != s.d.Install; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the new keys were not loaded")
			}
		}
	}
}

func FuzzParseState(f *testing.F) {
	f.Add(must(must(Generate()).State.Marshal()))
	f.Add([]byte(`{"version":1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := ParseState(data); err == nil {
			if _, err := s.Coordinator(); err != nil {
				t.Errorf("accepted keys that cannot be loaded: %v", err)
			}
		}
	})
}
