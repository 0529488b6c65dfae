//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// demandFromZero makes a set that has no server until a caller asks, and waits until the coordinators know it.
func demandFromZero(e *rig.Env, name string, maxReplicas int32, mutate rig.Mutator) {
	e.T.Helper()
	e.CreateSet(name, 0, func(set *v1alpha1.GameServerSet) {
		set.Spec.Autoscaling = &v1alpha1.Autoscaling{BufferSize: intstr.FromInt32(0), MaxReplicas: maxReplicas, ScaleDownDelaySeconds: new(int32(0))}
	}, mutate)
	e.WaitSet(name, "a policy", func(set *v1alpha1.GameServerSet) bool { return set.Status.Autoscaling != nil })
}

func TestDemandScalesFromAndToZero(t *testing.T) {
	e := rig.Shared(t)
	history := setsWatch(e)
	demandFromZero(e, "arena", 9, func(set *v1alpha1.GameServerSet) {
		set.Spec.AllocationWaitSeconds, set.Spec.Counters = 120, map[string]v1alpha1.Counter{"seats": {Capacity: 4}}
	})
	req := e.Request("arena")
	join := e.Request("arena").GetGameServerSelectors()[0]
	join.GameServerState, join.Counters = allocation.GameServerSelector_ALLOCATED, map[string]*allocation.CounterSelector{"seats": {MinAvailable: 1}}
	req.GameServerSelectors = append([]*allocation.GameServerSelector{join}, req.GameServerSelectors...)
	req.Counters = map[string]*allocation.CounterAction{"seats": {Action: wrapperspb.String("Increment"), Amount: wrapperspb.Int64(1)}}

	// Eight callers that know nothing of waiting come through both replicas, over both protocols.
	var callers errgroup.Group
	replies, replicas := make([]*allocation.AllocationResponse, 8), e.Replicas()
	for i := range replies {
		client := e.Allocator(replicas[i%len(replicas)])
		callers.Go(func() (err error) {
			replies[i], err = []rig.AllocateFunc{client.GRPC, client.REST}[i/2%2](e.Ctx, req, "")
			return err
		})
	}
	e.Must(callers.Wait())
	seated := map[string]int{}
	for _, reply := range replies {
		seated[rig.ReplyAddress(reply)]++
	}
	if len(seated) != 2 || len(history().created) != 2 {
		t.Fatalf("eight callers were seated as %v, and %v were started", seated, history().names())
	}
	e.WaitSet("arena", "its start-up time", func(set *v1alpha1.GameServerSet) bool { return set.Status.StartupSeconds > 0 })
	for address := range seated {
		e.Play("udp", address, "EXIT")
	}
	e.WaitSet("arena", "no server", func(set *v1alpha1.GameServerSet) bool { return set.Status.Replicas+set.Status.TargetReplicas == 0 })
}

func TestDemandRefusalsSayWhyAndOnlyRealOnesStartServers(t *testing.T) {
	e := rig.Shared(t)
	demandFromZero(e, "arena", 1, func(*v1alpha1.GameServerSet) {})
	client := e.Allocator(rig.AnyReplica)
	refused := func(req *allocation.AllocationRequest, reason string) func(context.Context) error {
		return func(ctx context.Context) error {
			if _, err := client.REST(ctx, req, ""); err == nil || !strings.Contains(err.Error(), "HTTP 429: "+reason) {
				return fmt.Errorf("want %s, got %v", reason, err) //nolint:errorlint // it may be nil
			}
			return nil
		}
	}
	picky := e.Request("arena")
	picky.GameServerSelectors[0].MatchLabels["map"] = "moon"
	e.Must(refused(e.Request("aerna"), "NoSuchSet")(e.Ctx))
	e.Consistently("a caller whom no server would fit to start none", setsQuiet, func(ctx context.Context) error {
		if target := e.Set("arena").Status.TargetReplicas; target != 0 {
			return fmt.Errorf("the target is %d", target)
		}
		return refused(picky, "NoSetFits")(ctx)
	})
	e.Must(refused(e.Request("arena"), "Starting")(e.Ctx))
	first := e.Allocate("arena") // which only retries
	e.Eventually("the set to be full", refused(e.Request("arena"), "AtMaximum"))

	var second errgroup.Group
	second.Go(func() error {
		_, err := client.GRPC(rig.Waiting(e.Ctx, 2*time.Minute), e.Request("arena"), "")
		return err
	})
	e.WaitSet("arena", "a caller who waits at the maximum", func(set *v1alpha1.GameServerSet) bool {
		return set.Status.WaitingCallers == 1 && set.Status.Autoscaling.Reason == "AtMaximum"
	})
	e.Play("udp", rig.ReplyAddress(first), "EXIT")
	e.Must(second.Wait())
}
