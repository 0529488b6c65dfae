package set

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/decide/plan"
)

// statusEvery spaces the writes that change only counts and messages.
const statusEvery = time.Second

// warnings are the conditions that raise an Event when they become true.
var warnings = []string{
	v1alpha1.ConditionReplicaFailure, v1alpha1.ConditionPlacementBlocked, v1alpha1.ConditionScaleDownBlocked, v1alpha1.ConditionProbesBlocked,
	v1alpha1.ConditionDeleting,
}

// writeEdit never writes over a newer edit. It sends only what has changed: Go would spell the user's other fields
// differently, and Berth would become their manager.
func (c *Controller) writeEdit(ctx context.Context, old, set *v1alpha1.GameServerSet) error {
	if set == nil {
		return nil
	}
	old = old.DeepCopy()
	old.ResourceVersion = ""       // which puts the version into the patch, as its condition
	before, _ := json.Marshal(old) // API types always encode
	after, _ := json.Marshal(set)
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return err
	}
	written, err := c.Cluster.Berth.Sets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	switch {
	case err != nil:
		return fmt.Errorf("writing the set: %w", err)
	case written.DeletionTimestamp != nil && len(set.Finalizers) == 0:
		c.Cluster.Sets.Deleted(written)
	default:
		c.Cluster.Sets.Wrote(written)
	}
	return nil
}

// writeStatus takes the newest copy of the set, whose spec and target others may have written since the snapshot.
func (c *Controller) writeStatus(ctx context.Context, st *state, status v1alpha1.GameServerSetStatus, key types.NamespacedName) error {
	set := c.Cluster.Sets.Get(key)
	if set == nil || set.UID != st.uid {
		return nil
	}
	old := &set.Status
	status.TargetReplicas, status.WaitingCallers, status.Autoscaling = old.TargetReplicas, old.WaitingCallers, old.Autoscaling
	if equality.Semantic.DeepEqual(&status, old) {
		return nil
	}
	// The verdicts on revisions are read back by the next decision, so they cannot wait.
	urgent := status.ObservedGeneration != old.ObservedGeneration || status.WorkingRevision != old.WorkingRevision ||
		status.CurrentRevision != old.CurrentRevision || !equality.Semantic.DeepEqual(status.FailedTrial, old.FailedTrial)
	var raised []metav1.Condition
	for _, now := range status.Conditions {
		if before := meta.FindStatusCondition(old.Conditions, now.Type); before == nil || before.Status != now.Status || before.Reason != now.Reason {
			urgent = true
			stalled := now.Type == v1alpha1.ConditionProgressing && now.Reason == string(reasons.Stalled)
			if stalled || now.Status == metav1.ConditionTrue && slices.Contains(warnings, now.Type) && now.Reason != string(reasons.SetDeleted) {
				raised = append(raised, now)
			}
		}
	}
	if wait := time.Until(st.statusWritten.Add(statusEvery)); wait > 0 && !urgent {
		c.Queue.AddAfter(key, wait)
		return nil
	}
	set = set.DeepCopy()
	set.Status = status
	written, err := c.Cluster.Berth.Sets(set.Namespace).UpdateStatus(ctx, set, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("writing the set's status: %w", err)
	}
	c.Cluster.Sets.Wrote(written)
	st.statusWritten = time.Now()
	for _, condition := range raised {
		c.Events.Event(written, corev1.EventTypeWarning, condition.Reason, condition.Message)
	}
	return nil
}

func (c *Controller) reportStarts(snapshot plan.Snapshot, starts []plan.Start, outcomes []plan.Outcome) {
	for _, start := range starts {
		if start.GS.UID == "" && slices.ContainsFunc(outcomes, func(o plan.Outcome) bool {
			return o.Name == start.GS.Name && o.Result != plan.Failed && o.Result != plan.Refused
		}) {
			c.Events.Eventf(snapshot.Set, corev1.EventTypeNormal, string(reasons.ScaledUp), "Added servers, toward a target of %d", snapshot.Target)
			return
		}
	}
}

// adopt takes over the servers that an earlier set of this name left behind.
func (c *Controller) adopt(ctx context.Context, set *v1alpha1.GameServerSet, orphans []*v1alpha1.GameServer) error {
	if len(orphans) == 0 {
		return nil
	}
	// Our copy of the set may be of the very one that has just orphaned them.
	live, err := c.Cluster.Berth.Sets(set.Namespace).Get(ctx, set.Name, metav1.GetOptions{})
	if err != nil || live.UID != set.UID || live.DeletionTimestamp != nil {
		return err
	}
	return act.Each(orphans, func(gs *v1alpha1.GameServer) error {
		gs = gs.DeepCopy()
		gs.OwnerReferences = append(gs.OwnerReferences, act.OwnerRef(set, "GameServerSet"))
		_, err := c.WriteServer(ctx, gs)
		return err
	})
}

// ownVolumes applies a changed retention policy to the volume claims that exist.
func (c *Controller) ownVolumes(ctx context.Context, set *v1alpha1.GameServerSet, st *state) error {
	if st.volumesOwned == set.Generation || len(set.Spec.GameServerTemplate.VolumeClaimTemplates) == 0 {
		return nil
	}
	err := c.Launcher.OwnVolumes(ctx, set)
	if err == nil {
		st.volumesOwned = set.Generation
	}
	return err
}
