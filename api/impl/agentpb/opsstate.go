package agentpb

import (
	"strings"

	"berth.dev/berth/api/v1alpha1"
)

// IsHold reports whether an opsState keeps callers off, and says nothing of players.
func IsHold(ops v1alpha1.OpsState) bool {
	return ops == v1alpha1.OpsMaintaining || ops == v1alpha1.OpsWaitToBeDeleted
}

// Beneath returns the probe and the opsState that a person's hold covers, or has just stopped covering. Both may be empty.
func Beneath(gs *v1alpha1.GameServer) (probe string, ops v1alpha1.OpsState) {
	word := gs.Status.OpsStateBeneath
	_, authored, _ := strings.Cut(gs.Status.OpsStateAuthor, "/")
	switch shown := gs.Spec.OpsState; {
	case shown == v1alpha1.OpsAllocated || shown == v1alpha1.OpsKill:
		return "", ""
	case IsHold(shown) && authored != "" && authored != string(shown) && authored != string(v1alpha1.OpsNone): // the hold is new
		word = gs.Status.OpsStateAuthor
	}
	probe, state, _ := strings.Cut(word, "/")
	return probe, v1alpha1.OpsState(state)
}

// Marked reports whether a GameServer has the opsState Allocated, if only beneath a hold.
func Marked(gs *v1alpha1.GameServer) bool {
	_, beneath := Beneath(gs)
	return gs.Spec.OpsState == v1alpha1.OpsAllocated || beneath == v1alpha1.OpsAllocated
}

// ShownOpsState is the opsState as its GameServer has it, where a hold covers a mark.
func (s *Server) ShownOpsState() v1alpha1.OpsState {
	if d := s.GetDirectives(); d.GetMarked() {
		return v1alpha1.OpsState(d.GetOpsState())
	}
	return s.OpsState()
}
