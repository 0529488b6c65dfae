package chaos

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

const gossipPort = 9370

type action = func(context.Context) error

// inflict carries out a plan, and returns when every fault has been undone.
func (r *run) inflict(plan []Fault) {
	if slices.ContainsFunc(plan, func(f Fault) bool { return f.Kind == Upgrade }) {
		r.T.Cleanup(func() {
			if err := r.Upgrade(r.Ctx, nil); err != nil {
				r.T.Errorf("restore the chart's values: %v", err)
			}
		})
	}
	lanes := map[string][]Fault{}
	for _, f := range plan {
		lanes[f.lane()] = append(lanes[f.lane()], f)
	}
	var group sync.WaitGroup
	for _, lane := range lanes {
		group.Go(func() {
			for _, f := range lane {
				time.Sleep(f.At - r.now())
				if err := r.strike(f); err != nil {
					r.trouble("%s, due at %s: %v", f, f.At, err)
					return // what broke this one would hold up each of the rest as long
				}
			}
		})
	}
	group.Wait()
}

// strike waits until a fault can be made: its victim may still be down from another.
func (r *run) strike(f Fault) error {
	var undo action
	var began time.Duration
	blinds := slices.Contains([]Kind{KillLeader, PauseAPI, Partition, PacketLoss}, f.Kind)
	err := rig.Poll(r.Ctx, rig.Patience, func(ctx context.Context) (err error) {
		if blinds {
			r.webhook.RLock()
		}
		began = r.now()
		if undo, err = r.inject(ctx, f); err != nil && blinds {
			r.webhook.RUnlock()
		}
		return err
	})
	if err != nil {
		return err
	}
	if blinds {
		defer r.webhook.RUnlock()
	}
	r.T.Logf("%6.1fs %s", began.Seconds(), f)
	if undo != nil {
		time.Sleep(f.Hold)
		if err := rig.Poll(r.Ctx, rig.Patience, undo); err != nil {
			return fmt.Errorf("undo it: %w", err)
		}
	}
	r.note(func(report *Report) { report.Strikes = append(report.Strikes, Strike{f, began, r.now()}) })
	return nil
}

// inject makes a fault. Undo is nil for one that Kubernetes mends.
func (r *run) inject(ctx context.Context, f Fault) (undo action, err error) {
	node, err := r.Cluster.Node(f.Node)
	if err != nil {
		return nil, err
	}
	switch f.Kind {
	case KillAgent:
		return nil, r.KillAgent(ctx, f.Node)
	case KillLeader:
		leader, err := r.Leader(ctx)
		if err != nil {
			return nil, err
		}
		return nil, r.KillCoordinator(ctx, leader)
	case KillKubelet:
		conn, err := node.Network().Dial(ctx, "tcp", "127.0.0.1:10250") // so that there is one to kill
		if err != nil {
			return nil, err
		}
		conn.Close()
		return node.StartKubelet, node.StopKubelet(ctx)
	case PauseAPI:
		return func(context.Context) error { return r.Cluster.ResumeAPIServer() }, r.Cluster.PauseAPIServer()
	case Partition, PacketLoss:
		link := cluster.Link{From: f.Node, To: f.Peer, OneWay: f.OneWay}
		if f.Gossip {
			link.Ports = []int{gossipPort}
		}
		return r.Cluster.Lose(ctx, link, f.Percent)
	case Drain:
		if err := r.cordon(ctx, f.Node, true); err != nil {
			return nil, err
		}
		r.evict(ctx, f.Node)
		return func(ctx context.Context) error { return r.cordon(ctx, f.Node, false) }, nil
	case Upgrade:
		// The rollout goes on under the faults that follow. A Helm that was cut short would leave the release locked.
		label := map[string]string{"chaos.test/upgrade": fmt.Sprint("at-", f.At.Milliseconds())}
		return nil, r.StartUpgrade(r.Ctx, rig.Values{"agent.podLabels": label, "coordinator.podLabels": label})
	}
	return nil, fmt.Errorf("there is no fault %q", f.Kind)
}

func (r *run) cordon(ctx context.Context, node string, closed bool) error {
	_, err := r.Kube.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, closed), metav1.PatchOptions{})
	return err
}

// evict asks once for the eviction of each game pod of a node, as kubectl drain does. It does so only while the webhook
// can be reached: Berth fails open, and makes no promise for a pod that is evicted past it before it is labelled.
func (r *run) evict(ctx context.Context, node string) {
	r.webhook.Lock()
	defer r.webhook.Unlock()
	if rig.Poll(ctx, 3*time.Second, r.coordinatorsServe) != nil {
		return
	}
	pods, err := r.Kube.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return
	}
	var group sync.WaitGroup
	for _, pod := range pods.Items {
		group.Go(func() {
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
			err := r.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
				SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
			if err == nil || apierrors.IsTooManyRequests(err) {
				r.note(func(report *Report) { report.Evictions++ })
			}
		})
	}
	group.Wait()
}

func (r *run) coordinatorsServe(ctx context.Context) error {
	pods, err := r.Pods(ctx, rig.Coordinator)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if !rig.PodReady(&pod) {
			return fmt.Errorf("%s is not ready", pod.Name)
		}
		if _, err := r.Get(ctx, pod, "/readyz"); err != nil {
			return err
		}
	}
	return nil
}
