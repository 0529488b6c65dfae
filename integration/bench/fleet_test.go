//go:build bench

package bench

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

var (
	manifestFile = flag.String("manifest", "", "a `file` with one GameServerSet or Fleet; by default a set of the demo game")
	namespace    = flag.String("namespace", "default", "an existing `namespace` in which the host may run servers")
	keep         = flag.Bool("keep", false, "leave the fleet in place at the end")
)

const (
	counter  = "rooms"
	patience = 15 * time.Minute
)

// A fleet is a GameServerSet or an Agones Fleet, which agree on the fields that are used here.
type fleet struct {
	*target
	name   string
	object *unstructured.Unstructured
	api    dynamic.ResourceInterface
}

// newFleet prepares a fleet under a new name. It goes when the benchmark ends, or with the cluster.
func (t *target) newFleet(size int) *fleet {
	set := rig.DemoSet("", "", 0)
	set.APIVersion, set.Kind = v1alpha1.GroupVersion.String(), "GameServerSet"
	set.Spec.Ports[0].Protocol = v1alpha1.UDP
	set.Spec.Counters = map[string]v1alpha1.Counter{counter: {Capacity: 1e9}}
	data, err := yaml.Marshal(set)
	if *manifestFile != "" {
		data, err = os.ReadFile(*manifestFile)
	}
	t.must(err)
	f := &fleet{target: t, name: "bench-" + strings.ToLower(rand.Text()[:6]), object: &unstructured.Unstructured{}}
	t.must(yaml.Unmarshal(data, f.object))
	f.object.SetName(f.name)
	f.object.SetNamespace(*namespace)
	t.must(unstructured.SetNestedField(f.object.Object, int64(size), "spec", "replicas"))
	resource, _ := meta.UnsafeGuessKindToResource(f.object.GroupVersionKind())
	f.api = t.dynamic.Resource(resource).Namespace(*namespace)
	t.Cleanup(func() {
		if !*keep && !t.ownsCluster {
			f.remove()
		}
	})
	return f
}

// start creates the fleet, and returns how long it took for its status to count every server as Ready.
func (f *fleet) start() time.Duration {
	size, _, _ := unstructured.NestedInt64(f.object.Object, "spec", "replicas")
	began := time.Now()
	_, err := f.api.Create(f.Context(), f.object, metav1.CreateOptions{})
	f.must(err)
	f.await("readyReplicas", size)
	return time.Since(began)
}

func (f *fleet) await(field string, want int64) {
	f.until(func(ctx context.Context) error {
		now, err := f.api.Get(ctx, f.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if got, _, _ := unstructured.NestedInt64(now.Object, "status", field); got != want {
			return fmt.Errorf("%s is %d, not %d: %v", field, got, want, now.Object["status"])
		}
		return nil
	})
}

func (t *target) until(check func(context.Context) error) {
	t.must(rig.Poll(context.Background(), patience, check))
}

// pods returns the fleet's pods, bare ones included. Both hosts start a pod's name with its fleet's.
func (f *fleet) pods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := f.kube.CoreV1().Pods(*namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return !strings.HasPrefix(p.Name, f.name+"-") }), nil
}

// remove returns when the last pod has gone, so that its end does not weigh on the next measurement.
func (f *fleet) remove() {
	ctx := context.Background()
	// Berth would wait for the matches, and these never end.
	force := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationForceDelete)
	_, err := f.api.Patch(ctx, f.name, types.MergePatchType, force, metav1.PatchOptions{})
	if err == nil {
		err = f.api.Delete(ctx, f.name, metav1.DeleteOptions{})
	}
	if !apierrors.IsNotFound(err) {
		f.must(err)
	}
	f.must(f.kube.CoreV1().Pods(*namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: bareLabel + "=" + f.name}))
	f.until(func(ctx context.Context) error {
		pods, err := f.pods(ctx)
		if len(pods) > 0 {
			time.Sleep(time.Second) // listing them is not cheap
			return fmt.Errorf("%d pods are left", len(pods))
		}
		return err
	})
}

func (f *fleet) serverAPI() dynamic.ResourceInterface {
	return f.dynamic.Resource(f.object.GroupVersionKind().GroupVersion().WithResource("gameservers")).Namespace(*namespace)
}

func (f *fleet) gameServers() []unstructured.Unstructured {
	list, err := f.serverAPI().List(f.Context(), metav1.ListOptions{})
	f.must(err)
	return slices.DeleteFunc(list.Items, func(gs unstructured.Unstructured) bool { return !strings.HasPrefix(gs.GetName(), f.name+"-") })
}

// release returns every server to Ready, which takes far less time than a new fleet.
func (f *fleet) release() {
	f.until(func(ctx context.Context) (pending error) {
		for _, gs := range f.gameServers() {
			state, _, _ := unstructured.NestedString(gs.Object, "status", "state")
			if state == "Ready" {
				continue
			}
			pending = fmt.Errorf("%s is %s", gs.GetName(), state)
			id, berth, _ := unstructured.NestedString(gs.Object, "status", "allocationID")
			patch := `{"status": {"state": "Ready"}}`
			if berth {
				patch = fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationRelease, id)
			}
			if state == "Allocated" && (!berth || gs.GetAnnotations()[v1alpha1.AnnotationRelease] != id) {
				_, err := f.serverAPI().Patch(ctx, gs.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
				f.must(err)
			}
		}
		return pending
	})
	f.await("readyReplicas", int64(*servers))
}

// awaitAllocated waits until so many GameServers are Allocated.
func (f *fleet) awaitAllocated(want int) {
	f.until(func(context.Context) error {
		got := 0
		for _, gs := range f.gameServers() {
			if state, _, _ := unstructured.NestedString(gs.Object, "status", "state"); state == "Allocated" {
				got++
			}
		}
		if got != want {
			return fmt.Errorf("%d GameServers are Allocated, not %d", got, want)
		}
		return nil
	})
}

// awaitRooms waits until the GameServers' counters add up to least. They must not pass most.
func (f *fleet) awaitRooms(least, most int) {
	f.until(func(context.Context) error {
		var sum int64
		for _, gs := range f.gameServers() {
			count, _, _ := unstructured.NestedInt64(gs.Object, "status", "counters", counter, "count")
			sum += count
		}
		if sum > int64(most) {
			f.Errorf("the GameServers count %d rooms, after only %d requests", sum, most)
		} else if sum < int64(least) {
			return fmt.Errorf("the GameServers count %d rooms, and %d were given out", sum, least)
		}
		return nil
	})
}
