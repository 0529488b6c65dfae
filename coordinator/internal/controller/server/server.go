// Package server is the controller of single GameServers. It is the only writer of a GameServer's status, and of its
// pod once that exists. It carries out its set's orders, so all that can end one server happens in one pass at a time.
package server

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/launch"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/status"
)

const (
	// lookAgain is the wait for something that no event may announce.
	lookAgain = time.Second
	// patience is how many passes in a row may fail, for a cause that can pass, before the status says so.
	patience = 5
)

// Sets is the set controller.
type Sets interface {
	Intent(set *v1alpha1.GameServerSet, server string) (intent lifecycle.Intent, known bool)
	Spec(ctx context.Context, set *v1alpha1.GameServerSet, revision string) (*v1alpha1.ServerSpec, error)
	Qualities(set *v1alpha1.GameServerSet, revision string) []v1alpha1.ServiceQuality
}

// Controller lasts one term.
type Controller struct {
	act.World
	Queue    queue.Queue
	Sets     Sets
	Launcher *launch.Launcher

	// failures holds, by a server's key, the reasons.Cause of an action that keeps failing.
	failures sync.Map
	// alone holds an *alone for each server that stands alone, until its pod has a place.
	alone sync.Map
	// missing holds, by name, the time.Time at which a Node was first found deleted.
	missing sync.Map
	// detailed holds, by a server's key, its detailWrites.
	detailed sync.Map
}

// pass is one look at a server, and what follows from it.
type pass struct {
	*Controller
	key     types.NamespacedName
	s       classify.Server
	desired status.Desired
	// failed is the first action of this pass that has failed for good, and errs holds every failure.
	failed reasons.Cause
	errs   []error
	// hasTurn says that this pass may write details.
	hasTurn bool
}

// Sync is one pass over a server.
func (c *Controller) Sync(ctx context.Context, key types.NamespacedName) error {
	p := &pass{Controller: c, key: key}
	if ready, err := p.observe(ctx); !ready || err != nil {
		return err
	}
	before, _ := c.failures.Load(key)
	p.desired.Failure, _ = before.(reasons.Cause)
	if err := p.act(ctx); err != nil {
		return errors.Join(append(p.errs, err)...)
	}
	if p.failed != p.desired.Failure && (p.failed.Reason != "" || len(p.errs) == 0) {
		p.remember(p.failed)
		c.Queue.Add(key)
	}
	return errors.Join(p.errs...)
}

func (p *pass) remember(failure reasons.Cause) {
	if failure.Reason == "" {
		p.failures.Delete(p.key)
		return
	}
	p.failures.Store(p.key, failure)
	if failure.Reason != p.desired.Failure.Reason {
		p.Events.Event(p.s.GS, corev1.EventTypeWarning, string(failure.Reason), failure.Message)
	}
}

// did reports whether an action succeeded. A failure goes into the status, and holds up no other action.
func (p *pass) did(reason reasons.Reason, err error) bool {
	if err == nil {
		return true
	}
	p.errs = append(p.errs, err)
	if !queue.Stale(err) && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || p.Queue.NumRequeues(p.key) >= patience) {
		why := reasons.Cause{Reason: reason, Message: err.Error()}
		if reason == p.desired.Failure.Reason { // a message that differs each time must not cost a write each time
			why = p.desired.Failure
		}
		p.failed = cmp.Or(p.failed, why)
	}
	return false
}

// act returns an error only if the status cannot be written.
func (p *pass) act(ctx context.Context) error {
	if p.s.GS.Spec.Template != nil {
		p.startAlone(ctx)
	}
	if p.s.Live && p.s.Record != nil && !p.s.State().Ended() {
		p.tell(ctx)
	} else if p.s.Live && status.EndedUnrecalled(p.s.Record) {
		// Once the GameServer shows the ending, no later pass tells the agent of the match.
		if !p.did(reasons.FailedAgentCall, p.direct(ctx)) && status.ShowsMatch(p.s) && p.Queue.NumRequeues(p.key) < patience {
			return nil
		}
	}
	now := time.Now()
	step, next := p.choose(ctx, now)
	switch step {
	case lifecycle.Delete:
		if p.delete(ctx) {
			return nil
		}
	case lifecycle.DropPod:
		if p.did(reasons.FailedDelete, p.DropWaitingPod(ctx, p.s)) {
			return nil
		}
	case lifecycle.EndRun:
		next = status.Ended(p.s, p.desired, now)
	case lifecycle.Reinstate:
		markReinstated(next, p.s)
	}
	// The write is conditional, so no step that follows it can overrun a user's edit.
	if err := p.write(ctx, next, step); err != nil {
		return err
	}
	p.follow(ctx, step)
	if until := classify.Classify(p.s, now).Until; !until.IsZero() {
		p.Queue.AddAfter(p.key, until.Sub(now))
	}
	if left := p.s.Record.EvictionLeft(now); left > 0 {
		p.Queue.AddAfter(p.key, left)
	}
	return nil
}

// choose returns the step, once the agent has promised what it needs, and the GameServer as it is without that step.
func (p *pass) choose(ctx context.Context, now time.Time) (lifecycle.Step, *v1alpha1.GameServer) {
	p.orderTakeBack(ctx)
	next := status.GameServer(p.s, p.desired, now)
	// A probe that changes the spec may have seen players, and the agent's promise can bring the first news of it.
	probed := func() bool {
		return !equality.Semantic.DeepEqual(&next.Spec, &p.s.GS.Spec) || agentpb.Marked(next) != agentpb.Marked(p.s.GS)
	}
	step, retireFirst := lifecycle.Next(p.s, p.desired.Order, now)
	if retireFirst && !probed() {
		if !p.retire(ctx) {
			return lifecycle.Wait, next
		}
		next = status.GameServer(p.s, p.desired, now)
	}
	if probed() {
		return lifecycle.Wait, next
	}
	return step, next
}

// orderTakeBack asks the API server first. The conditional write would also catch an opsState that our copy lacks, but
// only after the retirement, which fails the game's Allocate until it is undone.
func (p *pass) orderTakeBack(ctx context.Context) {
	order := lifecycle.WithTakeBack(p.s, p.desired.Order)
	if order == p.desired.Order || !order.Holds(p.s) {
		return
	}
	live, err := p.Cluster.Berth.Servers(p.s.GS.Namespace).Get(ctx, p.s.GS.Name, metav1.GetOptions{})
	if p.did(reasons.FailedAgentCall, err) && !agentpb.Marked(live) {
		p.desired.Order = order
	}
}

func (p *pass) write(ctx context.Context, next *v1alpha1.GameServer, step lifecycle.Step) error {
	was := p.s.GS
	// A pod that is about to be bound is not worth a write of its own.
	binding := p.s.Pod != nil && !p.s.Bound() && was.Status.Run == "" && was.Status.Class == v1alpha1.ClassStarting && next.Status.Class == v1alpha1.ClassStarting
	if binding || equality.Semantic.DeepEqual(next, was) {
		return nil
	}
	if step == lifecycle.Wait && status.DetailsOnly(was, next) {
		return p.writeDetails(theGameServer, func() error { return p.save(ctx, next) })
	}
	return p.save(ctx, next)
}

func (p *pass) save(ctx context.Context, next *v1alpha1.GameServer) error {
	was := p.s.GS
	written, err := p.WriteServer(ctx, next)
	if err != nil {
		return err
	}
	if p.s.GS = written; next.Status.State == v1alpha1.Unhealthy && was.Status.State != v1alpha1.Unhealthy {
		p.Events.Event(written, corev1.EventTypeWarning, string(next.Status.Reason), next.Status.Message)
	}
	if was.Annotations[v1alpha1.AnnotationRelease] != next.Annotations[v1alpha1.AnnotationRelease] {
		p.Events.Event(written, corev1.EventTypeWarning, string(reasons.ReleaseOvertaken), "The server has a caller or a reservation that it did not show when its release was written, so it stays in use")
	}
	return nil
}

// follow does what has to wait until the GameServer has been written.
func (p *pass) follow(ctx context.Context, step lifecycle.Step) {
	switch s := p.s; {
	case step == lifecycle.PatchPod:
		p.did(reasons.FailedPodUpdate, p.updateInPlace(ctx))
	case step == lifecycle.Reinstate:
		p.did(reasons.FailedAgentCall, p.reinstate(ctx))
	case !s.EndRecorded():
	case s.NodeGone: // no kubelet is left to confirm the deletion
		p.did(reasons.FailedDelete, p.DeletePod(ctx, s.Pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	case s.Pod.DeletionTimestamp == nil:
		p.did(reasons.FailedDelete, p.DeletePod(ctx, s.Pod, metav1.DeleteOptions{}))
	}
}

// delete removes the GameServer only in the version that the step was decided on, so that a user's edit is never overrun.
func (p *pass) delete(ctx context.Context) bool {
	gs, order := p.s.GS, p.desired.Order
	if p.s.Pod == nil && !order.EvenInUse { // a pod that our copy lacks would go along
		if agrees, err := p.confirmPod(ctx); !p.did(reasons.FailedDelete, err) || !agrees {
			return false
		}
	}
	conditions := &metav1.Preconditions{UID: &gs.UID, ResourceVersion: &gs.ResourceVersion}
	if !p.did(reasons.FailedDelete, p.Cluster.Berth.Servers(gs.Namespace).Delete(ctx, gs.Name, metav1.DeleteOptions{Preconditions: conditions})) {
		return false
	}
	p.Cluster.Servers.Deleted(gs)
	if pod := p.s.Pod; pod != nil && p.s.NodeGone {
		p.did(reasons.FailedDelete, p.DeletePod(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	} else if pod != nil && pod.DeletionTimestamp == nil {
		p.did(reasons.FailedDelete, p.DeletePod(ctx, pod, metav1.DeleteOptions{}))
	}
	set := p.s.Set
	if set == nil {
		return true
	}
	// Volumes go after the GameServer, so that a crash in between keeps data, and by the policy as it is now.
	if order.DeleteVolumes && set.DeletionTimestamp == nil && set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == v1alpha1.Delete {
		p.did(reasons.FailedDelete, p.Launcher.DeleteVolumes(ctx, set, p.s.ID()))
	}
	switch order.Reason {
	case reasons.Killed:
		p.Events.Eventf(set, corev1.EventTypeNormal, string(reasons.Killed), "Removed %s, whose opsState was Kill", gs.Name)
	case reasons.ScaleDown:
		p.Events.Eventf(set, corev1.EventTypeNormal, string(reasons.ScaledDown), "Removed servers, toward a target of %d", set.Status.TargetReplicas)
	}
	return true
}
