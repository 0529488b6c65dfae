// Package fencing tests, on a real API server with the chart's roles, that a former leader's writes fail.
package fencing

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
	"berth.dev/berth/coordinator"
	"berth.dev/berth/integration/internal/controlplane"
	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/internal/tools"
)

const namespace = "berth"

// proxy stands between one coordinator and the API server. From the first creation of a GameServer on, all calls hang.
// That one is delivered when the test says so, even though its sender has hung up, as by a slow load balancer.
type proxy struct {
	next    http.Handler
	hanging atomic.Bool
	held    chan *http.Request
	ended   <-chan struct{}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	creates := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/gameservers")
	if !creates && !p.hanging.Load() {
		p.next.ServeHTTP(w, r)
		return
	}
	if body, err := io.ReadAll(r.Body); err == nil && creates && !p.hanging.Swap(true) {
		late := r.Clone(context.WithoutCancel(r.Context()))
		late.Body = io.NopCloser(bytes.NewReader(body))
		p.held <- late
	}
	select {
	case <-r.Context().Done():
	case <-p.ended:
		w.WriteHeader(http.StatusBadGateway)
	}
}

type world struct {
	*testing.T
	plane *controlplane.ControlPlane
	kube  kubernetes.Interface
	berth *client.Client
	// account has the coordinators' own credentials.
	account *rest.Config
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) eventually(what string, check func(context.Context) error) {
	w.Helper()
	if err := rig.Poll(w.Context(), time.Minute, check); err != nil {
		w.Fatalf("waiting for %s: %v", what, err)
	}
}

func (w *world) helm(args ...string) {
	w.Helper()
	args = append(args, "--namespace", namespace, "--kubeconfig", w.plane.Kubeconfig)
	if out, err := exec.CommandContext(w.Context(), tools.Require(w, "helm"), args...).CombinedOutput(); err != nil {
		w.Fatalf("helm %q: %v: %s", args, err, out)
	}
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, plane: controlplane.New(t, controlplane.Options{})}
	w.helm("install", "berth", "../../charts/berth", "--create-namespace")
	var err error
	w.kube = kubernetes.NewForConfigOrDie(w.plane.Config)
	w.berth, err = client.New(w.plane.Config)
	w.must(err)
	token, err := w.kube.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), "berth-coordinator", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.must(err)
	w.account = rest.CopyConfig(w.plane.Config)
	w.account.BearerToken = token.Status.Token
	return w
}

// start runs a coordinator on a loopback address of its own, and returns a reader of its metrics.
func (w *world) start(id int, config *rest.Config) (metric func(name string, labels ...string) float64) {
	ip := fmt.Sprintf("127.251.%d.%d", os.Getpid()%256, id)
	cfg := coordinator.Config{Kubernetes: config, Log: slog.New(slog.NewTextHandler(w.Output(), nil)).With("replica", id)}
	flags := flag.NewFlagSet("coordinator", flag.ContinueOnError)
	cfg.AddFlags(flags)
	w.must(flags.Parse([]string{
		"--namespace=" + namespace, fmt.Sprint("--pod-name=replica-", id), "--pod-ip=" + ip, "--dashboard-address=" + ip + ":8080",
		"--cluster-role=berth-coordinator-" + namespace, "--shutdown-delay=0s",
	}))
	c, err := coordinator.New(cfg)
	w.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(w.Context()); err != nil {
			w.Error(err)
		}
	})
	w.Cleanup(running.Wait)
	return func(name string, labels ...string) float64 {
		reply, err := http.Get("http://" + ip + ":9372/metrics")
		if err != nil {
			return -1
		}
		defer func() { _ = reply.Body.Close() }()
		text, err := io.ReadAll(reply.Body)
		w.must(err)
		metrics, err := rig.ParseMetrics(text)
		w.must(err)
		return metrics.Sum(name, labels...)
	}
}

func (w *world) createSet(name string) {
	w.Helper()
	w.eventually("the set to be created", func(ctx context.Context) error {
		_, err := w.berth.Sets("default").Create(ctx, rig.DemoSet("default", name, 1), metav1.CreateOptions{})
		return err
	})
}

// leaderWrites makes work, and waits until it is done.
func (w *world) leaderWrites(set string) {
	w.Helper()
	w.createSet(set)
	w.eventually("the pod of "+set, func(ctx context.Context) error {
		_, err := w.kube.CoreV1().Pods("default").Get(ctx, set+"-0", metav1.GetOptions{})
		return err
	})
}

func TestAWriteThatLandsLateFails(t *testing.T) {
	w := newWorld(t)
	target, err := url.Parse(w.account.Host)
	w.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(w.account)
	w.must(err)
	p := &proxy{next: forward, held: make(chan *http.Request, 1), ended: t.Context().Done()}
	front := httptest.NewServer(p)
	t.Cleanup(front.Close)
	first := w.start(1, &rest.Config{Host: front.URL})

	w.createSet("arena")
	var late *http.Request
	select {
	case late = <-p.held:
	case <-time.After(time.Minute):
		t.Fatal("the first leader created no GameServer")
	}
	_, err = w.berth.Sets("default").Patch(t.Context(), "arena", types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{})
	w.must(err)
	second := w.start(2, w.account)
	w.eventually("the second replica to lead", func(context.Context) error {
		if second("berth_leader") != 1 {
			return errors.New("it does not")
		}
		return nil
	})
	if first("berth_leader") != 0 {
		t.Error("both replicas lead")
	}
	reply := httptest.NewRecorder()
	forward.ServeHTTP(reply, late)
	if reply.Code != http.StatusForbidden || !strings.Contains(reply.Body.String(), "berth.dev/term") {
		t.Errorf("the former leader's write got %d: %.300s", reply.Code, reply.Body)
	}
	if _, err := w.berth.Servers("default").Get(t.Context(), "arena-0", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("looking for the former leader's GameServer gave %v", err)
	}

	rejected := func() float64 { return second("berth_leader_refused_total", `by="apiserver"`) }
	w.helm("upgrade", "berth", "../../charts/berth", "--set", "logLevel=debug")
	w.leaderWrites("upgraded")
	if n, unfenced := rejected(), second("berth_leader_unfenced"); n != 0 || unfenced != 0 {
		t.Errorf("through a takeover and an upgrade, %v of the leader's writes were refused; unfenced is %v", n, unfenced)
	}

	// Neither a role that is emptied nor one that is gone, as during a rollback, stops the rightful leader.
	roles, role := w.kube.RbacV1().ClusterRoles(), "berth-term-"+namespace
	_, err = roles.Patch(t.Context(), role, types.MergePatchType, []byte(`{"rules": null}`), metav1.PatchOptions{})
	w.must(err)
	w.leaderWrites("emptied")
	if n, unfenced := rejected(), second("berth_leader_unfenced"); n == 0 || unfenced != 0 {
		t.Errorf("with the role emptied, %v writes were refused; unfenced is %v", n, unfenced)
	}
	w.must(roles.Delete(t.Context(), role, metav1.DeleteOptions{}))
	w.leaderWrites("deleted")
	if second("berth_leader_unfenced") != 1 {
		t.Error("the leader does not say that it has no fence")
	}
	w.helm("upgrade", "berth", "../../charts/berth")
	w.eventually("the fence to be back", func(context.Context) error {
		if second("berth_leader_unfenced") != 0 {
			return errors.New("it is down")
		}
		return nil
	})
}
