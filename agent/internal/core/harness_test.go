package core

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/v1alpha1"
)

// world stands in for a node's kernel, kubelet and API server, around a real Core with a real journal.
type world struct {
	*Core
	t          *testing.T
	path, boot string
	spares     string
	size       int
	book       *journal.Journal
	sockets    []ports.Socket
	socketsErr error
	kubeletErr error
	// truth holds the pods that exist, by run, whatever the Core has been told.
	truth map[string]*corev1.Pod
	// dead holds the containers that have no process, and contact is the path to every relay.
	dead    map[string]bool
	contact health.Contact
}

const firstPort = 7000

func (w *world) Sockets() ([]ports.Socket, error)                         { return w.sockets, w.socketsErr }
func (w *world) Addresses() ([]netip.Addr, error)                         { return nil, nil }
func (w *world) WatchAddresses(context.Context, func())                   {}
func (w *world) EphemeralRange() (portrange.Range, error)                 { return portrange.Range{}, nil }
func (w *world) Mappings() ([]hostnet.Mapping, error)                     { return nil, nil }
func (w *world) ClearFlows(context.Context, []hostnet.Clear) (int, error) { return 0, nil }

func (w *world) Follow(string) error        { return nil }
func (w *world) Keep(func(string) bool)     {}
func (w *world) Runs(container string) bool { return !w.dead[container] }

func (w *world) Pods(context.Context) (map[types.NamespacedName]struct{}, error) {
	listed := map[types.NamespacedName]struct{}{}
	for _, p := range w.truth {
		listed[types.NamespacedName{Namespace: p.Namespace, Name: p.Name}] = struct{}{}
	}
	return listed, w.kubeletErr
}

// newWorld returns a node with a range of size ports and no quarantine.
func newWorld(t *testing.T, size int) *world {
	w := &world{t: t, path: filepath.Join(t.TempDir(), "journal"), spares: t.TempDir(), boot: "first", size: size, truth: map[string]*corev1.Pod{}, dead: map[string]bool{}}
	t.Cleanup(func() { w.book.Close() })
	w.restart()
	w.connect()
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// restart replaces the Core with one that has its journal and the kubelet, and no API server.
func (w *world) restart() {
	if w.book != nil {
		w.check(w.book.Close())
	}
	book, contents := w.openJournal()
	w.Core = New(Config{
		Node: "node", BootID: w.boot, Ranges: []portrange.Range{{Name: "default", First: firstPort, Last: firstPort + w.size - 1}},
		Addresses: migration.Policy{Types: []corev1.NodeAddressType{corev1.NodeInternalIP}},
		Host:      w, Kubelet: w, Changed: func(string, *agentpb.Server, *corev1.Pod) {},
		StatusDir: statusfile.Dir(w.path + "-status"),
		Processes: w, Contact: func(string) health.Contact { return w.contact },
		Registerer: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	})
	_, err := w.Restore(book, contents)
	w.check(err)
	w.AskKubelet(w.t.Context())
}

func (w *world) openJournal() (*journal.Journal, journal.Contents) {
	book, contents, err := journal.OpenWithSpares(w.path, w.spares, time.Now())
	w.check(err)
	w.book = book
	return book, contents
}

// loseJournal loses its spares too.
func (w *world) loseJournal() {
	w.spares = w.t.TempDir()
	w.fromSpares()
}

// connect is the first word from the API server.
func (w *world) connect() {
	w.setCordon(false)
	for _, p := range w.truth {
		w.SetPod(p)
	}
	w.PodsSynced(func() []*corev1.Pod { return slices.Collect(maps.Values(w.truth)) })
}

func (w *world) setCordon(closed bool) {
	w.SetNode(&corev1.Node{
		Spec:   corev1.NodeSpec{Unschedulable: closed},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}}},
	})
}

func (w *world) leaseRun(token string) *agentpb.ServerResponse {
	spec := &agentpb.RunSpec{
		Run: token, Namespace: "games", Name: "arena-" + token, Container: "game",
		Ports: []*agentpb.Port{{Name: "game", Udp: true, Count: 1, Range: "default"}},
	}
	return w.Lease([]*agentpb.LeaseRequest_Item{{Spec: spec, Directives: &agentpb.Directives{}}}).GetResults()[0]
}

func portOf(s *agentpb.Server) int { return int(s.GetSpec().GetPorts()[0].GetHostPort()) }

// runningPod is a ready pod whose game started at the given time.
func runningPod(s *agentpb.Server, started time.Time) *corev1.Pod {
	spec := s.GetSpec()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: spec.GetNamespace(), Name: spec.GetName(), UID: types.UID("uid-" + spec.GetRun()),
			Labels: map[string]string{v1alpha1.LabelRun: spec.GetRun()}, Annotations: map[string]string{v1alpha1.AnnotationRunSpec: protojson.Format(spec)},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game", Ports: []corev1.ContainerPort{{HostPort: int32(portOf(s)), Protocol: corev1.ProtocolUDP}}}}},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{
				Name: "game", ContainerID: "game-" + spec.GetRun(), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}},
			}},
		},
	}
}

// start makes Ready servers.
func (w *world) start(tokens ...string) {
	w.t.Helper()
	for _, token := range tokens {
		reply := w.leaseRun(token)
		if reply.GetRefusal() != nil {
			w.t.Fatalf("lease %s: %v", token, reply.GetRefusal())
		}
		w.truth[token] = runningPod(reply.GetServer(), time.Now())
		w.SetPod(w.truth[token])
	}
	w.AskKubelet(w.t.Context())
}

func (w *world) server(token string) *agentpb.Server {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.runs[token]; r != nil {
		return r.server
	}
	return nil
}

// take returns the run that an attempt gets, or "" for a refusal.
func (w *world) take(attempt, candidate string, keyed bool) (string, error) {
	req := &agentpb.AllocateRequest{Attempt: attempt, Namespace: "games", Run: candidate}
	if keyed {
		req.Claim = &agentpb.Claim{Key: "key-" + attempt, Try: 1, Attempt: attempt, Run: candidate}
	}
	reply, err := w.Allocate(w.t.Context(), req)
	return reply.GetServer().GetSpec().GetRun(), err
}

func (w *world) wantTake(attempt, candidate string, keyed bool, want string) {
	w.t.Helper()
	if got, err := w.take(attempt, candidate, keyed); got != want || err != nil {
		w.t.Fatalf("attempt %s got %q, %v; want %q", attempt, got, err, want)
	}
}

func tokens(n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint("r", i))
	}
	return list
}
