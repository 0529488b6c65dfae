// Package launch gives servers their pods: it finds each a node and ports, creates what is missing, and exchanges pods
// that wait in vain. It writes no status. What came of each server is its result, for the caller to record.
package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/plan"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/status"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const (
	// Batches grow from one pod, so that a template which the API server refuses costs one request.
	batchGrowth, maxBatch = 4, 64
	// mostAtOnce bounds the pods of one call, so that the set's status keeps moving.
	mostAtOnce = 128
)

// Config says how this install makes pods.
type Config struct {
	Ranges []portrange.Range
	// Forbidden are the ranges in which no fixed host port may lie.
	Forbidden []portrange.Range
	// Relay has the pull secrets that every namespace is expected to hold.
	Relay podspec.Relay
	// PullSecret, if it has a name, is copied to each namespace whose pods have a relay.
	PullSecret types.NamespacedName
	// MaxPendingPods is how many unpinned pods of one set may wait for a node.
	MaxPendingPods int
}

// Launcher is safe for concurrent use on different groups.
type Launcher struct {
	act.World
	Config
	// Emptying reports whether Berth is emptying a node.
	Emptying func(node string) bool

	namespaces namespaces
}

// Group is the servers of one set, or a server that stands alone.
type Group struct {
	// Set is nil for the latter.
	Set     *v1alpha1.GameServerSet
	Servers []classify.Server
	// Specs and Qualities are by revision.
	Specs     map[string]*v1alpha1.ServerSpec
	Qualities map[string][]v1alpha1.ServiceQuality
	// Avoid names nodes that are the last choice.
	Avoid  []string
	Memory *Memory
}

func (g Group) newRun(spec *v1alpha1.ServerSpec, gs *v1alpha1.GameServer) *agentpb.RunSpec {
	set := types.NamespacedName{Namespace: gs.Namespace}
	if g.Set != nil {
		set.Name = g.Set.Name
	}
	return podspec.RunSpec(set, spec, gs.Name, agentpb.NewToken(rand.Text(), gs.Namespace, gs.Name))
}

// start is a run on its way to a pod.
type start struct {
	plan.Start
	outcome plan.Outcome
	run     *agentpb.RunSpec
	// node and lease are set for a pinned pod; unpinned and exclude for one with provisional ports.
	node     string
	lease    *agentpb.Server
	unpinned bool
	exclude  []string
	// pod is as the API server has stored it.
	pod *corev1.Pod
}

func (s *start) placed() bool { return s.lease != nil || s.unpinned }

// Validate checks what the schema cannot.
func (l *Launcher) Validate(spec *v1alpha1.ServerSpec) error {
	return errors.Join(podspec.Validate(spec), podspec.CheckFixedPorts(spec, l.Forbidden))
}

// Launch looks after the group's waiting pods, and then makes the starts, in order. A start that it does not get to,
// because a pod of the same revision was refused or enough are on their way, has no outcome.
func (l *Launcher) Launch(ctx context.Context, g Group, starts []plan.Start) []plan.Outcome {
	outcomes, room := l.renew(ctx, g), mostAtOnce
	var pl *placing
	for size := 1; len(starts) > 0 && room > 0; size = min(size*batchGrowth, maxBatch) {
		revision := starts[0].Revision
		if pl == nil || pl.revision != revision {
			pl, size = l.newPlacing(ctx, g, revision, starts[0].GS), 1
		}
		var batch []*start
		for ; len(batch) < size && len(starts) > 0 && starts[0].Revision == revision; starts = starts[1:] {
			batch = append(batch, &start{Start: starts[0], outcome: plan.Outcome{Name: starts[0].GS.Name, Revision: revision, Result: plan.Waiting}})
		}
		pl.place(ctx, batch)
		_ = act.Each(batch, func(s *start) error { pl.create(ctx, s); return nil })
		if pl.learn(batch) {
			pl = nil
		}
		for _, s := range batch {
			if outcomes = append(outcomes, s.outcome); s.placed() {
				room--
			}
			if s.outcome.Result == plan.Refused {
				starts = slices.DeleteFunc(slices.Clone(starts), func(other plan.Start) bool { return other.Revision == revision })
			}
		}
	}
	return outcomes
}

// create makes the GameServer if it is new, and then the pod if the run has a place.
func (pl *placing) create(ctx context.Context, s *start) {
	err := pl.createServer(ctx, s)
	if err == nil && s.placed() {
		err = pl.createPod(ctx, s)
	}
	if err == nil && s.placed() {
		if s.outcome.Result = plan.Created; s.lease != nil {
			pl.bind(ctx, s)
		}
	}
	if err == nil {
		return
	}
	if s.lease != nil { // had the pod been made after all, its agent would adopt it
		pl.CancelLease(ctx, s.node, s.run.GetRun())
	}
	s.outcome = failure(s.outcome, err)
	if apierrors.IsAlreadyExists(err) && pl.foundOwn(ctx, s.GS) {
		s.outcome.Result, s.outcome.Cause = plan.Waiting, reasons.Cause{}
	}
}

// failure tells what concerns one server from what would meet every pod of its revision.
func failure(o plan.Outcome, err error) plan.Outcome {
	o.Result, o.Cause, o.NoRoom = plan.Refused, reasons.Cause{Reason: reasons.FailedCreate, Message: err.Error()}, false
	switch {
	case apierrors.IsAlreadyExists(err):
		o.Result, o.Reason = plan.Failed, reasons.NameTaken
		o.Message += ", and is not this set's or this server's: delete or rename it"
	case errors.Is(err, errVolumeLeaving):
		o.Result = plan.Failed
	case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err):
		// Kubernetes gives a full quota no code of its own.
		o.Lasting, o.NoRoom = true, strings.Contains(err.Error(), "exceeded quota")
	}
	return o
}

// foundOwn reports whether a name was in use only because our copy is behind, as a new leader's can be.
func (l *Launcher) foundOwn(ctx context.Context, gs *v1alpha1.GameServer) bool {
	if gs.UID == "" {
		live, err := l.Cluster.Berth.Servers(gs.Namespace).Get(ctx, gs.Name, metav1.GetOptions{})
		if err != nil || kubecache.SetKey(live) != kubecache.SetKey(gs) {
			return apierrors.IsNotFound(err)
		}
		l.Cluster.Servers.Wrote(live)
		return true
	}
	pod, err := l.Cluster.Kube.CoreV1().Pods(gs.Namespace).Get(ctx, gs.Name, metav1.GetOptions{})
	if err != nil || !metav1.IsControlledBy(pod, gs) || pod.Labels[v1alpha1.LabelRun] == "" {
		return apierrors.IsNotFound(err)
	}
	l.Cluster.Pods.Wrote(pod)
	return true
}

func (l *Launcher) createServer(ctx context.Context, s *start) error {
	if s.GS.UID != "" {
		return nil
	}
	created, err := l.Cluster.Berth.Servers(s.GS.Namespace).Create(ctx, s.GS, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating GameServer %s: %w", s.GS.Name, err)
	}
	l.Cluster.Servers.Wrote(created)
	s.GS = created
	return nil
}

func (pl *placing) createPod(ctx context.Context, s *start) error {
	id := -1
	if pl.group.Set != nil {
		id = classify.Server{GS: s.GS}.ID()
	}
	pod := podspec.Pod(podspec.Input{
		Spec: s.Spec, Run: s.run, ID: id, Revision: s.Revision, Owner: act.OwnerRef(s.GS, "GameServer"),
		Node: s.node, Exclude: s.exclude, Address: s.lease.GetAddress(), Relay: pl.relay,
	})
	annotate(pod, s)
	err := pl.unprepared
	if err == nil {
		err = pl.ensureVolumes(ctx, pl.group.Set, s.Spec, id)
	}
	if err == nil {
		pod, err = pl.Cluster.Kube.CoreV1().Pods(s.GS.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("creating pod %s: %w", s.GS.Name, err)
	}
	s.pod = pod.DeepCopy()
	pl.Cluster.Pods.Wrote(pod)
	return nil
}

// annotate gives a pod the annotations of its first state, which saves a write.
func annotate(pod *corev1.Pod, s *start) {
	record := s.lease
	if record == nil {
		record = &agentpb.Server{Spec: s.run, State: string(v1alpha1.Pending)}
	}
	_, annotations := status.PodMetadata(record, false, s.Spec)
	for key, value := range annotations {
		if value != "" {
			pod.Annotations[key] = value
		}
	}
}
