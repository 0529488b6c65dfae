package allocator

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/coordinator/internal/decide/regions"
	"berth.dev/berth/coordinator/internal/idempotency"
)

// Reach is the part of a request that lets it go to other clusters. The Allocator itself ignores it.
type Reach struct {
	// Message is the request as it came.
	Message *allocation.AllocationRequest
	// Selector chooses among the clusters.
	Selector labels.Selector
	// Latency may be nil.
	Latency *regions.Latency
	// Admit refuses a namespace of this cluster in which the caller may not allocate.
	Admit func(namespace string) error
}

// Keeping is a request's key as its keepers know it.
func (a *Allocator) Keeping(req *Request) idempotency.Request {
	return idempotency.Request{
		Namespace: req.Namespace, Key: hashKey(req.Namespace, req.Key, req.Try), Fingerprint: fingerprint(req), View: a.view, Tables: a.tables, Timeout: a.timing.patient,
	}
}

// Outage says which of a namespace's new keys cannot be recorded now. It is nil if all can.
func (a *Allocator) Outage(namespace string) *peerpb.KeyOutage {
	return idempotency.Outage(a.tables, a.view, namespace)
}

// Stops reports whether a cluster's outage, which may be nil, keeps it from recording a try.
func Stops(outage *peerpb.KeyOutage, namespace, key string, try uint32) bool {
	return outage != nil && idempotency.Stops(outage, hashKey(namespace, key, try))
}

// Close returns the server that a try has. If it has none, it never will, and the error is idempotency.ErrClosed.
func (a *Allocator) Close(ctx context.Context, req *Request) (*Result, error) {
	grant, err := idempotency.Close(ctx, a.Keeping(req))
	if err != nil {
		return nil, err
	}
	return newSearch(a, req, tracing.From(ctx), time.Now()).granted(grant), nil
}

// TakeBack ends an allocation that reached no caller, unless the game or another caller has come to rely on it.
func (a *Allocator) TakeBack(r *Result) { a.abandon(r.Node.GetName(), r.Server.AllocationID()) }
