package servers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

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

// addressInStatus is the address that the coordinator last wrote on a pod, or empty.
func addressInStatus(pod *corev1.Pod) string {
	var status v1alpha1.PodStatus
	_ = json.Unmarshal([]byte(pod.Annotations[v1alpha1.AnnotationStatus]), &status) // a missing one names none
	return status.Address
}

// checkMigration ends a run whose address has gone for good, unless it can still take the new one.
func checkMigration(s *agentpb.Server, f Facts) {
	if f.Standing != migration.Moved || s.Address == f.NodeAddress {
		return
	}
	told := addressInEnv(f.Pod)
	switch outdated, served := told != "" && told != f.NodeAddress, s.WasReady || s.InUse(); {
	case served || outdated && s.Spec.GetSet() == "": // one that stands alone then stays, so that whoever made it can read why
		endMigrated(s, v1alpha1.Unhealthy, f)
	case outdated:
		endMigrated(s, v1alpha1.Shutdown, f)
	}
}

func endMigrated(s *agentpb.Server, state v1alpha1.State, f Facts) {
	End(s, state, reasons.Migrated, fmt.Sprintf("the node's address changed from %s to %s", s.Address, f.NodeAddress), f.Now)
}

// followAddress gives an idle server the node's address, unless its pod holds another, or is unknown and so might.
func followAddress(s *agentpb.Server, f Facts) {
	if f.NodeAddress == "" {
		return
	}
	switch told := addressInEnv(f.Pod); {
	case s.Address == "" && f.Pod == nil:
		s.Address = f.NodeAddress
	case s.Address == "" && s.InUse(): // its record was lost, and its players have the address of that
		s.Address = cmp.Or(addressInStatus(f.Pod), told, f.NodeAddress)
	case s.Address == "":
		s.Address = cmp.Or(told, f.NodeAddress)
	// A record never follows a variable that differs from it. A webhook may have rewritten that, as it would in every new pod.
	case !s.InUse() && f.Pod != nil && (told == "" || told == f.NodeAddress):
		s.Address = f.NodeAddress
	}
}

// checkAddress marks an idle server that can have its node's address only in a new pod. Its set makes that. One that
// stands alone gets none, so it ends once it has been of no use for as long as confirms a migration.
func checkAddress(s *agentpb.Server, f Facts) {
	since := func(at int64, holds bool) int64 {
		if !holds {
			return 0
		}
		return cmp.Or(at, f.Now.UnixNano())
	}
	outdated := !s.InUse() && f.NodeAddress != "" && s.Address != f.NodeAddress
	withdrawn := outdated && !slices.Contains(f.OwnAddresses, s.Address)
	s.AddressOutdatedAt, s.AddressWithdrawnAt = since(s.AddressOutdatedAt, outdated), since(s.AddressWithdrawnAt, withdrawn)

	confirmed := withdrawn && f.Pod != nil && !f.NodeStale && f.Now.Sub(time.Unix(0, s.AddressWithdrawnAt)) >= f.ConfirmAfter
	if confirmed && s.Spec.GetSet() == "" && s.Phase() == v1alpha1.Ready && s.OpsState() == v1alpha1.OpsNone {
		endMigrated(s, v1alpha1.Unhealthy, f)
	}
}
