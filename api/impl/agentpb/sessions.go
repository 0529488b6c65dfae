package agentpb

import (
	"time"

	"berth.dev/berth/api/v1alpha1"
)

// InUseWhile names what holds the server's sessions, or is nil. It is nil too for a run of an earlier revision that
// lacks that counter or list, or does not start with it empty.
func (s *Server) InUseWhile() *InUseWhile {
	if w := s.GetDirectives().GetInUseWhile(); w != nil && s.CanFollow(w) {
		return w
	}
	return nil
}

// CanFollow reports whether the run has a rule's counter or list, and starts with it empty.
func (s *Server) CanFollow(w *InUseWhile) bool {
	first, declared := w.size(s.GetSpec().GetCounters(), s.GetSpec().GetLists())
	return declared && first == 0
}

// Sessions is the count or length of what InUseWhile names, or 0.
func (s *Server) Sessions() int64 {
	w := s.InUseWhile()
	if w == nil {
		return 0
	}
	n, _ := w.size(s.GetCounters(), s.GetLists())
	return n
}

func (w *InUseWhile) size(counters map[string]*Counter, lists map[string]*List) (n int64, declared bool) {
	if w.GetCounter() != "" {
		c, ok := counters[w.GetCounter()]
		return c.GetCount(), ok
	}
	l, ok := lists[w.GetList()]
	return int64(len(l.GetValues())), ok
}

// Arrival is how long a session may take to be counted.
func (w *InUseWhile) Arrival() time.Duration {
	return time.Duration(w.GetArrivalSeconds()) * time.Second
}

// Recounted notes that the game has replaced the count of its sessions, or cut it. It may not have heard of the latest
// allocation by then, and so have wiped out what that added.
func (s *Server) Recounted() {
	if a := s.GetAllocation(); a != nil && s.Phase() == v1alpha1.Allocated {
		a.AwaitedSince = max(a.AwaitedSince, s.GetHandedOutAt())
	}
}
