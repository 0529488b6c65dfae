package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"berth.dev/berth/agent/internal/sdk/sdktest"
	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type node struct {
	*Server
	t       testing.TB
	records *sdktest.Backend
}

func newNode(t testing.TB, runs ...string) *node {
	// A socket's path must be short, and t.TempDir's is not.
	dir, err := os.MkdirTemp("", "sdk")
	must(t, err)
	var records []*agentpb.Server
	for _, run := range runs {
		records = append(records, sdktest.Record(run))
	}
	n := &node{t: t, records: sdktest.New(records...)}
	n.Server = New(dir, n.records, slog.New(slog.DiscardHandler))
	n.records.OnChange(func(s *agentpb.Server) { n.Record(s); n.Notify(s.GetSpec().GetRun()) })
	t.Cleanup(func() { n.Close(); os.RemoveAll(dir) })
	for _, run := range runs {
		must(t, n.Open(run))
	}
	return n
}

func (n *node) socket(run string) string { return filepath.Join(n.dir, run, SocketName) }

func (n *node) client(run string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", n.socket(run)) },
	}}
}

func (n *node) grpc(run string) *grpc.ClientConn {
	conn, err := grpc.NewClient("unix://"+n.socket(run), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	return conn
}

// rest takes "VERB path body", and returns the status and the body, or the error's text.
func (n *node) rest(run, request string) string {
	parts := strings.SplitN(request+" ", " ", 3)
	req, err := http.NewRequest(parts[0], "http://sdk"+parts[1], strings.NewReader(parts[2]))
	must(n.t, err)
	resp, err := n.client(run).Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	must(n.t, err)
	return resp.Status[:4] + string(data)
}

func (n *node) edit(run string, change func(*agentpb.Server)) {
	_, err := n.records.Edit(run, func(s *agentpb.Server) error { change(s); return nil })
	must(n.t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASocketSpeaksForItsOwnRunOnly(t *testing.T) {
	n := newNode(t, "a", "b")
	n.rest("a", `POST /shutdown {"name":"arena-b"}`)
	for run, want := range map[string]v1alpha1.State{"a": v1alpha1.Shutdown, "b": v1alpha1.Starting} {
		if s, _ := n.records.Get(run); s.Phase() != want {
			t.Errorf("%s is %s, want %s", run, s.Phase(), want)
		}
	}
}

func TestFolders(t *testing.T) {
	n := newNode(t, "a", "b")
	mounted, err := os.OpenRoot(filepath.Join(n.dir, "a"))
	must(t, err)
	defer mounted.Close()
	must(t, n.Open("a"))
	n.Close()
	if err := n.Open("a"); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Open after Close: %v", err)
	}
	must(t, mounted.Chmod(".", 0o700))

	n.Server = New(n.dir, n.records, n.log)
	must(t, n.Open("a"))
	n.Prune(func(run string) bool { return run == "a" })
	for _, bad := range []string{"", ".", "..", "a/b", "/a"} {
		if n.Drop(bad); n.Open(bad) == nil {
			t.Errorf("opened run %q", bad)
		}
	}
	for name, want := range map[string]os.FileMode{".": 0o755, SocketName: 0o666} {
		if info, err := mounted.Stat(name); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s in the folder that was mounted first: %v, %v", name, info, err)
		}
	}
	if got := n.rest("a", "POST /ready"); got != "200 {}" {
		t.Error(got)
	}
	n.Drop("a")
	if left, err := os.ReadDir(n.dir); err != nil || len(left) > 0 {
		t.Errorf("left: %v, %v", left, err)
	}
}

func TestAWatchSendsWhatTheGameCanSee(t *testing.T) {
	n := newNode(t, "a")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := sdkpb.NewSDKClient(n.grpc("a")).WatchGameServer(ctx, &sdkpb.Empty{})
	must(t, err)
	socket, _, err := websocket.Dial(ctx, "ws://sdk/watch/gameserver", &websocket.DialOptions{HTTPClient: n.client("a")}) //nolint:bodyclose // The library does.
	must(t, err)
	defer func() { _ = socket.CloseNow() }()
	next := func(want string) *sdkpb.GameServer {
		t.Helper()
		if _, text, err := socket.Read(ctx); err != nil || !strings.Contains(string(text), want) {
			t.Fatalf("got %s, %v; want %s", text, err, want)
		}
		view, err := stream.Recv()
		must(t, err)
		return view
	}
	next(`{"result":{"object_meta":{"name":"arena-a"`)
	for i := range 20 {
		n.edit("a", func(s *agentpb.Server) { s.Message = fmt.Sprint(i) })
		runtime.Gosched()
	}
	n.edit("a", func(s *agentpb.Server) { s.WindDown = &agentpb.WindDown{Reason: "Drain", Deadline: 1e18} })
	if got := next(`"berth.dev/wind-down":"Drain"`).GetObjectMeta().GetAnnotations(); got[v1alpha1.AnnotationWindDownDeadline] != "2001-09-09T01:46:40Z" {
		t.Errorf("annotations: %v", got)
	}
	n.edit("a", func(s *agentpb.Server) { s.Pod = &agentpb.Pod{Terminating: true} })
	if next("arena-a").GetObjectMeta().GetDeletionTimestamp() == 0 {
		t.Error("a terminating pod has no deletion timestamp")
	}
	n.Drop("a")
	if _, err := stream.Recv(); err == nil {
		t.Error("the watch outlived its run")
	}
}

func TestHealthStream(t *testing.T) {
	n := newNode(t, "a")
	health, err := sdkpb.NewSDKClient(n.grpc("a")).Health(t.Context())
	must(t, err)
	for range 3 {
		must(t, health.Send(&sdkpb.Empty{}))
	}
	if _, err := health.CloseAndRecv(); err != nil || n.records.Pings.Load() != 3 {
		t.Errorf("%d pings, %v", n.records.Pings.Load(), err)
	}
}

func TestOneRunsLimitsSpareTheOthers(t *testing.T) {
	n := newNode(t, "streams", "connections", "other")
	client := sdkpb.NewSDKClient(n.grpc("streams"))
	for range maxCalls {
		health, err := client.Health(t.Context())
		must(t, err)
		must(t, health.Send(&sdkpb.Empty{}))
	}
	for deadline := time.Now().Add(time.Minute); n.records.Pings.Load() < maxCalls && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	for range maxConnections {
		conn, err := net.Dial("unix", n.socket("connections"))
		must(t, err)
		defer conn.Close()
	}
	for run, want := range map[string]string{"streams": "429", "connections": "Get", "other": "200"} {
		if got := n.rest(run, "GET /gameserver"); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", run, got, want)
		}
	}
}

// BenchmarkMemoryPerRun reports the heap and stacks that a run with one relayed watch holds.
func BenchmarkMemoryPerRun(b *testing.B) {
	used := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	runs := make([]string, 100)
	for i := range runs {
		runs[i] = fmt.Sprint(i)
	}
	before := used()
	n := newNode(b, runs...)
	for _, run := range runs {
		conn, err := net.Dial("unix", n.socket(run))
		must(b, err)
		defer conn.Close()
		fmt.Fprint(conn, "GET /watch/gameserver HTTP/1.1\r\nHost: agent\r\n\r\n")
		_, err = conn.Read(make([]byte, 1))
		must(b, err)
	}
	var after float64
	for b.Loop() {
		after = used()
	}
	b.ReportMetric((after-before)/1024/float64(len(runs)), "KiB/run")
}
