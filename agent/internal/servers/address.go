package servers

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// addressInEnv is the address that a pod's game was started with, or empty. The agent's copy of a pod has the variable
// only if Berth wrote it.
func addressInEnv(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	for i := range pod.Spec.Containers {
		for _, v := range pod.Spec.Containers[i].Env {
			if v.Name == v1alpha1.EnvAddress {
				return strings.ReplaceAll(v.Value, "$$", "$")
			}
		}
	}
	return ""
}

// followAddress gives an idle server the node's address, unless its pod holds another, or is unknown and so might.
func followAddress(s *agentpb.Server, f Facts) {
	if s.Address == f.NodeAddress || f.NodeAddress == "" {
		return
	}
	told := addressInEnv(f.Pod)
	outdated, served := told != "" && told != f.NodeAddress, s.WasReady || s.InUse()
	switch {
	case f.Standing == migration.Moved && (served || outdated):
		state := v1alpha1.Shutdown
		if served || s.Spec.GetSet() == "" { // one that stands alone then stays, so that whoever made it can read why
			state = v1alpha1.Unhealthy
		}
		End(s, state, reasons.Migrated, fmt.Sprintf("the node's address changed from %s to %s", s.Address, f.NodeAddress), f.Now)
	case s.Address == "" && outdated && !served: // it was made for another node
		s.Address = told
	case s.Address == "" || !s.InUse() && f.Pod != nil && !outdated:
		s.Address = f.NodeAddress
	}
}

// needsNewAddress reports whether an idle server can have its node's address only in a new pod, which its set then makes.
func needsNewAddress(s *agentpb.Server, f Facts) bool {
	return !s.InUse() && f.NodeAddress != "" && s.Address != f.NodeAddress
}
