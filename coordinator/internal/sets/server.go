package sets

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/mirror"
)

// agentLead is how long an agent gets to say why a pod ended, since it knows more than the pod does.
const agentLead = 2 * time.Second

func (t *term) syncServer(ctx context.Context, key types.NamespacedName) error {
	gs := t.Cluster.Servers.Get(key)
	if _, busy := t.starting.Load(key); busy {
		t.servers.AddAfter(key, serverDelay)
		return nil
	}
	if pod := t.Cluster.Pods.Get(key); pod != nil && (gs == nil || !ownedBy(pod, gs)) {
		if err := t.dropStray(ctx, pod); err != nil {
			return err
		}
	}
	if gs == nil || gs.DeletionTimestamp != nil {
		return nil
	}
	m := t.member(gs)
	if gs.Status.Run != "" && gs.Status.Run != m.Run() {
		if gone, err := t.podless(ctx, gs); err != nil {
			return err
		} else if m = t.member(gs); gone != (m.Pod == nil) { // our copy is behind, and its next event comes soon
			t.servers.AddAfter(key, detailDelay)
			return nil
		}
	}
	w, known, err := t.wishes(ctx, m)
	if err != nil {
		return err
	}
	if !known {
		t.servers.AddAfter(key, detailDelay)
		return nil
	}
	if m.NodeGone, err = t.nodeGone(ctx, m); err != nil {
		return err
	}
	if m.BootID, err = t.bootID(ctx, m); err != nil {
		return err
	}
	if m.Pod != nil && metav1.GetControllerOfNoCopy(m.Pod) == nil && m.Pod.DeletionTimestamp == nil {
		return t.adoptPod(ctx, m)
	}
	if t.awaitAgent(key, m) {
		return nil
	}

	if m.Live && m.Server != nil && !m.State().Ended() {
		// The pod must lose its provisional mark before the agent can make it Ready: an agent that has lost its
		// journal takes the mark as proof that the server was never in use.
		if m.Provisional() {
			if m.Pod, err = t.markPod(ctx, m, w); err != nil {
				return err
			}
		}
		if m.Server, err = t.direct(ctx, m, w); err != nil {
			return err
		}
		if m.Pod.Spec.NodeName != "" {
			if m.Pod, err = t.markPod(ctx, m, w); err != nil {
				return err
			}
		}
	}
	if next := mirror.GameServer(m, w, time.Now()); !equality.Semantic.DeepEqual(next, gs) {
		if m.GS, err = t.writeServer(ctx, next); err != nil {
			return err
		}
		if next.Status.State == v1alpha1.Unhealthy && gs.Status.State != v1alpha1.Unhealthy {
			t.events.Event(m.GS, corev1.EventTypeWarning, string(next.Status.Reason), next.Status.Message)
		}
	}
	switch {
	case !m.Committed():
		return t.expireClaim(ctx, m)
	case m.NodeGone: // no kubelet is left to confirm the deletion
		return t.deletePod(ctx, m.Pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	case m.Pod.DeletionTimestamp == nil:
		return t.deletePod(ctx, m.Pod, metav1.DeleteOptions{})
	}
	return nil
}

// expireClaim lets the agent end an overdue allocation, once the API server has shown that no opsState confirms it.
func (t *term) expireClaim(ctx context.Context, m mirror.Member) error {
	if !m.Live || m.State().Ended() || !m.Server.GetAllocation().GetOverdue() {
		return nil
	}
	live, err := t.Cluster.Berth.Servers(m.GS.Namespace).Get(ctx, m.GS.Name, metav1.GetOptions{})
	if err != nil || live.Spec.OpsState == v1alpha1.OpsAllocated {
		return err
	}
	d := proto.CloneOf(m.Server.GetDirectives())
	d.Expire = m.Server.GetAllocation().GetId()
	_, err = t.ask(ctx, m.Node, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Direct(ctx, &agentpb.DirectRequest{Run: m.Run(), Directives: d})
	})
	return err
}

func (t *term) awaitAgent(key types.NamespacedName, m mirror.Member) bool {
	if !m.Live || m.Server == nil || m.Server.Phase().Ended() || !m.State().Ended() || m.Committed() || m.NodeGone {
		return false
	}
	for _, c := range m.Pod.Status.ContainerStatuses {
		if exit := c.State.Terminated; exit != nil && time.Since(exit.FinishedAt.Time).Abs() < 2*agentLead {
			t.servers.AddAfter(key, agentLead)
			return true
		}
	}
	return false
}

// wishes is not known until the set has had a pass, so that a new leader withdraws no wind-down.
func (t *term) wishes(ctx context.Context, m mirror.Member) (w mirror.Wishes, known bool, err error) {
	set := t.Cluster.Sets.Get(kubecache.SetKey(m.GS))
	if set == nil || !ownedBy(m.GS, set) || m.ID() < 0 || set.DeletionTimestamp != nil {
		return w, true, nil
	}
	memo := t.memoOf(set)
	notes := memo.notes.Load()
	if notes == nil {
		return w, false, nil
	}
	spec := &set.Spec.ServerSpec
	if m.Pod != nil {
		if spec, err = t.specOf(ctx, set, memo, m.Revision()); err != nil {
			return w, false, err
		}
	}
	w = wishesOf(set, spec)
	note := (*notes)[m.ID()]
	w.WindDown, w.Reason, w.Message = note.windDown, note.reason, note.message
	return w, true, nil
}

// wishesOf takes a nil spec for a revision that is no longer stored.
func wishesOf(set *v1alpha1.GameServerSet, spec *v1alpha1.ServerSpec) mirror.Wishes {
	w := mirror.Wishes{Set: &set.Spec}
	if spec == nil {
		spec = &set.Spec.ServerSpec
	} else {
		w.Template = &spec.GameServerTemplate.Metadata
	}
	w.Container = podspec.GameContainer(spec)
	return w
}

func (t *term) direct(ctx context.Context, m mirror.Member, w mirror.Wishes) (*agentpb.Server, error) {
	want, have := mirror.Directives(m, w), m.Server.GetDirectives()
	generation := want.GetGeneration()
	if want.Generation = have.GetGeneration(); have != nil && proto.Equal(want, have) {
		return m.Server, nil
	}
	// An orphaned pod's new GameServer counts its generations from the start.
	if !m.GS.CreationTimestamp.After(m.Pod.CreationTimestamp.Time) {
		want.Generation = generation
	}
	reply, err := t.ask(ctx, m.Node, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Direct(ctx, &agentpb.DirectRequest{Run: m.Run(), Directives: want})
	})
	if err != nil || reply.GetServer() == nil {
		return m.Server, err
	}
	return reply.GetServer(), nil
}

func (t *term) markPod(ctx context.Context, m mirror.Member, w mirror.Wishes) (*corev1.Pod, error) {
	labels, annotations := mirror.PodMetadata(m.Server, m.InUse(), w.Template)
	labelChanges, annotationChanges := changes(m.Pod.Labels, labels), changes(m.Pod.Annotations, annotations)
	if len(labelChanges)+len(annotationChanges) == 0 {
		return m.Pod, nil
	}
	return t.patchPod(ctx, m.Pod, labelChanges, annotationChanges, nil)
}

// changes is the part of a merge patch that turns have into want, where an empty value means absent.
func changes(have, want map[string]string) map[string]any {
	patch := map[string]any{}
	for key, value := range want {
		switch {
		case have[key] == value:
		case value == "":
			patch[key] = nil
		default:
			patch[key] = value
		}
	}
	return patch
}

func (t *term) patchPod(ctx context.Context, pod *corev1.Pod, labels, annotations, spec map[string]any) (*corev1.Pod, error) {
	// A UID cannot be changed, so naming it keeps the patch off a successor.
	patch := map[string]any{"metadata": map[string]any{"uid": pod.UID, "labels": labels, "annotations": annotations}}
	if spec != nil {
		patch["spec"] = spec
	}
	return t.sendPatch(ctx, pod, patch)
}

// adoptPod makes an orphaned pod go with its new GameServer. Our copy may be of the very one that orphaned it.
func (t *term) adoptPod(ctx context.Context, m mirror.Member) error {
	live, err := t.Cluster.Berth.Servers(m.GS.Namespace).Get(ctx, m.GS.Name, metav1.GetOptions{})
	if err != nil || live.UID != m.GS.UID || live.DeletionTimestamp != nil {
		return err
	}
	owners := []metav1.OwnerReference{ownerRef(m.GS, "GameServer")}
	_, err = t.sendPatch(ctx, m.Pod, map[string]any{"metadata": map[string]any{"uid": m.Pod.UID, "ownerReferences": owners}})
	return err
}

func (t *term) sendPatch(ctx context.Context, pod *corev1.Pod, patch map[string]any) (*corev1.Pod, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	patched, err := t.Cluster.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("patching pod %s: %w", pod.Name, err)
	}
	t.Cluster.Pods.Wrote(patched)
	return patched, nil
}

// nodeGone asks the API server, because our copy may only be late with a new node. A match's machine may be running
// on, so it gets time to register again.
func (t *term) nodeGone(ctx context.Context, m mirror.Member) (bool, error) {
	if m.Pod == nil || m.Pod.Spec.NodeName == "" {
		return false, nil
	}
	name := m.Pod.Spec.NodeName
	if t.Cluster.Nodes.Get(types.NamespacedName{Name: name}) != nil {
		t.missing.Delete(name)
		return false, nil
	}
	if _, err := t.Cluster.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return false, err
	}
	since, known := t.missing.LoadOrStore(name, time.Now())
	if !known {
		time.AfterFunc(10*agents.NodeReturn, func() { t.missing.CompareAndDelete(name, since) })
	}
	if wait := agents.NodeReturn - time.Since(since.(time.Time)); wait > 0 && m.InUse() {
		t.servers.AddAfter(kubecache.Key(m.GS), wait)
		return false, nil
	}
	return true, nil
}

// bootID is asked for only to explain a finished pod that no agent explains. Our copy of the Node may be behind the pod.
func (t *term) bootID(ctx context.Context, m mirror.Member) (string, error) {
	if !m.Finished() || m.Pod.Spec.NodeName == "" || m.Live && m.Server != nil || m.Committed() {
		return "", nil
	}
	node, err := t.Cluster.Kube.CoreV1().Nodes().Get(ctx, m.Pod.Spec.NodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("reading node %s: %w", m.Pod.Spec.NodeName, err)
	}
	return node.Status.NodeInfo.BootID, nil
}

// dropStray deletes a pod whose GameServer is gone, sooner than the garbage collector would.
func (t *term) dropStray(ctx context.Context, pod *corev1.Pod) error {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || ref.APIVersion != v1alpha1.GroupVersion.String() || pod.DeletionTimestamp != nil {
		return nil
	}
	owner, err := t.Cluster.Berth.Servers(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err == nil && owner.UID == ref.UID || err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	// The version shows that the pod was not orphaned on purpose in the meantime.
	return t.deletePod(ctx, pod, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &pod.ResourceVersion}})
}
