package daemon

import (
	"bufio"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
)

func TestAStoppingAgentTellsGamesOfItsLastAllocation(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	keys, err := identity.Generate()
	must(t, err)
	cfg, run := nodeWithALobby(t, keys)
	running, stop := context.WithCancel(ctx)
	wait := agenttest.Go(t, func(context.Context) error { return Run(running, cfg) })
	defer stop()
	address := func(port int) string { return netip.AddrPortFrom(cfg.IP, uint16(port)).String() }
	socket := filepath.Join(cfg.StateDir, agentpb.FolderSDK, run, sdk.SocketName)
	agenttest.Eventually(t, "the game has its socket", func() bool { return accepts("unix", socket) })

	// The call is under way, but its request is held back. The later call's reply shows that the agent has seen it begin.
	conn, err := grpc.NewClient(address(cfg.RPCPort), grpc.WithTransportCredentials(credentials.NewTLS(keys.Coordinator.AgentClient())), grpc.WithNoProxy())
	must(t, err)
	defer conn.Close()
	call, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, agentpb.Agent_Allocate_FullMethodName, grpc.WaitForReady(true))
	must(t, err)
	_, err = agentpb.NewAgentClient(conn).Inspect(ctx, &agentpb.InspectRequest{})
	must(t, err)

	stop()
	agenttest.Eventually(t, "the agent takes no new calls", func() bool { return !accepts("tcp", address(cfg.RPCPort)) })
	time.Sleep(200 * time.Millisecond) // Whatever stops too early does so in this time. The call has 2 s.
	watches := map[string]*bufio.Reader{
		"socket":       watch(ctx, t, "unix", socket, run),
		"metrics port": watch(ctx, t, "tcp", address(cfg.MetricsPort), run),
	}
	must(t, call.SendMsg(&agentpb.AllocateRequest{
		Attempt: "last", Namespace: "default", Selector: &agentpb.Selector{Allocated: true}, Annotations: map[string]string{"seat": "the-last-seat"},
	}))
	must(t, call.CloseSend())
	var reply agentpb.ServerResponse
	if err := call.RecvMsg(&reply); err != nil || reply.GetRefusal() != nil {
		t.Fatalf("the allocation got %v, %v", &reply, err)
	}
	wait()
	for route, lines := range watches {
		if got, err := lines.ReadString('\n'); !strings.Contains(got, "the-last-seat") {
			t.Errorf("the watch through the %s got %q, %v", route, got, err)
		}
	}
	if accepts("unix", socket) {
		t.Error("the game's socket outlived the agent")
	}
}

// nodeWithALobby leaves a journal from which an agent allocates, though its API server never answers.
func nodeWithALobby(t *testing.T, keys *identity.Install) (cfg Config, run string) {
	// A socket's path must be short, and t.TempDir's is not.
	dir, err := os.MkdirTemp("", "agent")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	node := fakenode.New("node", netip.MustParseAddr("127.0.0.1"), dir, 10, slog.New(slog.DiscardHandler))
	book, contents, err := journal.Open(node.JournalPath(), time.Now())
	must(t, err)
	earlier := node.CoreConfig()
	earlier.Registerer, earlier.Changed = prometheus.NewRegistry(), func(string, *agentpb.Server, *corev1.Pod) {}
	earlier.Contact = func(string) health.Contact { return health.Contact{} }
	c := core.New(earlier)
	_, err = c.Restore(book, contents)
	must(t, err)
	c.SetNode(node.Object())
	c.AskKubelet(t.Context())
	c.PodsSynced(func() []*corev1.Pod { return nil })
	spec := agenttest.Spec("arena-0")
	spec.Sdk, spec.Health = true, &agentpb.Health{Disabled: true}
	leased := c.Lease([]*agentpb.LeaseRequest_Item{{Spec: spec, Directives: &agentpb.Directives{}}}).GetResults()[0]
	pod := node.RunPod(leased.GetServer().GetSpec())
	c.AskKubelet(t.Context())
	c.SetPod(pod)
	must(t, core.Games{Core: c}.Ready(spec.GetRun()))
	must(t, core.Games{Core: c}.Allocate(spec.GetRun()))
	must(t, book.Close())

	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(api.Close)
	cfg = Config{Core: node.CoreConfig(), IP: node.IP, KeysDir: t.TempDir(), StateDir: dir, Kubernetes: &rest.Config{Host: api.URL}}
	must(t, keys.State.AgentFiles().WriteDir(cfg.KeysDir))
	for _, port := range []*int{&cfg.GossipPort, &cfg.RPCPort, &cfg.MetricsPort, &cfg.DebugPort} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close()
		*port = l.Addr().(*net.TCPAddr).Port
	}
	return cfg, spec.GetRun()
}

// watch opens a game's watch as a relay does, and reads its first message.
func watch(ctx context.Context, t *testing.T, network, address, run string) *bufio.Reader {
	t.Helper()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/watch/gameserver", nil)
	must(t, err)
	req.Header.Set("Berth-Run", run)
	req.Header.Set("Berth-Watch", "new")
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial(network, address) }}
	resp, err := transport.RoundTrip(req) //nolint:bodyclose // Cleanup closes it.
	if err != nil {
		t.Fatalf("a game cannot watch while an allocation is under way: %v", err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	lines := bufio.NewReader(resp.Body)
	if first, err := lines.ReadString('\n'); !strings.Contains(first, `"Allocated"`) {
		t.Fatalf("the watch at %s began with %q, %v", address, first, err)
	}
	return lines
}

func accepts(network, address string) bool {
	conn, err := net.Dial(network, address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
