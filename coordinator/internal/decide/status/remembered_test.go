package status

import (
	"testing"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestALostJournalChangesNothingOfAMatch(t *testing.T) {
	playing := []step{
		func(s *scene) {
			s.Record.Restarts, s.w.Spec.GameServerTemplate.Metadata.Labels = 1, map[string]string{"tier": "gold"}
		},
		func(s *scene) { s.GS.Status.LastEnding = nil }, allocate, ops(v1alpha1.OpsAllocated),
		func(s *scene) {
			s.Record.Allocation, s.Record.Labels = &agentpb.Allocation{Id: "match", At: 1e9}, map[string]string{"map": "dust"}
			s.Record.Counters = map[string]*agentpb.Counter{"rooms": {Count: 3, Capacity: 5}}
		},
	}
	lose := func(s *scene) {
		s.Record = &agentpb.Server{State: string(v1alpha1.Allocated), Reason: string(reasons.JournalLost), Allocation: &agentpb.Allocation{Id: "stand-in"}}
	}
	s := play(t, append(playing, lose)...)
	if status := s.GS.Status; s.GS.Spec.OpsState != v1alpha1.OpsAllocated || status.LastEnding != nil || status.Restarts != 1 ||
		status.AllocationID != "match" || status.Counters["rooms"].Count != 3 || s.GS.Labels["map"] != "dust" {
		t.Errorf("got %+v", s.GS)
	}
	d := Directives(s.Server, s.w)
	if r := d.GetRemembered(); d.GetRestarts() != 1 || r.GetAllocationId() != "match" || r.GetCounters()["rooms"].GetCount() != 3 || len(r.GetLabels()) != 1 || r.GetLabels()["map"] != "dust" {
		t.Errorf("the agent is told %v", d)
	}
	s.GS.Annotations[v1alpha1.AnnotationRelease] = "match"
	if d := Directives(s.Server, s.w); d.GetRemembered().GetAllocationId() != "match" || d.GetRelease() != "match" {
		t.Errorf("the agent cannot record the released match from %v", d)
	}

	// An agent of the last release takes directives, and keeps its count of 0.
	s = play(t, append(playing, lose, func(s *scene) { s.Record.Directives = d })...)
	if s.GS.Spec.OpsState != v1alpha1.OpsAllocated || s.GS.Status.LastEnding != nil || Directives(s.Server, s.w).GetRestarts() != 0 {
		t.Errorf("got %+v", s.GS)
	}
}

func TestAnAgentIsToldOfAMatchThatEndedBeforeItWasRecalled(t *testing.T) {
	s := play(t, allocate, func(s *scene) {
		s.Record.Allocation, s.Record.Address = &agentpb.Allocation{Id: "match", At: 1e9}, "10.0.0.1"
	})
	s.Record = &agentpb.Server{State: string(v1alpha1.Shutdown), Reason: string(reasons.Exited)}
	d := Directives(s.Server, s.w)
	if r := d.GetRemembered(); !EndedUnrecalled(s.Record) || r.GetAllocationId() != "match" || r.GetAddress() != "10.0.0.1" {
		t.Errorf("the agent is told %v", d)
	}
	if s.Record.Directives = d; EndedUnrecalled(s.Record) {
		t.Error("it is told again")
	}
}

// An agent makes no status file for a run that has ended when it is adopted.
func TestAnEndedMatchIsRecalledWithoutAStatusFile(t *testing.T) {
	s := play(t, allocate, func(s *scene) { s.Record.Allocation = &agentpb.Allocation{Id: "match", At: 1e9} })
	s.Record = &agentpb.Server{State: string(v1alpha1.Shutdown), Reason: string(reasons.Exited)}
	s.w.Spec = &v1alpha1.ServerSpec{SDK: v1alpha1.SDKFile}
	if d := Directives(s.Server, s.w); d.GetRemembered().GetAllocationId() != "match" {
		t.Errorf("the agent is told %v", d)
	}
}

func TestOnlyAMatchIsRecalledHoweverOftenTheStatusIsWrittenFirst(t *testing.T) {
	guess := &agentpb.Server{State: string(v1alpha1.Allocated), Reason: string(reasons.JournalLost), WasUsed: true}
	readyAgain := &agentpb.Server{State: string(v1alpha1.Ready), WasUsed: true}
	for state, want := range map[v1alpha1.State]string{v1alpha1.Allocated: "id", v1alpha1.Reserved: ""} {
		for _, adopted := range []*agentpb.Server{guess, readyAgain} {
			take := func(s *scene) {
				s.Record.State, s.Record.Allocation = string(state), &agentpb.Allocation{Id: "id", At: 1e9}
			}
			before := play(t, allocate, take)
			before.Record = adopted
			for _, s := range []*scene{before, play(t, allocate, take, func(s *scene) { s.Record = adopted })} {
				if got := Directives(s.Server, s.w).GetRemembered().GetAllocationId(); got != want {
					t.Errorf("a server that was %s, is %s and shows as %s: %q is recalled, want %q", state, adopted.GetState(), s.GS.Status.State, got, want)
				}
			}
		}
	}
}

func TestAReservationThatEndedWithItsPodIsNotRecalledAsAMatch(t *testing.T) {
	for state, want := range map[v1alpha1.State]string{v1alpha1.Allocated: "id", v1alpha1.Reserved: ""} {
		take := func(s *scene) {
			s.Record.State, s.Record.Allocation = string(state), &agentpb.Allocation{Id: "id", At: 1e9}
		}
		s := play(t, allocate, take, quiet, failedIn(""))
		s.Live, s.Record = true, &agentpb.Server{State: string(v1alpha1.Unhealthy), Reason: string(reasons.PodFailed)}
		if got := Directives(s.Server, s.w).GetRemembered().GetAllocationId(); got != want {
			t.Errorf("a server that was %s: %q is recalled, want %q", state, got, want)
		}
	}
}
