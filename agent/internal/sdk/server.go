// Package sdk serves the Agones SDK to the games of one node, on one unix socket for each run.
//
// Only a run's own pod has its socket mounted, so the socket says who is calling. Games are not trusted:
// everything that one can make the agent hold or do has a limit.
package sdk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"berth.dev/berth/api/agentpb"
)

// SocketName is the name of the socket in a run's folder.
const SocketName = "sdk.sock"

// Backend owns the records of the node's servers. Its errors are gRPC statuses.
// A relay repeats a call that fails with Unavailable.
type Backend interface {
	// Get returns a run's record, or nil if there is none, and the node's state.
	Get(run string) (*agentpb.Server, *agentpb.NodeState)
	Ready(run string) error
	Allocate(run string) error
	// Reserve has no expiry if d is 0.
	Reserve(run string, d time.Duration) error
	Shutdown(run string) error
	// Ping returns for how long further pings are not needed.
	Ping(run string) time.Duration
	// Edit runs edit atomically on a deep copy of the record, and journals the result unless edit fails.
	Edit(run string, edit func(*agentpb.Server) error) (*agentpb.Server, error)
}

// Server keeps the sockets. Only Close waits for calls to the backend, so the backend may call the other methods under its own lock.
type Server struct {
	dir     string
	backend Backend
	log     *slog.Logger

	// endpoints maps a run to its *endpoint. It is written under mu, and Notify reads it without.
	endpoints sync.Map
	serving   sync.WaitGroup
	mu        sync.Mutex
	closed    bool
}

// New returns a server whose sockets are <dir>/<run>/sdk.sock.
func New(dir string, backend Backend, log *slog.Logger) *Server {
	return &Server{dir: dir, backend: backend, log: log}
}

// Open starts serving a run, unless it is served already.
// It keeps a folder that exists, because a relay's mount would go on showing the old one.
func (s *Server) Open(run string) error {
	if !isFolderName(run) {
		return fmt.Errorf("open an SDK socket: run %q cannot name a folder", run)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return fmt.Errorf("open the SDK socket of run %s: %w", run, net.ErrClosed)
	}
	if _, ok := s.endpoints.Load(run); ok {
		return nil
	}
	listener, err := listen(filepath.Join(s.dir, run))
	if err != nil {
		return fmt.Errorf("open the SDK socket of run %s: %w", run, err)
	}
	e := newEndpoint(run, s.backend, s.log)
	s.endpoints.Store(run, e)
	s.serving.Go(func() {
		if err := e.serve(listener); err != nil {
			s.log.Error("The SDK socket failed", "run", run, "error", err)
			s.endpoints.CompareAndDelete(run, e)
		}
	})
	return nil
}

func listen(folder string) (net.Listener, error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	if err := os.Chmod(folder, 0o755); err != nil {
		return nil, err
	}
	path := filepath.Join(folder, SocketName)
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	// By the time this listener closes, the path may belong to its successor.
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func isFolderName(run string) bool {
	return run != "." && filepath.IsLocal(run) && filepath.Base(run) == run
}

// Drop stops serving a run and removes its folder.
func (s *Server) Drop(run string) {
	if !isFolderName(run) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, ok := s.endpoints.LoadAndDelete(run); ok {
		e.(*endpoint).close()
	}
	if err := os.RemoveAll(filepath.Join(s.dir, run)); err != nil {
		s.log.Warn("Cannot remove an SDK folder", "run", run, "error", err)
	}
}

// Prune drops each run that has a folder and that keep rejects.
func (s *Server) Prune(keep func(run string) bool) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("Cannot list the SDK folders", "error", err)
	}
	for _, entry := range entries {
		if entry.IsDir() && !keep(entry.Name()) {
			s.Drop(entry.Name())
		}
	}
}

// Notify wakes a run's watches, because its record or the node's addresses may have changed. It does not block.
func (s *Server) Notify(run string) {
	if e, ok := s.endpoints.Load(run); ok {
		e.(*endpoint).watchers.wake()
	}
}

// Close stops serving and waits for the calls under way. It keeps the folders for the next agent.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	for _, e := range s.endpoints.Range {
		e.(*endpoint).close()
	}
	s.endpoints.Clear()
	s.mu.Unlock()
	s.serving.Wait()
}
