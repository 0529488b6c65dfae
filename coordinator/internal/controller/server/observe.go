package server

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/plan"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/observe"
)

const (
	// agentLead is how long an agent gets to say why a pod ended, since it knows more than the pod does.
	agentLead = 2 * time.Second
	// ownerRecheck is for a server that has lost its set's label, which no event of the set reaches.
	ownerRecheck = 10 * time.Second
)

// observe gathers what is known of the server, and what is wanted of it. If that is not ready, another pass will come.
func (p *pass) observe(ctx context.Context) (ready bool, err error) {
	gs := p.Cluster.Servers.Get(p.key)
	if pod := p.Cluster.Pods.Get(p.key); pod != nil && (gs == nil || !observe.MayOwn(gs, pod)) {
		if err := p.dropStray(ctx, pod); err != nil {
			return false, err
		}
	}
	if gs == nil || gs.DeletionTimestamp != nil {
		p.failures.Delete(p.key)
		p.alone.Delete(p.key)
		p.detailed.Delete(p.key)
		return false, nil
	}
	p.s = p.Servers().Of(gs)
	if gs.Status.Run != "" && gs.Status.Run != p.s.Run() && !p.s.Over() {
		if agrees, err := p.confirmPod(ctx); !agrees || err != nil {
			return false, err
		}
	}
	if known, err := p.learnIntent(ctx); !known || err != nil {
		return false, err
	}
	if p.s.NodeGone, err = p.nodeGone(ctx, p.s.Pod); err != nil {
		return false, err
	}
	if p.s.BootID, err = p.bootID(ctx); err != nil {
		return false, err
	}
	return !p.awaitsAgent(), nil
}

// confirmPod asks the API server whether our copy is right about the pod. A replica that has just become leader can have
// a copy of the pods that is far behind its copy of the GameServers, and a pod without its label is in neither.
func (p *pass) confirmPod(ctx context.Context) (agrees bool, err error) {
	gs := p.s.GS
	pod, err := p.Cluster.Kube.CoreV1().Pods(gs.Namespace).Get(ctx, gs.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading pod %s: %w", gs.Name, err)
	}
	run := ""
	if err == nil && observe.MayOwn(gs, pod) {
		if own := agentpb.RunOf(pod.Annotations).GetRun(); metav1.IsControlledBy(pod, gs) && own != "" && own != pod.Labels[v1alpha1.LabelRun] {
			if pod, err = p.patchPod(ctx, pod, podPatch{labels: map[string]any{v1alpha1.LabelRun: own}}); err != nil {
				return false, err
			}
			p.Events.Eventf(gs, corev1.EventTypeWarning, string(reasons.LabelRestored), "Put the label %s back on the pod, which Berth cannot protect without it", v1alpha1.LabelRun)
		}
		if run = pod.Labels[v1alpha1.LabelRun]; run != "" {
			p.Cluster.Pods.Wrote(pod)
		}
	}
	if run != p.s.Run() {
		p.Queue.AddAfter(p.key, lookAgain)
	}
	return run == p.s.Run(), nil
}

func (p *pass) learnIntent(ctx context.Context) (known bool, err error) {
	if set := p.s.Set; set != nil {
		if p.desired.Intent, known = p.Sets.Intent(set, p.key.Name); !known {
			p.Queue.AddAfter(p.key, lookAgain)
			return false, nil
		}
		p.desired.Spec, err = p.Sets.Spec(ctx, set, p.s.Revision())
		p.desired.Qualities, p.desired.Updating = p.Sets.Qualities(set, p.s.Revision()), p.s.InPlaceUpdate(time.Now()).Pending
		return true, err
	}
	owner := lifecycle.NoOwner
	if ref := metav1.GetControllerOfNoCopy(p.s.GS); ref != nil && ref.Kind == "GameServerSet" && ref.APIVersion == v1alpha1.GroupVersion.String() {
		// Our copy may only be late with a new set.
		live, err := p.Cluster.Berth.Sets(p.key.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) || err == nil && live.UID != ref.UID:
			owner = lifecycle.OwnerDeleted
		case err != nil:
			return false, fmt.Errorf("reading set %s: %w", ref.Name, err)
		case p.Cluster.Sets.Get(kubecache.Key(live)) == nil:
			p.Queue.AddAfter(p.key, lookAgain)
			return false, nil
		case plan.Forced(live) && !plan.Orphaning(live):
			owner = lifecycle.OwnerForced
		case live.DeletionTimestamp != nil && !plan.Orphaning(live):
			owner = lifecycle.OwnerDeleted
		}
		p.Queue.AddAfter(p.key, ownerRecheck)
	}
	p.desired.Intent, p.desired.Spec = lifecycle.WithoutSet(p.s, owner), p.s.GS.Spec.Template
	return true, nil
}

func (p *pass) awaitsAgent() bool {
	s := p.s
	if !s.Live || s.Record == nil || s.Record.Phase().Ended() || !s.State().Ended() || s.EndRecorded() || s.NodeGone {
		return false
	}
	for _, c := range s.Pod.Status.ContainerStatuses {
		if exit := c.State.Terminated; exit != nil && time.Since(exit.FinishedAt.Time).Abs() < 2*agentLead {
			p.Queue.AddAfter(p.key, agentLead)
			return true
		}
	}
	return false
}

// nodeGone asks the API server, because our copy may only be late with a new node. A match's machine may be running
// on, so it gets time to register again. While its agent is alive, a server that looks idle may have just been allocated.
func (p *pass) nodeGone(ctx context.Context, pod *corev1.Pod) (bool, error) {
	if pod == nil || pod.Spec.NodeName == "" {
		return false, nil
	}
	name := pod.Spec.NodeName
	if p.Cluster.Nodes.Get(types.NamespacedName{Name: name}) != nil {
		p.missing.Delete(name)
		return false, nil
	}
	if _, err := p.Cluster.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return false, err
	}
	missing := &p.missing
	since, known := missing.LoadOrStore(name, time.Now())
	if !known {
		time.AfterFunc(10*agents.NodeReturn, func() { missing.CompareAndDelete(name, since) })
	}
	if wait := agents.NodeReturn - time.Since(since.(time.Time)); wait > 0 && (p.s.InUse() || p.Agents.Gossips(name)) {
		p.Queue.AddAfter(p.key, min(wait, time.Second))
		return false, nil
	}
	return true, nil
}

// bootID is asked for only to explain a finished pod that no agent explains. Our copy of the Node may be behind the pod.
func (p *pass) bootID(ctx context.Context) (string, error) {
	s := p.s
	if !s.PodFinished() || !s.Bound() || s.Live && s.Record != nil || s.EndRecorded() {
		return "", nil
	}
	node, err := p.Cluster.Kube.CoreV1().Nodes().Get(ctx, s.Pod.Spec.NodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("reading node %s: %w", s.Pod.Spec.NodeName, err)
	}
	return node.Status.NodeInfo.BootID, nil
}
