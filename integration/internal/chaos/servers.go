package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// servers is the run's operator. It follows the GameServers, knows which have a match, and releases those that are
// rightly in use and have none: without that, a long run would soon have no server left to play on.
type servers struct {
	run        *run
	store      cache.Store
	controller cache.Controller
	// shown has the last status by name, and ended the runs that have been seen to end. Only the watch uses them.
	shown map[string]string
	ended map[string]bool
	// starts has the index of each run's Start in the history.
	starts map[string]int

	mu      sync.Mutex
	matches map[*match]bool
	// unanswered has the tickets that may have taken a server which their callers will never use.
	unanswered map[string]bool
	// released has the ids of the allocations that tend has begun to release.
	released map[string]bool
	// hostLeft has the ids of the lobbies that their hosts have released. A join can overtake that, and tend then repeats it.
	hostLeft map[string]bool
}

func newServers(r *run) *servers {
	s := &servers{
		run: r, shown: map[string]string{}, ended: map[string]bool{}, starts: map[string]int{},
		matches: map[*match]bool{}, unanswered: map[string]bool{}, released: map[string]bool{}, hostLeft: map[string]bool{},
	}
	client := r.Berth.Servers(r.Namespace)
	s.store, s.controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
			WatchFuncWithContext: client.Watch,
		},
		ObjectType: &v1alpha1.GameServer{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: s.observe, UpdateFunc: func(_, now any) { s.observe(now) }},
	})
	return s
}

func (s *servers) watch(ctx context.Context) { s.controller.RunWithContext(ctx) }

func (s *servers) observe(object any) {
	gs, now := object.(*v1alpha1.GameServer), s.run.now()
	status := gs.Status
	text := strings.Join(strings.Fields(fmt.Sprint(status.State, " ", status.NodeName, " ", rig.ServerAddress(gs), " run=", status.Run,
		" restarts=", status.Restarts, when(status.AllocationID != "", " id="+status.AllocationID), " ", status.Class, " ", status.Reason, " ", when(status.State.Ended(), status.Message))), " ")
	s.run.note(func(report *Report) {
		if s.shown[gs.Name] != text {
			s.shown[gs.Name], report.Statuses = text, append(report.Statuses, Status{now, gs.Name, text})
		}
		starting := status.State == v1alpha1.Pending || status.State == v1alpha1.Starting
		if i, known := s.starts[status.Run]; !known && starting && status.Run != "" {
			s.starts[status.Run], report.Starts = len(report.Starts), append(report.Starts, Start{Set: gs.Labels[v1alpha1.LabelSet], Name: gs.Name, From: now})
		} else if known && !starting && report.Starts[i].To == 0 {
			report.Starts[i].To, report.Starts[i].Ready = now, !status.State.Ended()
		}
		if e := status.LastEnding; e != nil && e.Run != "" && !s.ended[e.Run] {
			s.ended[e.Run], report.Endings = true, append(report.Endings, Ending{now, gs.Name, e.Run, e.Reason, e.Message})
		}
	})
}

// ready returns a server of a set that was Ready when last heard of.
func (s *servers) ready(set string) (*v1alpha1.GameServer, error) {
	for _, object := range s.store.List() {
		if gs := object.(*v1alpha1.GameServer); gs.Labels[v1alpha1.LabelSet] == set && gs.Status.State == v1alpha1.Ready && gs.Status.Reason == "" {
			return gs, nil
		}
	}
	return nil, fmt.Errorf("set %s has no Ready server: %s", set, s.describe(set))
}

// describe says what a set's servers showed when last heard of.
func (s *servers) describe(set string) string {
	var list []string
	for _, object := range s.store.List() {
		if gs := object.(*v1alpha1.GameServer); gs.Labels[v1alpha1.LabelSet] == set {
			status := gs.Status
			list = append(list, fmt.Sprintf("%s is %s on %q after %d failures (%s %s %s)", gs.Name, status.State, status.NodeName, status.Failures, status.Class, status.Reason, status.Message))
		}
	}
	return cmp.Or(strings.Join(list, "; "), "it has none at all")
}

// open notes that a match has begun. It fails if the match's allocation was taken for an empty one, as can happen to a
// key that got its answer late.
func (s *servers) open(m *match) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released[m.op.ID] {
		return false
	}
	s.matches[m] = true
	return true
}

func (s *servers) close(m *match) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.matches, m)
}

// longestSDKMatch returns the match with an SDK that has most time left, or nil.
func (s *servers) longestSDKMatch() (longest *match) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for m := range s.matches {
		if (m.set == sdkSet || m.set == lobbySet) && (longest == nil || m.end.After(longest.end)) {
			longest = m
		}
	}
	return longest
}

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
