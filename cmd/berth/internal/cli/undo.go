package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"

	"berth.dev/berth/api/v1alpha1"
)

func (a *app) rolloutUndo() *cobra.Command {
	return &cobra.Command{
		Use:   "undo SET",
		Short: "Go back to the last revision that worked",
		Long: `Go back to the last revision that worked or, if that is the present one, to the one before it.
It writes back the template, ports and other fields that shape a server, and the service qualities. The set's size and strategies stay.`,
		Args: kindSet.one, ValidArgsFunction: a.complete(kindSet),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			set, err := a.observedSet(ctx, args[0])
			if err != nil {
				return err
			}
			from, to := set.Status.UpdateRevision, set.Status.WorkingRevision
			if to == from {
				to = set.Status.PreviousRevision
			}
			if to == "" {
				return fmt.Errorf("set %s has no earlier revision that has worked: edit its template instead", set.Name)
			}
			patch, err := a.undoPatch(ctx, set, to)
			if err != nil {
				return err
			}
			if _, err := a.berth.Sets(set.Namespace).Patch(ctx, set.Name, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
				if now, _ := a.liveSet(ctx, args[0]); apierrors.IsInvalid(err) && now != nil && now.Generation != set.Generation {
					return fmt.Errorf("set %s was edited meanwhile, so nothing was undone", set.Name)
				}
				return fmt.Errorf("cannot go back to revision %s: %w", to, err)
			}
			a.reportRollout(set, object{"from": from, "to": to}, fmt.Sprintf("%s goes back from revision %s to %s.", set.Name, from, to))
			return nil
		}),
	}
}

// observedSet waits until the status is of the present spec. An older one would have undo go back too far.
func (a *app) observedSet(ctx context.Context, arg string) (set *v1alpha1.GameServerSet, err error) {
	err = poll(ctx, 200*time.Millisecond, a.timeout, func() (bool, error) {
		set, err = a.liveSet(ctx, arg)
		return err == nil && set.Status.ObservedGeneration == set.Generation, err
	})
	if err != nil && set != nil {
		err = fmt.Errorf("no coordinator has seen the latest change of %s, so nothing was undone: %w", set.Name, err)
	}
	return set, err
}

// undoPatch replaces each field of the set's ServerSpec whole, so that the result has the stored revision's name.
// Its conditions ignore the status, which a busy set changes all the time.
func (a *app) undoPatch(ctx context.Context, set *v1alpha1.GameServerSet, revision string) ([]byte, error) {
	apps, err := appsclient.NewForConfig(a.config)
	if err != nil {
		return nil, err
	}
	name := set.Name + "-berth-" + revision
	stored, err := apps.ControllerRevisions(set.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("revision %s is no longer stored: there is no ControllerRevision %s", revision, name)
	} else if err != nil {
		return nil, err
	}
	var old v1alpha1.ServerSpec
	if err := json.Unmarshal(stored.Data.Raw, &old); err != nil {
		return nil, fmt.Errorf("cannot read the ControllerRevision %s: %w", name, err)
	}
	// The fields that only the present spec has become null, which the API server takes for absent.
	fields := map[string]json.RawMessage{}
	for _, spec := range []*v1alpha1.ServerSpec{&set.Spec.ServerSpec, &old} {
		for key := range fields {
			fields[key] = nil
		}
		data, err := json.Marshal(spec)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &fields); err != nil {
			return nil, err
		}
	}
	if qualities := stored.Annotations[v1alpha1.AnnotationServiceQualities]; qualities != "" { // a later probe could fail on the old game
		fields["serviceQualities"] = json.RawMessage(qualities)
	}
	patch := []object{
		{"op": "test", "path": "/metadata/uid", "value": set.UID},
		{"op": "test", "path": "/metadata/generation", "value": set.Generation},
	}
	for key, value := range fields {
		patch = append(patch, object{"op": "add", "path": "/spec/" + key, "value": value})
	}
	return json.Marshal(patch)
}
