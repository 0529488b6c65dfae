// Package core owns the lock on a node's ports and servers, and leases, allocates and retires under it.
//
// Every change goes through one lock and into the journal before anybody hears of it. That is why an allocation
// and a removal cannot both win, and why an acknowledged allocation outlives the process.
package core

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/exits"
	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/history"
	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/idempotency"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/agent/internal/nodestate"
	"berth.dev/berth/agent/internal/podindex"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/reasons"
)

// Host is the node's network stack.
type Host interface {
	Sockets() ([]ports.Socket, error)
	Addresses() ([]netip.Addr, error)
	WatchAddresses(ctx context.Context, changed func())
	EphemeralRange() (portrange.Range, error)
	Mappings() ([]hostnet.Mapping, error)
	ClearFlows(context.Context, []hostnet.Clear) (int, error)
}

// Kubelet lists the pods that really run.
type Kubelet interface {
	Pods(context.Context) (map[types.NamespacedName]struct{}, error)
}

// Config is a Core's settings and surroundings.
type Config struct {
	Node   string
	BootID string
	Ranges []portrange.Range
	// Forbidden are the ranges that a node's override may not touch.
	Forbidden  []portrange.Range
	Quarantine time.Duration
	Addresses  migration.Policy
	Drain      nodestate.Drain
	ExecProbes bool
	// StatusDir holds the files of games with sdk: File.
	StatusDir statusfile.Dir

	Host    Host
	Kubelet Kubelet
	// Processes is nil on a node whose cgroups cannot be read.
	Processes Processes
	// Contact tells of the path to a run's relay. Like Changed, it runs under the Core's lock.
	Contact func(run string) health.Contact
	// GossipFault, if set, says what is wrong with gossip. It runs under that lock too.
	GossipFault func() error
	// Changed hears of each change to a server or its pod, with a nil server when it is gone. It runs under the
	// Core's lock, so it must not block or call back.
	Changed    func(run string, s *agentpb.Server, pod *corev1.Pod)
	Registerer prometheus.Registerer
	Log        *slog.Logger
}

// run is a server and what is known of it only in memory.
type run struct {
	server *agentpb.Server
	// directedAt is a version since which the server has had its present spec and directives.
	directedAt uint64
	health     health.Monitor
	relay      relayNotes
	// container is the game's, since containerSeen.
	container     string
	containerSeen time.Time
	// disconnectedAt is when that container first dropped its stream of pings.
	disconnectedAt time.Time
	// behind is set while a change of the record has failed to reach the journal.
	behind bool
	file   statusFile
	// probesDue holds, by name, when each probe's last finding stops being current.
	probesDue map[string]time.Time
	// Each check since currentSince has found the agent's copy of the pod to be the latest. That copy would show any
	// restart before reportedUpTo.
	currentSince, reportedUpTo time.Time
}

func newRun(s *agentpb.Server) *run { return &run{health: health.New(s.GetSpec().GetHealth())} }

// inherited is a run that an earlier process may have served.
func inherited(s *agentpb.Server, now time.Time) *run {
	r := newRun(s)
	r.relay.inherited = true
	r.health.SetRunning(s.GetPod().GetRunning(), now)
	r.health.Forgive(now)
	for _, p := range s.GetDirectives().GetProbes() {
		r.expectProbe(p.GetName(), now)
	}
	return r
}

// Core is the one place where a node's ports and servers change.
type Core struct {
	cfg     Config
	sweeper *hostnet.Sweeper
	// wake asks for an audit soon, and relist for a look at the kubelet.
	wake, relist chan struct{}
	lastTick     atomic.Pointer[time.Time]
	// dumping orders socket dumps, so that an older one never replaces a newer. It is taken before mu.
	dumping    sync.Mutex
	containers *exits.Containers
	// followers counts the coordinators' streams that have been sent every server.
	followers atomic.Int32

	mu             sync.Mutex
	journal        *journal.Journal
	journalCreated time.Time
	// unwritten is the size of the largest write that has failed since the journal last had room.
	unwritten int
	// catchUpUntil gives the relays time to deliver what games said while the agent was not running.
	catchUpUntil time.Time
	pulse        pulse
	// complete is set once the server table is known to hold every game on the node.
	complete bool
	version  uint64
	table    *ports.Table
	shadows  ports.Shadows
	runs     map[string]*run // by run token
	memory   *idempotency.Memory
	pods     *podindex.Index
	node     *nodestate.Node
	history  *history.History
	// listPods returns what the watch holds, and podIsCurrent asks the API server whether a copy of a pod is the latest.
	listPods     func() []*corev1.Pod
	podIsCurrent func(context.Context, *corev1.Pod) (bool, error)
	conflicts    map[string]string // by run token
	// mappingsDue is when to read the NAT rules next.
	mappingsDue time.Time

	watchers map[*Watcher]struct{}
	// state is the node's last description, and stale says that it may be out of date. counted was it when counts was made.
	state, counted *agentpb.NodeState
	stale          bool
	counts         *agentpb.Counts
}

// New makes a Core. It serves nothing until Restore.
func New(cfg Config) *Core {
	c := &Core{
		cfg: cfg, sweeper: hostnet.NewSweeper(cfg.Host, 250*time.Millisecond, cfg.Log),
		wake: make(chan struct{}, 1), relist: make(chan struct{}, 1),
		table: ports.New(cfg.Quarantine), runs: map[string]*run{}, watchers: map[*Watcher]struct{}{},
		containers: &exits.Containers{Kernel: cfg.Processes, Log: cfg.Log},
	}
	c.table.Offset = crc32.ChecksumIEEE([]byte(cfg.Node))
	c.table.OwnerName = c.serverName
	c.lastTick.Store(new(time.Now()))
	c.pods, c.memory = podindex.New(c.table), c.newMemory()
	c.history = history.New(cfg.Log, history.Register(cfg.Registerer, c.Inspect), c.nodeChanged)
	return c
}

// change edits a copy of a server, settles it, and commits it if it differs.
func (c *Core) change(r *run, now time.Time, edit func(*agentpb.Server)) error {
	next := r.server.Next()
	if edit != nil {
		edit(next)
	}
	err := c.update(r, next, now)
	r.behind = err != nil
	return err
}

func (c *Core) update(r *run, next *agentpb.Server, now time.Time) error {
	if c.settle(r, next, now); proto.Equal(next, r.server) {
		return nil
	}
	return c.commit(r, next)
}

func (c *Core) settle(r *run, s *agentpb.Server, now time.Time) { c.settleWith(r, s, now, "") }

// settleWith takes a container that has just been seen to run, so that the kernel is not asked twice.
func (c *Core) settleWith(r *run, s *agentpb.Server, now time.Time, running string) {
	token := s.GetSpec().GetRun()
	address := cmp.Or(s.GetAddress(), c.node.Tracker.Address())
	facts := servers.Facts{
		Now: now, Pod: c.pods.Games[token], Listed: c.pods.IsListed(s.GetSpec()), Conflict: c.conflicts[token],
		NodeAddress: c.node.Tracker.Address(), Standing: c.node.Tracker.Standing(address),
		OwnAddresses: c.node.Tracker.Own(), ConfirmAfter: c.cfg.Addresses.ConfirmAfter,
		Closed: c.node.Closed, HandsOver: c.node.HandsOver(now), Deadline: c.node.Deadline, Quarantine: c.cfg.Quarantine,
		NodeStale: !c.node.Live, ReportedUpTo: r.reportedUpTo, HeardSince: c.catchUpUntil.Add(-health.Grace), Unprobed: r.unprobed(s, now),
	}
	if container := servers.Container(s, facts.Pod); container != "" {
		if facts.Process = servers.Present; container != running {
			facts.Process = c.containers.Process(container)
		}
		facts.Doubted = c.doubts(r, container, facts.Process, now)
	}
	c.listen(r, s, &facts)
	c.checkFile(r, s, &facts)
	restarts := s.GetRestarts()
	servers.Settle(s, facts)
	c.createFile(r, s, facts.Pod)
	if s.GetRestarts() != restarts {
		r.health.SetRunning(false, now)
	}
	r.health.SetRunning(s.GetPod().GetRunning(), now)
}

// commit journals a server's next record under a new version, and only then makes it visible.
func (c *Core) commit(r *run, next *agentpb.Server, with ...journal.Entry) error {
	c.version++
	next.Version = c.version
	token := next.GetSpec().GetRun()
	if err := c.write(append(with, journal.Encode(journal.Servers, token, next))...); err != nil {
		return err
	}
	old := r.server
	r.server, c.runs[token] = next, r
	if old.GetSpec() != next.GetSpec() || old.GetDirectives() != next.GetDirectives() {
		r.directedAt = next.GetVersion()
	}
	c.showFile(r)
	if old.GetPod() == nil {
		c.stale = true
	}
	// Flows that began before a pod's mapping was in place would never reach it.
	if ips := next.GetPod().GetIps(); len(old.GetPod().GetIps()) == 0 && len(ips) > 0 && !next.GetSpec().GetHostNetwork() {
		c.clearFlows(ports.BlocksOf(next.GetSpec()), ips)
	}
	if next.WithheldFor() == reasons.NotListedByKubelet {
		poke(c.relist)
	}
	c.history.Record(old, next)
	c.announce(token, next)
	return nil
}

// write pauses the node if it fails. A later success lifts nothing, since a full disk still takes some small writes.
func (c *Core) write(entries ...journal.Entry) error {
	err := c.journal.Write(entries...)
	if err == nil {
		return nil
	}
	if c.journalErr() == nil { // games may be held up in calls that cannot be journalled
		c.forgive(time.Now())
	}
	size := 0
	for _, e := range entries {
		size += len(e.Value)
	}
	err, c.unwritten = fmt.Errorf("writing the journal: %w", err), max(c.unwritten, size)
	c.history.Warn(reasons.JournalUnwritable, err)
	return err
}

func (c *Core) journalErr() error { return c.history.Warning(reasons.JournalUnwritable) }

// records yields each run's token and record.
func (c *Core) records(yield func(string, *agentpb.Server) bool) {
	for token, r := range c.runs {
		if !yield(token, r.server) {
			return
		}
	}
}

// refresh settles every server. A failed write is tried again by the next refresh.
func (c *Core) refresh(now time.Time) {
	for _, r := range c.runs {
		_ = c.change(r, now, nil)
	}
}

func poke(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func refusal(reason reasons.Reason, format string, args ...any) *agentpb.ServerResponse {
	return &agentpb.ServerResponse{Refusal: agentpb.Refuse(reason, format, args...)}
}
