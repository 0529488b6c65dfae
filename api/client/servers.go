package client

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"

	"berth.dev/berth/api/v1alpha1"
)

// Servers reads and writes GameServers.
type Servers struct {
	*gentype.ClientWithList[*v1alpha1.GameServer, *v1alpha1.GameServerList]
}

// Update writes a server, on condition of its resourceVersion. It leaves spec.template as it is stored.
//
// The template cannot be changed, and the API server compares it literally. Go spells one that was written by hand
// differently, with "1Gi" for "1024Mi" or an empty "resources", so sending it back would be refused.
func (s *Servers) Update(ctx context.Context, gs *v1alpha1.GameServer, opts metav1.UpdateOptions) (*v1alpha1.GameServer, error) {
	if gs.Spec.Template == nil {
		return s.ClientWithList.Update(ctx, gs, opts)
	}
	spec := gs.Spec
	spec.Template = nil
	patch, err := json.Marshal([]map[string]any{
		{"op": "add", "path": "/metadata", "value": &gs.ObjectMeta},
		{"op": "add", "path": "/status", "value": &gs.Status},
		{"op": "move", "from": "/spec/template", "path": "/template"},
		{"op": "add", "path": "/spec", "value": &spec},
		{"op": "move", "from": "/template", "path": "/spec/template"},
	})
	if err != nil {
		return nil, err
	}
	return s.Patch(ctx, gs.Name, types.JSONPatchType, patch, metav1.PatchOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation})
}
