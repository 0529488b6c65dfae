package allocator

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/idempotency"
	"berth.dev/berth/coordinator/internal/takeback"
)

// The agent is away for a second and a half, as when it is upgraded too.
func TestAStoppingReplicaWaitsForAnAgentToTakeBack(t *testing.T) {
	w := newWorld(t, 1)
	a := w.replica()
	var calls atomic.Int32
	w.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		_, abandons := req.(*agentpb.AbandonRequest)
		if abandons && calls.Add(1) <= 5 {
			return errCut
		}
		do()
		if _, allocates := req.(*agentpb.AllocateRequest); allocates {
			return errCut
		}
		return nil
	})
	w.want(a, Request{}, "Unavailable")
	a.Drain(t.Context())
	w.stopTakingBack()
	w.wantAllocated(0)
}

// A server that has hung up on its callers does not wait for their requests.
func TestAStoppingReplicaTakesBackWhatItsLastRequestLeaves(t *testing.T) {
	w := newWorld(t, 1)
	a := w.replica()
	ctx, leave := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	w.agents[0].SetHook(onAllocate(func(_ context.Context, do func()) error {
		leave()
		go func() {
			defer close(stopped)
			a.Drain(t.Context())
			w.stopTakingBack()
		}()
		select {
		case <-stopped:
		case <-time.After(100 * time.Millisecond):
		}
		do()
		return nil
	}))
	if got := outcome(ctx, a, Request{}); got != "Canceled" {
		t.Errorf("got %s", got)
	}
	if <-stopped; len(w.agents[0].Abandoned()) != 1 {
		t.Error("the allocation was not taken back")
	}
}

func TestAStoppedReplicaLogsWhatItCouldNotTakeBack(t *testing.T) {
	w := newWorld(t, 1)
	a := w.replica()
	var log strings.Builder
	a.log = slog.New(slog.NewTextHandler(&log, nil))
	a.Drain(t.Context()) // with nothing to do, it does not wait

	w.agents[0].SetHook(func(context.Context, any, func()) error { return errCut })
	a.abandon("a", "queued")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	a.Drain(ctx)
	w.stopTakingBack()
	a.abandon("a", "late")
	for _, want := range []string{"node=a attempt=queued", "node=a attempt=late"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q: %s", want, &log)
		}
	}
}

func TestATakeBackOutlastsANodeThatRegistersAgain(t *testing.T) {
	w := newWorld(t, 1)
	a := w.replica()
	view, node := a.view.(*agents.View), w.agents[0]
	node.SetHook(func(_ context.Context, req any, do func()) error {
		if _, abandons := req.(*agentpb.AbandonRequest); !abandons {
			do()
		}
		return errCut
	})
	w.want(a, Request{}, "Unavailable")
	view.SetNode(node.Name, false)
	away, back := context.WithTimeout(t.Context(), time.Second)
	defer back()
	a.Drain(away)
	node.SetHook(nil)
	view.SetNode(node.Name, true)
	a.Drain(t.Context())
	w.wantAllocated(0)
}

func TestAResultTakesBackOnlyTheMatchThatItBegan(t *testing.T) {
	w := newWorld(t, 3)
	a := w.replica("a")
	allocate := func(req Request) *Result {
		req.Namespace = "default"
		result, err := a.Allocate(t.Context(), &req)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	joined := allocate(Request{})
	joiner := allocate(Request{Selectors: []*agentpb.Selector{{Allocated: true}}})
	if allocate(Request{Key: "k"}).TakeBack != nil {
		t.Error("a key's server can be taken from its retry")
	}
	unsent := allocate(Request{})
	for _, result := range []*Result{joined, joiner, unsent, unsent} {
		if result.TakeBack == nil {
			t.Fatal("a result cannot be taken back")
		}
		result.TakeBack()
	}
	a.Drain(t.Context())
	if ended := w.agents[0].Abandoned(); len(ended) != 1 || ended[0].Key() != unsent.Server.Key() {
		t.Errorf("got %v, want only %s ended", ended, unsent.Server.Key())
	}
}

func (w *world) newStore() *takeback.Store {
	w.store = &takeback.Store{Client: fake.NewClientset().CoreV1().ConfigMaps("berth"), Log: slog.New(slog.DiscardHandler)}
	return w.store
}

// A replica that is killed gets no chance to drain.
func TestASlowTakeBackIsStoredWhileItsReplicaRuns(t *testing.T) {
	w := newWorld(t, 1)
	store := w.newStore()
	a := w.replica()
	w.agents[0].SetHook(func(context.Context, any, func()) error { return errCut })
	a.abandon("a", "slow")
	agenttest.Eventually(t, "it is stored", func() bool {
		cm, err := store.Client.Get(t.Context(), takeback.ConfigMapName, metav1.GetOptions{})
		return err == nil && len(cm.Data) == 1
	})
}

func TestATakeBackOutlivesItsReplica(t *testing.T) {
	w := newWorld(t, 1)
	leader, store := w.replica(), w.newStore()
	a := w.replica()
	var log strings.Builder
	a.log = slog.New(slog.NewTextHandler(&log, nil))
	w.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		if _, abandons := req.(*agentpb.AbandonRequest); !abandons {
			do()
		}
		return errCut
	})
	w.want(a, Request{}, "Unavailable")
	grace, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	a.Drain(grace)
	if w.stopTakingBack(); grace.Err() != nil || strings.Contains(log.String(), "could not take back") {
		t.Fatalf("the stop was held (%v), or the replica gave up: %s", grace.Err(), &log)
	}
	entry := orphan{"a", w.agents[0].In(v1alpha1.Allocated)[0].AllocationID()}.Entry()
	if leader.Resume(t.Context(), entry) {
		t.Error("it is done while the agent is away")
	}
	w.agents[0].SetHook(nil)
	if entry.Expires = time.Now().Add(-time.Second); !leader.Resume(t.Context(), entry) {
		t.Error("an expired one is kept")
	}
	w.wantAllocated(1)
	agenttest.Go(t, func(ctx context.Context) error { store.Deliver(ctx, leader.Resume); return nil })
	agenttest.Eventually(t, "it is taken back", func() bool { return len(w.agents[0].Abandoned()) == 1 })
}

// unupgraded shows every agent as one of the last release, which reports nothing of keys.
type unupgraded struct{ View }

func (v unupgraded) Node(name string) (agents.Node, bool) {
	node, known := v.View.Node(name)
	node.State = &agentpb.NodeState{}
	return node, known
}

func TestATakeBackWaitsForItsAgentsUpgrade(t *testing.T) {
	w := newWorld(t, 1)
	a := w.replica()
	result, err := a.Allocate(t.Context(), &Request{Namespace: "default"})
	if err != nil {
		t.Fatal(err)
	}
	entry := orphan{"a", result.Server.AllocationID()}.Entry()
	if New(unupgraded{a.view}, a.tables, Config{Registerer: prometheus.NewRegistry()}).Resume(t.Context(), entry) {
		t.Error("it is done before the upgrade")
	}
	w.wantAllocated(1)
	if !a.Resume(t.Context(), entry) {
		t.Error("it is still to do")
	}
	w.wantAllocated(0)
}

// While arbiters decide, a replica answers a repeat from its own view.
func TestAKeyIsNotGivenAServerThatIsBeingTakenBack(t *testing.T) {
	for name, arbiters := range map[string]idempotency.Arbiters{"keepers": nil, "arbiters": {{Node: "a", Since: time.Unix(1, 0)}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			a := w.replica("a")
			if arbiters != nil {
				a.tables = &idempotency.Table{Arbiters: arbiters}
			}
			result, err := a.Allocate(t.Context(), &Request{Namespace: "default", Key: "k"})
			if err != nil {
				t.Fatal(err)
			}
			a.TakeBack(result)
			agenttest.Eventually(t, "the replica sees the mark", func() bool {
				s, _, _ := a.view.Server("a", result.Server.GetSpec().GetRun())
				return s.Unclaimed() != ""
			})
			w.want(a, Request{Key: "k"}, "FailedPrecondition")
			w.wantAllocated(0)
		})
	}
}
