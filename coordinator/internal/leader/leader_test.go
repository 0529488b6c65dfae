package leader

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"berth.dev/berth/api/impl/term"
)

// leases keeps one Lease, and refuses a write from an old version.
type leases struct {
	typedcoordinationv1.LeaseInterface
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	hanging bool
}

var resource = coordinationv1.Resource("leases")

func (l *leases) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.version++; l.lease != nil {
		l.lease.ResourceVersion = strconv.Itoa(l.version)
	}
}

func (l *leases) serve(ctx context.Context, write *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.hanging && ctx.Err() == nil {
		l.mu.Unlock()
		time.Sleep(10 * time.Millisecond)
		l.mu.Lock()
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case l.lease == nil && (write == nil || write.ResourceVersion != ""):
		return nil, apierrors.NewNotFound(resource, term.LeaseName)
	case write == nil:
	case l.lease != nil && write.ResourceVersion != l.lease.ResourceVersion:
		return nil, apierrors.NewConflict(resource, term.LeaseName, nil)
	default:
		l.version++
		l.lease = write.DeepCopy()
		l.lease.ResourceVersion = strconv.Itoa(l.version)
	}
	return l.lease.DeepCopy(), nil
}

func (l *leases) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return l.serve(ctx, nil)
}

func (l *leases) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.serve(ctx, lease)
}

func (l *leases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return l.serve(ctx, lease)
}

func election(l *leases, identity string) *Election {
	return New(Config{Leases: l, Namespace: "berth", Identity: identity, Log: slog.New(slog.DiscardHandler)})
}

// replica runs an election until stop or the test's end, and gives each of its terms.
func replica(t *testing.T, l *leases, identity string) (terms <-chan *Term, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	won, done := make(chan *Term, 10), make(chan error)
	go func() {
		done <- election(l, identity).Run(ctx, func(ctx context.Context) { won <- TermOf(ctx); <-ctx.Done() })
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return won, stop
}

func TestATermEndsBeforeAnotherCanBegin(t *testing.T) {
	for name, c := range map[string]struct {
		fault  func(*leases)
		within time.Duration
	}{
		"the API server hangs": {func(l *leases) { l.hanging = true }, termDuration},
		"another holder":       {func(l *leases) { l.lease.Spec.HolderIdentity = new("b") }, retryPeriod},
		"another term":         {func(l *leases) { term.Record(l.lease, "a", term.Latest(l.lease)+1e12) }, retryPeriod},
		"the Lease is deleted": {func(l *leases) { l.lease = nil }, retryPeriod},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := &leases{}
				terms, _ := replica(t, l, "a")
				first := <-terms
				time.Sleep(time.Minute + time.Millisecond)
				if err := first.Permit(); err != nil {
					t.Fatalf("a renewed term gave %v", err)
				}
				var highest term.Number
				l.edit(func() {
					if c.fault(l); l.lease != nil {
						highest = term.Latest(l.lease)
					}
				})
				time.Sleep(c.within)
				if first.ctx.Err() == nil || !errors.Is(first.Permit(), ErrNotLeading) {
					t.Fatalf("the term still runs after %s", c.within)
				}
				l.edit(func() { l.hanging = false })
				if next := <-terms; next.Number <= max(first.Number, highest) || first.Permit() == nil {
					t.Errorf("term %s followed %s and %s, and the first gives %v", next.Number, first.Number, highest, first.Permit())
				}
			})
		})
	}
}

func TestAShortPauseEndsNoTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &leases{}
		terms, _ := replica(t, l, "a")
		first := <-terms
		time.Sleep(retryPeriod - time.Millisecond)
		l.edit(func() { l.hanging = true })
		time.Sleep(renewDeadline - 100*time.Millisecond)
		l.mu.Lock()
		l.hanging = false
		l.mu.Unlock()
		time.Sleep(time.Minute)
		if err := first.Permit(); err != nil {
			t.Error(err)
		}
	})
}

func TestNumbersRiseFromProcessToProcess(t *testing.T) {
	for name, between := range map[string]func(*leases){
		"a Lease that was given up": func(*leases) {},
		"a replica that was killed": func(l *leases) {
			l.lease.Spec.HolderIdentity, l.lease.Spec.LeaseDurationSeconds = new("a"), new(int32(10))
		},
		"a reinstall":                  func(l *leases) { l.lease = nil },
		"an annotation that is broken": func(l *leases) { l.lease.Annotations[term.Annotation] = "18446744073709551615" },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := &leases{}
				terms, stop := replica(t, l, "a")
				first := <-terms
				time.Sleep(time.Second)
				stop()
				if holder, _ := term.Holder(l.lease); holder != "" || first.Permit() == nil {
					t.Fatalf("after stopping, the holder is %q and the term gives %v", holder, first.Permit())
				}
				l.edit(func() { between(l) })
				started := time.Now()
				terms, _ = replica(t, l, "a")
				if next := <-terms; next.Number <= first.Number || time.Since(started) > 0 {
					t.Errorf("term %s followed %s after %s", next.Number, first.Number, time.Since(started))
				}
			})
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestWritesNeedARunningTerm(t *testing.T) {
	e := election(&leases{}, "a")
	start := func() *Term { return newTerm(t.Context(), 1, time.Now().Add(time.Hour), e.stopped) }
	running, thawed := start(), start()
	// Its time is up, but as in a process that has just thawed, its timer has yet to fire.
	thawed.until = time.Now()
	thawed.extend(time.Now().Add(time.Hour))

	for name, c := range map[string]struct {
		current      *Term
		ctx          context.Context
		method, path string
		want         error
	}{
		"the leader":                  {running, running.ctx, http.MethodDelete, "/api/v1/pods", nil},
		"its Event":                   {running, t.Context(), http.MethodPost, "/api/v1/events", nil},
		"a thawed leader":             {thawed, thawed.ctx, http.MethodPatch, "/api/v1/pods", ErrNotLeading},
		"a thawed leader's Event":     {thawed, t.Context(), http.MethodPost, "/api/v1/events", ErrNotLeading},
		"work left from its last one": {running, context.WithoutCancel(thawed.ctx), http.MethodPut, "/api/v1/pods", ErrNotLeading},
		"a follower":                  {nil, t.Context(), http.MethodPost, "/api/v1/pods", ErrNotLeading},
		"a follower's read":           {nil, t.Context(), http.MethodGet, "/api/v1/pods", nil},
		"a follower's review":         {nil, t.Context(), http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews", nil},
	} {
		e.current.Store(c.current)
		sent := false
		resp, err := e.GuardWrites(roundTripper(func(*http.Request) (*http.Response, error) {
			sent = true
			return httptest.NewRecorder().Result(), nil
		})).RoundTrip(httptest.NewRequestWithContext(c.ctx, c.method, c.path, nil))
		if err == nil {
			resp.Body.Close()
		}
		if !errors.Is(err, c.want) || sent != (c.want == nil) {
			t.Errorf("%s: got %v, want %v; sent: %t", name, err, c.want, sent)
		}
	}
}

// stubFence fails with err until a time, and then needs five seconds.
type stubFence struct {
	Fence
	err   error
	until time.Time
}

func (f stubFence) Raise(ctx context.Context, _ term.Number, _ func(context.Context) error) error {
	if time.Now().Before(f.until) {
		return f.err
	}
	select {
	case <-time.After(5 * time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestOnlyAMissingRoleLetsALeaderActUnfenced(t *testing.T) {
	for err, want := range map[error]bool{
		context.DeadlineExceeded:                      false,
		apierrors.NewTooManyRequests("busy", 1):       false,
		apierrors.NewNotFound(resource, "role"):       true,
		apierrors.NewForbidden(resource, "role", nil): true,
	} {
		synctest.Test(t, func(t *testing.T) {
			e, until := election(&leases{}, "a"), time.Now().Add(time.Minute)
			e.cfg.Fence = stubFence{err: err, until: until}
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			led := false
			if err := e.Run(ctx, func(ctx context.Context) {
				led = true
				if got := TermOf(ctx).unfenced.Load(); got != want || time.Now().Before(until) != want {
					t.Errorf("%v: began %s before the fault's end; unfenced: %t", err, time.Until(until), got)
				}
				cancel()
			}); err != nil || !led {
				t.Errorf("got %v; led: %t", err, led)
			}
		})
	}
}
