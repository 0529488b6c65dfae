package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// This file plays the operator, who releases the servers that are in use with no player.

// giveUp notes that nobody will use what a ticket may have taken.
func (s *servers) giveUp(ticket string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unanswered[ticket] = true
}

// tend releases empty servers until ctx ends. It leaves each alone until any reply that names it has arrived or timed out.
func (s *servers) tend(ctx context.Context) {
	suspected := map[string]time.Time{}
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		still := map[string]time.Time{}
		for _, object := range s.store.List() {
			gs := object.(*v1alpha1.GameServer)
			id := gs.Status.AllocationID
			if id == "" || gs.Annotations[v1alpha1.AnnotationRelease] == id || s.repeatOvertaken(ctx, gs) || !s.suspect(gs) {
				continue
			}
			since, known := suspected[id]
			if !known {
				since = time.Now()
			}
			if still[id] = since; time.Since(since) > requestTimeout && s.inForce(ctx, gs) && s.condemn(gs) {
				s.release(ctx, gs)
			}
		}
		suspected = still
	}
}

func (s *servers) suspect(gs *v1alpha1.GameServer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return gs.Status.Reason == reasons.JournalLost || s.unanswered[gs.Annotations[ticketKey]]
}

// inForce asks the agent whether the allocation that a GameServer shows is the present one. The release of an earlier
// one could overwrite a player's.
func (s *servers) inForce(ctx context.Context, gs *v1alpha1.GameServer) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	records, _ := s.run.agentServers(ctx, gs.Status.NodeName) // The next look tries again.
	return slices.ContainsFunc(records, func(record *agentpb.Server) bool { return record.AllocationID() == gs.Status.AllocationID })
}

// condemn reports whether a server has no match, and if so keeps one from beginning under its present allocation.
func (s *servers) condemn(gs *v1alpha1.GameServer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for m := range s.matches {
		if m.op.Seat.Name == gs.Name {
			return false
		}
	}
	s.released[gs.Status.AllocationID] = true
	return true
}

func (s *servers) noteHostLeft(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hostLeft[id] = true
}

// repeatOvertaken reports whether a lobby has lost its host's release, and writes that again if so.
func (s *servers) repeatOvertaken(ctx context.Context, gs *v1alpha1.GameServer) bool {
	s.mu.Lock()
	overtaken := s.hostLeft[gs.Status.AllocationID] && gs.Annotations[v1alpha1.AnnotationRelease] == ""
	s.mu.Unlock()
	if overtaken && s.writeRelease(ctx, gs) {
		s.run.note(func(report *Report) { report.Overtaken++ })
	}
	return overtaken
}

// writeRelease names the GameServer's version, so that it cannot overwrite a player's release of a later match.
func (s *servers) writeRelease(ctx context.Context, gs *v1alpha1.GameServer) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%q}}}`, gs.ResourceVersion, v1alpha1.AnnotationRelease, gs.Status.AllocationID)
	_, err := s.run.Berth.Servers(gs.Namespace).Patch(ctx, gs.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err == nil
}

func (s *servers) release(ctx context.Context, gs *v1alpha1.GameServer) {
	if !s.writeRelease(ctx, gs) {
		return // The next look tries again.
	}
	now := s.run.now()
	s.run.note(func(report *Report) {
		report.Statuses = append(report.Statuses, Status{now, gs.Name, "released as empty, id=" + gs.Status.AllocationID})
		if gs.Status.Reason == reasons.JournalLost {
			report.Recovered++
		} else {
			report.Leftovers = append(report.Leftovers, Leftover{Seat{gs.Name, rig.ServerAddress(gs)}, gs.Annotations[ticketKey]})
		}
	})
}
