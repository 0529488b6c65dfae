package main

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// patch conflicts only if the patch itself names an old version. After another write it starts again, as a real
// API server does.
func (a *api) patch(resource, name string, kind types.PatchType, patch []byte) error {
	for {
		data, err := a.get(resource, name)
		if err != nil {
			return err
		}
		old, err := decode(resource, data)
		if err != nil {
			return err
		}
		if data, err = applyPatch(old, kind, patch); err != nil {
			return err
		}
		next, err := decode(resource, data)
		if err != nil {
			return err
		}
		stale := next.GetResourceVersion() != old.GetResourceVersion()
		if err := a.put(resource, next); stale || !apierrors.IsConflict(err) {
			return err
		}
	}
}

func applyPatch(o object, kind types.PatchType, patch []byte) ([]byte, error) {
	data, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	switch kind {
	case types.MergePatchType:
		return jsonpatch.MergePatch(data, patch)
	case types.StrategicMergePatchType:
		return strategicpatch.StrategicMergePatch(data, patch, o)
	default:
		return nil, errNotSimulated
	}
}
