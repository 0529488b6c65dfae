package forward

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/agones/multiclusterv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/takeback"
	"berth.dev/berth/coordinator/internal/waiting"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var arena = types.NamespacedName{Namespace: "default", Name: "arena"}

// cluster has real agents, and two replicas. Other clusters reach the first over loopback.
type cluster struct {
	*testing.T
	name      string
	keys      *identity.Install
	agents    []*agenttest.Agent
	replicas  [2]*replica
	endpoint  string
	added     atomic.Int64
	set       atomic.Pointer[v1alpha1.GameServerSet]
	secrets   sync.Map // of identity.Files, by name
	takeBacks *takeback.Store

	// tries counts the calls of Forward. silent fails the summaries, and hook stands between a call and its answer.
	tries  atomic.Int64
	silent atomic.Bool
	hook   atomic.Pointer[hook]
	// stale, if set, takes the place of each summary.
	stale atomic.Pointer[peerpb.Summary]
}

// hook delivers a try by calling do, perhaps later or not at all. Its error replaces the answer.
type hook func(try *peerpb.Try, do func()) error

var errLost = status.Error(codes.Unavailable, "lost")

type replica struct {
	*Router
	view     *agents.View
	room     *waiting.Room
	board    *waiting.Board
	peers    *kubecache.Store[*v1alpha1.Peer]
	policies *kubecache.Store[*multiclusterv1.GameServerAllocationPolicy]
	// stopTakingBack ends the Router's Run.
	stopTakingBack func()
}

func newCluster(t *testing.T, name string, nodes int) *cluster {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{T: t, name: name, keys: keys}
	c.takeBacks = &takeback.Store{Client: fake.NewClientset().CoreV1().ConfigMaps("berth"), Log: slog.New(slog.DiscardHandler)}
	table := &idempotency.Table{Epoch: 1}
	for i := range nodes {
		agent := agenttest.Start(t, keys.Agent.AgentServer(), fmt.Sprint(name, "-node", i), 0)
		c.agents, table.Keepers = append(c.agents, agent), append(table.Keepers, idempotency.Keeper{Node: agent.Name, Journal: agent.Keys().GetJournal()})
	}
	for i := range c.replicas {
		c.replicas[i] = c.newReplica(table)
	}
	c.allow(100)
	front := frontend.New(c.replicas[0], keys.Coordinator.AllocatorServer(), nil)
	front.Host = c
	c.endpoint = serve(t, front)
	c.place(&v1alpha1.Peer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.PeerSpec{Region: name}})
	return c
}

func serve(t *testing.T, front *frontend.Frontend) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	agenttest.Go(t, func(ctx context.Context) error { return front.Serve(ctx, listener) })
	return listener.Addr().String()
}

func (c *cluster) newReplica(table *idempotency.Table) *replica {
	r := &replica{
		view: agents.New(agents.Config{TLS: c.keys.Coordinator.AgentClient()}), board: waiting.NewBoard(waiting.BoardConfig{}),
		peers: kubecache.NewStore[*v1alpha1.Peer](), policies: kubecache.NewStore[*multiclusterv1.GameServerAllocationPolicy](),
	}
	one := allocator.New(r.view, table, allocator.Config{})
	r.room = waiting.New(waiting.Config{Allocator: one, View: r.view, Board: r.board})
	r.view.OnServer(r.room.ServerChanged)
	r.view.OnNode(r.room.NodeChanged)
	host := &Host{
		Servers: r.room, Allocator: one, Tables: table, View: r.view, Install: func() string { return c.keys.Coordinator.Material().Label },
		Sets: func() []*v1alpha1.GameServerSet { return []*v1alpha1.GameServerSet{c.set.Load()} },
	}
	directory := peers.New(peers.Config{
		Peers: r.peers, Policies: r.policies, Log: slog.New(slog.DiscardHandler), Stock: host.Stock,
		Secret: func(_ context.Context, _, name string) (identity.Files, error) {
			if files, ok := c.secrets.Load(name); ok {
				return files.(identity.Files), nil
			}
			return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, name)
		},
	})
	synced := make(chan struct{})
	close(synced)
	r.Router = New(Config{Host: host, Directory: directory, Synced: synced, TakeBacks: c.takeBacks})
	r.timing = timing{look: 20 * time.Millisecond, again: 20 * time.Millisecond, settle: time.Minute}
	for _, run := range []func(context.Context) error{r.view.Run, one.Run, r.room.Run, directory.Run} {
		agenttest.Go(c, run)
	}
	r.stopTakingBack = agenttest.Go(c, r.Run)
	for _, agent := range c.agents {
		r.view.SetNode(agent.Name, true)
		r.view.SetMember(agent.Member())
		agenttest.Eventually(c, "the agent is live", func() bool { n, _ := r.view.Node(agent.Name); return n.Live })
	}
	return r
}

// impatient makes the cluster give up soon on a peer that does not say what became of a try.
func (c *cluster) impatient() {
	for _, r := range c.replicas {
		r.timing.settle = 100 * time.Millisecond
	}
}

// allow sets the maximum of the set that agenttest.Spec describes.
func (c *cluster) allow(servers int32) {
	set := &v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: arena.Namespace, Name: arena.Name}}
	set.Spec.Autoscaling = &v1alpha1.Autoscaling{MaxReplicas: servers}
	c.set.Store(set)
	for _, r := range c.replicas {
		r.room.SetChanged(arena, func(types.NamespacedName) *v1alpha1.GameServerSet { return set })
	}
}

var versions atomic.Int64

func stamp(o metav1.Object, namespace string) {
	o.SetNamespace(namespace)
	o.SetUID(types.UID(o.GetName()))
	o.SetResourceVersion(strconv.FormatInt(versions.Add(1), 10))
}

func (c *cluster) place(peer *v1alpha1.Peer) {
	peer.Spec.Namespaces = append(peer.Spec.Namespaces, arena.Namespace)
	stamp(peer, "berth")
	for _, r := range c.replicas {
		r.peers.OnAdd(peer, false)
	}
}

func (c *cluster) addPolicy(name string, spec multiclusterv1.Spec) {
	policy := &multiclusterv1.GameServerAllocationPolicy{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}, Spec: spec}
	stamp(policy, arena.Namespace)
	for _, r := range c.replicas {
		r.policies.OnAdd(policy, false)
	}
}

// trust gives the cluster a Secret for another's allocator, under that one's name.
func (c *cluster) trust(other *cluster, namespaces ...string) {
	files, err := other.keys.State.IssueClient(c.name, namespaces, time.Now(), time.Hour)
	if err != nil {
		c.Fatal(err)
	}
	c.secrets.Store(other.name, files)
}

// join shares arena's namespace, and any more.
func (c *cluster) join(other *cluster, more ...string) {
	c.trust(other, append(more, arena.Namespace)...)
	c.place(&v1alpha1.Peer{
		ObjectMeta: metav1.ObjectMeta{Name: other.name},
		Spec:       v1alpha1.PeerSpec{Region: other.name, Namespaces: more, Endpoints: []string{other.endpoint}, SecretName: other.name},
	})
	c.hears(other, func(h peers.Heard) bool { return h.Answers })
}

func (c *cluster) hears(other *cluster, ok func(peers.Heard) bool) {
	c.Helper()
	for _, r := range c.replicas {
		agenttest.Eventually(c, c.name+" has the news of "+other.name, func() bool {
			found, _ := r.cfg.Directory.Find(arena.Namespace, "peer/"+other.name)
			return ok(found.Heard(time.Now()))
		})
	}
}

// seesFree waits for a peer's summary.
func (c *cluster) seesFree(other *cluster, free uint32) {
	c.Helper()
	c.hears(other, func(h peers.Heard) bool {
		return h.Answers && h.Summary.GetNamespaces()[arena.Namespace].GetFree() == free
	})
}

// start makes servers Ready, named after the cluster and numbered from 1.
func (c *cluster) start(n int) {
	for range n {
		number := int(c.added.Add(1))
		agent := c.agents[number%len(c.agents)]
		spec := agenttest.Spec(fmt.Sprint(c.name, number))
		agent.Add(spec)
		for _, r := range c.replicas {
			agenttest.Eventually(c, "the server is known", func() bool {
				s, _, _ := r.view.Server(agent.Name, spec.GetRun())
				return s.Phase() == v1alpha1.Ready || s.Phase() == v1alpha1.Allocated || s.Phase().Ended()
			})
		}
	}
}

func (c *cluster) allocated() (all []*agentpb.Server) {
	for _, agent := range c.agents {
		all = append(all, agent.In(v1alpha1.Allocated)...)
	}
	return all
}

func (c *cluster) hasAllocated(n int) {
	c.Helper()
	agenttest.Eventually(c, fmt.Sprint(c.name, " has ", n, " allocated"), func() bool { return len(c.allocated()) == n })
}

// demand counts the callers that the cluster would start servers for.
func (c *cluster) demand() (callers int) {
	for _, r := range c.replicas {
		all := r.board.Callers(arena)
		callers += all.Waiting.Callers + all.Refused.Callers
	}
	return callers
}

func (c *cluster) setHook(h hook) {
	if c.hook.Store(nil); h != nil {
		c.hook.Store(&h)
	}
}

func (c *cluster) Summarize(namespaces []string) (*peerpb.Summary, error) {
	if c.silent.Load() {
		return nil, errLost
	}
	if stale := c.stale.Load(); stale != nil {
		return stale, nil
	}
	return c.replicas[0].cfg.Host.Summarize(namespaces)
}

// Try spreads the calls over the replicas, as a Service spreads connections.
func (c *cluster) Try(ctx context.Context, req *allocator.Request, in *peerpb.Try, terms waiting.Terms) (*allocator.Result, *peerpb.Outcome, error) {
	host, h := c.replicas[c.tries.Add(1)%2].cfg.Host, c.hook.Load()
	if h == nil {
		return host.Try(ctx, req, in, terms)
	}
	type answer struct {
		result *allocator.Result
		closed *peerpb.Outcome
		err    error
	}
	answers := make(chan answer, 1)
	if err := (*h)(in, func() {
		result, closed, err := host.Try(c.Context(), req, in, waiting.Terms{Wait: new(time.Duration)})
		answers <- answer{result, closed, err}
	}); err != nil {
		return nil, nil, err
	}
	a := <-answers
	return a.result, a.closed, a.err
}

// nearest is a request from one player, who is 10 ms further from each region than from the one before.
func nearest(regions ...string) *allocation.AllocationRequest {
	player := &allocation.Latency_Player{Ms: map[string]float64{}}
	for i, region := range regions {
		player.Ms[region] = float64(10 * (i + 1))
	}
	return &allocation.AllocationRequest{Latency: &allocation.Latency{Players: []*allocation.Latency_Player{player}}}
}

func anywhere() *allocation.AllocationRequest {
	return &allocation.AllocationRequest{MultiClusterSetting: &allocation.MultiClusterSetting{Enabled: true}}
}

type reply struct {
	*allocation.AllocationResponse
	err error
}

// String is the server's name, or else the refusal's reason, or else the error's code.
func (r reply) String() string {
	if refusal, ok := errors.AsType[*allocator.Refusal](r.err); ok {
		return string(refusal.Reason)
	} else if r.err != nil {
		return status.Code(r.err).String()
	}
	return r.GetGameServerName()
}

func (r reply) note(key string) string { return r.GetMetadata().GetAnnotations()[key] }

func (r *replica) ask(ctx context.Context, in *allocation.AllocationRequest, key string, terms waiting.Terms) reply {
	var keys []string
	if key != "" {
		keys = []string{key}
	}
	req, _, err := frontend.Convert(in, keys, nil)
	if err != nil {
		return reply{err: err}
	}
	if req.Reach != nil {
		req.Reach.Admit = func(string) error { return status.Error(codes.PermissionDenied, "another team's") }
	}
	result, err := r.Allocate(ctx, req, terms)
	if err != nil {
		return reply{err: err}
	}
	return reply{AllocationResponse: frontend.Response(result)}
}

// gets asks through the replica with that number, and requires an outcome.
func (c *cluster) gets(through int, in *allocation.AllocationRequest, key, want string) reply {
	c.Helper()
	got := c.replicas[through].ask(c.Context(), in, key, waiting.Terms{})
	if got.String() != want {
		c.Fatalf("got %s (%v), want %s", got, got.err, want)
	}
	return got
}

// waits starts a caller, and returns once it has begun to wait.
func (c *cluster) waits(ctx context.Context, in *allocation.AllocationRequest, key string, stop <-chan struct{}) <-chan reply {
	c.Helper()
	answer, began := make(chan reply, 1), make(chan struct{})
	var asking sync.WaitGroup
	asking.Go(func() {
		answer <- c.replicas[0].ask(ctx, in, key, waiting.Terms{Wait: new(time.Minute), Stop: stop, Began: func() { close(began) }})
	})
	c.Cleanup(asking.Wait)
	select {
	case <-began:
	case <-time.After(time.Minute):
		c.Fatal("the caller did not wait, and got ", <-answer)
	}
	return answer
}

// asAgones serves a cluster's servers with only Agones's service. failure, if set, replaces each answer.
func (c *cluster) asAgones(failure *atomic.Pointer[error]) {
	c.endpoint = serve(c.T, frontend.New(plain{c, failure}, c.serverTLS(), nil))
}

func (c *cluster) serverTLS() *tls.Config { return c.keys.Coordinator.AllocatorServer() }

type plain struct {
	*cluster
	failure *atomic.Pointer[error]
}

func (p plain) Allocate(ctx context.Context, req *allocator.Request, terms waiting.Terms) (*allocator.Result, error) {
	if p.tries.Add(1); req.Reach != nil || req.Key != "" {
		p.Error("Agones was sent a key, or a request that it would forward")
	}
	result, err := p.replicas[0].room.Allocate(ctx, req, terms)
	if failure := p.failure.Load(); failure != nil {
		return nil, *failure
	}
	return result, err
}

func withAndWithoutKeys(t *testing.T, test func(t *testing.T, key func() string)) {
	t.Parallel()
	t.Run("with keys", func(t *testing.T) {
		t.Parallel()
		test(t, func() string { return fmt.Sprint("key-", versions.Add(1)) })
	})
	t.Run("without", func(t *testing.T) {
		t.Parallel()
		test(t, func() string { return "" })
	})
}
