// Package agenttest is a stand-in for an agent, for the coordinator's tests, which may not import the real one.
// It keeps the contract of Watch, Allocate, Abandon and Arbitrate over real gRPC and TLS on loopback, and can be made to fail.
package agenttest

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/match"
	"berth.dev/berth/api/mesh"
	"berth.dev/berth/api/v1alpha1"
)

// Hook runs around each unary call, which it carries out by calling do. Its error replaces the reply.
type Hook func(ctx context.Context, req any, do func()) error

// Agent is one node.
type Agent struct {
	agentpb.UnimplementedAgentServer
	Name string
	// Mute stops reports without ending the streams.
	Mute atomic.Bool

	tls    *tls.Config
	addr   netip.AddrPort
	server *grpc.Server
	hook   atomic.Pointer[Hook]

	mu       sync.Mutex
	version  uint64
	frozen   bool
	changed  chan struct{}
	servers  map[string]*agentpb.Server // by run
	outcomes map[string]*agentpb.Server // by attempt; nil if refused or barred
	claims   map[string]*agentpb.Claim  // by key
}

// Ready returns a Ready server of the set "arena" in the namespace "default", whose run is its name.
func Ready(name string) *agentpb.Server {
	return &agentpb.Server{
		Spec: &agentpb.RunSpec{
			Run: name, Name: name, Namespace: "default", Set: "arena",
			Ports: []*agentpb.Port{{Name: "game", Udp: true, Count: 1, HostPort: 7000}},
		},
		State: string(v1alpha1.Ready), Address: "192.0.2.1",
		Counters: map[string]*agentpb.Counter{"rooms": {Capacity: 4}},
		Lists:    map[string]*agentpb.List{"players": {Capacity: 4}},
	}
}

// Start serves an agent with Ready servers named <name>-0 and up, until the test ends.
func Start(t testing.TB, config *tls.Config, name string, ready int) *Agent {
	a := &Agent{
		Name: name, tls: config, addr: netip.MustParseAddrPort("127.0.0.1:0"), changed: make(chan struct{}),
		servers: map[string]*agentpb.Server{}, outcomes: map[string]*agentpb.Server{}, claims: map[string]*agentpb.Claim{},
	}
	for i := range ready {
		a.Put(Ready(name + "-" + strconv.Itoa(i)))
	}
	a.Listen(t)
	t.Cleanup(a.Stop)
	return a
}

// Listen serves again after Stop, at the same address.
func (a *Agent) Listen(t testing.TB) {
	l, err := net.Listen("tcp", a.addr.String())
	if err != nil {
		t.Fatal(err)
	}
	a.addr = netip.MustParseAddrPort(l.Addr().String())
	a.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(a.tls)), grpc.UnaryInterceptor(a.intercept))
	agentpb.RegisterAgentServer(a.server, a)
	go a.server.Serve(l) //nolint:errcheck // it ends with Stop
}

// Stop drops every connection.
func (a *Agent) Stop() { a.server.Stop() }

// SetHook replaces the hook. nil removes it.
func (a *Agent) SetHook(h Hook) { a.hook.Store(&h) }

func (a *Agent) intercept(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	h := a.hook.Load()
	if h == nil || *h == nil {
		return handler(ctx, req)
	}
	if failure := (*h)(ctx, req, func() { reply, err = handler(ctx, req) }); failure != nil {
		return nil, failure
	}
	return reply, err
}

// Member is what gossip would say of the agent.
func (a *Agent) Member() mesh.Member {
	return mesh.Member{Name: a.Name, Role: mesh.RoleAgent, Addr: a.addr, RPCPort: a.addr.Port(), Alive: true}
}

// Put gives s the next version, and keeps it.
func (a *Agent) Put(s *agentpb.Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.put(s)
}

func (a *Agent) put(s *agentpb.Server) {
	a.version++
	s.Version, a.servers[s.GetSpec().GetRun()] = a.version, s
	close(a.changed)
	a.changed = make(chan struct{})
}

// Freeze makes open streams send only empty reports, as if they lagged without end.
func (a *Agent) Freeze() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.frozen = true
}

// Remove forgets a run.
func (a *Agent) Remove(run string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.servers, run)
}

// In returns the servers that are in a state.
func (a *Agent) In(state v1alpha1.State) []*agentpb.Server {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(a.servers)), func(s *agentpb.Server) bool { return s.Phase() != state })
}

// Watch sends the servers and the mark of being synced apart, and then changes, at most every 5 ms.
func (a *Agent) Watch(_ *agentpb.WatchRequest, stream agentpb.Agent_WatchServer) error {
	sent := map[string]uint64{}
	for reports := 0; stream.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
		if a.Mute.Load() {
			continue
		}
		a.mu.Lock()
		r := &agentpb.Report{Version: a.version, Synced: reports > 0, Counts: &agentpb.Counts{Seq: a.version + 1, Servers: uint32(len(a.servers))}}
		for run, s := range a.servers {
			if sent[run] != s.GetVersion() {
				sent[run], r.Servers = s.GetVersion(), append(r.Servers, s)
			}
		}
		for run := range sent {
			if a.servers[run] == nil {
				delete(sent, run)
				r.Removed = append(r.Removed, run)
			}
		}
		if a.frozen && reports > 1 {
			r = &agentpb.Report{}
		}
		changed := a.changed
		a.mu.Unlock()
		if reports++; reports == 1 {
			r.Node = &agentpb.NodeState{Name: a.Name, Addresses: []*agentpb.Address{{Type: "ExternalIP", Address: "192.0.2.1"}}}
		}
		if err := stream.Send(r); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

// Allocate commits the pick, or else the best other match, and repeats the outcome of an attempt that it knows.
func (a *Agent) Allocate(_ context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, known := a.outcomes[req.GetAttempt()]
	if !known {
		if s = a.choose(req); s != nil {
			s = proto.CloneOf(s)
			match.Apply(s, req)
			if s.Allocation == nil {
				s.State = string(v1alpha1.Allocated)
				s.Allocation = &agentpb.Allocation{Id: req.GetAttempt(), At: time.Now().UnixNano(), Claim: req.GetClaim()}
			} else {
				s.Allocation.Share(req, time.Now())
			}
			a.put(s)
		}
		a.outcomes[req.GetAttempt()] = s
	}
	if s == nil {
		return &agentpb.ServerResponse{Refusal: &agentpb.Refusal{Reason: "NoMatch"}}, nil
	}
	return &agentpb.ServerResponse{Server: s}, nil
}

func (a *Agent) choose(req *agentpb.AllocateRequest) (best *agentpb.Server) {
	if s := a.servers[req.GetRun()]; match.Matches(s, req.GetSelector()) {
		return s
	}
	for _, s := range a.servers {
		if s.GetSpec().GetNamespace() == req.GetNamespace() && match.Matches(s, req.GetSelector()) &&
			(best == nil || match.Compare(s, best, req.GetPriorities()) < 0) {
			best = s
		}
	}
	return best
}

// Abandon shuts down the attempt's server unless it is shared, and bars the attempt.
func (a *Agent) Abandon(_ context.Context, req *agentpb.AbandonRequest) (*agentpb.ServerResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.servers[a.outcomes[req.GetAttempt()].GetSpec().GetRun()]
	a.outcomes[req.GetAttempt()] = nil
	if s.GetAllocation() == nil || s.GetAllocation().GetShared() {
		return &agentpb.ServerResponse{}, nil
	}
	s = proto.CloneOf(s)
	s.State, s.Allocation = string(v1alpha1.Shutdown), nil
	a.put(s)
	return &agentpb.ServerResponse{Server: s}, nil
}

// Arbitrate keeps the claim with the highest try, and of those the first.
func (a *Agent) Arbitrate(_ context.Context, c *agentpb.Claim) (*agentpb.Claim, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.GetTry() > a.claims[c.GetKey()].GetTry() {
		a.claims[c.GetKey()] = c
	}
	if kept := a.claims[c.GetKey()]; kept != nil {
		return kept, nil
	}
	return &agentpb.Claim{}, nil
}
