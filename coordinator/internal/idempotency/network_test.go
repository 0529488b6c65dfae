package idempotency

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/agents"
)

// network joins coordinators to agents in memory, and loses, delays and duplicates what they send.
type network struct {
	agents   map[string]*agenttest.Agent
	inFlight sync.WaitGroup

	mu      sync.Mutex
	random  *rand.Rand
	faulty  bool
	joined  map[string]bool
	old     map[string]bool         // agents that cannot be keepers yet
	cut     map[[2]string]time.Time // since when, by coordinator and node
	full    map[string]bool         // agents that cannot write their journals
	deleted map[string]time.Time
	// unseen is a node that the replicas have not heard of since they listed the Nodes.
	unseen string
	listed time.Time
	// committed lists the servers that agents have allocated for each key, whether or not anybody heard of it.
	committed map[string][]string
	// keeps counts the calls of Keep, by node.
	keeps map[string]int
}

func newNetwork(t *testing.T, seed uint64, ready int, nodes ...string) *network {
	n := &network{
		agents: map[string]*agenttest.Agent{}, random: rand.New(rand.NewPCG(seed, 0)),
		joined: map[string]bool{}, old: map[string]bool{}, cut: map[[2]string]time.Time{},
		full: map[string]bool{}, deleted: map[string]time.Time{}, committed: map[string][]string{}, keeps: map[string]int{},
	}
	for _, name := range nodes {
		n.agents[name], n.joined[name] = agenttest.New(t, name, ready), true
	}
	return n
}

func (n *network) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *network) roll(sides int) (got int) {
	n.locked(func() { got = n.random.IntN(sides) })
	return got
}

func (n *network) upTo(limit time.Duration) time.Duration { return time.Duration(n.roll(int(limit))) }

// hop lets one message travel, and reports whether it arrives.
func (n *network) hop(from, to string) bool {
	var faulty, cut bool
	n.locked(func() { _, cut = n.cut[[2]string{from, to}]; faulty = n.faulty })
	time.Sleep(n.upTo(2 * time.Millisecond))
	if faulty && n.roll(12) == 0 {
		time.Sleep(n.upTo(3 * time.Second))
	}
	return !cut && (!faulty || n.roll(16) != 0)
}

func call[Q proto.Message, A any](ctx context.Context, l link, req Q, serve func(agentpb.AgentServer, context.Context, Q) (A, error)) (A, error) {
	type answer struct {
		reply A
		err   error
	}
	answers, copies := make(chan answer, 2), 1+l.roll(8)/7
	req = proto.CloneOf(req)
	for range copies {
		l.inFlight.Go(func() {
			if !l.hop(l.name, l.node) {
				return
			}
			if reply, err := serve(l.agents[l.node].Service(), context.Background(), req); l.hop(l.name, l.node) {
				answers <- answer{reply, err}
			}
		})
	}
	select {
	case a := <-answers:
		return a.reply, a.err
	case <-ctx.Done():
		var none A
		return none, status.Error(codes.DeadlineExceeded, "timed out")
	}
}

// link is a client of one agent.
type link struct {
	agentpb.AgentClient
	replica
	node string
}

func (l link) Allocate(ctx context.Context, req *agentpb.AllocateRequest, _ ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	return l.commit(ctx, req, agentpb.AgentServer.Allocate)
}

func (l link) KeepAndAllocate(ctx context.Context, req *agentpb.AllocateRequest, _ ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	return l.commit(ctx, req, agentpb.AgentServer.KeepAndAllocate)
}

func (l link) commit(ctx context.Context, req *agentpb.AllocateRequest,
	serve func(agentpb.AgentServer, context.Context, *agentpb.AllocateRequest) (*agentpb.ServerResponse, error),
) (*agentpb.ServerResponse, error) {
	return call(ctx, l, req, func(agent agentpb.AgentServer, ctx context.Context, req *agentpb.AllocateRequest) (*agentpb.ServerResponse, error) {
		reply, err := serve(agent, ctx, req)
		if key := req.GetClaim().GetKey(); reply.GetServer() != nil && !reply.GetRepeat() {
			l.locked(func() { l.committed[key] = append(l.committed[key], reply.GetServer().GetSpec().GetName()) })
		}
		return reply, err
	})
}

func (l link) Settle(ctx context.Context, req *agentpb.SettleRequest, _ ...grpc.CallOption) (*agentpb.ServerResponse, error) {
	return call(ctx, l, req, agentpb.AgentServer.Settle)
}

func (l link) Keep(ctx context.Context, req *agentpb.KeepRequest, _ ...grpc.CallOption) (*agentpb.KeptClaim, error) {
	l.locked(func() { l.keeps[l.node]++ })
	return call(ctx, l, req, agentpb.AgentServer.Keep)
}

func (l link) Arbitrate(ctx context.Context, req *agentpb.Claim, _ ...grpc.CallOption) (*agentpb.Claim, error) {
	return call(ctx, l, req, agentpb.AgentServer.Arbitrate)
}

func (l link) TakeOver(ctx context.Context, req *agentpb.TakeOverRequest, _ ...grpc.CallOption) (*agentpb.TakeOverResponse, error) {
	return call(ctx, l, req, agentpb.AgentServer.TakeOver)
}

func (l link) Votes(ctx context.Context, req *agentpb.VotesRequest, _ ...grpc.CallOption) (*agentpb.VotesResponse, error) {
	return call(ctx, l, req, agentpb.AgentServer.Votes)
}

func (l link) CatchUp(ctx context.Context, req *agentpb.TakeOverRequest, _ ...grpc.CallOption) (*agentpb.TakeOverResponse, error) {
	return call(ctx, l, req, agentpb.AgentServer.CatchUp)
}

func (l link) HandOver(ctx context.Context, req *agentpb.HandOverRequest, _ ...grpc.CallOption) (grpc.ServerStreamingClient[agentpb.KeptClaims], error) {
	return call(ctx, l, req, func(agent agentpb.AgentServer, _ context.Context, req *agentpb.HandOverRequest) (*batches, error) {
		all := &batches{}
		return all, agent.HandOver(req, sender{batches: all})
	})
}

// batches is a stream that has arrived whole.
type batches struct {
	grpc.ClientStream
	left []*agentpb.KeptClaims
}

func (b *batches) Recv() (*agentpb.KeptClaims, error) {
	if len(b.left) == 0 {
		return nil, io.EOF
	}
	first := b.left[0]
	b.left = b.left[1:]
	return first, nil
}

type sender struct {
	grpc.ServerStream
	batches *batches
}

func (s sender) Send(batch *agentpb.KeptClaims) error {
	s.batches.left = append(s.batches.left, batch)
	return nil
}

// replica is one coordinator's View. Like the real one, it takes three seconds to notice silence.
type replica struct {
	*network
	name string
}

func (r replica) Node(name string) (node agents.Node, ok bool) {
	r.locked(func() {
		if ok = r.joined[name]; !ok {
			return
		}
		since, cut := r.cut[[2]string{r.name, name}]
		node = agents.Node{Name: name, Live: !cut || time.Since(since) < 3*time.Second, Heard: time.Now(), State: &agentpb.NodeState{}}
		if r.full[name] {
			node.State.Warnings = []*agentpb.Warning{{Code: string(reasons.JournalUnwritable)}}
		}
		if !r.old[name] {
			node.State.Keys = r.agents[name].Keys()
		}
	})
	return node, ok
}

func (r replica) Nodes() (all []agents.Node) {
	for name := range r.agents {
		if node, ok := r.Node(name); ok {
			all = append(all, node)
		}
	}
	return all
}

func (r replica) Deletions() (all map[string]time.Time) {
	r.locked(func() { all = maps.Clone(r.deleted) })
	return all
}

func (r replica) Gone(node string) bool {
	at, deleted := r.Deletions()[node]
	return deleted && time.Since(at) > agents.GoneAfter
}

func (r replica) GoneUnseen(node string, existed time.Time) (gone bool) {
	r.locked(func() { gone = node == r.unseen && existed.Before(r.listed) })
	return gone
}

func (n *network) deleteNode(name string) {
	n.locked(func() { n.joined[name], n.deleted[name] = false, time.Now() })
}

func (r replica) Client(node string) (agentpb.AgentClient, error) {
	return link{replica: r, node: node}, nil
}

func (r replica) ServersOn(node string) []*agentpb.Server {
	return r.agents[node].Servers()
}

func (r replica) Server(node, run string) (*agentpb.Server, agents.Node, bool) {
	for _, s := range r.ServersOn(node) {
		if s.GetSpec().GetRun() == run {
			return s, agents.Node{}, true
		}
	}
	return nil, agents.Node{}, false
}

func (r replica) Claimed(string) (*agentpb.Server, agents.Node, bool) {
	return nil, agents.Node{}, false
}
