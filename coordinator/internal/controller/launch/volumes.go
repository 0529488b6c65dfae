package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/kubecache"
)

var errVolumeLeaving = errors.New("the previous one is still being deleted")

func (l *Launcher) ensureVolumes(ctx context.Context, set *v1alpha1.GameServerSet, spec *v1alpha1.ServerSpec, id int) error {
	if set == nil {
		return nil
	}
	volumes := l.Cluster.Kube.CoreV1().PersistentVolumeClaims(set.Namespace)
	for _, volume := range podspec.Claims(spec, kubecache.Key(set), id) {
		have, err := volumes.Get(ctx, volume.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			own(set, volume)
			_, err = volumes.Create(ctx, volume, metav1.CreateOptions{})
		case err == nil && have.DeletionTimestamp != nil:
			err = errVolumeLeaving
		}
		if err != nil {
			return fmt.Errorf("volume claim %s: %w", volume.Name, err)
		}
	}
	return nil
}

// own makes the set a volume claim's owner if, and only if, the claim should go with it. It reports a change.
func own(set *v1alpha1.GameServerSet, volume *corev1.PersistentVolumeClaim) bool {
	isSet := func(ref metav1.OwnerReference) bool { return ref.UID == set.UID }
	want := set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == v1alpha1.Delete
	if want == slices.ContainsFunc(volume.OwnerReferences, isSet) {
		return false
	}
	volume.OwnerReferences = slices.DeleteFunc(volume.OwnerReferences, isSet)
	if want {
		volume.OwnerReferences = append(volume.OwnerReferences, act.OwnerRef(set, "GameServerSet"))
	}
	return true
}

// OwnVolumes applies a set's retention policy to its volume claims.
func (l *Launcher) OwnVolumes(ctx context.Context, set *v1alpha1.GameServerSet) error {
	volumes := l.Cluster.Kube.CoreV1().PersistentVolumeClaims(set.Namespace)
	list, err := volumes.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelSet + "=" + set.Name})
	if err != nil {
		return fmt.Errorf("listing volume claims: %w", err)
	}
	return act.Each(list.Items, func(volume corev1.PersistentVolumeClaim) (err error) {
		// A set that is being deleted must gain no dependents that an orphaning has just let go.
		if own(set, &volume) && (set.DeletionTimestamp == nil || !metav1.IsControlledBy(&volume, set)) {
			_, err = volumes.Update(ctx, &volume, metav1.UpdateOptions{})
		}
		return err
	})
}

// DeleteVolumes deletes the volume claims of one id.
func (l *Launcher) DeleteVolumes(ctx context.Context, set *v1alpha1.GameServerSet, id int) error {
	for _, volume := range podspec.Claims(&set.Spec.ServerSpec, kubecache.Key(set), id) {
		err := l.Cluster.Kube.CoreV1().PersistentVolumeClaims(set.Namespace).Delete(ctx, volume.Name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting volume claim %s: %w", volume.Name, err)
		}
	}
	return nil
}
