package sets

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/mirror"
)

const (
	maxBatch = 64
	// maxUnbound bounds a set's pods that have a lease and wait for kube-scheduler, which by default binds 50 a second.
	// A lease that waits for a minute expires, and its pod has to be made again.
	maxUnbound = 256
)

// start is a run on its way to a pod.
type start struct {
	id int
	// gs has no UID until it is created.
	gs       *v1alpha1.GameServer
	revision string
	spec     *v1alpha1.ServerSpec
	run      *agentpb.RunSpec
	// node and lease are set for a pinned pod; unpinned and exclude for one with provisional ports.
	node     string
	lease    *agentpb.Server
	unpinned bool
	exclude  []string
}

// grow creates the plan's new servers, and gives a pod to each server that has none.
func (p *pass) grow(ctx context.Context) error {
	stored := p.storeRevision(ctx)
	starts, err := p.wanting(ctx)
	if err != nil || len(starts) == 0 {
		return errors.Join(stored, err)
	}
	created, revision, room := 0, "", min(perPass, maxUnbound-p.unbound())
	var placing *placing
	for len(starts) > 0 && created < room && err == nil {
		n := 1
		for n < min(len(starts), p.memo.batch) && starts[n].revision == starts[0].revision {
			n++
		}
		batch := starts[:n]
		revision = batch[0].revision
		if wait := p.memo.retryAt[revision].Sub(p.now); wait > 0 || revision == p.revision && p.memo.invalid != nil {
			if starts = starts[n:]; wait > 0 {
				p.again(wait)
			}
			continue
		}
		if placing == nil || placing.spec != batch[0].spec {
			placing = p.newPlacing(batch[0].spec)
		}
		for _, s := range batch {
			p.starting.Store(kubecache.Key(s.gs), nil)
		}
		placing.place(ctx, batch)
		acting := slices.DeleteFunc(slices.Clone(batch), func(s *start) bool { return s.gs.UID != "" && s.lease == nil && !s.unpinned })
		err = each(acting, func(s *start) error { return p.create(ctx, s) })
		for _, s := range batch {
			p.starting.Delete(kubecache.Key(s.gs))
		}
		created, starts = created+len(acting), starts[n:]
		if err == nil {
			p.memo.batch = min(2*p.memo.batch, maxBatch)
			if batch[0].revision == p.revision && slices.ContainsFunc(acting, func(s *start) bool { return s.lease != nil || s.unpinned }) {
				p.memo.failure, p.memo.failures = nil, 0
			}
		}
	}
	if created > 0 && err == nil && len(p.plan.Create) > 0 {
		p.events.Eventf(p.set, corev1.EventTypeNormal, "ScaledUp", "Added servers, toward a target of %d", p.target)
	}
	if err != nil && !apierrors.IsConflict(err) {
		p.memo.batch, p.memo.failure, p.memo.failures = 1, firstOf(err), p.memo.failures+1
		limit := 5 * time.Second // the API server's own trouble passes sooner than a quota or a bad template
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
			limit = time.Minute
		}
		p.memo.retryAt[revision] = time.Now().Add(min(time.Second/2<<min(p.memo.failures, 8), limit))
	}
	p.explainWaiting()
	return errors.Join(stored, err)
}

func (p *pass) unbound() (count int) {
	for _, m := range p.members {
		if m.Pod != nil && m.Pod.Spec.NodeName == "" && !m.Provisional() {
			count++
		}
	}
	return count
}

func firstOf(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // only the outermost join matters
		return joined.Unwrap()[0]
	}
	return err
}

func (p *pass) explainWaiting() {
	reason, err := "InvalidSpec", p.memo.invalid
	if err == nil {
		reason, err = "FailedCreate", p.memo.failure
	}
	for id, m := range p.members {
		if m.Pod == nil && err != nil {
			p.notes[id] = note{reason: reason, message: err.Error()}
		}
	}
}

// wanting lists the runs to start, old revision first.
func (p *pass) wanting(ctx context.Context) ([]*start, error) {
	skip, toUpdate := map[int]bool{}, map[int]bool{}
	for _, action := range p.plan.Remove {
		skip[action.ID] = true
	}
	for _, id := range p.plan.Reserve {
		skip[id] = true
	}
	for _, action := range p.plan.Update {
		toUpdate[action.ID] = true
	}
	var starts []*start
	for _, id := range slices.Sorted(maps.Keys(p.members)) {
		// The server controller clears status.run once it has recorded how the last run ended.
		if m := p.members[id]; m.Pod == nil && m.GS.Status.Run == "" && !skip[id] && !p.memo.reserved.Contains(id) {
			starts = append(starts, &start{id: id, gs: m.GS})
		}
	}
	for _, id := range p.plan.Create {
		starts = append(starts, &start{id: id, gs: &v1alpha1.GameServer{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: p.set.Namespace, Name: p.name(id), Labels: map[string]string{v1alpha1.LabelSet: p.set.Name},
				OwnerReferences: []metav1.OwnerReference{ownerRef(p.set, "GameServerSet")},
			},
			Spec: v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsNone},
		}})
	}
	if len(starts) == 0 {
		p.memo.failure, p.memo.failures = nil, 0
		return nil, nil
	}

	current, oldPods := p.set.Status.CurrentRevision, p.plan.OldPods
	var old *v1alpha1.ServerSpec
	if current != "" && current != p.revision {
		var err error
		if old, err = p.specOf(ctx, p.set, p.memo, current); err != nil {
			return nil, err
		}
	}
	var olds, news []*start
	for _, s := range starts {
		s.revision, s.spec = p.revision, &p.set.Spec.ServerSpec
		status := &s.gs.Status
		committed := status.NextRevision == p.revision || status.NextRevision == "" && status.Revision == p.revision || toUpdate[s.id]
		// While the new revision does not work, the matches that end and the demand that grows get the old one.
		if old != nil && !committed && (oldPods > 0 || p.stall != "") {
			s.revision, s.spec = current, old
			oldPods--
		}
		switch wait := mirror.RetryAt(status).Sub(p.now); {
		case wait > 0 && status.LastEnding.Revision == s.revision:
			p.again(wait)
		case s.gs.UID == "" && p.Cluster.Servers.Get(kubecache.Key(s.gs)) != nil: // its predecessor is still being deleted
			p.again(time.Second)
		case s.revision == p.revision:
			news = append(news, s)
		default:
			olds = append(olds, s)
		}
	}
	return append(olds, news...), nil
}

func (p *pass) newRun(spec *v1alpha1.ServerSpec, name string) *agentpb.RunSpec {
	return podspec.RunSpec(kubecache.Key(p.set), spec, name, strings.ToLower(rand.Text()[:16]))
}

// create makes the GameServer if it is new, and then the pod if the run has a place.
func (p *pass) create(ctx context.Context, s *start) (err error) {
	defer func() {
		// Had the pod been made after all, its agent would adopt it.
		if err != nil && s.lease != nil {
			p.cancelLease(ctx, s.node, s.run.GetRun())
		}
	}()
	w := wishesOf(p.set, s.spec)
	var pod *corev1.Pod
	if s.lease != nil || s.unpinned {
		pod = p.buildPod(s, w)
	}
	if s.gs.UID == "" {
		// Creating it with the status of its first run saves a write.
		node, _ := p.View.Node(s.node)
		w.Reason, w.Message = p.notes[s.id].reason, p.notes[s.id].message
		first := mirror.GameServer(mirror.Member{GS: s.gs, Pod: pod, Server: s.lease, Node: s.node, NodeState: node.State, Live: true}, w, p.now)
		created, err := p.Cluster.Berth.Servers(p.set.Namespace).Create(ctx, first, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			err = apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("gameservers").GroupResource(), first.Name, err)
		}
		if err != nil {
			return fmt.Errorf("creating GameServer %s: %w", first.Name, err)
		}
		p.Cluster.Servers.Wrote(created)
		s.gs = created
	}
	if pod == nil {
		return nil
	}
	pod.OwnerReferences = []metav1.OwnerReference{ownerRef(s.gs, "GameServer")}
	if err = p.ensureClaims(ctx, s); err == nil {
		pod, err = p.Cluster.Kube.CoreV1().Pods(p.set.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	}
	if err != nil {
		p.forgetRun(ctx, s.gs)
		return fmt.Errorf("creating pod %s: %w", s.gs.Name, err)
	}
	p.Cluster.Pods.Wrote(pod)
	return nil
}

func (p *pass) buildPod(s *start, w mirror.Wishes) *corev1.Pod {
	pod := podspec.Pod(podspec.Input{
		Spec: s.spec, Run: s.run, ID: s.id, Revision: s.revision, Node: s.node, Exclude: s.exclude, Address: s.lease.GetAddress(), Relay: p.Relay,
	})
	status := s.lease
	if status == nil {
		status = &agentpb.Server{Spec: s.run, State: string(v1alpha1.Pending)}
	}
	_, annotations := mirror.PodMetadata(status, false, w.Template)
	for key, value := range annotations {
		if value != "" {
			pod.Annotations[key] = value
		}
	}
	return pod
}

// forgetRun takes a run that never reached a node out of its GameServer. Left there, it would read as a lost pod,
// which is all that a failed write here costs.
func (p *pass) forgetRun(ctx context.Context, gs *v1alpha1.GameServer) {
	if gs.Status.Run == "" {
		return
	}
	gs = gs.DeepCopy()
	status := &gs.Status
	status.State, status.Run, status.NodeName, status.Address, status.Addresses, status.Ports = v1alpha1.Pending, "", "", "", nil, nil
	_, _ = p.writeServer(ctx, gs)
}

// nameBusy reports whether an earlier server's pod still has the name.
func (p *pass) nameBusy(name string) bool {
	return p.Cluster.Pods.Get(types.NamespacedName{Namespace: p.set.Namespace, Name: name}) != nil
}
