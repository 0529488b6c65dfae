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

// Direct replaces a server's directives.
func Direct(s *agentpb.Server, d *agentpb.Directives) {
	d = proto.CloneOf(d)
	if s.Directives == nil { // an adopted pod, whose restarts so far only the GameServer knows
		s.Restarts += d.GetRestarts()
		if s.Cause().Reason == reasons.JournalLost {
			recall(s, d.GetRemembered())
		} else if s.Phase().Ended() {
			recallEnded(s, d.GetRemembered())
		}
	}
	if is, was := d.GetInUseWhile(), s.Directives.GetInUseWhile(); s.Allocation != nil && (is.GetCounter() != was.GetCounter() || is.GetList() != was.GetList()) {
		// What has been learnt of the sessions holds only for the rule that it was learnt under.
		s.Allocation.EndsWhenEmpty = false
		s.Recounted()
	}
	d.Remembered = nil
	s.Directives = d
	s.Qualities = slices.DeleteFunc(s.Qualities, func(q *agentpb.Quality) bool {
		return !slices.ContainsFunc(d.GetProbes(), func(p *agentpb.Probe) bool { return p.GetName() == q.GetName() })
	})
}

// Recalling reports whether the record is still the blank one that stands in for a lost one.
func Recalling(s *agentpb.Server, now time.Time) bool {
	return s.Cause().Reason == reasons.JournalLost && s.GetDirectives() == nil && now.Sub(time.Unix(0, s.GetCreatedAt())) < recallWait
}

// recall takes back what the GameServer shows, except where the game has set something since. The server goes on
// counting as in use, because the GameServer may not have heard of its latest allocation.
func recall(s *agentpb.Server, r *agentpb.Remembered) {
	if id := r.GetAllocationId(); id != "" && id != guessID(s, r.GetAllocatedAt()) {
		s.Allocation.Id, s.Allocation.At = r.GetAllocationId(), r.GetAllocatedAt()
	}
	s.Labels, s.Annotations = overlay(r.GetLabels(), s.Labels), overlay(r.GetAnnotations(), s.Annotations)
	restore(s.Counters, s.Spec.GetCounters(), r.GetCounters())
	restore(s.Lists, s.Spec.GetLists(), r.GetLists())
	// A game can make the list of players, so the spec need not have it.
	if players := r.GetLists()[v1alpha1.PlayersList]; players != nil && s.Lists[v1alpha1.PlayersList] == nil {
		s.Lists = overlay(s.Lists, map[string]*agentpb.List{v1alpha1.PlayersList: players})
	}
}

// recallEnded gives a run that ended before its first directives the match that its GameServer shows, so that it gets a record.
func recallEnded(s *agentpb.Server, r *agentpb.Remembered) {
	if id := r.GetAllocationId(); id != "" && id != guessID(s, r.GetAllocatedAt()) {
		s.Allocation, s.Address = &agentpb.Allocation{}, r.GetAddress()
		if s.GetFormerState() != string(v1alpha1.Ready) { // or else the match was over before the run
			s.FormerState = string(v1alpha1.Allocated)
		}
		recall(s, r)
	}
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

// RemoveMetadata removes labels and annotations that the run has gathered.
func RemoveMetadata(s *agentpb.Server, labels, annotations []string) {
	for _, key := range labels {
		delete(s.Labels, key)
	}
	for _, key := range annotations {
		delete(s.Annotations, key)
	}
}
