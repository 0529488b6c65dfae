// Package fence lets only the present leader command an agent.
//
// A command carries its leader's term. One of the term that the agent follows runs at once. Any other makes the agent
// read the Lease, which has the last word. So the agent stores nothing, and no restart, wrong clock or restored etcd
// can let a former leader in or keep the present one out.
package fence

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/term"
	"berth.dev/berth/api/reasons"
)

const (
	// waitForRead leaves a command most of its three seconds when the API server does not answer.
	waitForRead = time.Second
	// readTimeout is longer, so that a slow answer still serves the commands that follow.
	readTimeout = 10 * time.Second
)

// ReadLease returns the coordinators' Lease as it is now, and never a cached copy.
type ReadLease func(context.Context) (*coordinationv1.Lease, error)

// Fence is safe for concurrent use.
type Fence struct {
	read    ReadLease
	log     *slog.Logger
	refused prometheus.Counter

	// deciding guards pending, and is held while a decision is applied.
	deciding sync.Mutex
	// pending is the only read of the Lease that is under way, so an older read never undoes a newer.
	pending *reading
	// mu is read-locked while a command runs, so no command of a term is still running once the next is followed.
	mu sync.RWMutex
	// followed is nil until the first command is let in. It is written under both deciding and mu.
	followed *term.Number
}

// New returns a Fence that follows no term yet. Without read it goes by the order of terms alone. The registerer may be nil.
func New(read ReadLease, registerer prometheus.Registerer, log *slog.Logger) *Fence {
	return &Fence{read: read, log: log, refused: promauto.With(registerer).NewCounter(prometheus.CounterOpts{
		Name: "berth_agent_refused_commands_total", Help: "Commands refused because their sender was not known to lead.",
	})}
}

// Intercept is a grpc.UnaryServerInterceptor that runs a command only for the present leader.
func (f *Fence) Intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if !leadersOnly(info.FullMethod, req) {
		return handler(ctx, req)
	}
	sender, err := term.Received(ctx)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	for !f.enter(sender) {
		if err := f.consider(ctx, sender); err != nil {
			return nil, err
		}
	}
	defer f.mu.RUnlock()
	return handler(ctx, req)
}

// InterceptStream is Intercept for streams. It checks one only as it opens, so that a slow reader cannot hold up the next leader.
func (f *Fence) InterceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	nothing := func(context.Context, any) (any, error) { return nil, nil }
	if _, err := f.Intercept(stream.Context(), nil, &grpc.UnaryServerInfo{FullMethod: info.FullMethod}, nothing); err != nil {
		return err
	}
	return handler(service, stream)
}

// leadersOnly is false of what every replica does: allocating, catching keepers up, forewarning, and answering evictions.
func leadersOnly(method string, req any) bool {
	switch method {
	case agentpb.Agent_Lease_FullMethodName, agentpb.Agent_Cancel_FullMethodName,
		agentpb.Agent_Direct_FullMethodName, agentpb.Agent_Reinstate_FullMethodName,
		agentpb.Agent_HandOver_FullMethodName, agentpb.Agent_TakeOver_FullMethodName:
		return true
	case agentpb.Agent_Retire_FullMethodName:
		retire, _ := req.(*agentpb.RetireRequest)
		return reasons.Reason(retire.GetReason()) != reasons.Evicted
	}
	return false
}

// enter returns true, with mu read-locked, if the sender's term is the one followed.
func (f *Fence) enter(sender term.Number) bool {
	f.mu.RLock()
	if f.follows(sender) {
		return true
	}
	f.mu.RUnlock()
	return false
}

func (f *Fence) follows(n term.Number) bool { return f.followed != nil && *f.followed == n }

// reading is one read of the Lease, which may outlast the command that began it.
type reading struct {
	// highest is the highest term that has been heard since the read began. The answer may be older than that term.
	highest term.Number
	// done is closed once the rest is set.
	done     chan struct{}
	outdated bool
	verdict  error // on the command that began the read
}

// consider finds out who leads, and returns nil if the sender does.
func (f *Fence) consider(ctx context.Context, sender term.Number) (err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			f.refused.Inc()
		}
	}()
	giveUp := time.After(waitForRead)
	for {
		r, began := f.join(ctx, sender)
		if r == nil {
			return nil
		}
		select {
		case <-r.done:
			// Only a read that began after a command came can show that its sender does not lead.
			if began && !r.outdated {
				return r.verdict
			}
		case <-giveUp:
			f.deciding.Lock()
			defer f.deciding.Unlock()
			if f.follows(sender) {
				return nil
			}
			leader, err := f.leader(sender, nil, context.DeadlineExceeded)
			return f.apply(sender, leader, err)
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// join returns the read that is under way, and begins one if need be. It returns nil if the sender is followed.
func (f *Fence) join(ctx context.Context, sender term.Number) (r *reading, began bool) {
	f.deciding.Lock()
	defer f.deciding.Unlock()
	if f.follows(sender) {
		return nil, false
	}
	if f.pending != nil {
		f.pending.highest = max(f.pending.highest, sender)
		return f.pending, false
	}
	f.pending = &reading{done: make(chan struct{})}
	// A caller that hangs up must not pass for an API server that is down.
	go f.finish(context.WithoutCancel(ctx), f.pending, sender)
	return f.pending, true
}

// finish reads the Lease and follows its holder, unless a later term has been heard meanwhile.
func (f *Fence) finish(ctx context.Context, r *reading, sender term.Number) {
	defer close(r.done)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var lease *coordinationv1.Lease
	var err error
	if f.read != nil {
		lease, err = f.read(ctx)
	}
	f.deciding.Lock()
	defer f.deciding.Unlock()
	f.pending = nil
	leader, err := f.leader(sender, lease, err)
	if r.outdated = err == nil && leader < r.highest; !r.outdated {
		r.verdict = f.apply(sender, leader, err)
	}
}

// apply acts on what leader returned, and returns nil if the sender leads. The caller holds deciding.
func (f *Fence) apply(sender, leader term.Number, err error) error {
	if err == nil && !f.follows(leader) {
		f.mu.Lock()
		f.followed = &leader
		f.mu.Unlock()
		f.log.Info("following a new leader", "term", leader)
	}
	if err == nil && leader != sender {
		err = status.Errorf(codes.FailedPrecondition, "the sender no longer leads: its term is %s, and the leader's is %s", sender, leader)
	}
	return err
}

// leader returns the term to follow, given the outcome of a read.
func (f *Fence) leader(sender term.Number, lease *coordinationv1.Lease, err error) (term.Number, error) {
	if f.read == nil {
		return f.unaided(sender), nil
	}
	switch {
	case err == nil:
		if holder, n := term.Holder(lease); holder != "" {
			return n, nil
		}
		return term.None, status.Error(codes.FailedPrecondition, "the sender no longer leads: nobody holds the Lease")
	case apierrors.IsNotFound(err):
		return term.None, status.Error(codes.FailedPrecondition, "the sender no longer leads: the Lease is gone")
	case apierrors.IsForbidden(err):
		return f.unaided(sender), nil
	case f.followed != nil && sender > *f.followed:
		return sender, nil
	}
	return term.None, status.Errorf(codes.Unavailable, "the agent cannot read the Lease to see whether term %s leads: %v", sender, err)
}

// unaided decides for an agent that may not read the Lease. That is so during a rollback to a chart whose
// coordinators number no terms, so those are let in too.
func (f *Fence) unaided(sender term.Number) term.Number {
	if f.followed == nil || sender == term.None {
		return sender
	}
	return max(sender, *f.followed)
}
