package leader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"berth.dev/berth/api/impl/term"
)

var errLeaseGone = errors.New("the Lease was deleted")

// lock is the Lease as client-go's elector sees it, for one candidacy, which wins one term at most. The elector decides
// when to take and renew the Lease. The lock numbers the term and ends it, which the elector does seconds too late.
type lock struct {
	election *Election
	// begin starts the term when the Lease is won.
	begin func(n term.Number, until time.Time) *Term

	lease *coordinationv1.Lease // as last read or written
	term  atomic.Pointer[Term]
}

// Get implements resourcelock.Interface.
func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	lease, err := l.election.readLease(ctx, l.term.Load())
	if err != nil {
		return nil, nil, err
	}
	l.lease = lease
	l.election.highest = max(l.election.highest, term.Latest(lease))
	// The spec has microseconds, so unlike the record it differs after every renewal.
	raw, err := json.Marshal(lease.Spec)
	return resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec), raw, err
}

// Create implements resourcelock.Interface.
func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: term.LeaseName}}, record, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		return l.election.cfg.Leases.Create(ctx, lease, metav1.CreateOptions{})
	})
}

// Update implements resourcelock.Interface.
func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(l.lease.DeepCopy(), record, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		return l.election.cfg.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	})
}

// hold takes or renews the Lease.
func (l *lock) hold(lease *coordinationv1.Lease, record resourcelock.LeaderElectionRecord, write func(*coordinationv1.Lease) (*coordinationv1.Lease, error)) error {
	e, t, sent := l.election, l.term.Load(), time.Now()
	var n term.Number
	if t == nil {
		// The clock keeps the numbers rising when the Lease is lost with every replica that saw it.
		n = max(e.highest+1, term.Number(max(sent.UnixMicro(), 0)))
		e.highest = n
	} else if err := t.over(); err != nil {
		return err
	} else {
		n = t.Number
	}
	lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	term.Record(lease, e.cfg.Identity, n)
	written, err := write(lease)
	if err != nil {
		return err
	}
	l.lease = written
	// The other replicas count from when they see this write, which is after it was sent, however late its reply is.
	if until := sent.Add(termDuration); t == nil {
		l.term.Store(l.begin(n, until))
	} else {
		t.extend(until)
	}
	return nil
}

// RecordEvent implements resourcelock.Interface.
func (l *lock) RecordEvent(string) {}

// Identity implements resourcelock.Interface.
func (l *lock) Identity() string { return l.election.cfg.Identity }

// Describe implements resourcelock.Interface.
func (l *lock) Describe() string { return l.election.cfg.Namespace + "/" + term.LeaseName }

// readLease also ends t, which may be nil, unless the Lease is still that term's.
func (e *Election) readLease(ctx context.Context, t *Term) (*coordinationv1.Lease, error) {
	lease, err := e.cfg.Leases.Get(ctx, term.LeaseName, metav1.GetOptions{})
	if err != nil {
		if t != nil && apierrors.IsNotFound(err) {
			t.end(errLeaseGone)
		}
		return nil, err
	}
	if holder, n := term.Holder(lease); t != nil && (holder != e.cfg.Identity || n != t.Number) {
		t.end(fmt.Errorf("the Lease now has the holder %q and the term %s", holder, n))
	}
	return lease, nil
}

// release lets another replica take the Lease at once, if this one has it.
func (e *Election) release(ctx context.Context) error {
	for {
		lease, err := e.readLease(ctx, nil)
		if err != nil {
			return err
		}
		if holder, _ := term.Holder(lease); holder != e.cfg.Identity {
			return nil
		}
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(""), new(int32(1))
		// A renewal that was cancelled may still land first.
		if _, err = e.cfg.Leases.Update(ctx, lease, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			return err
		}
	}
}
