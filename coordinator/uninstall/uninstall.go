// Package uninstall removes what would block deletions once no coordinator is left: Berth's finalizer on each set.
package uninstall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/v1alpha1"
)

// Run removes the finalizer from every set, and tries again until none has it or ctx ends.
//
// The named ClusterRoleBinding is what lets a coordinator write sets. Run does nothing while that is installed,
// because whoever applies the output of "helm template" starts this along with Berth, and a deleted set that
// lost its finalizer would lose its matches.
func Run(ctx context.Context, config *rest.Config, binding string, log *slog.Logger) error {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, 20*time.Second
	rbac, err := rbacclient.NewForConfig(config)
	if err != nil {
		return err
	}
	objects, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		switch found, err := rbac.ClusterRoleBindings().Get(ctx, binding, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			last = removeAll(ctx, objects.Resource(v1alpha1.GroupVersion.WithResource("gameserversets")), log)
		case err != nil:
			last = err
		case found.DeletionTimestamp != nil:
			last = fmt.Errorf("a coordinator could put it back until the ClusterRoleBinding %s is gone", binding)
		default:
			log.Info("Berth is installed, so the sets keep their finalizers", "clusterRoleBinding", binding)
			return true, nil
		}
		if last != nil {
			log.Warn("cannot remove the finalizer yet", "error", last)
		}
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("removing the finalizer %s from the sets: %w", v1alpha1.FinalizerDrain, errors.Join(last, err))
	}
	return nil
}

// removeAll goes on past a set that fails.
func removeAll(ctx context.Context, sets metadata.Getter, log *slog.Logger) error {
	var failed []error
	for options := (metav1.ListOptions{Limit: 200}); ; {
		list, err := sets.List(ctx, options)
		if apierrors.IsNotFound(err) {
			return nil // The CRD is gone.
		} else if err != nil {
			return err
		}
		for _, set := range list.Items {
			at := slices.Index(set.Finalizers, v1alpha1.FinalizerDrain)
			if at < 0 {
				continue
			}
			path := fmt.Sprintf("/metadata/finalizers/%d", at)
			patch, err := json.Marshal([]map[string]string{{"op": "test", "path": path, "value": v1alpha1.FinalizerDrain}, {"op": "remove", "path": path}})
			if err != nil {
				return err
			}
			if _, err = sets.Namespace(set.Namespace).Patch(ctx, set.Name, types.JSONPatchType, patch, metav1.PatchOptions{}); err == nil {
				log.Info("removed the finalizer", "namespace", set.Namespace, "set", set.Name)
			} else if !apierrors.IsNotFound(err) {
				failed = append(failed, fmt.Errorf("set %s/%s: %w", set.Namespace, set.Name, err))
			}
		}
		if options.Continue = list.Continue; options.Continue == "" {
			return errors.Join(failed...)
		}
	}
}
