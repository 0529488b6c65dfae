package probes

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"berth.dev/berth/api/impl/agentpb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeRuntime stands in for a container runtime.
type fakeRuntime struct {
	cri.UnimplementedRuntimeServiceServer
}

func (fakeRuntime) ExecSync(ctx context.Context, r *cri.ExecSyncRequest) (*cri.ExecSyncResponse, error) {
	switch r.GetCmd()[0] {
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	case "slow":
		return nil, status.Error(codes.DeadlineExceeded, "")
	case "gone":
		return nil, status.Error(codes.NotFound, "")
	case "fail":
		return &cri.ExecSyncResponse{ExitCode: 1, Stderr: []byte("busy\n")}, nil
	}
	return &cri.ExecSyncResponse{Stdout: []byte(r.GetContainerId())}, nil
}

func serve(t *testing.T, network, address string) net.Addr {
	l, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	s := grpc.NewServer()
	cri.RegisterRuntimeServiceServer(s, fakeRuntime{})
	healthpb.RegisterHealthServer(s, health.NewServer())
	go func() { _ = s.Serve(l) }()
	t.Cleanup(s.Stop)
	return l.Addr()
}

func probe(name string, h corev1.ProbeHandler) Probe {
	return Probe{Name: name, Probe: corev1.Probe{ProbeHandler: h, TimeoutSeconds: 10000}}
}

func command(name string) Probe {
	return probe(name, corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{name}}})
}

func TestRunner(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RequestURI() {
		case "/moved":
			w.Header().Set("Location", "/full")
			w.WriteHeader(http.StatusFound)
		case "/full":
			http.Error(w, "full", http.StatusServiceUnavailable)
		case "/idle?a=b":
			_, _ = fmt.Fprint(w, " idle\r\n")
		}
	}))
	defer web.Close()
	port := serve(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port
	get := func(path string) Probe {
		return probe(path, corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: "127.0.0.2", Path: path, Port: intstr.FromString("web")}})
	}
	probes := []Probe{
		command("hang"), command("gone"), command("slow"), command("fail"), command("id"), get("/moved"), get("/full"), get("/idle?a=b"),
		probe("tcp", corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(port)}}),
		probe("grpc", corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: int32(port)}}),
		probe("service", corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: int32(port), Service: new("other")}}),
	}
	target := &agentpb.Pod{
		Ips: []string{"127.0.0.1"}, Containers: map[string]*agentpb.Container{"game": {Id: "containerd://one"}},
		NamedPorts: map[string]int32{"web": int32(web.Listener.Addr().(*net.TCPAddr).Port)},
	}

	reports := make(chan string, 100)
	var seen sync.Map
	r := New(serve(t, "unix", t.TempDir()+"/cri").String(), func(_, name string, f Finding) {
		if f.Stage != Standing {
			return
		}
		text := fmt.Sprintf("%s %t %s", name, f.OK, f.Result)
		if _, repeat := seen.LoadOrStore(text, true); !repeat {
			reports <- text
		}
	}, slog.New(slog.DiscardHandler))
	r.second = 3 * time.Millisecond
	expect := func(want ...string) {
		t.Helper()
		left := map[string]bool{}
		for _, w := range want {
			left[w] = true
		}
		for len(left) > 0 {
			select {
			case got := <-reports:
				if !left[got] {
					t.Fatalf("got %q, want one of %v", got, left)
				}
				delete(left, got)
			case <-time.After(20 * time.Second):
				t.Fatalf("no report of %v", left)
			}
		}
	}
	r.Set("run", target, probes)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go r.Run(ctx)
	expect("slow false timed out", "fail false busy", "id true one", "/moved true ", "/full false full", "/idle?a=b true idle",
		"tcp true ", "grpc true SERVING", "service false NotFound")

	// A new container restarts the exec probes alone.
	target.Containers["game"].Id = "containerd://two"
	tcp := r.runs["run"]["tcp"]
	r.Set("run", target, probes)
	if expect("id true two"); r.runs["run"]["tcp"] != tcp {
		t.Error("a network probe started afresh")
	}

	r.Remove("run")
	r.wg.Wait()
	if len(reports) > 0 {
		t.Fatalf("unexpected report %q", <-reports)
	}
}

func TestTheInitialDelayCountsFromTheContainersStart(t *testing.T) {
	const old, young = time.Hour, 4 * time.Second
	network := probe("tcp", corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}})
	for name, test := range map[string]struct {
		probe      Probe
		container  string
		game, side time.Duration // how long ago each started
		want       time.Duration
	}{
		"an old game":                 {command("id"), "game", old, young, 0},
		"a young one":                 {command("id"), "game", young, old, 7 * time.Second},
		"the probe's container":       {command("id"), "side", old, young, 7 * time.Second},
		"any that may serve its port": {network, "game", old, young, 7 * time.Second},
		"a clock that went back":      {network, "game", -old, -old, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ago := func(d time.Duration) int64 { return time.Now().Add(-d).UnixNano() }
			test.probe.Container = test.container
			findings := run(t, test.probe, &agentpb.Pod{StartedAt: ago(test.game), Containers: map[string]*agentpb.Container{
				"game": {StartedAt: ago(test.game)}, "side": {StartedAt: ago(test.side)},
			}})
			if first := slices.IndexFunc(findings, func(f timed) bool { return f.stage == Trying }); findings[first].at != test.want {
				t.Errorf("%s: got %v, want the first attempt at %s", name, findings, test.want)
			}
		})
	}
}

func TestASidecarsRestartPutsNoNetworkProbeOff(t *testing.T) {
	r, p := New("", nil, nil), []Probe{probe("tcp", corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}})}
	pod := &agentpb.Pod{Containers: map[string]*agentpb.Container{"game": {}, "side": {StartedAt: 1}}}
	r.Set("run", pod, p)
	first := r.runs["run"]["tcp"]
	pod.Containers["side"].StartedAt++
	if r.Set("run", pod, p); r.runs["run"]["tcp"] != first {
		t.Error("the probe started afresh")
	}
}

func TestEachFindingSaysWhenTheNextIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := command("id")
		p.InitialDelaySeconds, p.TimeoutSeconds = 4, 0
		const s = time.Second
		want := []timed{
			{0, 5 * s, Blank}, {4 * s, 10 * s, Trying}, {4 * s, 8 * s, Trying}, {7 * s, 13 * s, Trying}, {7 * s, 11 * s, Trying},
			{10 * s, 16 * s, Trying}, {10 * s, 14 * s, Blank},
		}
		if got := run(t, p, &agentpb.Pod{StartedAt: time.Now().UnixNano()}); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

type timed struct {
	at, due time.Duration
	stage   Stage
}

// run gives 11 s to a probe that cannot reach its pod.
func run(t *testing.T, p Probe, pod *agentpb.Pod) (findings []timed) {
	began := time.Now()
	r := New("", func(_, _ string, f Finding) {
		findings = append(findings, timed{time.Since(began), f.Due.Sub(began), f.Stage})
	}, slog.New(slog.DiscardHandler))
	r.Set("run", pod, []Probe{p})
	ctx, cancel := context.WithTimeout(t.Context(), 11*time.Second)
	defer cancel()
	r.Run(ctx)
	return findings
}

func TestThresholds(t *testing.T) {
	// A capital is a success and a small letter a failure; the letter is the result. A dot does not stand.
	for attempts, want := range map[string]string{"AAAB": ".AAB", "aaabA": "..ab.", "AAaaAaaa": ".A..A..a", "aaaAaAA": "..a.a.A"} {
		v, got := verdict{successes: 2, failures: 3}, []byte(strings.Repeat(".", len(attempts)))
		for i, c := range attempts {
			if v.observe(c < 'a') {
				got[i] = attempts[i]
			}
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", attempts, got, want)
		}
	}
}

func TestClean(t *testing.T) {
	for in, want := range map[string]string{"\ufeff a\xffb\r\n": "a\ufffdb", strings.Repeat("€", 100): strings.Repeat("€", 85)} {
		if got := clean(in); got != want {
			t.Errorf("clean(%q) = %q, want %q", in, got, want)
		}
	}
}
