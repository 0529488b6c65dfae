package idempotency

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

// Another cluster moves a key on only once it is sure to get no server here, even from a request that is still on its way.
// A closure is a claim that promises this. It names no node, so it is never barred and no keeper drops it. Once it has a
// majority, every earlier attempt was barred, and no later one can have a majority.
const closure = agentpb.Closure

// ErrClosed says that a key has no server, and will get none.
var ErrClosed = status.Error(codes.Aborted, "this try of the idempotency key is closed")

func isClosure(claim *agentpb.Claim) bool { return claim.GetAttempt() == closure }

// Close returns the key's server if it has one. Otherwise it closes the key, and fails with ErrClosed. It does not use req.Attempts.
func Close(ctx context.Context, req Request) (*Grant, error) {
	return (&resolution{Request: req, closing: true}).resolve(ctx)
}

// Closed reports whether a key is known to be closed. It changes nothing.
func Closed(ctx context.Context, req Request) bool {
	table := req.Tables.Table()
	if len(table.Keepers) == 0 {
		return false
	}
	chosen, _, _ := (&resolution{Request: req}).poll(ctx, table) // which chooses nothing if it fails
	return isClosure(chosen)
}

// close offers a closure, and settles what stands in its way. If the key may be a lost one, it can only find a server.
func (r *resolution) close(ctx context.Context, table *Table, lost error) (*Grant, error) {
	if r.proposal = nil; lost == nil {
		r.proposal = &agentpb.Claim{Attempt: closure, Namespace: r.Namespace, Key: r.Key, At: time.Now().UnixNano()}
	}
	for ; r.rounds < maxRounds; r.rounds++ {
		chosen, held, err := r.poll(ctx, table)
		switch held = slices.DeleteFunc(held, isClosure); {
		case err != nil:
			return nil, err
		case lost != nil && len(held) == 0:
			return nil, lost
		case isClosure(chosen) && lost == nil:
			return nil, ErrClosed
		}
		if grant, err := r.settle(ctx, held...); grant != nil || err != nil {
			return grant, err
		}
	}
	return nil, errNoEnd
}
