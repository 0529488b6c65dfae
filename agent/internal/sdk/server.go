// Package sdk serves the Agones SDK to the games of one node, on one unix socket for each run.
//
// Only a run's own pod has its socket mounted, so the socket says who is calling. A relay whose socket is lost
// calls over the network, and is known by its run's token and its pod's address. Games are not trusted:
// everything that one can make the agent hold or do has a limit.
package sdk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

// SocketName is the name of the socket in a run's folder.
const SocketName = "sdk.sock"

// Backend owns the records of the node's servers. Its errors are gRPC statuses.
// A relay repeats a call that fails with Unavailable.
type Backend interface {
	// Get returns a run's record, or nil if there is none, and the node's state.
	Get(run string) (*agentpb.Server, *agentpb.NodeState)
	// PodIPs returns the addresses of a run's pod.
	PodIPs(run string) []string
	Ready(run string) error
	Allocate(run string) error
	// Reserve has no expiry if d is 0.
	Reserve(run string, d time.Duration) error
	Shutdown(run string) error
	// Ping returns for how long further pings are not needed.
	Ping(run string) time.Duration
	// Silence takes the relay's word that the game has sent no ping for so many periods, and whether it had heard one before.
	Silence(run string, periods int, heard bool)
	// Disconnected takes the relay's word that the game's stream of pings has broken.
	Disconnected(run string)
	// Edit runs edit atomically on a copy of the record, and journals the result unless edit fails. The copy shares its spec and directives.
	Edit(run string, edit func(*agentpb.Server) error) (*agentpb.Server, error)
}

// Server keeps the sockets. Only Close waits for calls to the backend, so the backend may call the other methods under its own lock.
type Server struct {
	dir     string
	backend Backend
	log     *slog.Logger

	// endpoints maps a run to its *endpoint. It is written under mu, and Notify reads it without.
	endpoints sync.Map
	// backlogs maps a run to its *backlog, which may be needed before the run is opened.
	backlogs     sync.Map
	backlogBytes atomic.Int64
	started      time.Time
	serving      sync.WaitGroup
	mu           sync.Mutex
	closed       bool
}

// New returns a server whose sockets are <dir>/<run>/sdk.sock.
func New(dir string, backend Backend, log *slog.Logger) *Server {
	return &Server{dir: dir, backend: backend, log: log, started: time.Now()}
}

// Open starts serving a run, unless it is served already. If its socket cannot be made, it is served over the network
// until Mend can make it.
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
	e := newEndpoint(run, s.backend, s.backlog(run), s.log)
	s.endpoints.Store(run, e)
	s.serving.Go(e.awaitEnd)
	return s.listen(e)
}

// Mend makes each socket again that has failed or is no longer in its place, and frees what no watch needs.
func (s *Server) Mend() {
	for _, b := range s.backlogs.Range {
		b.(*backlog).expire(time.Now())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, found := range s.endpoints.Range {
		if e := found.(*endpoint); !e.socket.Load().inPlace() {
			if err := s.listen(e); err == nil {
				s.log.Info("Made a lost SDK socket again", "run", e.run)
			}
		}
	}
}

func (s *Server) listen(e *endpoint) error {
	made, err := newSocket(filepath.Join(s.dir, e.run))
	if err != nil {
		return fmt.Errorf("open the SDK socket of run %s: %w", e.run, err)
	}
	if old := e.socket.Swap(made); old != nil {
		_ = old.Close() // it may have failed already
	}
	s.serving.Go(func() {
		if err := e.http.Serve(made); e.socket.CompareAndSwap(made, nil) && !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("The SDK socket failed", "run", e.run, "error", err)
		}
	})
	return nil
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
	if b, ok := s.backlogs.LoadAndDelete(run); ok {
		b.(*backlog).discard()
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

// Record takes each record of a run, in order, before Get can return it. It does not block.
func (s *Server) Record(record *agentpb.Server) {
	s.backlog(record.GetSpec().GetRun()).add(record, time.Now())
}

func (s *Server) backlog(run string) *backlog {
	b, ok := s.backlogs.Load(run)
	if !ok {
		b, _ = s.backlogs.LoadOrStore(run, &backlog{nodeBytes: &s.backlogBytes, resumeUntil: s.started.Add(resumeWithin)})
	}
	return b.(*backlog)
}

// Notify wakes a run's watches, because its record or the node's addresses may have changed. It does not block.
func (s *Server) Notify(run string) {
	if e, ok := s.endpoints.Load(run); ok {
		e.(*endpoint).watchers.wake()
	}
}

// Close gives the watches a moment to send their backlogs, which the next agent will not have. It then stops serving
// and waits for the calls under way. It keeps the folders for that agent.
func (s *Server) Close() { s.closeWithin(sendWithin) }

func (s *Server) closeWithin(limit time.Duration) {
	deadline := time.Now().Add(limit)
	for _, e := range s.endpoints.Range {
		e.(*endpoint).watchers.wake()
	}
	for _, found := range s.endpoints.Range {
		for e := found.(*endpoint); (e.backlog.unsent() || e.sending.Load() > 0) && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	}
	s.mu.Lock()
	s.closed = true
	for _, e := range s.endpoints.Range {
		e.(*endpoint).close()
	}
	s.endpoints.Clear()
	s.mu.Unlock()
	s.serving.Wait()
}
