package agentpb

import "google.golang.org/protobuf/proto"

// A server's spec and directives are about half of its record, and seldom change. So they are replaced and never edited,
// and a run's records share them.

// Next returns a copy to edit, which shares the spec and the directives.
func (s *Server) Next() *Server {
	next := proto.CloneOf(s.Brief())
	next.Spec, next.Directives = s.Spec, s.Directives
	return next
}

// Brief returns the record without its spec and directives. It shares all else.
func (s *Server) Brief() *Server {
	return &Server{
		Version: s.Version, State: s.State, Reason: s.Reason, Message: s.Message, FormerState: s.FormerState, StateSince: s.StateSince,
		CreatedAt: s.CreatedAt, Withheld: s.Withheld, Retired: s.Retired, Address: s.Address, Labels: s.Labels, Annotations: s.Annotations,
		Counters: s.Counters, Lists: s.Lists, Allocation: s.Allocation, Pod: s.Pod, Restarts: s.Restarts, SdkReadyAt: s.SdkReadyAt,
		WasReady: s.WasReady, WasUsed: s.WasUsed, WindDown: s.WindDown, Qualities: s.Qualities, Conflict: s.Conflict, LastExit: s.LastExit,
		Node: s.Node, BootId: s.BootId, HandedOutAt: s.HandedOutAt, ReleasedAt: s.ReleasedAt, EvictedAt: s.EvictedAt,
		HasStatusFile: s.HasStatusFile, StartedUpAt: s.StartedUpAt, Freed: s.Freed, LastExitClean: s.LastExitClean, SdkRequest: s.SdkRequest,
		Allocations: s.Allocations, AddressOutdatedAt: s.AddressOutdatedAt, AddressWithdrawnAt: s.AddressWithdrawnAt, PastMatch: s.PastMatch,
		OpsStateConfirmed: s.OpsStateConfirmed, MarkedAt: s.MarkedAt, Forewarning: s.Forewarning,
		unknownFields: s.unknownFields,
	}
}

// Complete gives a brief record the spec and directives of the record that was known. It leaves any other alone, also nil.
func (s *Server) Complete(known *Server) {
	if s != nil && s.Spec == nil && known != nil {
		s.Spec, s.Directives = known.Spec, known.Directives
	}
}
