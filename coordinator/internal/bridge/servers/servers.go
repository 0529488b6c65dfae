// Package servers is the controller of agones.dev GameServers. It makes one for each server of a Fleet, starts a
// server for each that a user makes, and keeps the two in step until either goes.
package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/bridge/mirror"
	"berth.dev/berth/coordinator/internal/bridge/objects"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const (
	// lookAgain is the wait for something that no event may announce.
	lookAgain = time.Second
	// placing is how long a new server may go unshown, in the hope that its first write can have its address.
	placing = 3 * time.Second
)

// Controller lasts one term.
type Controller struct {
	*objects.Objects
	objects.Clients
	Queue  queue.Queue
	Events record.EventRecorder

	// last holds, by key, what a berth.dev server showed as it was deleted, until its GameServer does too.
	last sync.Map
}

// Deleted takes in the deletion of a berth.dev server.
func (c *Controller) Deleted(gs *v1alpha1.GameServer) {
	if shown := c.Servers.Get(kubecache.Key(gs)); shown != nil && mirror.Shows(shown, gs) {
		c.last.Store(kubecache.Key(gs), gs)
	}
}

// Sync is one pass over the GameServer and the berth.dev server of one name.
func (c *Controller) Sync(ctx context.Context, key types.NamespacedName) error {
	shown := c.Servers.Get(key)
	switch {
	case shown == nil:
		c.last.Delete(key)
		return c.create(ctx, key)
	case shown.Development():
		return c.development(ctx, shown)
	case shown.Inherited():
		return c.inherited(ctx, shown)
	}
	gs := c.Behind(shown)
	if gs == nil {
		return c.withoutServer(ctx, shown)
	}
	if shown.DeletionTimestamp != nil {
		return c.deleteServer(ctx, gs)
	}
	if !shown.Status.State.Ended() {
		source := c.Source(gs)
		if err := c.markOverflow(ctx, shown, &source); err != nil {
			return err
		}
		var err error
		if shown, err = c.show(ctx, shown, source); err != nil {
			return err
		}
	} else if over, err := c.endIdle(ctx, gs); !over || err != nil { // a user may have ended it before any agent had it
		return err
	}
	if shown.Status.State.Ended() {
		return c.finish(ctx, shown)
	}
	return c.passOnMetadata(ctx, shown, gs)
}

// create shows a Fleet's server.
func (c *Controller) create(ctx context.Context, key types.NamespacedName) error {
	gs := c.Core.Servers.Get(key)
	if gs == nil || gs.DeletionTimestamp != nil {
		return nil
	}
	if gs.Spec.Template != nil {
		return c.dropOrphan(ctx, gs)
	}
	source := c.Source(gs)
	if source.Record.GetForewarning().GetDeletedOwner() == string(gs.UID) { // its GameServer went before a leader could pass that on
		return c.deleteServer(ctx, gs)
	}
	if c.Fleets.Get(c.FleetBehind(gs)) == nil || gs.Status.State.Ended() || source.Record.Phase().Ended() {
		return nil
	}
	version := c.Sets.Get(types.NamespacedName{Namespace: key.Namespace, Name: gs.Labels[agonesv1.LabelSet]})
	if version == nil || source.Record == nil && time.Since(gs.CreationTimestamp.Time).Abs() < placing {
		c.Queue.AddAfter(key, lookAgain)
		return nil
	}
	created, err := c.Agones.Servers(key.Namespace).Create(ctx, mirror.New(version, source), metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating GameServer %s: %w", key.Name, err)
	}
	c.Servers.Wrote(created)
	return nil
}

// show writes what has changed. Another replica may have changed the server and its GameServer a moment ago, and the
// stream from the agent may be behind both, so only the agent's present word is written.
func (c *Controller) show(ctx context.Context, shown *agonesv1.GameServer, source mirror.Source) (*agonesv1.GameServer, error) {
	if next := guarded(mirror.Show(shown, source)); equality.Semantic.DeepEqual(next, shown) {
		return shown, nil
	}
	if source.Record != nil && !source.Record.Phase().Ended() && !source.GS.Status.State.Ended() {
		if !source.Live { // a call would only hold up other servers' passes
			c.Queue.AddAfter(kubecache.Key(shown), lookAgain)
			return shown, nil
		}
		if _, err := c.Edit(ctx, &source, &agentpb.EditRequest{}); err != nil {
			return nil, err
		}
	}
	if wait := mirror.AwaitedEdit(shown, source.Record, time.Now()); wait > 0 {
		c.Queue.AddAfter(kubecache.Key(shown), wait)
		return shown, nil
	}
	return c.write(ctx, shown, guarded(mirror.Show(shown, source)))
}

// guarded gives a GameServer the finalizer, unless it is about to be deleted with nothing left to do.
func guarded(gs *agonesv1.GameServer) *agonesv1.GameServer {
	if gs.Finalizers = without(gs.Finalizers, agonesv1.Finalizer); !mirror.Finished(gs) {
		gs.Finalizers = append([]string{agonesv1.Finalizer}, gs.Finalizers...)
	}
	return gs
}

func without(finalizers []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(finalizers), func(name string) bool { return slices.Contains(names, name) })
}

// write succeeds only if nobody has written the GameServer since it was read.
func (c *Controller) write(ctx context.Context, was, next *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	if equality.Semantic.DeepEqual(was, next) {
		return was, nil
	}
	written, err := c.Agones.Servers(next.Namespace).Update(ctx, next, metav1.UpdateOptions{})
	if err != nil {
		return nil, fmt.Errorf("writing GameServer %s: %w", next.Name, err)
	}
	if written.DeletionTimestamp != nil && len(written.Finalizers) == 0 {
		c.Servers.Deleted(written)
	} else {
		c.Servers.Wrote(written)
	}
	return written, nil
}

// finish deletes a GameServer that is over, in the version that showed so.
func (c *Controller) finish(ctx context.Context, shown *agonesv1.GameServer) error {
	if !mirror.Finished(shown) || shown.DeletionTimestamp != nil {
		return nil
	}
	only := &metav1.Preconditions{UID: &shown.UID, ResourceVersion: &shown.ResourceVersion}
	if err := c.Agones.Servers(shown.Namespace).Delete(ctx, shown.Name, metav1.DeleteOptions{Preconditions: only}); err != nil {
		return fmt.Errorf("deleting GameServer %s: %w", shown.Name, err)
	}
	if len(shown.Finalizers) == 0 {
		c.Servers.Deleted(shown)
	}
	return nil
}

func (c *Controller) deleteServer(ctx context.Context, gs *v1alpha1.GameServer) error {
	if pod := c.Core.Pods.Get(kubecache.Key(gs)); pod != nil && gs.Status.State.InUse() { // which is how many backends end a match
		mark := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: "true"}}}`, pod.UID, v1alpha1.AnnotationKilled)
		_, _ = c.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, mark, metav1.PatchOptions{}) // at worst it counts as lost
	}
	err := c.Berth.Servers(gs.Namespace).Delete(ctx, gs.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &gs.UID}})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the server behind %s: %w", gs.Name, err)
	}
	return nil
}

// withoutServer is for a GameServer whose server has yet to be made, or is gone.
func (c *Controller) withoutServer(ctx context.Context, shown *agonesv1.GameServer) error {
	key := kubecache.Key(shown)
	if shown.Status.State.New() && !mirror.InFleet(shown) && shown.DeletionTimestamp == nil {
		return c.start(ctx, shown)
	}
	seen, _ := c.last.Load(key)
	last, _ := seen.(*v1alpha1.GameServer)
	if last == nil || !mirror.Shows(shown, last) { // our copy may only be behind
		last = nil
		if live, err := c.Berth.Servers(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}); err == nil && mirror.Shows(shown, live) {
			c.Queue.AddAfter(key, lookAgain)
			return nil
		} else if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading the server behind %s: %w", key.Name, err)
		}
	}
	next := shown.DeepCopy()
	switch pod := c.Core.Pods.Get(key); {
	case shown.DeletionTimestamp == nil:
		next = guarded(mirror.Gone(shown, last))
	case pod != nil && c.Core.Servers.Get(key) == nil: // as in Agones, it lasts as long as its game does
		return nil
	default:
		next.Finalizers = without(next.Finalizers, agonesv1.Finalizer)
	}
	written, err := c.write(ctx, shown, next)
	if err != nil {
		return err
	}
	return c.finish(ctx, written)
}

func (c *Controller) markOverflow(ctx context.Context, shown *agonesv1.GameServer, source *mirror.Source) error {
	fleet := c.Fleets.Get(objects.FleetKey(shown))
	if fleet == nil || !mirror.InFleet(shown) {
		return nil
	}
	req := mirror.Overflow(fleet.Spec.AllocationOverflow, source.Record)
	if req == nil || !source.Live {
		return nil
	}
	_, err := c.Edit(ctx, source, req) // a refusal brings a newer record
	return err
}

// passOnMetadata names the server's version, so that it cannot remove a key that has just become the run's.
func (c *Controller) passOnMetadata(ctx context.Context, shown *agonesv1.GameServer, gs *v1alpha1.GameServer) error {
	labels, annotations := mirror.Own(shown, gs)
	if len(labels)+len(annotations) == 0 {
		return nil
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // strings always encode
		"resourceVersion": gs.ResourceVersion, "labels": labels, "annotations": annotations,
	}})
	written, err := c.Berth.Servers(gs.Namespace).Patch(ctx, gs.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("passing on the metadata of %s: %w", gs.Name, err)
	}
	c.Core.Servers.Wrote(written)
	return nil
}
