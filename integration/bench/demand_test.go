//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

// BenchmarkDemand has more callers come than the buffer holds, for a game that loads for 5 s.
func BenchmarkDemand(b *testing.B) {
	if *address != "" || *kubeconfig != "" || *viaHub {
		b.Skip("it measures only Berth on the local cluster")
	}
	if err := images.CheckHistory(b.Context()); err != nil {
		b.Fatal(err)
	}
	t := newTarget(b)
	b.ReportMetric(0, "ns/op")
	if !t.ownsCluster {
		b.Cleanup(func() { t.must(t.rig.Switch(context.Background(), rig.Present)) })
	}

	const crowd = 20
	fixed := t.slowFleet(crowd)
	start := fixed.start()
	fixed.remove()
	t.report("A fixed set", "start-s", start.Seconds(), "s from 0 to %d Ready", crowd)
	longest, most := t.rush(1, crowd, 0, 10*time.Minute)
	t.report("A crowd waits", "crowd-s", longest.Seconds(), "s until the last of %d callers is served, at a buffer of 1", crowd)
	t.report("A crowd waits", "crowd/start", longest.Seconds()/start.Seconds(), "times the fixed set's start")
	t.report("A crowd waits", "crowd-extra-%", 100*float64(most-crowd)/crowd, "%% more servers than callers, the buffer included")

	const matches, apart = 30, 500 * time.Millisecond
	longest, most = t.rush(3, matches, apart, 0)
	t.report("Retries", "retry-s", longest.Seconds(), "s for the longest wait of %d callers, %s apart at a buffer of 3, with %d servers at most", matches, apart, most)
	t.must(t.rig.Switch(b.Context(), rig.Released))
	before, _ := t.rush(3, matches, apart, 0)
	t.report("Retries", "retry-release-s", before.Seconds(), "s for that at %s", images.ReleaseVersion)
	t.report("Retries", "retry/release", longest.Seconds()/before.Seconds(), "times the release's longest wait")
	t.checkTargets()
}

func (t *target) slowFleet(size int) *fleet {
	f := t.newFleet(size)
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&rig.DemoSet("", "", int32(size), rig.Args("-sdk", "-ready-after=5s")).Spec)
	t.must(err)
	spec["sdk"], spec["health"], f.object.Object["spec"] = "Agones", map[string]any{"disabled": true}, spec
	return f
}

// rush sends callers to a new autoscaled set. Each waits, or else asks four times a second. It returns the longest
// time that one went without a server, and the highest target that the set had.
func (t *target) rush(buffer, callers int, apart, wait time.Duration) (longest time.Duration, most int64) {
	f := t.slowFleet(buffer)
	defer f.remove()
	t.must(unstructured.SetNestedMap(f.object.Object, map[string]any{"bufferSize": int64(buffer), "maxReplicas": int64(200), "scaleDownDelaySeconds": int64(600)}, "spec", "autoscaling"))
	f.start()
	time.Sleep(t.settle)
	waits := make([]time.Duration, callers)
	group, ctx := errgroup.WithContext(rig.Waiting(t.Context(), wait))
	for i := range callers {
		allocate := t.client()
		group.Go(func() error {
			time.Sleep(time.Duration(i) * apart)
			for came := time.Now(); ; time.Sleep(250 * time.Millisecond) {
				_, err := allocate(ctx, request(f.name), "")
				if waits[i] = time.Since(came); err == nil {
					return nil
				} else if wait > 0 || status.Code(err) != codes.ResourceExhausted || waits[i] > patience {
					return fmt.Errorf("caller %d: %w", i, err)
				}
			}
		})
	}
	t.must(group.Wait())
	f.await("allocatedReplicas", int64(callers))
	time.Sleep(2 * time.Second) // the target is written once a second
	set, err := f.api.Get(t.Context(), f.name, metav1.GetOptions{})
	t.must(err)
	most, _, _ = unstructured.NestedInt64(set.Object, "status", "targetReplicas") // the delay has kept its peak
	return slices.Max(waits), most
}
