// Package dev is "berth dev". It joins the real agent and the real allocator in one process, and takes the kubelet's
// place by running the game as a plain program.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"

	agent "berth.dev/berth/agent/local"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
	coordinator "berth.dev/berth/coordinator/local"
)

const nodeName = "localhost"

// Config says what to run.
type Config struct {
	Set *v1alpha1.GameServerSet
	// Command starts the game. Without one, somebody else does.
	Command []string
	Ports   Ports
	// Strict ends a game that misses its pings or its claimTimeoutSeconds.
	Strict bool
	// Say prints a line, whose text may come from the game. Many goroutines call it.
	Say func(topic, text string)
	// Stdout and Stderr are the game's.
	Stdout, Stderr io.Writer
	// Hurry, once closed, kills a game that has been asked to stop.
	Hurry <-chan struct{}
}

// session is one run of the command.
type session struct {
	Config
	listeners   *listeners
	node        *agent.Node
	coordinator *coordinator.Coordinator
}

// Run serves until ctx ends or the game fails. By then the game's processes and Berth's files are gone.
func Run(ctx context.Context, cfg Config) error {
	s := &session{Config: cfg}
	if !s.attached() {
		if _, err := exec.LookPath(cfg.Command[0]); err != nil {
			return cannotStart(cfg.Command[0], err)
		}
	}
	var err error
	if s.listeners, err = listen(cfg.Ports, cfg.Set.Spec.SDK == v1alpha1.SDKAgones); err != nil {
		return err
	}
	defer s.listeners.close()
	var notes []string
	if s.Set, notes, err = forThisMachine(cfg.Set, s.attached(), portIsFree); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "berth-dev-")
	if err != nil {
		return fmt.Errorf("cannot make a folder for the agent's journal: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := s.open(dir); err != nil {
		return err
	}
	s.greet(notes)

	// Berth outlasts the game, which may call the SDK as it stops.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, serving := errgroup.WithContext(serving)
	group.Go(func() error { return s.node.Serve(serving) })
	group.Go(func() error { return s.coordinator.Serve(serving) })
	playing, interrupt := context.WithCancel(ctx)
	defer interrupt()
	defer context.AfterFunc(serving, interrupt)()
	err = s.play(playing)
	stop()
	return errors.Join(err, group.Wait())
}

func (s *session) attached() bool { return len(s.Command) == 0 }

func (s *session) open(dir string) error {
	keys, err := identity.Generate()
	if err != nil {
		return err
	}
	// Whatever concerns the game is said as a call or a change of state.
	log := slog.New(slog.DiscardHandler)
	s.coordinator, err = coordinator.New(coordinator.Config{
		Set: s.Set, Node: nodeName, Agent: addressOf(s.listeners.agent), TLS: keys.Coordinator.AgentClient(),
		Allocator: s.listeners.allocator, Dashboard: s.listeners.dashboard, Log: log,
	})
	if err != nil {
		return fmt.Errorf("%s cannot be run: %w", s.Set.Name, err)
	}
	s.node, err = agent.Open(agent.Config{
		Name: nodeName, Dir: dir, RPC: s.listeners.agent, TLS: keys.Agent.AgentServer(), SDK: s.listeners.sdk(),
		Attached: s.attached(), Strict: s.Strict, Say: s.Say, Log: log,
	})
	return err
}

func (s *session) greet(notes []string) {
	l := s.listeners
	if len(l.grpc) > 0 {
		s.Say("berth", fmt.Sprintf("SDK: gRPC on %s, REST on %s", l.grpc[0].Addr(), l.rest[0].Addr()))
	}
	s.Say("berth", fmt.Sprintf("Dashboard: http://%s", l.dashboard.Addr()))
	body := `"{}"` // which every shell reads alike
	if s.Set.Namespace != defaultNamespace {
		body = fmt.Sprintf(`'{"namespace": %q}'`, s.Set.Namespace)
	}
	s.Say("berth", fmt.Sprintf("Allocate: curl -d %s http://%s/gameserverallocation", body, l.allocator.Addr()))
	for _, note := range notes {
		s.Say("note", note)
	}
}

func addressOf(l net.Listener) netip.AddrPort { return netip.MustParseAddrPort(l.Addr().String()) }
