//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

var bareImage = flag.String("bare-image", images.DemoGame.Ref(), "the demo game's `image`, which each container of a bare pod runs")

const (
	bareLabel = "test.berth.dev/bare"
	// barePorts starts the host ports of bare pods, clear of the usual game and NodePort ranges.
	barePorts = 20000
)

// barePod has the shape of model: its node, and as many containers, sidecars and host ports. It has none of the
// volumes, probes and settings that a host adds. Each container is the demo game, which needs no SDK to run.
func barePod(model *corev1.Pod, nextPort *int32) *corev1.Pod {
	listen := rig.GamePort
	strip := func(containers []corev1.Container) (bare []corev1.Container) {
		for _, c := range containers {
			ports := slices.DeleteFunc(slices.Clone(c.Ports), func(p corev1.ContainerPort) bool { return p.HostPort == 0 })
			for i := range ports {
				ports[i].HostPort = *nextPort
				*nextPort++
			}
			bare = append(bare, corev1.Container{
				Name: c.Name, Image: *bareImage, Args: []string{"-port", strconv.Itoa(listen)},
				Ports: ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy,
			})
			listen++
		}
		return bare
	}
	sidecars := slices.DeleteFunc(slices.Clone(model.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	return &corev1.Pod{Spec: corev1.PodSpec{
		Containers: strip(model.Spec.Containers), InitContainers: strip(sidecars),
		RestartPolicy:                 corev1.RestartPolicyNever,
		AutomountServiceAccountToken:  model.Spec.AutomountServiceAccountToken,
		TerminationGracePeriodSeconds: model.Spec.TerminationGracePeriodSeconds,
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{model.Spec.NodeName}},
			}}},
		}}},
	}}
}

// startBare creates a bare pod for each of the given pods, and returns how long they took to be ready.
func (f *fleet) startBare(like []corev1.Pod) time.Duration {
	api := f.kube.CoreV1().Pods(*namespace)
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()

	began := time.Now()
	var creating errgroup.Group
	port := int32(barePorts)
	for i := range like {
		pod := barePod(&like[i], &port)
		pod.Name, pod.Labels = fmt.Sprintf("%s-bare-%d", f.name, i), map[string]string{bareLabel: f.name}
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
		f.Fatalf("only %d of %d bare pods became ready: can the nodes get -bare-image?", len(ready), len(like))
	}
	return took
}
