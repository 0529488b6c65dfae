package probes

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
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
	target := Target{PodIP: "127.0.0.1", ContainerIDs: map[string]string{"game": "containerd://one"}, GameStarted: time.Now(), Ports: map[string]int{"web": web.Listener.Addr().(*net.TCPAddr).Port}}

	reports := make(chan string, 100)
	var seen sync.Map
	r := New(serve(t, "unix", t.TempDir()+"/cri").String(), func(_, name string, f Finding) {
		if !f.Stands {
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
	target.ContainerIDs["game"] = "containerd://two"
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
	for name, test := range map[string]struct {
		game, own time.Duration // how long ago each started
		want      string
	}{
		"an old game":            {time.Hour, time.Hour, "0s due 9s"},
		"a young one":            {4 * time.Second, time.Hour, "0s due 13s, 7s due 16s"},
		"the probe's container":  {time.Hour, 4 * time.Second, "0s due 13s, 7s due 16s"},
		"a clock that went back": {-time.Hour, -time.Hour, "0s due 16s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			now := time.Now()
			var got []string
			r := New("", func(_, _ string, f Finding) {
				got = append(got, fmt.Sprint(time.Since(now), " due ", f.Due.Sub(now)))
			}, slog.New(slog.DiscardHandler))
			p := command("id")
			p.Container, p.TimeoutSeconds = "side", 0
			r.Set("run", Target{GameStarted: now.Add(-test.game), Started: map[string]time.Time{"side": now.Add(-test.own)}}, []Probe{p})
			ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
			defer cancel()
			if r.Run(ctx); !strings.HasPrefix(strings.Join(got, ", "), test.want) {
				t.Errorf("%s: got %v, want %s", name, got, test.want)
			}
		})
	}
}

func TestAPartialTargetHoldsBackOnlyTheProbesThatNeedMore(t *testing.T) {
	tcp := func(port intstr.IntOrString) Probe {
		return probe("tcp", corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}})
	}
	in := func(container string) Probe { p := command("id"); p.Container = container; return p }
	for i, test := range []struct {
		probe Probe
		runs  bool
	}{{tcp(intstr.FromInt(80)), true}, {tcp(intstr.FromString("web")), false}, {in("game"), true}, {in("side"), false}} {
		target := Target{PodIP: "127.0.0.1", ContainerIDs: map[string]string{"game": "one"}}
		_, whole := resolve(test.probe, target)
		target.Partial = true
		if _, partial := resolve(test.probe, target); !whole || partial != test.runs {
			t.Errorf("probe %d: %t with the pod, %t without", i, whole, partial)
		}
	}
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
