package sets

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/api/v1alpha1"
)

// Each revision of a set is kept in a ControllerRevision for as long as a server runs it, so that a partition or a
// stalled rollout can start old servers, and so that two revisions can be compared for an update in place.

func revisionName(set *v1alpha1.GameServerSet, revision string) string {
	return set.Name + "-berth-" + revision
}

func (p *pass) storeRevision(ctx context.Context) error {
	if p.memo.stored == p.revision {
		return nil
	}
	data, err := json.Marshal(&p.set.Spec.ServerSpec)
	if err != nil {
		return err
	}
	_, err = p.Cluster.Kube.AppsV1().ControllerRevisions(p.set.Namespace).Create(ctx, &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name: revisionName(p.set, p.revision), OwnerReferences: []metav1.OwnerReference{ownerRef(p.set, "GameServerSet")},
			Labels: map[string]string{v1alpha1.LabelSet: p.set.Name, v1alpha1.LabelRevision: p.revision},
		},
		Data: runtime.RawExtension{Raw: data}, Revision: p.set.Generation,
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("storing the set's revision: %w", err)
	}
	p.memo.stored, p.memo.pruned = p.revision, false
	return nil
}

// specOf returns nil for a revision that is not stored.
func (t *term) specOf(ctx context.Context, set *v1alpha1.GameServerSet, memo *memo, revision string) (*v1alpha1.ServerSpec, error) {
	if spec, ok := memo.specs.Load(revision); ok {
		return spec.(*v1alpha1.ServerSpec), nil
	}
	var spec *v1alpha1.ServerSpec
	stored, err := t.Cluster.Kube.AppsV1().ControllerRevisions(set.Namespace).Get(ctx, revisionName(set, revision), metav1.GetOptions{})
	if err == nil {
		err = json.Unmarshal(stored.Data.Raw, &spec)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading revision %s: %w", revision, err)
	}
	memo.specs.Store(revision, spec)
	return spec, nil
}

// pruneRevisions follows a finished rollout.
func (p *pass) pruneRevisions(ctx context.Context) error {
	if p.memo.pruned {
		return nil
	}
	revisions := p.Cluster.Kube.AppsV1().ControllerRevisions(p.set.Namespace)
	old, err := revisions.List(ctx, metav1.ListOptions{
		LabelSelector: fmt.Sprintf("%s=%s,%s!=%s", v1alpha1.LabelSet, p.set.Name, v1alpha1.LabelRevision, p.revision),
	})
	if err != nil {
		return fmt.Errorf("listing old revisions: %w", err)
	}
	for _, r := range old.Items {
		if err := revisions.Delete(ctx, r.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting an old revision: %w", err)
		}
		p.memo.specs.Delete(r.Labels[v1alpha1.LabelRevision])
	}
	p.memo.pruned = true
	return nil
}
