package rig

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/gameclient"
)

// An Env is one test's use of the rig. Its own methods end the test when they fail, so call them from
// the test's goroutine; those of Rig return errors.
type Env struct {
	*Rig
	T testing.TB
	// Ctx, unlike T.Context, lasts through the test's cleanups.
	Ctx context.Context
	// Namespace is new, and is removed after the test.
	Namespace string

	allocator *Allocator
}

// NewEnv returns an environment with a new namespace, for a benchmark that called Start. Tests get theirs from
// Shared or Exclusive, which also keep other tests out of the way.
func (r *Rig) NewEnv(t testing.TB) *Env {
	t.Helper()
	e := r.env(t)
	e.Namespace = e.NewNamespace()
	return e
}

func (r *Rig) env(t testing.TB) *Env {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	e := &Env{Rig: r, T: t, Ctx: ctx, Namespace: SystemNamespace}
	e.allocator = e.Allocator(AnyReplica)
	return e
}

// For returns the same environment for a subtest.
func (e *Env) For(t testing.TB) *Env {
	sub := *e
	sub.T = t
	return &sub
}

// Must ends the test if err is not nil.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatal(err)
	}
}

// Fatalf ends the test with a message and Describe's account of the namespace.
func (e *Env) Fatalf(format string, args ...any) {
	e.T.Helper()
	e.T.Fatalf("%s\n%s", fmt.Sprintf(format, args...), e.Describe(e.Ctx, e.Namespace))
}

// Eventually waits until check returns nil. What completes the sentence "waiting for ...".
func (e *Env) Eventually(what string, check func(context.Context) error) {
	e.T.Helper()
	if err := Poll(e.Ctx, Patience, check); err != nil {
		e.Fatalf("waiting for %s: %v", what, err)
	}
}

// Consistently requires check to return nil throughout a period, to show that something does not happen.
func (e *Env) Consistently(what string, period time.Duration, check func(context.Context) error) {
	e.T.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		if err := check(e.Ctx); err != nil {
			e.Fatalf("%s did not hold: %v", what, err)
		}
	}
}

// Kubectl runs kubectl in the test's namespace, and returns its output.
func (e *Env) Kubectl(args ...string) string {
	e.T.Helper()
	out, err := e.Cluster.Kubectl(e.Ctx, append([]string{"--namespace", e.Namespace}, args...)...)
	e.Must(err)
	return out
}

// Allocator returns a client of the named coordinator pod, or of AnyReplica, that ends with the test.
func (e *Env) Allocator(replica string) *Allocator {
	e.T.Helper()
	a, err := e.NewAllocator(e.Ctx, replica)
	e.Must(err)
	e.T.Cleanup(a.Close)
	return a
}

// Replicas returns the names of the coordinator pods.
func (e *Env) Replicas() (names []string) {
	e.T.Helper()
	pods, err := e.Pods(e.Ctx, Coordinator)
	e.Must(err)
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

// Request asks for a Ready server of a set in the test's namespace.
func (e *Env) Request(set string) *allocation.AllocationRequest { return Request(e.Namespace, set) }

// Allocate takes a server of a set over gRPC. It waits while there is none.
func (e *Env) Allocate(set string) *allocation.AllocationResponse {
	e.T.Helper()
	return e.AllocateWith(e.allocator.GRPC, e.Request(set))
}

// AllocateWith sends a request without a key, again and again while the answer is that nothing is free.
// Any other error ends the test.
func (e *Env) AllocateWith(allocate AllocateFunc, req *allocation.AllocationRequest) (reply *allocation.AllocationResponse) {
	e.T.Helper()
	var err error
	e.Eventually("a free server", func(ctx context.Context) error {
		if reply, err = allocate(ctx, req, ""); status.Code(err) == codes.ResourceExhausted {
			return err
		}
		return nil
	})
	if err != nil {
		e.Fatalf("allocate: %v", err)
	}
	return reply
}

// Refused reports whether an allocation was refused for a reason.
func Refused(err error, reason reasons.Reason) bool {
	return strings.Contains(status.Convert(err).Message(), string(reason)+": ")
}

// Play sends a request to the demo game at address over "udp" or "tcp", until it answers.
func (e *Env) Play(network, address, request string) gameclient.Reply {
	e.T.Helper()
	reply, err := e.Player(network, address).Send(e.Ctx, request)
	if err != nil {
		e.Fatalf("send %q to %s over %s: %v", request, address, network, err)
	}
	return reply
}

// Hold is HoldPorts until the test ends, or until release.
func (e *Env) Hold(node, network string, ports ...int) (release func()) {
	e.T.Helper()
	release, err := e.HoldPorts(node, network, ports...)
	e.Must(err)
	e.T.Cleanup(release)
	return release
}

// AddNode adds a node until the test ends. Only an Exclusive test may call it.
func (e *Env) AddNode() *cluster.Node {
	e.T.Helper()
	node, err := e.Cluster.AddNode(e.Ctx)
	if node != nil {
		e.T.Cleanup(func() {
			e.Must(node.Remove(e.Ctx))
			// Kubernetes would take a minute to collect them.
			for _, namespace := range []string{SystemNamespace, e.Namespace} {
				e.Must(e.Kube.CoreV1().Pods(namespace).DeleteCollection(e.Ctx,
					metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name}))
			}
		})
	}
	e.Must(err)
	return node
}

// UseValues is Upgrade until the test ends. Only an Exclusive test may call it.
func (e *Env) UseValues(values Values) {
	e.T.Helper()
	e.T.Cleanup(func() {
		if err := e.Upgrade(e.Ctx, nil); err != nil {
			e.T.Errorf("restore the chart's values: %v", err)
		}
	})
	e.Must(e.Upgrade(e.Ctx, values))
}

// ServiceAllocator returns a client that dials the Service berth-allocator from a node, through kube-proxy.
func (e *Env) ServiceAllocator(node string) *Allocator {
	e.T.Helper()
	n, err := e.Cluster.Node(node)
	e.Must(err)
	service, err := e.Kube.CoreV1().Services(SystemNamespace).Get(e.Ctx, "berth-allocator", metav1.GetOptions{})
	e.Must(err)
	config, err := e.AllocatorTLS(e.Ctx)
	e.Must(err)
	a, err := NewAllocator(config, func(ctx context.Context) (net.Conn, error) {
		return n.Network().Dial(ctx, "tcp", net.JoinHostPort(service.Spec.ClusterIP, "443"))
	})
	e.Must(err)
	e.T.Cleanup(a.Close)
	return a
}
