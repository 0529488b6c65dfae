package fence

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/term"
	"berth.dev/berth/api/reasons"
)

// answer is what the API server says of the Lease.
type answer struct {
	lease *coordinationv1.Lease
	err   error
}

var (
	down      = answer{err: context.DeadlineExceeded}
	forbidden = answer{err: apierrors.NewForbidden(coordinationv1.Resource("leases"), term.LeaseName, nil)}
	deleted   = answer{err: apierrors.NewNotFound(coordinationv1.Resource("leases"), term.LeaseName)}
)

func held(n term.Number) answer { return takenBy("a", n) }

// takenBy is the Lease of term n, with a holder that has left the annotations as they were.
func takenBy(holder string, n term.Number) answer {
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
	term.Record(lease, "a", n)
	return answer{lease: lease}
}

type agent struct {
	*Fence
	metrics *prometheus.Registry
	answer  answer
	reads   int
}

func newAgent(first answer) *agent {
	a := &agent{metrics: prometheus.NewRegistry(), answer: first}
	a.Fence = New(func(context.Context) (*coordinationv1.Lease, error) {
		a.reads++
		return a.answer.lease, a.answer.err
	}, a.metrics, slog.New(slog.DiscardHandler))
	return a
}

func (a *agent) call(sender term.Number, method string, req any, do func()) codes.Code {
	ctx := context.Background()
	if sender != term.None {
		sent, _ := metadata.FromOutgoingContext(term.Send(ctx, sender))
		ctx = metadata.NewIncomingContext(ctx, sent)
	}
	_, err := a.Intercept(ctx, req, &grpc.UnaryServerInfo{FullMethod: method}, func(context.Context, any) (any, error) { do(); return nil, nil })
	return status.Code(err)
}

func TestWhoIsObeyed(t *testing.T) {
	const obeyed, refused, unsure = codes.OK, codes.FailedPrecondition, codes.Unavailable
	type step struct {
		lease  answer
		sender term.Number
		want   codes.Code
	}
	for name, steps := range map[string][]step{
		"a failover":                      {{held(5), 5, obeyed}, {held(6), 6, obeyed}, {held(6), 5, refused}, {held(6), 6, obeyed}},
		"a restarted agent":               {{held(6), 5, refused}, {held(6), 6, obeyed}},
		"a restart without an API server": {{down, 5, unsure}, {down, term.None, unsure}, {held(6), 6, obeyed}},
		"a failover without one":          {{held(5), 5, obeyed}, {down, 5, obeyed}, {down, 6, obeyed}, {down, 5, unsure}, {down, term.None, unsure}},
		"numbers that fell":               {{held(900), 900, obeyed}, {held(7), 7, obeyed}, {held(7), 900, refused}, {held(7), 7, obeyed}},
		"an upgrade":                      {{takenBy("old", 0), term.None, obeyed}, {held(5), 5, obeyed}, {held(5), term.None, refused}},
		"a rollback":                      {{held(5), 5, obeyed}, {takenBy("old", 5), term.None, obeyed}, {takenBy("old", 5), 5, refused}},
		"a rollback of the roles":         {{forbidden, 5, obeyed}, {forbidden, 4, refused}, {forbidden, 6, obeyed}, {forbidden, term.None, obeyed}},
		"a Lease that nobody holds":       {{takenBy("", 5), 5, refused}, {takenBy("", 5), term.None, refused}, {deleted, 5, refused}, {held(6), 6, obeyed}},
	} {
		t.Run(name, func(t *testing.T) {
			a, refusals := newAgent(down), 0.0
			for i, s := range steps {
				a.answer = s.lease
				ran := false
				if got := a.call(s.sender, agentpb.Agent_Direct_FullMethodName, nil, func() { ran = true }); got != s.want || ran != (s.want == obeyed) {
					t.Fatalf("step %d: term %s got %s, want %s; the command ran: %t", i, s.sender, got, s.want, ran)
				}
				if !ran {
					refusals++
				}
			}
			if families, err := a.metrics.Gather(); err != nil || families[0].GetMetric()[0].GetCounter().GetValue() != refusals {
				t.Errorf("counted %v, %v; want %v", families, err, refusals)
			}
		})
	}
}

func TestOnlyCommandsNeedTheLeader(t *testing.T) {
	a := newAgent(held(6))
	for _, c := range []struct {
		method string
		req    any
		want   codes.Code
	}{
		{agentpb.Agent_Lease_FullMethodName, nil, codes.FailedPrecondition},
		{agentpb.Agent_Cancel_FullMethodName, nil, codes.FailedPrecondition},
		{agentpb.Agent_Direct_FullMethodName, nil, codes.FailedPrecondition},
		{agentpb.Agent_Reinstate_FullMethodName, nil, codes.FailedPrecondition},
		{agentpb.Agent_Retire_FullMethodName, &agentpb.RetireRequest{Reason: "ScaledDown"}, codes.FailedPrecondition},
		{agentpb.Agent_Retire_FullMethodName, &agentpb.RetireRequest{Reason: string(reasons.Evicted)}, codes.OK},
		{agentpb.Agent_TakeOver_FullMethodName, nil, codes.FailedPrecondition},
		{agentpb.Agent_Forewarn_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Keep_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Votes_FullMethodName, nil, codes.OK},
		{agentpb.Agent_CatchUp_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Allocate_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Abandon_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Exited_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Remind_FullMethodName, nil, codes.OK},
		{agentpb.Agent_Inspect_FullMethodName, nil, codes.OK},
	} {
		if got := a.call(term.None, c.method, c.req, func() {}); got != c.want {
			t.Errorf("%s %v from a follower got %s, want %s", c.method, c.req, got, c.want)
		}
	}
}

type termlessStream struct{ grpc.ServerStream }

func (termlessStream) Context() context.Context { return context.Background() }

func TestOnlyTheLeaderHandsKeysOver(t *testing.T) {
	for method, want := range map[string]bool{agentpb.Agent_Watch_FullMethodName: true, agentpb.Agent_HandOver_FullMethodName: false} {
		opened := false
		err := newAgent(held(6)).InterceptStream(nil, termlessStream{}, &grpc.StreamServerInfo{FullMethod: method}, func(any, grpc.ServerStream) error {
			opened = true
			return nil
		})
		if opened != want || (err == nil) != want {
			t.Errorf("%s from a follower: opened is %t, with %v", method, opened, err)
		}
	}
}

func TestTheLeaseIsReadOnceATerm(t *testing.T) {
	a := newAgent(held(6))
	for range 10 {
		a.call(6, agentpb.Agent_Lease_FullMethodName, nil, func() {})
	}
	if a.reads != 1 {
		t.Errorf("ten commands read the Lease %d times", a.reads)
	}
}

func TestANewTermWaitsForRunningCommands(t *testing.T) {
	a := newAgent(held(5))
	began, done := make(chan struct{}), make(chan codes.Code)
	a.call(5, agentpb.Agent_Lease_FullMethodName, nil, func() {
		a.answer = held(6)
		go func() { done <- a.call(6, agentpb.Agent_Cancel_FullMethodName, nil, func() { close(began) }) }()
		select {
		case <-began:
			t.Error("the new leader was obeyed while the former one's command ran")
		case <-time.After(100 * time.Millisecond):
		}
	})
	if got := <-done; got != codes.OK {
		t.Errorf("the new leader got %s", got)
	}
}

func TestABadTermIsNamed(t *testing.T) {
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("berth-term", "-1"))
	_, err := newAgent(held(5)).Intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: agentpb.Agent_Lease_FullMethodName}, nil)
	if status.Code(err) != codes.InvalidArgument {
		t.Errorf("got %v", err)
	}
}

// slowAgent gets the Lease as it was when a read began, but only after a delay.
func slowAgent(delay time.Duration, leader *atomic.Uint64) *agent {
	return &agent{Fence: New(func(ctx context.Context) (*coordinationv1.Lease, error) {
		lease := held(term.Number(leader.Load())).lease
		select {
		case <-time.After(delay):
			return lease, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, nil, slog.New(slog.DiscardHandler))}
}

func TestASlowReadAdmitsOnlyThePresentLeader(t *testing.T) {
	for name, present := range map[string]term.Number{"one leader": 5, "a failover during the read": 6} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var leader atomic.Uint64
				leader.Store(5)
				a := slowAgent(3500*time.Millisecond, &leader)
				obeyed := func(n term.Number) bool {
					return a.call(n, agentpb.Agent_Direct_FullMethodName, nil, func() {}) == codes.OK
				}
				obeyed(5)
				leader.Store(uint64(present))
				obeyed(present)
				time.Sleep(time.Minute)
				if got := obeyed(5); got != (present == 5) {
					t.Errorf("term 5 is obeyed: %t", got)
				}
				time.Sleep(time.Minute)
				if !obeyed(present) {
					t.Error("the leader is refused")
				}
			})
		})
	}
}
