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
	reserve := func(length time.Duration) step {
		return func(s *scene) {
			s.Record.State, s.Record.Allocation = string(v1alpha1.Reserved), &agentpb.Allocation{Id: "match", At: s.now.UnixNano()}
			if length > 0 {
				s.Record.Allocation.ReservedUntil = s.now.Add(length).UnixNano()
			}
		}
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
		"a reservation":                  {[]step{reserve(time.Minute), release, obeyed}, true},
		"one without an end":             {[]step{reserve(0), release, obeyed}, true},
		"one that was renewed":           {[]step{reserve(time.Minute), unwritten(release, reserve(0), obeyed)}, false},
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
