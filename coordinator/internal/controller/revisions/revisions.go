// Package revisions keeps a set's revisions in ControllerRevisions: those that its servers run, so that old servers can
// be started and two revisions compared, and the one that a rollout can be undone to.
package revisions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

// Store holds the revisions of one set. Spec and Qualities are safe for concurrent use; the rest is for the set's own pass.
type Store struct {
	Client typedappsv1.ControllerRevisionInterface

	// known holds a record for each revision that has been asked for.
	known sync.Map
	kept  []string
}

// record is empty for a revision that is not stored.
type record struct {
	spec      *v1alpha1.ServerSpec
	qualities []v1alpha1.ServiceQuality
}

func (s *Store) load(revision string) (r record, asked bool) {
	found, asked := s.known.Load(revision)
	r, _ = found.(record)
	return r, asked
}

func name(set *v1alpha1.GameServerSet, revision string) string {
	return set.Name + "-berth-" + revision
}

// Add takes in a set's present spec, and returns its revision.
func (s *Store) Add(set *v1alpha1.GameServerSet) string {
	revision := podspec.Revision(&set.Spec.ServerSpec)
	was, _ := s.known.Swap(revision, record{&set.Spec.ServerSpec, set.Spec.ServiceQualities})
	if was, _ := was.(record); was.spec == nil || !equality.Semantic.DeepEqual(was.qualities, set.Spec.ServiceQualities) {
		s.kept = nil // so that Keep stores them
	}
	return revision
}

// Spec returns nil for a revision that is not stored.
func (s *Store) Spec(ctx context.Context, set *v1alpha1.GameServerSet, revision string) (*v1alpha1.ServerSpec, error) {
	r, asked := s.load(revision)
	if asked {
		return r.spec, nil
	}
	stored, err := s.Client.Get(ctx, name(set, revision), metav1.GetOptions{})
	switch {
	case err == nil && json.Unmarshal(stored.Data.Raw, &r.spec) != nil:
		r.spec = nil // a spoiled one must not stop the set
	case err != nil && !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading revision %s: %w", revision, err)
	}
	if r.spec != nil {
		r.qualities = readQualities(set, stored)
	}
	found, _ := s.known.LoadOrStore(revision, r)
	return found.(record).spec, nil
}

// Keep makes the set the owner of exactly these revisions, which are sorted, as far as they are known.
func (s *Store) Keep(ctx context.Context, set *v1alpha1.GameServerSet, revisions []string) error {
	if slices.Equal(revisions, s.kept) {
		return nil
	}
	stored, err := s.list(ctx, set)
	if err != nil {
		return err
	}
	owners, missing := []metav1.OwnerReference{act.OwnerRef(set, "GameServerSet")}, slices.Clone(revisions)
	for _, r := range stored {
		revision := r.Labels[v1alpha1.LabelRevision]
		missing = slices.DeleteFunc(missing, func(other string) bool { return other == revision })
		switch {
		case !slices.Contains(revisions, revision):
			s.known.Delete(revision)
			err = s.Client.Delete(ctx, r.Name, metav1.DeleteOptions{})
		case s.writeQualities(revision, &r) || !metav1.IsControlledBy(&r, set):
			r.OwnerReferences = owners
			_, err = s.Client.Update(ctx, &r, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("tidying revision %s: %w", revision, err)
		}
	}
	for _, revision := range missing {
		if known, _ := s.load(revision); known.spec != nil {
			r := &appsv1.ControllerRevision{
				ObjectMeta: metav1.ObjectMeta{
					Name: name(set, revision), OwnerReferences: owners, Labels: map[string]string{v1alpha1.LabelSet: set.Name, v1alpha1.LabelRevision: revision},
				},
				Data: runtime.RawExtension{Raw: sortedJSON(known.spec)}, Revision: set.Generation,
			}
			s.writeQualities(revision, r)
			if _, err := s.Client.Create(ctx, r, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("storing revision %s: %w", revision, err)
			}
		}
	}
	s.kept = revisions
	return nil
}

// sortedJSON has its keys in the order that any patch of the object gives them. The API server refuses a patch that
// changes a byte of the data.
func sortedJSON(spec *v1alpha1.ServerSpec) []byte {
	var plain map[string]any
	data, _ := json.Marshal(spec) // API types always encode, and decode again
	_ = utiljson.Unmarshal(data, &plain)
	data, _ = json.Marshal(plain)
	return data
}

// Orphan takes the set off its revisions. The garbage collector's patch cannot do that for one whose keys are not sorted.
func (s *Store) Orphan(ctx context.Context, set *v1alpha1.GameServerSet) error {
	stored, err := s.list(ctx, set)
	if err != nil {
		return err
	}
	return act.Each(stored, func(r appsv1.ControllerRevision) (err error) {
		if metav1.IsControlledBy(&r, set) {
			r.OwnerReferences = nil
			_, err = s.Client.Update(ctx, &r, metav1.UpdateOptions{})
		}
		return err
	})
}

func (s *Store) list(ctx context.Context, set *v1alpha1.GameServerSet) ([]appsv1.ControllerRevision, error) {
	list, err := s.Client.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelSet + "=" + set.Name + "," + v1alpha1.LabelRevision})
	if err != nil {
		return nil, fmt.Errorf("listing revisions: %w", err)
	}
	return list.Items, nil
}
