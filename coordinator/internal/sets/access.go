package sets

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/mirror"
)

// member gathers what is known of a server.
func (t *term) member(gs *v1alpha1.GameServer) mirror.Member {
	m := mirror.Member{GS: gs}
	pod := t.Cluster.Pods.Get(kubecache.Key(gs))
	if pod == nil || !ownedBy(pod, gs) {
		return m
	}
	m.Pod = pod
	s, node, _ := t.View.Server(pod.Spec.NodeName, m.Run())
	if s == nil || s.Key() == kubecache.Key(gs).String() { // anybody can label a pod with another server's token
		m.Server = s
	} else if pod.Spec.NodeName == "" {
		return m
	}
	m.Node, m.NodeState, m.Live = node.Name, node.State, node.Live
	return m
}

// podless asks the API server whether a server really has no pod. A replica that has just become leader can have a
// copy of the pods that is far behind its copy of the GameServers.
func (t *term) podless(ctx context.Context, gs *v1alpha1.GameServer) (bool, error) {
	pod, err := t.Cluster.Kube.CoreV1().Pods(gs.Namespace).Get(ctx, gs.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("reading pod %s: %w", gs.Name, err)
	case !ownedBy(pod, gs) || pod.Labels[v1alpha1.LabelRun] == "":
		return true, nil
	}
	t.Cluster.Pods.Wrote(pod)
	return false, nil
}

// ownedBy also holds for an object that was orphaned, which the next owner of its name takes over.
func ownedBy(o, owner metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(o)
	return ref == nil || ref.UID == owner.GetUID()
}

func ownerRef(o metav1.Object, kind string) metav1.OwnerReference {
	return *metav1.NewControllerRef(o, v1alpha1.GroupVersion.WithKind(kind))
}

// ask makes one call to a node's agent, and takes the server in its reply into the view of the agents.
func (t *term) ask(ctx context.Context, node string, call func(context.Context, agentpb.AgentClient) (*agentpb.ServerResponse, error)) (*agentpb.ServerResponse, error) {
	agent, err := t.View.Client(node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	reply, err := call(ctx, agent)
	if err != nil {
		return nil, fmt.Errorf("asking the agent on %s: %w", node, err)
	}
	t.View.Observe(node, reply.GetServer())
	return reply, nil
}

// cancelLease frees a run's ports early. If it fails, the lease expires by itself.
func (t *term) cancelLease(ctx context.Context, node, run string) {
	_, _ = t.ask(ctx, node, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Cancel(ctx, &agentpb.RunRequest{Run: run})
	})
}

// writeServer succeeds only if nobody has written the GameServer since it was read.
func (t *term) writeServer(ctx context.Context, gs *v1alpha1.GameServer) (*v1alpha1.GameServer, error) {
	written, err := t.Cluster.Berth.Servers(gs.Namespace).Update(ctx, gs, metav1.UpdateOptions{})
	if err != nil {
		return nil, fmt.Errorf("writing GameServer %s: %w", gs.Name, err)
	}
	t.Cluster.Servers.Wrote(written)
	return written, nil
}

// deletePod deletes this pod, and never a successor of the same name.
func (t *term) deletePod(ctx context.Context, pod *corev1.Pod, options metav1.DeleteOptions) error {
	if options.Preconditions == nil {
		options.Preconditions = &metav1.Preconditions{}
	}
	options.Preconditions.UID = &pod.UID
	err := t.Cluster.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
	}
	return nil
}

// dropUnborn deletes a pod that no agent has made Ready. The precondition on its version keeps that true.
func (t *term) dropUnborn(ctx context.Context, m mirror.Member) error {
	if err := t.deletePod(ctx, m.Pod, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &m.Pod.ResourceVersion}}); err != nil {
		return err
	}
	if m.Pod.Spec.NodeName == "" && len(m.Pod.Finalizers) == 0 {
		t.Cluster.Pods.Deleted(m.Pod)
	}
	if m.Server != nil {
		t.cancelLease(ctx, m.Node, m.Run())
	}
	return nil
}

// each runs do for all items, a few at a time, and joins the errors.
func each[T any](items []T, do func(T) error) error {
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
