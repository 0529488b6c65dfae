package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

// annotationKilled on a set lists the UIDs of the killed GameServers for which replicas has been lowered. It is
// written together with replicas, so that no failover can lower it twice.
const annotationKilled = "berth.dev/killed"

// Orphaning reports whether a set is being deleted without its servers.
func Orphaning(set *v1alpha1.GameServerSet) bool {
	return set.DeletionTimestamp != nil && slices.Contains(set.Finalizers, metav1.FinalizerOrphanDependents)
}

// Forced reports whether a set is being deleted with its matches.
func Forced(set *v1alpha1.GameServerSet) bool {
	return set.DeletionTimestamp != nil && set.Annotations[v1alpha1.AnnotationForceDelete] == "true"
}

func (d *decider) deleted() bool { return d.Set.DeletionTimestamp != nil }

func (d *decider) edit() *v1alpha1.GameServerSet {
	if d.Edit == nil {
		d.Edit = d.Set.DeepCopy()
	}
	return d.Edit
}

func (d *decider) setFinalizer(want bool) {
	switch i := slices.Index(d.Set.Finalizers, v1alpha1.FinalizerDrain); {
	case want && i < 0 && !d.deleted():
		d.edit().Finalizers = append(d.edit().Finalizers, v1alpha1.FinalizerDrain)
	case !want && i >= 0:
		d.edit().Finalizers = slices.Delete(d.edit().Finalizers, i, i+1)
	}
}

// countKills lowers replicas, so that a killed server is not replaced. One that was above the target would not be anyway.
func (d *decider) countKills(killed []*member) {
	var uids []string
	var ids []int
	for _, m := range killed {
		if uids = append(uids, string(m.GS.UID)); m.pinned {
			ids = append(ids, m.id)
		}
	}
	if len(ids) == 0 {
		return
	}
	set := d.edit()
	slices.Sort(uids)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, annotationKilled, strings.Join(uids, " "))
	if replicas := set.Spec.Replicas; set.Spec.Autoscaling == nil && replicas != nil {
		surplus := max(0, int32(len(d.members))-d.Set.Status.ExtraReplicas-*replicas)
		*replicas = max(0, *replicas-max(0, int32(len(ids))-surplus))
	}
	if set.Spec.ScaleStrategy.ScaleDownStrategyType == v1alpha1.ReserveIDs {
		d.reserve(slices.DeleteFunc(ids, func(id int) bool { return id > v1alpha1.MaxID }))
	}
}

// reserve adds ids to the spec's list, if that has room. One decision adds to it only once.
func (d *decider) reserve(ids []int) {
	if list := d.reserved.With(ids...).List(); len(ids) > 0 && len(list) <= v1alpha1.MaxReservedEntries {
		d.edit().Spec.ReserveGameServerIDs = list
	}
}
