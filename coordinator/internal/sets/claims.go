package sets

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/kubecache"
)

func (p *pass) ensureClaims(ctx context.Context, s *start) error {
	claims := p.Cluster.Kube.CoreV1().PersistentVolumeClaims(p.set.Namespace)
	for _, claim := range podspec.Claims(s.spec, kubecache.Key(p.set), s.id) {
		have, err := claims.Get(ctx, claim.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			p.own(claim)
			_, err = claims.Create(ctx, claim, metav1.CreateOptions{})
		case err == nil && have.DeletionTimestamp != nil:
			err = errors.New("the previous one is still being deleted")
		}
		if err != nil {
			return fmt.Errorf("volume claim %s: %w", claim.Name, err)
		}
	}
	return nil
}

// own makes the set a claim's owner if, and only if, the claim should go with it. It reports a change.
func (p *pass) own(claim *corev1.PersistentVolumeClaim) bool {
	isSet := func(ref metav1.OwnerReference) bool { return ref.UID == p.set.UID }
	want := p.set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == v1alpha1.Delete
	if want == slices.ContainsFunc(claim.OwnerReferences, isSet) {
		return false
	}
	claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, isSet)
	if want {
		claim.OwnerReferences = append(claim.OwnerReferences, ownerRef(p.set, "GameServerSet"))
	}
	return true
}

// ownClaims applies a changed retention policy to the claims that exist.
func (p *pass) ownClaims(ctx context.Context) error {
	if p.memo.claimsOwned == p.set.Generation || len(p.set.Spec.GameServerTemplate.VolumeClaimTemplates) == 0 {
		return nil
	}
	claims := p.Cluster.Kube.CoreV1().PersistentVolumeClaims(p.set.Namespace)
	list, err := claims.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelSet + "=" + p.set.Name})
	if err != nil {
		return fmt.Errorf("listing volume claims: %w", err)
	}
	err = each(list.Items, func(claim corev1.PersistentVolumeClaim) (err error) {
		if p.own(&claim) {
			_, err = claims.Update(ctx, &claim, metav1.UpdateOptions{})
		}
		return err
	})
	if err == nil {
		p.memo.claimsOwned = p.set.Generation
	}
	return err
}

// dropClaims comes after the GameServer's deletion, so that a crash in between keeps data and never loses any.
func (p *pass) dropClaims(ctx context.Context, id int) error {
	if p.set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled != v1alpha1.Delete {
		return nil
	}
	for _, claim := range podspec.Claims(&p.set.Spec.ServerSpec, kubecache.Key(p.set), id) {
		err := p.Cluster.Kube.CoreV1().PersistentVolumeClaims(p.set.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting volume claim %s: %w", claim.Name, err)
		}
	}
	return nil
}
