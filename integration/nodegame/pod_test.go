package nodegame_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"berth.dev/berth/integration/internal/tools"
	"berth.dev/berth/integration/nodegame"
)

// pod is the real relay and the real game as processes on loopback. Its agent is the real SDK server over a record in a file.
type pod struct {
	nodegame.Client
	dir   string
	relay *process
}

func startPod(t testing.TB, gameFlags ...string) *pod {
	t.Helper()
	node := tools.Require(t, "node")
	game, err := nodegame.Install(t.Context())
	if err != nil {
		tools.Skip(t, "%v", err)
	}
	// A socket's path must be short, and t.TempDir's is not.
	dir, err := os.MkdirTemp("", "pod")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir+"/",
		"../../cmd/berth-relay", "../../agent/internal/sdk/testdata/agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := tools.Run(build); err != nil {
		t.Fatal(err)
	}
	ports := freePorts(t, 2)
	p := &pod{dir: dir}
	// The relay starts as it would on a node with many cores.
	p.relay = start(t, []string{"GOMAXPROCS=96"}, dir+"/berth-relay", "--socket", dir+"/0/sdk.sock", "--grpc-port", ports[0], "--http-port", ports[1])
	player := start(t, []string{"AGONES_SDK_GRPC_PORT=" + ports[0]}, node,
		append([]string{filepath.Join(game, "game.js"), "--host=127.0.0.1", "--port=0"}, gameFlags...)...)
	eventually(t, "the game listens", func() bool {
		_, rest, _ := strings.Cut(player.output(), "listening on ")
		var whole bool
		p.Address, _, whole = strings.Cut(rest, "\n")
		return whole
	})
	return p
}

func (p *pod) startAgent(t testing.TB) *process { return start(t, nil, p.dir+"/agent", p.dir) }

func freePorts(t testing.TB, n int) (ports []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

type process struct {
	*exec.Cmd
	mu  sync.Mutex
	out bytes.Buffer
}

func start(t testing.TB, env []string, program string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(program, args...)}
	p.Env, p.Stdout, p.Stderr = append([]string{"PATH=" + os.Getenv("PATH")}, env...), p, p
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("%s printed:\n%s", program, strings.ReplaceAll(p.output(), "ping\n", ""))
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

func (p *process) pings() int { return strings.Count(p.output(), "ping\n") }

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
