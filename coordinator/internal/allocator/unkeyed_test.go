package allocator

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// rooms sums the counter over every match.
func (w *world) rooms() (sum int64) {
	for _, a := range w.agents {
		for _, s := range a.In(v1alpha1.Allocated) {
			sum += s.GetCounters()["rooms"].GetCount()
		}
	}
	return sum
}

func TestActionsApplyOnceWhateverBecomesOfTheAttempt(t *testing.T) {
	for _, join := range []bool{true, false} {
		req := Request{
			Namespace: "default", Selectors: []*agentpb.Selector{{Allocated: join}}, Counters: map[string]*agentpb.CounterAction{"rooms": {Add: 1}},
		}
		// Each node has a server for the request, and a is asked first.
		begin := func() (*world, *Allocator) {
			w := newWorld(t, 1, 1)
			a := w.replica()
			if join {
				w.want(a, Request{}, "a-0")
				w.want(a, Request{}, "b-0")
			}
			return w, a
		}
		wantOnce := func(w *world, what string) {
			t.Helper()
			if got := w.rooms(); got != 1 {
				t.Errorf("join %v, %s: the action was applied %d times", join, what, got)
			}
		}

		w, a := begin()
		a.timing.impatient = 20 * time.Millisecond
		w.agents[0].SetHook(onAllocate(func(ctx context.Context, do func()) error { do(); <-ctx.Done(); return ctx.Err() }))
		if got := outcome(t.Context(), a, req); got != "a-0" && got != "b-0" { // on a slow machine the attempt may be barred first
			t.Errorf("join %v: after a late reply got %s", join, got)
		}
		wantOnce(w, "a late reply")

		w, a = begin()
		late := make(chan func(), 1)
		w.agents[0].SetHook(onAllocate(func(_ context.Context, do func()) error { late <- do; return errCut }))
		w.want(a, req, "b-0")
		(<-late)()
		wantOnce(w, "a late request")

		w, a = begin()
		w.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
			if _, ok := req.(*agentpb.AllocateRequest); ok {
				do()
			}
			return status.Error(codes.DeadlineExceeded, "timed out")
		})
		if _, err := a.Allocate(t.Context(), &req); status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "the outcome is unknown") {
			t.Errorf("join %v: without an answer got %v", join, err)
		}
		wantOnce(w, "no answer")
		w.agents[0].SetHook(nil)
		agenttest.Eventually(t, "the attempt is abandoned", func() bool { return a.orphans.Len() == 0 })
	}
}
