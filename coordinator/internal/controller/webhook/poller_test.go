package webhook

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/agones/autoscaling"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig stands for a controller that looks at a set only when it is told to.
type rig struct {
	*Poller
	t       *testing.T
	changed chan types.NamespacedName
}

func newRig(t *testing.T, interval, minInterval time.Duration) rig {
	r := rig{&Poller{Interval: interval, MinInterval: minInterval, AllowLoopback: true}, t, make(chan types.NamespacedName, 1)}
	r.Changed = func(key types.NamespacedName) {
		select {
		case r.changed <- key:
		default:
		}
	}
	return r
}

func (r rig) run() rig {
	var running sync.WaitGroup
	ctx := r.t.Context()
	running.Go(func() { r.Run(ctx) })
	r.t.Cleanup(running.Wait)
	return r
}

// next returns the first answer that differs from the one given.
func (r rig) next(set *v1alpha1.GameServerSet, from Answer) Answer {
	r.t.Helper()
	for {
		if got := r.Answer(set); got != from {
			return got
		}
		if key := receive(r.t, r.changed); key.Name != set.Name {
			r.t.Fatalf("told of %v", key)
		}
	}
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(time.Minute):
		t.Fatal("nothing happened for a minute")
	}
	return value
}

func setWith(name, url string) *v1alpha1.GameServerSet {
	return &v1alpha1.GameServerSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: name, UID: "1"},
		Spec:       v1alpha1.GameServerSetSpec{Autoscaling: &v1alpha1.Autoscaling{Webhook: &v1alpha1.Webhook{URL: url}}},
	}
}

func scaleTo(n int) Answer { return Answer{Known: true, Scale: true, Replicas: n} }

func TestEachAnswerIsReadBeforeTheNextReplacesIt(t *testing.T) {
	var calls atomic.Int32
	set := setWith("arena", serve(t, func(w http.ResponseWriter, r *http.Request) {
		// Repeated answers change nothing, so only the poller's own prompts keep it asked.
		switch n := calls.Add(1); n {
		case 5, 6, 7:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			webhookOf(t, func(*autoscaling.Request) (bool, int32) { return n == 1 || n > 7, min(n, 8) })(w, r)
		}
	}))
	r := newRig(t, time.Millisecond, time.Millisecond)
	got := r.Answer(set) // before Run
	r.run()
	failed := Answer{Problem: reasons.Cause{Reason: reasons.WebhookFailed, Message: "the webhook answered with HTTP status 503, not 200"}}
	for _, want := range []Answer{scaleTo(1), {Known: true}, failed, scaleTo(8)} {
		time.Sleep(20 * time.Millisecond) // a slow controller
		if got = r.next(set, got); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}

func TestOnlyAChangeOfUseBringsARequestForward(t *testing.T) {
	set := setWith("arena", serve(t, webhookOf(t, func(r *autoscaling.Request) (bool, int32) { return true, r.Status.Replicas + 2 })))
	r := newRig(t, time.Hour, time.Millisecond).run()
	first := r.next(set, Answer{})
	set.Status.Replicas = 2
	for range 20 {
		if got := r.Answer(set); got != scaleTo(2) {
			t.Fatalf("the webhook's own servers led to %+v", got)
		}
		time.Sleep(2 * time.Millisecond)
	}
	set.Status.AllocatedReplicas = 1
	if got := r.next(set, first); got != scaleTo(4) {
		t.Errorf("an allocation led to %+v", got)
	}
}

func TestABusySetIsNotAskedAboutWithinMinInterval(t *testing.T) {
	var calls atomic.Int32
	set := setWith("arena", serve(t, webhookOf(t, func(*autoscaling.Request) (bool, int32) { return true, calls.Add(1) })))
	r := newRig(t, time.Hour, time.Hour).run()
	r.next(set, Answer{})
	for range 50 {
		set.Status.AllocatedReplicas++
		r.Answer(set)
		time.Sleep(time.Millisecond)
	}
	if n := calls.Load(); n != 1 {
		t.Errorf("there were %d requests", n)
	}
}

func TestAHungWebhookHoldsUpNothingAndIsAbandoned(t *testing.T) {
	arrived, abandoned := make(chan bool, 1), make(chan bool, 1)
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- true
		<-r.Context().Done()
		abandoned <- true
	})
	works := serve(t, webhookOf(t, seven))
	r := newRig(t, time.Hour, time.Hour)
	r.Timeout = time.Hour
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan bool)
	go func() { r.Run(ctx); close(ended) }()

	for _, end := range []func(){
		func() { r.Forget(types.NamespacedName{Namespace: "games", Name: "slow"}) },
		func() { r.Answer(&v1alpha1.GameServerSet{ObjectMeta: setWith("slow", "").ObjectMeta}) },
		stop,
	} {
		if got := r.Answer(setWith("slow", hung)); got != (Answer{}) {
			t.Errorf("got %+v", got)
		}
		receive(t, arrived)
		if got := r.next(setWith("fast", works), Answer{}); got != scaleTo(7) {
			t.Errorf("another set got %+v", got)
		}
		end()
		receive(t, abandoned)
	}
	receive(t, ended)
}

func TestAnAnswerIsNotKeptForAnotherWebhookOrSet(t *testing.T) {
	var calls atomic.Int32
	set := setWith("arena", serve(t, webhookOf(t, func(*autoscaling.Request) (bool, int32) { return true, calls.Add(1) })))
	r := newRig(t, time.Hour, time.Hour).run()
	for i, edit := range []func(){func() {}, func() { set.UID = "2" }, func() { set.Spec.Autoscaling.Webhook.URL += "/new" }} {
		edit()
		if got := r.next(set, Answer{}); got != scaleTo(i+1) {
			t.Errorf("after edit %d, got %+v", i, got)
		}
	}
}

func TestASetThatIsNoLongerAskedAboutIsForgotten(t *testing.T) {
	var calls atomic.Int32
	set := setWith("arena", serve(t, webhookOf(t, func(*autoscaling.Request) (bool, int32) { return true, calls.Add(1) })))
	r := newRig(t, time.Millisecond, time.Millisecond)
	r.IdleTimeout = time.Millisecond
	r.run().Answer(set)
	polls := func() int {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.polls)
	}
	for deadline := time.Now().Add(time.Minute); polls() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the poll goes on")
		}
	}
	if n := calls.Load(); n != 1 {
		t.Errorf("there were %d requests", n)
	}
	if got := r.Answer(set); got != (Answer{}) {
		t.Errorf("an old answer was kept: %+v", got)
	}
}
