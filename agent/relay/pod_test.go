package relay_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/agent/internal/sdk/sdktest"
	"berth.dev/berth/agent/relay"
	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/agones/sdk/beta"
	"berth.dev/berth/api/impl/agentpb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const run = "0"

var quiet = slog.New(slog.DiscardHandler)

// pod is a relay, an SDK server that can be restarted, and a game's clients.
type pod struct {
	*testing.T
	ctx       context.Context
	dir, url  string
	backend   *sdktest.Backend
	agent     *sdk.Server
	sdk       sdkpb.SDKClient
	beta      beta.SDKClient
	stopRelay func()
}

func newPod(t *testing.T, options ...func(*relay.Config)) *pod {
	// A socket's path must be short, and t.TempDir's is not.
	dir, err := os.MkdirTemp("", "pod")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	conn, err := grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	p := &pod{
		T: t, ctx: ctx, dir: dir, url: "http://" + l.Addr().String(), backend: sdktest.New(sdktest.Record(run)),
		sdk: sdkpb.NewSDKClient(conn), beta: beta.NewSDKClient(conn),
	}
	cfg := relay.Config{Socket: dir + "/" + run + "/" + sdk.SocketName}
	for _, option := range options {
		option(&cfg)
	}
	running, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := relay.New(cfg, quiet).Run(running, l); err != nil {
			t.Error(err)
		}
	}()
	p.stopRelay = func() { stop(); <-done }
	p.startAgent()
	t.Cleanup(func() {
		conn.Close()
		p.stopRelay()
		p.agent.Close()
	})
	return p
}

func (p *pod) startAgent() {
	agent := sdk.New(p.dir, p.backend, quiet)
	p.backend.OnChange(func(s *agentpb.Server) { agent.Record(s); agent.Notify(run) })
	must(p.T, agent.Open(run))
	p.agent = agent
}

func (p *pod) record() *agentpb.Server {
	s, _ := p.backend.Get(run)
	return s
}

func (p *pod) annotate(key, value string) {
	_, err := p.backend.Edit(run, func(s *agentpb.Server) error {
		s.Annotations = map[string]string{key: value}
		return nil
	})
	must(p.T, err)
}

func (p *pod) open(method, path, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(p.ctx, method, p.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Close = true
	return http.DefaultClient.Do(req)
}

// rest returns the status and the body, or the error's text.
func (p *pod) rest(method, path, body string) string {
	resp, err := p.open(method, path, body)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return resp.Status[:4] + string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
