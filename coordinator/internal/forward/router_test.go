package forward

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/agones/multiclusterv1"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/waiting"
)

func pair(t *testing.T) (eu, us *cluster) {
	eu, us = newCluster(t, "eu", 1), newCluster(t, "us", 1)
	eu.join(us)
	return eu, us
}

func TestRequestsGoToTheNearestClusterWithRoom(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		eu.start(2)
		us.start(1)
		eu.seesFree(us, 1)
		got := eu.gets(0, nearest("us", "eu"), key(), "us1")
		if got.GetSource() != us.endpoint || got.note(v1alpha1.AnnotationRegion) != "us" || got.note(v1alpha1.AnnotationRepeat) != "" ||
			got.note(v1alpha1.AnnotationChosenBecause) != "its worst player has 10 ms, which is the lowest" || got.note(v1alpha1.AnnotationOrigin) != "eu" {
			t.Errorf("the reply is %v", got.AllocationResponse)
		}

		eu.seesFree(us, 0)
		asked := us.tries.Load()
		got = eu.gets(0, nearest("us", "eu"), key(), "eu1")
		if got.GetSource() != "local" || got.note(v1alpha1.AnnotationOrigin) != "" || !strings.HasSuffix(got.note(v1alpha1.AnnotationChosenBecause), "us has no free server") {
			t.Errorf("the reply is %v", got.AllocationResponse)
		}
		if us.tries.Load() != asked {
			t.Error("the full cluster was asked")
		}

		us.start(1)
		eu.seesFree(us, 1)
		eu.gets(0, nearest("us", "eu"), key(), "us2")
		eu.gets(0, &allocation.AllocationRequest{}, key(), "eu2")
	})
}

func TestASilentClusterIsNotAsked(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		eu.start(1)
		us.start(1)
		eu.seesFree(us, 1)
		us.silent.Store(true)
		eu.hears(us, func(h peers.Heard) bool { return !h.Answers })
		eu.gets(0, nearest("us", "eu"), key(), "eu1")
		if got := eu.gets(0, nearest("us"), key(), "NoRegionAnswers"); status.Code(got.err) != codes.Unavailable || us.tries.Load() != 0 {
			t.Errorf("got %v after %d calls", got.err, us.tries.Load())
		}
	})
}

func TestRefusals(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		tight := nearest("us", "eu")
		tight.Latency.LimitMs = 5
		eu.gets(0, tight, key(), "NoRegionInLimit")
		eu.gets(0, nearest("asia"), key(), "NoRegionInLimit")
		elsewhere := nearest("us")
		elsewhere.Namespace = "other"
		eu.gets(0, elsewhere, key(), "InvalidArgument")

		// One cluster that can grow hears of a caller, however often a key asks.
		k := key()
		if got := eu.gets(0, nearest("us", "eu"), k, "Starting"); !strings.Contains(got.err.Error(), "in cluster us") {
			t.Errorf("got %v", got.err)
		}
		agenttest.Eventually(t, "us counts the caller", func() bool { return us.demand() > 0 })
		if eu.demand() != 0 {
			t.Error("both clusters count it")
		}

		eu.allow(0)
		us.allow(0)
		agenttest.Eventually(t, "both are known to be at their maximum", func() bool {
			asked := us.tries.Load()
			return eu.replicas[0].ask(t.Context(), nearest("us", "eu"), key(), waiting.Terms{}).String() == "NoRegionHasRoom" && us.tries.Load() == asked
		})
	})
}

func TestAWaitingCallerIsDemandInOneClusterAndTakesTheFirstServer(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		for _, tc := range []struct {
			home, other, starts *cluster
			want                string
		}{{us, eu, us, "us1"}, {us, eu, eu, "eu1"}, {eu, us, eu, "eu2"}, {eu, us, us, "us2"}} {
			eu.seesFree(us, 0)
			answer := eu.waits(t.Context(), nearest(tc.home.name, tc.other.name), key(), nil)
			agenttest.Eventually(t, "only its home counts the caller", func() bool { return tc.home.demand() == 1 && tc.other.demand() == 0 })
			tc.starts.start(1)
			if got := <-answer; got.String() != tc.want || got.note(v1alpha1.AnnotationRepeat) != "" {
				t.Fatalf("got %s (%v), want %s", got, got.err, tc.want)
			}
			agenttest.Eventually(t, "nobody counts it", func() bool { return eu.demand()+us.demand() == 0 })
		}
	})
}

func TestAWaitingCallerWidensItsLimit(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		us.start(1)
		eu.seesFree(us, 1)
		in := nearest("eu", "us")
		in.Latency.LimitMs, in.Latency.WidenMsPerSecond = 10, 10
		eu.gets(0, in, key(), "Starting")
		if got := <-eu.waits(t.Context(), in, key(), nil); got.String() != "us1" {
			t.Errorf("got %s (%v)", got, got.err)
		}
	})
}

func TestAWaitEndsWithItsCallerOrItsReplica(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		for _, home := range []*cluster{eu, us} {
			ctx, hangUp := context.WithCancel(t.Context())
			stop := make(chan struct{})
			leaves, moves := eu.waits(ctx, nearest(home.name), key(), nil), eu.waits(t.Context(), nearest(home.name), key(), stop)
			agenttest.Eventually(t, "both wait", func() bool { return home.demand() == 2 })
			hangUp()
			close(stop)
			if left, moved := <-leaves, <-moves; left.String() != "Canceled" || moved.String() != "ShuttingDown" {
				t.Errorf("got %v and %v", left.err, moved.err)
			}
			agenttest.Eventually(t, "neither waits", func() bool { return home.demand() == 0 })
		}
		if r := eu.replicas[0]; !r.places.Empty() {
			t.Errorf("callers are still counted: %v", r.places)
		}
	})
}

func TestWaitingIsLimited(t *testing.T) {
	t.Parallel()
	eu, _ := pair(t)
	eu.replicas[0].cfg.MaxWaiting = 1
	eu.waits(t.Context(), nearest("us"), "", nil)
	if got := eu.replicas[0].ask(t.Context(), nearest("us"), "", waiting.Terms{Wait: new(waiting.MaxWait)}); got.String() != "TooManyWaiting" {
		t.Errorf("got %v", got.err)
	}
}

func TestPoliciesGoByPriority(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 1)
		var failure atomic.Pointer[error]
		us.asAgones(&failure)
		eu.trust(us, "default")
		eu.addPolicy("far", multiclusterv1.Spec{Priority: 1, Weight: 1, ConnectionInfo: multiclusterv1.ConnectionInfo{
			AllocationEndpoints: []string{"127.0.0.1:1", us.endpoint}, SecretName: "us", Namespace: "default",
		}})
		eu.start(1)
		us.start(1)
		agenttest.Eventually(t, "the second endpoint answers", func() bool { return eu.replicas[0].cfg.Directory.Overview()[1].Answers })
		if got := eu.gets(0, anywhere(), key(), "us1"); got.GetSource() != us.endpoint {
			t.Errorf("the source is %q", got.GetSource())
		}
		selected := anywhere()
		selected.MultiClusterSetting.PolicySelector = &allocation.LabelSelector{MatchLabels: map[string]string{"name": "far"}}
		eu.gets(0, selected, key(), "NoRegionHasRoom")
		eu.gets(0, anywhere(), key(), "eu1")

		eu.addPolicy("theirs", multiclusterv1.Spec{Weight: 1, ConnectionInfo: multiclusterv1.ConnectionInfo{Namespace: "other"}})
		eu.gets(0, anywhere(), key(), "PermissionDenied")
	})
}

func TestWhatAPeerMaySend(t *testing.T) {
	t.Parallel()
	eu, us := pair(t)
	us.start(1)
	files, _ := eu.secrets.Load("us")
	config, err := files.(identity.Files).ClientConfig()
	if err != nil {
		t.Fatal(err)
	}
	conn, err := grpc.NewClient(us.endpoint, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	summary, err := peerpb.NewPeerClient(conn).Summarize(t.Context(), &peerpb.SummaryRequest{Namespaces: []string{"default", "other"}})
	if err != nil || len(summary.GetNamespaces()) != 1 {
		t.Fatalf("got %v, %v", summary, err)
	}
	for name, tc := range map[string]struct {
		edit func(*peerpb.Try)
		want codes.Code
	}{
		"forwarded again":   {func(try *peerpb.Try) { try.Request = anywhere() }, codes.InvalidArgument},
		"with latencies":    {func(try *peerpb.Try) { try.Request = nearest("us") }, codes.InvalidArgument},
		"another namespace": {func(try *peerpb.Try) { try.Request = &allocation.AllocationRequest{Namespace: "other"} }, codes.PermissionDenied},
		"another install":   {func(try *peerpb.Try) { try.Install = "other" }, codes.Unavailable},
		"no key":            {func(try *peerpb.Try) { try.Key = nil }, codes.InvalidArgument},
		"no number":         {func(try *peerpb.Try) { try.Number = 0 }, codes.InvalidArgument},
		"a bad origin":      {func(try *peerpb.Try) { try.Origin = "<b>" }, codes.InvalidArgument},
	} {
		try := &peerpb.Try{Key: []byte("k"), Number: 1, Install: summary.GetInstall()}
		tc.edit(try)
		if _, err := peerpb.NewPeerClient(conn).Forward(t.Context(), try); status.Code(err) != tc.want {
			t.Errorf("%s: got %v, want %s", name, err, tc.want)
		}
	}
	us.hasAllocated(0)
}

func TestTheRetriesOfAKeyAreDemandInOneClusterAmongEquals(t *testing.T) {
	t.Parallel()
	eu, _ := pair(t)
	home := func(through int, key string) bool {
		return strings.Contains(eu.gets(through, anywhere(), key, "Starting").err.Error(), "in cluster us")
	}
	homes := map[bool]bool{}
	for i := range 20 {
		key := fmt.Sprint("k", i)
		first := home(0, key)
		if homes[first] = true; home(1, key) != first {
			t.Fatalf("both clusters have counted %s", key)
		}
	}
	if len(homes) != 2 {
		t.Error("every key went to one cluster")
	}
}

func TestCallersWhoLeaveForAClusterHoldBackOnlyTheirLike(t *testing.T) {
	t.Parallel()
	eu, us := pair(t)
	us.start(1)
	eu.seesFree(us, 1)
	r := eu.replicas[0]
	r.timing.look = time.Hour
	home, _ := r.cfg.Directory.Find(arena.Namespace, "local/"+arena.Namespace)
	leaves := func(labels map[string]string) bool {
		in := nearest("eu", "us")
		in.GameServerSelectors = []*allocation.GameServerSelector{{MatchLabels: labels}}
		req, _, err := frontend.Convert(in, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		return newJourney(r.Router, req, waiting.Terms{}).shouldLeave(&step{Cluster: home})
	}
	if !leaves(nil) || leaves(nil) {
		t.Error("one server should draw one caller")
	}
	if !leaves(map[string]string{v1alpha1.LabelAgonesFleet: arena.Name}) {
		t.Error("a caller was held back by those who ask for something else")
	}
}

func TestOneNamespaceLeavesRoomForOthersToWait(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 1)
	eu.join(us, "other")
	us.silent.Store(true)
	eu.hears(us, func(h peers.Heard) bool { return !h.Answers })
	eu.replicas[0].cfg.MaxWaiting = 4
	refused := func(in *allocation.AllocationRequest) {
		t.Helper()
		if got := eu.replicas[0].ask(t.Context(), in, "", waiting.Terms{Wait: new(time.Second)}); got.String() != "TooManyWaiting" {
			t.Errorf("got %v", got.err)
		}
	}
	large := nearest("us")
	for range 255 {
		large.Latency.Players = append(large.Latency.Players, nearest("us", "eu").Latency.Players...)
	}
	eu.waits(t.Context(), nearest("us"), "", nil)
	refused(large)
	for range 3 {
		eu.waits(t.Context(), nearest("us"), "", nil)
	}
	refused(nearest("us"))
	theirs := nearest("us")
	theirs.Namespace = "other"
	eu.waits(t.Context(), theirs, "", nil)
	refused(theirs)
}

func TestACallerWaitsForARunningServerToFit(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		us.start(1)
		eu.seesFree(us, 1)
		in := nearest("us", "eu")
		in.GameServerSelectors = []*allocation.GameServerSelector{{
			GameServerState: allocation.GameServerSelector_ALLOCATED, MatchLabels: map[string]string{v1alpha1.LabelAgonesFleet: arena.Name},
		}}
		answer := eu.waits(t.Context(), in, key(), nil)
		us.gets(0, &allocation.AllocationRequest{}, "", "us1")
		if got := <-answer; got.String() != "us1" {
			t.Errorf("got %s (%v)", got, got.err)
		}
	})
}

func TestAWaitForASetThatNoClusterHasIsShort(t *testing.T) {
	t.Parallel()
	eu, _ := pair(t)
	const grace = 200 * time.Millisecond
	eu.replicas[0].timing.newSet = grace
	in := nearest("us", "eu")
	in.GameServerSelectors = []*allocation.GameServerSelector{{MatchLabels: map[string]string{v1alpha1.LabelSet: "missing"}}}
	began := time.Now()
	got := eu.replicas[0].ask(t.Context(), in, "", waiting.Terms{Wait: new(time.Minute)})
	if took := time.Since(began); got.String() != "NoRegionHasRoom" || took < grace || took > 30*time.Second {
		t.Errorf("got %v after %v", got.err, took)
	}
}

// unwell takes connections, and fails each summary.
type unwell struct{ *cluster }

func (unwell) Summarize([]string) (*peerpb.Summary, error) { return nil, errLost }

func TestAnEndpointThatGivesOnlyErrorsIsPassedOver(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 1)
	front := frontend.New(us.replicas[0], us.serverTLS(), nil)
	front.Host = unwell{us}
	eu.trust(us, arena.Namespace)
	eu.place(&v1alpha1.Peer{
		ObjectMeta: metav1.ObjectMeta{Name: us.name}, Spec: v1alpha1.PeerSpec{Region: us.name, Endpoints: []string{serve(t, front), us.endpoint}, SecretName: us.name},
	})
	eu.hears(us, func(h peers.Heard) bool { return h.Answers && h.Endpoint == us.endpoint })
}

func TestAPeersRetryAfterIsBounded(t *testing.T) {
	for ms, want := range map[int64]time.Duration{-5000: 0, 2000: 2 * time.Second, math.MaxInt64: waiting.MaxWait} {
		if got := *refusalOf("us", &peerpb.Refusal{RetryAfterMs: &ms}).RetryAfter; got != want {
			t.Errorf("%d ms became %v, want %v", ms, got, want)
		}
	}
}

// nameless answers every request with success, and no server.
type nameless struct{ *cluster }

func (nameless) Allocate(context.Context, *allocator.Request, waiting.Terms) (*allocator.Result, error) {
	return &allocator.Result{}, nil
}

func (nameless) Try(context.Context, *allocator.Request, *peerpb.Try, waiting.Terms) (*allocator.Result, *peerpb.Outcome, error) {
	return &allocator.Result{}, nil, nil
}

func TestAnAnswerThatNamesNoServerIsNoSuccess(t *testing.T) {
	t.Parallel()
	for _, isBerth := range []bool{true, false} {
		eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 1)
		us.start(1)
		front := frontend.New(nameless{us}, us.serverTLS(), nil)
		if isBerth {
			front.Host = nameless{us}
		}
		us.endpoint = serve(t, front)
		eu.impatient()
		eu.join(us)
		eu.gets(0, nearest("us"), "k", "OutcomeUnknown")
	}
}

func TestARefusedJoinDoesNotBlameTheSet(t *testing.T) {
	eu, _ := pair(t)
	for set, want := range map[string]string{"": "us has no server that fits", "absent": "us has no set that fits"} {
		join, selector := nearest("us"), &allocation.GameServerSelector{GameServerState: allocation.GameServerSelector_ALLOCATED}
		if set != "" {
			selector.MatchLabels = map[string]string{v1alpha1.LabelSet: set}
		}
		join.GameServerSelectors = []*allocation.GameServerSelector{selector}
		if got := eu.gets(0, join, "", "NoRegionHasRoom"); !strings.Contains(got.err.Error(), want) {
			t.Errorf("for the set %q got %v, want %q", set, got.err, want)
		}
	}
}
