package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

const (
	flapEvery = 150 * time.Millisecond
	// newKeys is how many keys are sent while a node is dead, and keyPatience how long each is repeated.
	newKeys     = 12
	keyPatience = 5 * time.Second
)

// useThreeNodes adds a node until the test ends, since with two a dead one may hold up keys.
func (r *run) useThreeNodes() {
	for len(r.Cluster.Nodes()) < 3 {
		node := r.AddNode()
		r.Eventually("the agent of "+node.Name, func(ctx context.Context) error { return r.agentReady(ctx, node.Name) })
	}
}

// deadNode cuts a node off from everything, and sends new keys to a coordinator that has noticed. Its caller keeps
// other faults away, because the promise is for one dead node in a sound cluster.
func (r *run) deadNode(ctx context.Context, node *cluster.Node) error {
	if err := r.Healthy(ctx); err != nil {
		return err
	}
	r.awaitKeepers(ctx)
	pods, err := r.Pods(ctx, rig.Coordinator)
	if err != nil {
		return err
	}
	elsewhere := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName != node.Name })
	if elsewhere < 0 { // The victim has every coordinator, so another will do better.
		nodes := r.Cluster.Nodes()
		node, elsewhere = nodes[slices.IndexFunc(nodes, func(n *cluster.Node) bool { return n.Name != node.Name })], 0
	}
	replica := pods[elsewhere].Name
	client, err := r.NewAllocator(ctx, replica)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := node.Isolate(ctx); err != nil {
		return err
	}
	defer func() {
		if err := rig.Poll(r.Ctx, rig.Patience, node.Rejoin); err != nil {
			r.trouble("bring %s back: %v", node.Name, err)
		}
	}()
	err = rig.Poll(ctx, 2*keyPatience, func(ctx context.Context) error {
		m, err := r.CoordinatorMetrics(ctx, replica)
		if live := int(m.Sum("berth_live_nodes")); err == nil && live != len(r.nodes)-1 {
			err = fmt.Errorf("%s hears %d of %d agents", replica, live, len(r.nodes))
		}
		return err
	})
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	for range newKeys {
		group.Go(func() {
			key := r.ticket(Join, true, DeadNode)
			for end := time.Now().Add(keyPatience); r.request(key, lobbySet, client.GRPC).unknown() && time.Now().Before(end); {
				time.Sleep(askEvery)
			}
		})
	}
	group.Wait()
	return nil
}

func (r *run) cordon(ctx context.Context, node string, closed bool) error {
	_, err := r.Kube.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, closed), metav1.PatchOptions{})
	return err
}

// flapCordon closes and opens a node again and again, and leaves it open.
func (r *run) flapCordon(ctx context.Context, f Fault) error {
	var err error
	for end, closed := time.Now().Add(f.Hold), true; err == nil && time.Now().Before(end); closed = !closed {
		err = r.cordon(ctx, f.Node, closed)
		time.Sleep(flapEvery)
	}
	return errors.Join(err, rig.Poll(r.Ctx, rig.Patience, func(ctx context.Context) error { return r.cordon(ctx, f.Node, false) }))
}

// evict asks once for the eviction of each game pod of a node, as kubectl drain does.
func (r *run) evict(ctx context.Context, node string) {
	ctx, cancel := context.WithTimeout(ctx, 2*maxHold)
	defer cancel()
	pods, err := r.Kube.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return
	}
	var group sync.WaitGroup
	for _, pod := range pods.Items {
		r.note(func(report *Report) { report.Evicted = append(report.Evicted, pod.Labels[v1alpha1.LabelRun]) })
		group.Go(func() {
			eviction := &policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
			}
			err := r.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
				SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
			if err == nil || apierrors.IsTooManyRequests(err) {
				r.note(func(report *Report) { report.Evictions++ })
			}
		})
	}
	group.Wait()
}
