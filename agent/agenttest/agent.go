// Package agenttest runs the real agent for other packages' tests: its tables, journal, fence and gRPC server. Only the
// kernel, the kubelet and the pods are faked. The agent's timers do not run, so nothing changes unless a test acts.
//
// Only tests may import it.
package agenttest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/rpc"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Address is what every node advertises to players. Nothing dials it.
const Address = "192.0.2.1"

// Agent is one node and its agent. It is safe for concurrent use, and names servers as GameServers do.
// What it cannot do, it reports as an error of the test.
type Agent struct {
	Name string
	// Tracer may be set before Listen.
	Tracer *tracing.Tracer

	t    testing.TB
	node *fakenode.Node
	faults

	mu      sync.Mutex
	pods    map[string]*corev1.Pod // by name
	core    *core.Core
	journal *journal.Journal
	records *sync.Map         // the process's *agentpb.Server by run
	keys    *agentpb.KeyState // as last read, or nil
	server  *server           // nil unless the agent listens
	address netip.AddrPort
}

// Spec describes a server of the set "arena" in the namespace "default". It has one port, the counter "rooms" and the
// list "players", each with a capacity of 4.
func Spec(name string) *agentpb.RunSpec {
	token := sha256.Sum256([]byte(name))
	return &agentpb.RunSpec{
		Run: hex.EncodeToString(token[:8]), Name: name, Namespace: "default", Set: "arena", Container: "game",
		Ports:    []*agentpb.Port{{Name: "game", Udp: true, Count: 1, Range: "default"}},
		Counters: map[string]*agentpb.Counter{"rooms": {Capacity: 4}},
		Lists:    map[string]*agentpb.List{"players": {Capacity: 4}},
	}
}

// New returns an agent with Ready servers named <name>-0 and up. It opens no socket, so it can run under synctest,
// where a test calls its Service.
func New(t testing.TB, name string, ready int) *Agent {
	t.Helper()
	a := &Agent{
		Name: name, t: t, pods: map[string]*corev1.Pod{},
		node: fakenode.New(name, netip.MustParseAddr(Address), t.TempDir(), 1000, slog.New(slog.DiscardHandler)),
	}
	if !a.open() {
		t.FailNow()
	}
	t.Cleanup(func() {
		a.Stop()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.ok(a.journal.Close())
	})
	specs := make([]*agentpb.RunSpec, ready)
	for i := range specs {
		specs[i] = Spec(name + "-" + strconv.Itoa(i))
	}
	a.Add(specs...)
	return a
}

func (a *Agent) ok(err error) bool {
	if err != nil {
		a.t.Errorf("agent %s: %v", a.Name, err)
	}
	return err == nil
}

// open begins a process of the agent.
func (a *Agent) open() bool {
	records := &sync.Map{}
	c, book, err := a.node.OpenCore(a.t.Context(), slices.Collect(maps.Values(a.pods)), func(run string, s *agentpb.Server, _ *corev1.Pod) {
		if s == nil {
			records.Delete(run)
		} else {
			records.Store(run, s)
		}
	})
	if !a.ok(err) {
		return false
	}
	a.core, a.journal, a.records, a.keys = c, book, records, nil
	return true
}

// Restart replaces the agent's process. The games play on.
func (a *Agent) Restart() { a.restart(false) }

// LoseJournal is a Restart that finds no journal, after which every server counts as in use.
func (a *Agent) LoseJournal() { a.restart(true) }

func (a *Agent) restart(loseJournal bool) {
	// Journals and processes are told apart by their times, and synctest's clock moves only in a sleep.
	time.Sleep(time.Millisecond)
	listened := a.stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ok(a.journal.Close())
	if loseJournal {
		a.ok(os.Remove(a.node.JournalPath()))
	}
	if a.open() && listened != nil {
		a.listen(listened.tls)
	}
}

// Add leases each run and starts its pod, which makes it Ready.
func (a *Agent) Add(specs ...*agentpb.RunSpec) {
	a.mu.Lock()
	defer a.mu.Unlock()
	items := make([]*agentpb.LeaseRequest_Item, len(specs))
	for i, spec := range specs {
		items[i] = &agentpb.LeaseRequest_Item{Spec: spec, Directives: &agentpb.Directives{}}
	}
	var started []*corev1.Pod
	for _, result := range a.core.Lease(items).GetResults() {
		if result.GetRefusal() != nil {
			a.t.Errorf("agent %s refused a lease: %v", a.Name, result.GetRefusal())
			continue
		}
		started = append(started, a.node.RunPod(result.GetServer().GetSpec()))
	}
	a.core.AskKubelet(a.t.Context())
	for _, pod := range started {
		a.pods[pod.Name] = pod
		a.core.SetPod(pod)
	}
}

// Remove deletes a server's pod.
func (a *Agent) Remove(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod := a.pod(name); pod != nil {
		delete(a.pods, name)
		a.node.Unlist(pod)
		a.core.DropPod(pod)
	}
}

// Release ends a server's match as its game would, by calling Ready.
func (a *Agent) Release(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod := a.pod(name); pod != nil {
		a.ok(core.Games{Core: a.core}.Ready(pod.Labels[v1alpha1.LabelRun]))
	}
}

// Direct replaces a server's directives, as the leader would.
func (a *Agent) Direct(name string, d *agentpb.Directives) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod := a.pod(name); pod != nil {
		_, err := a.core.Direct(pod.Labels[v1alpha1.LabelRun], d)
		a.ok(err)
	}
}

func (a *Agent) pod(name string) *corev1.Pod {
	if a.pods[name] == nil {
		a.t.Errorf("agent %s has no server %s", a.Name, name)
	}
	return a.pods[name]
}

// Nudge has each open stream send a report without waiting for its heartbeat.
func (a *Agent) Nudge() { a.process().SetNode(a.node.Object()) }

func (a *Agent) process() *core.Core {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.core
}

// Servers returns the agent's records, by name.
func (a *Agent) Servers() (all []*agentpb.Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.records.Range {
		all = append(all, s.(*agentpb.Server))
	}
	slices.SortFunc(all, func(a, b *agentpb.Server) int { return cmp.Compare(a.GetSpec().GetName(), b.GetSpec().GetName()) })
	return all
}

// In returns the servers that are in a state, without those that are abandoned.
func (a *Agent) In(state v1alpha1.State) []*agentpb.Server {
	return slices.DeleteFunc(a.Servers(), func(s *agentpb.Server) bool {
		return s.Phase() != state || s.Unclaimed() == reasons.AllocationAbandoned
	})
}

// Abandoned returns the servers that a leader would now take back, since their allocation reached no caller.
func (a *Agent) Abandoned() []*agentpb.Server {
	return slices.DeleteFunc(a.Servers(), func(s *agentpb.Server) bool { return s.Unclaimed() != reasons.AllocationAbandoned })
}

// Keys is what the agent reports of its memory of idempotency keys.
func (a *Agent) Keys() *agentpb.KeyState {
	a.mu.Lock()
	defer a.mu.Unlock()
	// An inspection is too dear for a model test's every step. A keeper refuses even a read once its epoch has moved on.
	if _, err := a.core.Keep(&agentpb.KeepRequest{Key: "unused", Journal: a.keys.GetJournal(), Epoch: a.keys.GetEpoch()}); err != nil {
		a.keys = a.core.Inspect().GetNode().GetKeys()
	}
	return a.keys
}

// Service is the present process's side of the gRPC contract, without the fence or any fault.
func (a *Agent) Service() agentpb.AgentServer {
	c := a.process()
	return rpc.NewService(c, c.Inspect, nil)
}
