// Package sdktest is a backend in memory, for testing the SDK server and the relay without a node.
package sdktest

import (
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Record returns a Starting server, arena-<run>, with the counter "rooms" at 1 of 10 and the list "players" at [ann] of 3.
func Record(run string) *agentpb.Server {
	return &agentpb.Server{
		Spec: &agentpb.RunSpec{
			Run: run, Namespace: "games", Name: "arena-" + run, Set: "arena", Sdk: true,
			Ports: []*agentpb.Port{{Name: "game", Udp: true, Count: 1, HostPort: 7001, ContainerPort: 7654}},
		},
		Version: 1, State: string(v1alpha1.Starting), Address: "192.0.2.1", CreatedAt: 1_700_000_000 * int64(time.Second),
		Counters: map[string]*agentpb.Counter{"rooms": {Count: 1, Capacity: 10}},
		Lists:    map[string]*agentpb.List{"players": {Capacity: 3, Values: []string{"ann"}}},
	}
}

// Backend implements sdk.Backend. It outlives the servers that use it, as a journal does.
type Backend struct {
	// Disconnects counts the broken streams of pings.
	Disconnects atomic.Int64
	// Pings counts the pings of all runs.
	Pings atomic.Int64
	// Silent is the last count that a relay reported, and Heard whether it had heard a ping by then.
	Silent atomic.Int64
	Heard  atomic.Bool
	// Covers is what Ping returns, in nanoseconds.
	Covers atomic.Int64

	mu      sync.Mutex
	records map[string]*agentpb.Server
	changed func(*agentpb.Server)
}

// New returns a backend that holds the records.
func New(records ...*agentpb.Server) *Backend {
	b := &Backend{records: map[string]*agentpb.Server{}, changed: func(*agentpb.Server) {}}
	for _, s := range records {
		b.records[s.GetSpec().GetRun()] = s
	}
	return b
}

// OnChange sets what is called after each change, before its caller is answered.
func (b *Backend) OnChange(changed func(*agentpb.Server)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed = changed
}

// Get returns a record and a node with one address.
func (b *Backend) Get(run string) (*agentpb.Server, *agentpb.NodeState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.records[run], &agentpb.NodeState{Addresses: []*agentpb.Address{{Type: "ExternalIP", Address: "192.0.2.1"}}}
}

// PodIPs returns those in the record.
func (b *Backend) PodIPs(run string) []string {
	s, _ := b.Get(run)
	return s.GetPod().GetIps()
}

// Edit changes a copy of a record, and keeps it unless edit fails.
func (b *Backend) Edit(run string, edit func(*agentpb.Server) error) (*agentpb.Server, error) {
	b.mu.Lock()
	s, changed := proto.CloneOf(b.records[run]), b.changed
	err := status.Error(codes.NotFound, "no such run")
	if s != nil {
		if err = edit(s); err == nil {
			s.Version++
			b.records[run] = s
		}
	}
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	changed(s)
	return s, nil
}

// Ready ends any allocation.
func (b *Backend) Ready(run string) error { return b.enter(run, v1alpha1.Ready, nil) }

// Allocate stands for a matchmaker's allocation too.
func (b *Backend) Allocate(run string) error {
	return b.enter(run, v1alpha1.Allocated, &agentpb.Allocation{At: time.Now().UnixNano()})
}

// Reserve records when the reservation would end, but never ends it.
func (b *Backend) Reserve(run string, d time.Duration) error {
	now := time.Now()
	return b.enter(run, v1alpha1.Reserved, &agentpb.Allocation{At: now.UnixNano(), ReservedUntil: now.Add(d).UnixNano()})
}

// Shutdown ends the run.
func (b *Backend) Shutdown(run string) error { return b.enter(run, v1alpha1.Shutdown, nil) }

// Ping counts.
func (b *Backend) Ping(string) time.Duration {
	b.Pings.Add(1)
	return time.Duration(b.Covers.Load())
}

// Disconnected counts the call.
func (b *Backend) Disconnected(string) { b.Disconnects.Add(1) }

// Silence keeps the count.
func (b *Backend) Silence(_ string, periods int, heard bool) {
	b.Heard.Store(heard)
	b.Silent.Store(int64(periods))
}

func (b *Backend) enter(run string, state v1alpha1.State, allocation *agentpb.Allocation) error {
	_, err := b.Edit(run, func(s *agentpb.Server) error {
		if s.Phase().Ended() {
			return status.Error(codes.FailedPrecondition, "the run has ended")
		}
		s.State, s.Allocation = string(state), allocation
		if state == v1alpha1.Ready {
			s.SdkReadyAt = time.Now().UnixNano()
		}
		if state == v1alpha1.Allocated {
			if s.Annotations == nil {
				s.Annotations = map[string]string{}
			}
			s.Allocations++
			s.Annotations[v1alpha1.AnnotationLastAllocated] = time.Now().UTC().Format(time.RFC3339Nano)
		}
		return nil
	})
	return err
}
