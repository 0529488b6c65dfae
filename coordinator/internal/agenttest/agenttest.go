// Package agenttest is a stand-in for an agent, for the coordinator's tests, which may not import the real one.
// It keeps the contract of Watch and of the calls about attempts and keys, over real gRPC and TLS on loopback, and can be made to fail.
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

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/mesh"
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
	servers  map[string]*agentpb.Server    // by run
	outcomes map[string]outcome            // by attempt
	claims   map[string]*agentpb.KeptClaim // by key
	keys     *agentpb.KeyState             // replaced, never changed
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

// New returns an agent with Ready servers named <name>-0 and up, for a test that calls its methods itself.
func New(name string, ready int) *Agent {
	a := &Agent{
		Name: name, changed: make(chan struct{}), keys: &agentpb.KeyState{Journal: FirstJournal},
		servers: map[string]*agentpb.Server{}, outcomes: map[string]outcome{}, claims: map[string]*agentpb.KeptClaim{},
	}
	for i := range ready {
		a.Put(Ready(name + "-" + strconv.Itoa(i)))
	}
	return a
}

// Start serves a New agent until the test ends.
func Start(t testing.TB, config *tls.Config, name string, ready int) *Agent {
	a := New(name, ready)
	a.tls, a.addr = config, netip.MustParseAddrPort("127.0.0.1:0")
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
	var reported *agentpb.KeyState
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
		changed, keys := a.changed, a.keys
		a.mu.Unlock()
		if reports++; keys != reported {
			reported = keys
			r.Node = &agentpb.NodeState{Name: a.Name, Keys: keys, Addresses: []*agentpb.Address{{Type: "ExternalIP", Address: "192.0.2.1"}}}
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

// Add starts a Ready server.
func (a *Agent) Add(name string) { a.Put(Ready(name)) }
