package sets

import (
	"context"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
)

// A pass looks at every server of its set, and any change of a server asks for one. So busy sets would take every
// core from the allocator, were it not that all passes together look at no more than so many servers a second.
// The changes that come while a pass waits are served by that same pass.
const serversEachSecond = 20_000

func newPace() *rate.Limiter { return rate.NewLimiter(serversEachSecond, v1alpha1.MaxReplicas) }

// paced makes each pass wait its turn.
func (t *term) paced(pace *rate.Limiter) func(context.Context, types.NamespacedName) error {
	return func(ctx context.Context, key types.NamespacedName) error {
		if err := pace.WaitN(ctx, min(t.Cluster.Servers.CountOf(key), pace.Burst())); err != nil {
			return err
		}
		return t.syncSet(ctx, key)
	}
}
