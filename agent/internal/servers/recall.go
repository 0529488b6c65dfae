package servers

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// recallWait is how long a game waits for the coordinator to restore what a lost journal held.
const recallWait = 30 * time.Second

// Recalling reports whether the record is still the blank one that stands in for a lost one.
func Recalling(s *agentpb.Server, now time.Time) bool {
	return blank(s) && now.Sub(time.Unix(0, s.GetCreatedAt())) < recallWait
}

func blank(s *agentpb.Server) bool {
	return s.Cause().Reason == reasons.JournalLost && s.GetDirectives() == nil
}

// keepPastMatch notes how an assumed match ends, if its GameServer has yet to say whether there was one.
func keepPastMatch(s *agentpb.Server, why reasons.Reason, message string, now time.Time) {
	if blank(s) {
		s.PastMatch = &agentpb.PastMatch{Reason: string(why), Message: clip(message), EndedAt: now.UnixNano()}
	}
}

// recall takes back what the GameServer shows of an adopted run. A server that counts as in use goes on doing so, because
// the GameServer may not have heard of its latest allocation. A match that is over is taken back only for its record.
func recall(s *agentpb.Server, d *agentpb.Directives, now time.Time) {
	r := d.GetRemembered()
	if freedTooSoon(s, d) {
		s.PastMatch, s.Freed, s.ReleasedAt = nil, "", 0
		AssumeInUse(s, time.Unix(0, s.CreatedAt))
	}
	hadMatch := r.GetAllocationId() != "" && r.GetAllocationId() != guessID(s, r.GetAllocatedAt())
	switch {
	case s.PastMatch != nil:
		if s.PastMatch.Shown = proto.CloneOf(r); !hadMatch {
			s.PastMatch = nil
		}
		if s.Restarts == 0 { // Ready keeps them, and a restart does not
			recallValues(s, emptied(r, s.Spec))
		}
	case blank(s):
		if hadMatch && r.GetAllocationId() == d.GetRelease() { // which must not free a server that may have a later match
			if s.PastMatch = (&agentpb.PastMatch{Shown: proto.CloneOf(r)}); !showsSessions(s, d) { // for which the release waits
				s.PastMatch.Reason, s.PastMatch.EndedAt = string(reasons.Released), now.UnixNano()
			}
		} else if hadMatch {
			s.Allocation.Id, s.Allocation.At = r.GetAllocationId(), r.GetAllocatedAt()
		}
		recallValues(s, r)
	case s.Phase().Ended() && hadMatch:
		s.Allocation = &agentpb.Allocation{Id: r.GetAllocationId(), At: r.GetAllocatedAt()}
		s.Address, s.FormerState, s.WasUsed = r.GetAddress(), string(v1alpha1.Allocated), true
		recallValues(s, r)
	}
}

// freedTooSoon reports whether a game's Ready has ended an assumed match whose GameServer shows sessions. Under inUseWhile
// that call would have ended nothing. The sessions may have left since, so they must not begin a match that no release can end.
func freedTooSoon(s *agentpb.Server, d *agentpb.Directives) bool {
	own := &agentpb.Server{Spec: s.Spec, Directives: d, Counters: s.Counters, Lists: s.Lists}
	return s.PastMatch != nil && s.Phase() == v1alpha1.Ready && Doomed(s) == nil && own.Sessions() == 0 && showsSessions(s, d)
}

func showsSessions(s *agentpb.Server, d *agentpb.Directives) bool {
	r := d.GetRemembered()
	return (&agentpb.Server{Spec: s.Spec, Directives: d, Counters: r.GetCounters(), Lists: r.GetLists()}).Sessions() > 0
}

// recallValues leaves alone what the game has set since.
func recallValues(s *agentpb.Server, r *agentpb.Remembered) {
	s.Labels, s.Annotations = overlay(r.GetLabels(), s.Labels), overlay(r.GetAnnotations(), s.Annotations)
	restore(s.Counters, s.Spec.GetCounters(), r.GetCounters())
	restore(s.Lists, s.Spec.GetLists(), r.GetLists())
	// A game can make the list of players, so the spec need not have it.
	if players := r.GetLists()[v1alpha1.PlayersList]; players != nil && s.Lists[v1alpha1.PlayersList] == nil {
		s.Lists = overlay(s.Lists, map[string]*agentpb.List{v1alpha1.PlayersList: players})
	}
}

// emptied puts counts and values back to their first. A game that has done so itself leaves no sign of it.
func emptied(r *agentpb.Remembered, spec *agentpb.RunSpec) *agentpb.Remembered {
	r = proto.CloneOf(r)
	for name, c := range r.GetCounters() {
		c.Count = min(spec.GetCounters()[name].GetCount(), c.GetCapacity())
	}
	for name, l := range r.GetLists() {
		first := spec.GetLists()[name].GetValues()
		l.Values = slices.Clone(first[:min(int64(len(first)), l.GetCapacity())])
	}
	return r
}

// DuringPastMatch returns the server as its GameServer showed it in its past match, or nil if it has none.
func DuringPastMatch(s *agentpb.Server) *agentpb.Server {
	r := s.GetPastMatch().GetShown()
	if r == nil {
		return nil
	}
	then := proto.CloneOf(s)
	enter(then, v1alpha1.Allocated, time.Unix(0, r.GetAllocatedAt()))
	then.Reason, then.Address = string(reasons.JournalLost), r.GetAddress()
	then.Allocation = &agentpb.Allocation{Id: r.GetAllocationId(), At: r.GetAllocatedAt()}
	then.Labels, then.Annotations, then.Counters, then.Lists = r.GetLabels(), r.GetAnnotations(), r.GetCounters(), r.GetLists()
	return then
}

func overlay[V any](under, over map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func restore[M proto.Message](have, first, remembered map[string]M) {
	for name, value := range remembered {
		if now, declared := have[name]; declared && proto.Equal(now, first[name]) {
			have[name] = value
		}
	}
}
