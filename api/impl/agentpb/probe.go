package agentpb

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Handler is what the probe asks of the game. It is empty if the probe cannot be read.
func (p *Probe) Handler() (h corev1.ProbeHandler) {
	_ = json.Unmarshal(p.GetJson(), &h)
	return h
}

// AsksOtherwise reports whether the directives have a probe of this name with another handler.
func (d *Directives) AsksOtherwise(name string, h corev1.ProbeHandler) bool {
	for _, p := range d.GetProbes() {
		if p.GetName() == name {
			return !equality.Semantic.DeepEqual(p.Handler(), h)
		}
	}
	return false
}
