// Package podspec turns a set's ServerSpec into what one run needs: its RunSpec, its pod and its volume claims.
// It does no I/O, and never changes or shares memory with its arguments.
package podspec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"

	"berth.dev/berth/api/v1alpha1"
)

// Revision names a spec by a hash of its JSON. The result is a valid label value.
func Revision(spec *v1alpha1.ServerSpec) string {
	// API types hold nothing that JSON cannot express.
	data, _ := json.Marshal(spec)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}

// InPlace reports whether a pod of one spec can be patched into a pod of the other: they differ at most
// in the images of regular containers, and in the template's labels and annotations.
func InPlace(from, to *v1alpha1.ServerSpec) bool {
	return from != nil && to != nil && equality.Semantic.DeepEqual(immutable(from), immutable(to))
}

func immutable(spec *v1alpha1.ServerSpec) *v1alpha1.ServerSpec {
	spec = spec.DeepCopy()
	template := &spec.GameServerTemplate
	template.Metadata = v1alpha1.Metadata{}
	for i := range template.Spec.Containers {
		template.Spec.Containers[i].Image = ""
	}
	return spec
}
