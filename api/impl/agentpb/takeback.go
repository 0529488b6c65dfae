package agentpb

import (
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

var takeBacks = map[reasons.Reason]string{
	reasons.AllocationAbandoned: "the reply to its allocation never reached the caller",
	reasons.ClaimTimeout:        "the game did not confirm its allocation within claimTimeoutSeconds",
}

// TakeBack reports whether a reason is one for taking an allocation back, and gives its message.
func TakeBack(reason reasons.Reason) (reasons.Cause, bool) {
	message, is := takeBacks[reason]
	return reasons.Cause{Reason: reason, Message: message}, is
}

// Unclaimed is the agent's reason to take the present allocation back, or empty. The agent does not act on it, since
// a user can claim the server by its opsState, and only a write of the GameServer can show that none has.
func (s *Server) Unclaimed() reasons.Reason {
	switch a := s.GetAllocation(); {
	case s.Phase() != v1alpha1.Allocated:
	case a.GetAbandoned() && !a.GetShared():
		return reasons.AllocationAbandoned
	case a.GetOverdue():
		return reasons.ClaimTimeout
	}
	return ""
}

// Forfeited reports whether the present allocation is on its way to being taken back, so that its key must not get it again.
// One that is only overdue is not, since its caller may yet confirm it.
func (s *Server) Forfeited() bool {
	_, retired := TakeBack(s.RetiredFor())
	return retired || s.Unclaimed() == reasons.AllocationAbandoned
}
