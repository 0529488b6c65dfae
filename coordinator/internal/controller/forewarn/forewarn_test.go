package forewarn

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// world is a replica, and a real agent with one Ready server that hears nothing from Kubernetes. The API server is a fake.
type world struct {
	*Controller
	t     *testing.T
	agent *agenttest.Agent
	view  *agents.View
	pod   *corev1.Pod
	// calls counts the forewarnings that were sent.
	calls atomic.Int32
}

func newWorld(t *testing.T) *world {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, agent: agenttest.Start(t, keys.Agent.AgentServer(), "node", 1), view: agents.New(agents.Config{TLS: keys.Coordinator.AgentClient()})}
	w.agent.SetHook(func(_ context.Context, _ any, do func()) error { w.calls.Add(1); do(); return nil })
	spec := w.server().GetSpec()
	w.pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: spec.GetNamespace(), Name: spec.GetName(), UID: types.UID(w.server().GetPod().GetUid()), ResourceVersion: "1",
		Labels: map[string]string{v1alpha1.LabelRun: spec.GetRun()}, OwnerReferences: []metav1.OwnerReference{{UID: "owner", Controller: new(true)}},
	}}
	w.Controller = New(kubecache.New(fake.NewClientset(), nil), w.view, prometheus.NewCounter(prometheus.CounterOpts{}), slog.New(slog.DiscardHandler))
	t.Cleanup(w.queue.ShutDown)
	agenttest.Go(t, w.view.Run)
	w.view.SetNode(w.agent.Name, true)
	return w
}

func (w *world) server() *agentpb.Server { return w.agent.Servers()[0] }

// connect returns once the replica has heard from the agent, and has a pass to make.
func (w *world) connect() {
	w.view.SetMember(w.agent.Member())
	agenttest.Eventually(w.t, "the agent is live", func() bool { node, _ := w.view.Node(w.agent.Name); return node.Live && w.queue.Len() > 0 })
}

// work makes the passes that are due.
func (w *world) work() (err error) {
	for w.queue.Len() > 0 {
		key, _ := w.queue.Get()
		err = errors.Join(err, w.sync(w.t.Context(), key))
		w.queue.Done(key)
	}
	return err
}

func (w *world) wantStopping(want bool) {
	w.t.Helper()
	if err := w.work(); err != nil || w.server().GetPod().GetStopping() != want || w.server().Phase() != v1alpha1.Ready {
		w.t.Errorf("the agent has %v, after the error %v", w.server().Brief(), err)
	}
}

func (w *world) store(edit func(*corev1.Pod)) {
	pod := w.pod.DeepCopy()
	edit(pod)
	if _, err := w.Cluster.Kube.CoreV1().Pods(pod.Namespace).Create(w.t.Context(), pod, metav1.CreateOptions{}); err != nil {
		w.t.Fatal(err)
	}
}

func TestAnAgentIsToldOfEachDeletionOnce(t *testing.T) {
	now := new(metav1.Now())
	for name, test := range map[string]struct {
		change func(*world)
		calls  int32
	}{
		"nothing": {func(*world) {}, 0},
		"a deleted pod": {func(w *world) {
			pod := w.pod.DeepCopy()
			pod.DeletionTimestamp, pod.ResourceVersion = now, "2"
			w.Cluster.Pods.OnAdd(pod, false)
		}, 1},
		"a pod that has gone":     {func(w *world) { w.Cluster.Pods.OnDelete(w.pod) }, 1},
		"one with a successor":    {func(w *world) { w.store(func(p *corev1.Pod) { p.UID = "next" }); w.Cluster.Pods.OnDelete(w.pod) }, 1},
		"one that lost its label": {func(w *world) { w.store(func(p *corev1.Pod) { p.Labels = nil }); w.Cluster.Pods.OnDelete(w.pod) }, 0},
		"a copy in another namespace": {func(w *world) {
			pod := w.pod.DeepCopy()
			pod.Namespace, pod.UID, pod.DeletionTimestamp = "rivals", "copy", now
			w.Cluster.Pods.OnAdd(pod, false)
		}, 0},
		"a deleted namespace": {func(w *world) {
			w.Cluster.Terminating.OnAdd(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.pod.Namespace}}, false)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Cluster.Pods.OnAdd(w.pod, false)
			w.connect()
			w.wantStopping(false)
			test.change(w)
			w.wantStopping(test.calls > 0)
			w.queue.Add(keyOf(w.server().GetSpec()))
			if w.wantStopping(test.calls > 0); w.calls.Load() != test.calls {
				t.Errorf("the agent was told %d times", w.calls.Load())
			}
		})
	}
}

func TestAPodThatWentBeforeTheReplicaBeganIsToldOf(t *testing.T) {
	w := newWorld(t)
	w.connect()
	w.wantStopping(true)
}

func TestADeletedGameServerIsNamed(t *testing.T) {
	w := newWorld(t)
	w.Cluster.Pods.OnAdd(w.pod, false)
	w.connect()
	w.wantStopping(false)
	w.Cluster.Servers.OnAdd(&v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{
		Namespace: w.pod.Namespace, Name: w.pod.Name, UID: "owner", DeletionTimestamp: new(metav1.Now()),
	}}, false)
	if err, told := w.work(), w.server().GetForewarning(); err != nil || told.GetDeletedOwner() != "owner" || told.GetDeleted() {
		t.Errorf("the agent was told %v, with the error %v", told, err)
	}
}

func TestAnAgentThatHasLostItsJournalIsToldAgain(t *testing.T) {
	w := newWorld(t)
	w.connect()
	w.wantStopping(true)
	w.agent.LoseJournal()
	agenttest.Eventually(t, "the agent knows again", func() bool { _ = w.work(); return w.server().GetPod().GetStopping() })
}
