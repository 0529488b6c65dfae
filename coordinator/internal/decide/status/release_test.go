package status

import (
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestAReleaseCoversOnlyTheJoinsThatWereShown(t *testing.T) {
	join := func(s *scene) {
		s.now = s.now.Add(time.Microsecond)
		s.Record.Annotations = map[string]string{v1alpha1.AnnotationLastAllocated: s.now.Format(time.RFC3339Nano)}
	}
	first := func(s *scene) {
		allocate(s)
		join(s)
		s.Record.Allocation = &agentpb.Allocation{Id: "match", At: s.now.UnixNano()}
	}
	renew := func(s *scene) {
		s.now = s.now.Add(time.Microsecond)
		s.Record.Allocation.ReservedAt = s.now.UnixNano()
	}
	reserve := func(s *scene) {
		s.Record.State, s.Record.Allocation = string(v1alpha1.Reserved), &agentpb.Allocation{Id: "match", At: s.now.UnixNano(), ReservedAt: s.now.UnixNano()}
	}
	release := func(s *scene) { s.GS.Annotations[v1alpha1.AnnotationRelease] = "match" }
	unwritten := func(steps ...step) step {
		return func(s *scene) {
			for _, step := range steps {
				step(s)
			}
		}
	}
	for name, test := range map[string]struct {
		steps []step
		holds bool
	}{
		"a join that was shown":          {[]step{first, join, release, obeyed}, true},
		"a first caller that was not":    {[]step{unwritten(first, release, obeyed)}, true},
		"a join that was not":            {[]step{first, unwritten(join, release, obeyed)}, false},
		"a join after the release":       {[]step{first, unwritten(release, join, obeyed)}, false},
		"a join, and nothing yet shown":  {[]step{unwritten(first, release, join, obeyed)}, false},
		"an agent that is told late":     {[]step{first, release, join, obeyed}, false},
		"a reservation":                  {[]step{reserve, release, obeyed}, true},
		"a renewal that was shown":       {[]step{reserve, renew, release, obeyed}, true},
		"a renewal that was not":         {[]step{reserve, unwritten(release, renew, obeyed)}, false},
		"a match's Reserve, shown":       {[]step{first, renew, release, obeyed}, true},
		"a match's Reserve, not shown":   {[]step{first, unwritten(renew, release, obeyed)}, false},
		"a release that is written anew": {[]step{first, release, join, release, obeyed}, true},
	} {
		s := play(t, test.steps...)
		_, kept := s.GS.Annotations[v1alpha1.AnnotationRelease]
		d := s.Record.GetDirectives()
		if sent := d.GetRelease() == "match"; kept != test.holds || sent != test.holds || sent && s.Record.TakenSince(d.GetReleaseSaw()) {
			t.Errorf("%s: the release is kept: %v, and the agent is told %v", name, kept, d)
		}
	}
}
