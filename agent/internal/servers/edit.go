package servers

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Edit makes a change that comes from outside the game. After a refusal, s must be thrown away.
func Edit(s *agentpb.Server, req *agentpb.EditRequest, now time.Time) *agentpb.Refusal {
	was, to, state := req.GetWas(), req.GetTo(), s.GetState()
	if s.InUse() && !s.Phase().InUse() { // whoever saw it idle must not end it
		state = string(v1alpha1.Allocated)
	}
	switch {
	case to.GetAllocation() != "" && to.GetAllocation() == s.AllocationID():
		return nil
	case was.GetState() != "" && (was.GetState() != state || was.GetAllocation() != s.AllocationID()):
		return agentpb.Refuse(reasons.Stale, "the server has changed, and is now %s", state)
	case was.GetLastAllocated() != 0 && was.GetLastAllocated() < agentpb.LastAllocated(s.GetAnnotations()):
		return agentpb.Refuse(reasons.Stale, "the server has been allocated since")
	}
	before := proto.CloneOf(s)
	metadata := &agentpb.AllocateRequest{Labels: req.GetLabels(), Annotations: req.GetAnnotations()}
	RemoveMetadata(s, req.GetRemoveLabels(), req.GetRemoveAnnotations())
	if err := match.CheckRoom(s, metadata); err != nil {
		return agentpb.Refuse(reasons.MetadataFull, "%v", err)
	}
	match.Apply(s, metadata)
	return cmp.Or(checkMetadata(req), editCounts(s, was, to), editState(s, req, now), Admit(before, s))
}

// checkMetadata refuses what would make the API server refuse every later write of the GameServer.
func checkMetadata(req *agentpb.EditRequest) *agentpb.Refusal {
	for key, value := range req.GetLabels() {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return agentpb.Refuse(reasons.InvalidEdit, "the label %.100q or its value is not valid", key)
		}
	}
	for key := range req.GetAnnotations() {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return agentpb.Refuse(reasons.InvalidEdit, "%.100q is not a valid key for an annotation", key)
		}
	}
	return nil
}

func editCounts(s *agentpb.Server, was, to *agentpb.Values) *agentpb.Refusal {
	for name, next := range to.GetCounters() {
		switch have := s.Counters[name]; {
		case have == nil:
			return agentpb.Refuse(reasons.InvalidEdit, "the server has no counter %q", name)
		case !proto.Equal(have, was.GetCounters()[name]):
			return agentpb.Refuse(reasons.Stale, "counter %q has changed", name)
		case next.GetCount() < 0 || next.GetCount() > next.GetCapacity():
			return agentpb.Refuse(reasons.InvalidEdit, "the count of %q must be from 0 to its capacity", name)
		}
		s.Counters[name] = next
	}
	lists := map[string]*agentpb.List{}
	maps.Copy(lists, s.Lists)
	for name, next := range to.GetLists() {
		have, seen, values := lists[name], was.GetLists()[name], next.GetValues()
		switch {
		case have == nil && name != v1alpha1.PlayersList:
			return agentpb.Refuse(reasons.InvalidEdit, "the server has no list %q", name)
		case have.GetCapacity() != seen.GetCapacity() || !slices.Equal(have.GetValues(), seen.GetValues()):
			return agentpb.Refuse(reasons.Stale, "list %q has changed", name)
		case next.GetCapacity() > match.MaxListCapacity || int64(len(values)) > next.GetCapacity():
			return agentpb.Refuse(reasons.InvalidEdit, "the capacity of %q must be from its length to %d", name, match.MaxListCapacity)
		case len(slices.Compact(slices.Sorted(slices.Values(values)))) < len(values) || slices.ContainsFunc(values, tooLong):
			return agentpb.Refuse(reasons.InvalidEdit, "the values of %q must differ, and have at most %d characters each", name, v1alpha1.MaxListValueLength)
		}
		lists[name] = next
	}
	if len(to.GetLists()) == 0 {
		return nil
	}
	if err := match.CheckLists(s.Spec, s.Lists, lists); err != nil {
		return agentpb.Refuse(reasons.MetadataFull, "%v", err)
	}
	s.Lists = lists
	return nil
}

func tooLong(value string) bool { return utf8.RuneCountInString(value) > v1alpha1.MaxListValueLength }

func editState(s *agentpb.Server, req *agentpb.EditRequest, now time.Time) *agentpb.Refusal {
	switch state := v1alpha1.State(req.GetTo().GetState()); {
	case state == "":
	case state.Ended():
		End(s, state, reasons.Killed, "its state was set to "+string(state), now)
	case s.Phase().Ended():
		return Doomed(s)
	case state == v1alpha1.Ready && s.OpsState() == v1alpha1.OpsAllocated:
		return agentpb.Refuse(reasons.InvalidEdit, "the server stays in use while it is marked by the opsState Allocated")
	case state == v1alpha1.Reserved && s.Phase() == v1alpha1.Allocated: // the reservation's end would put a match back in the pool
		return agentpb.Refuse(reasons.InvalidEdit, "an Allocated server cannot be made Reserved: make it Ready first")
	case state == v1alpha1.Ready:
		held := s.Phase().InUse()
		if SDKReady(s, now); held && !s.Phase().InUse() {
			s.Freed = string(reasons.Released)
		}
	case !state.InUse():
		return agentpb.Refuse(reasons.InvalidEdit, "a server cannot be made %s", state)
	case s.Phase() == v1alpha1.Starting || s.GetWithheld() != "":
		// Whoever sets this state is about to send players.
		return agentpb.Refuse(reasons.NoMatch, "the server cannot be handed out: %s", cmp.Or(s.GetWithheld(), s.GetState()))
	default:
		var until time.Time
		if req.GetReservedUntil() != 0 && state == v1alpha1.Reserved {
			until = time.Unix(0, req.GetReservedUntil())
		}
		return SDKTake(s, state, req.GetTo().GetAllocation(), until, now)
	}
	return nil
}
