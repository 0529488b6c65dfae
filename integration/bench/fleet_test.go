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

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

var (
	manifestFile = flag.String("manifest", "", "a `file` with one GameServerSet or Fleet; by default a set of the demo game")
	namespace    = flag.String("namespace", "default", "an existing `namespace` in which the host may run servers")
)

const (
	counter   = "rooms"
	bareLabel = "test.berth.dev/bare"
	// barePorts starts the host ports of bare pods, clear of the usual game and NodePort ranges.
	barePorts = 20000
	patience  = 15 * time.Minute
)

// A fleet is a GameServerSet or an Agones Fleet, which agree on the fields that are used here.
type fleet struct {
	*target
	name   string
	object *unstructured.Unstructured
	api    dynamic.ResourceInterface
}

// newFleet prepares a fleet under a new name. It is removed, at the latest, when the benchmark ends.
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
	t.Cleanup(f.remove)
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
	if err := f.api.Delete(ctx, f.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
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

// startBare creates, for each of the given pods, one from the fleet's template on the same node, with
// as many host ports and nothing else that the host adds. It returns how long they took to be ready.
func (f *fleet) startBare(like []corev1.Pod) time.Duration {
	template, found, _ := unstructured.NestedMap(f.object.Object, "spec", "gameServerTemplate", "spec")
	if !found {
		template, _, _ = unstructured.NestedMap(f.object.Object, "spec", "template", "spec", "template", "spec")
	}
	var spec corev1.PodSpec
	f.must(runtime.DefaultUnstructuredConverter.FromUnstructured(template, &spec))
	spec.RestartPolicy = corev1.RestartPolicyNever

	api := f.kube.CoreV1().Pods(*namespace)
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()

	began := time.Now()
	var creating errgroup.Group
	port := int32(barePorts)
	for i, model := range like {
		pod := &corev1.Pod{Spec: *spec.DeepCopy()}
		pod.Name, pod.Labels = fmt.Sprintf("%s-bare-%d", f.name, i), map[string]string{bareLabel: f.name}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{model.Spec.NodeName}},
			}}},
		}}}
		for _, c := range model.Spec.Containers {
			for _, p := range c.Ports {
				if p.HostPort != 0 {
					p.HostPort, port = port, port+1
					pod.Spec.Containers[0].Ports = append(pod.Spec.Containers[0].Ports, p)
				}
			}
		}
		creating.Go(func() error {
			_, err := api.Create(ctx, pod, metav1.CreateOptions{})
			if err != nil {
				cancel()
			}
			return err
		})
	}
	ready := map[string]bool{}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	see := func(object any) {
		if pod := object.(*corev1.Pod); rig.PodReady(pod) {
			if ready[pod.Name] = true; len(ready) == len(like) {
				stop()
			}
		}
	}
	// A busy API server drops watches, and an informer starts them again.
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(f.kube.CoreV1().RESTClient(), "pods", *namespace, func(o *metav1.ListOptions) {
			o.LabelSelector = bareLabel + "=" + f.name
		}),
		ObjectType: &corev1.Pod{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, pod any) { see(pod) }},
	})
	informer.RunWithContext(watching)
	took := time.Since(began)
	f.must(creating.Wait())
	if len(ready) < len(like) {
		f.Fatalf("only %d of %d bare pods became ready; give -bare=false for a game that cannot run alone", len(ready), len(like))
	}
	return took
}
