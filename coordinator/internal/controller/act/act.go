// Package act holds the calls to agents and to Kubernetes that several controllers make. Each takes its reply into the
// replica's own copies, so that the next pass sees it.
package act

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/placement"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/observe"
)

const (
	rpcTimeout = 3 * time.Second
	// parallel is how many writes one pass makes at once.
	parallel = 8
)

// Agents is what the controllers need of the view of the agents.
type Agents interface {
	observe.Records
	Node(name string) (agents.Node, bool)
	Gossips(node string) bool
	Client(node string) (agentpb.AgentClient, error)
	Observe(node string, s *agentpb.Server)
	ObserveNode(node string, state *agentpb.NodeState, counts *agentpb.Counts)
}

// World is what the controllers look at and act on.
type World struct {
	Cluster *kubecache.Cluster
	Agents  Agents
	Events  record.EventRecorder
	// EnsureBudget makes sure that a namespace has its disruption budget.
	EnsureBudget func(ctx context.Context, namespace string) error
}

// Servers observes servers.
func (w World) Servers() observe.Servers {
	return observe.Servers{Cluster: w.Cluster, Records: w.Agents}
}

// Nodes observes the nodes. The room that kube-scheduler is making for a pod is not free: were it taken, more would be preempted.
func (w World) Nodes() (nodes []placement.Node) {
	promised := map[string]map[string]int64{}
	for _, pod := range w.Cluster.Nominated.List() {
		node, sum := pod.Status.NominatedNodeName, podspec.Requests(&pod.Spec, nil)
		for resource, amount := range promised[node] {
			sum[resource] += amount
		}
		promised[node] = sum
	}
	for _, object := range w.Cluster.Nodes.List() {
		node, _ := w.Agents.Node(object.Name)
		nodes = append(nodes, placement.Node{
			Node: object, Live: node.Live, State: node.State, Counts: node.Counts, Promised: promised[object.Name],
			Young: time.Since(object.CreationTimestamp.Time) < lifecycle.AgentWait && node.Counts.GetServers() == 0,
		})
	}
	return nodes
}

// OwnerRef makes o, of a kind of Berth's, the controller of another object.
func OwnerRef(o metav1.Object, kind string) metav1.OwnerReference {
	return *metav1.NewControllerRef(o, v1alpha1.GroupVersion.WithKind(kind))
}

// Ask makes one call to a node's agent.
func (w World) Ask(ctx context.Context, node string, call func(context.Context, agentpb.AgentClient) (*agentpb.ServerResponse, error)) (*agentpb.ServerResponse, error) {
	agent, err := w.Agents.Client(node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	reply, err := call(ctx, agent)
	if err != nil {
		return nil, fmt.Errorf("asking the agent on %s: %w", node, err)
	}
	w.Agents.Observe(node, reply.GetServer())
	return reply, nil
}

// CancelLease frees a run's ports early. If it fails, the lease expires by itself.
func (w World) CancelLease(ctx context.Context, node, run string) {
	_, _ = w.Ask(ctx, node, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Cancel(ctx, &agentpb.RunRequest{Run: run})
	})
}

// WriteServer succeeds only if nobody has written the GameServer since it was read.
func (w World) WriteServer(ctx context.Context, gs *v1alpha1.GameServer) (*v1alpha1.GameServer, error) {
	written, err := w.Cluster.Berth.Servers(gs.Namespace).Update(ctx, gs, metav1.UpdateOptions{})
	if err != nil {
		return nil, fmt.Errorf("writing GameServer %s: %w", gs.Name, err)
	}
	w.Cluster.Servers.Wrote(written)
	return written, nil
}

// DeletePod deletes this pod, and never a successor of the same name.
func (w World) DeletePod(ctx context.Context, pod *corev1.Pod, options metav1.DeleteOptions) error {
	if options.Preconditions == nil {
		options.Preconditions = &metav1.Preconditions{}
	}
	options.Preconditions.UID = &pod.UID
	err := w.Cluster.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
	}
	return nil
}

// DropWaitingPod deletes a pod that no agent has made Ready. The precondition on its version keeps that true.
func (w World) DropWaitingPod(ctx context.Context, s classify.Server) error {
	if err := w.DeletePod(ctx, s.Pod, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &s.Pod.ResourceVersion}}); err != nil {
		return err
	}
	if !s.Bound() && len(s.Pod.Finalizers) == 0 {
		w.Cluster.Pods.Deleted(s.Pod)
	}
	if s.Record != nil {
		w.CancelLease(ctx, s.Node, s.Run())
	}
	return nil
}

// Each runs do for all items, a few at a time, and joins the errors.
func Each[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	slots := make(chan struct{}, parallel)
	var group sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		group.Go(func() {
			errs[i] = do(item)
			<-slots
		})
	}
	group.Wait()
	return errors.Join(errs...)
}
