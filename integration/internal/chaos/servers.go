package chaos

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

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
