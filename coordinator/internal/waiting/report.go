package waiting

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

const (
	// A report follows the last by reportGap, and by gapPerWaiter more for each caller, which bounds their cost.
	reportGap    = 50 * time.Millisecond
	gapPerWaiter = 25 * time.Microsecond
	// While there is anything to say, it is said this often.
	reportEvery = 500 * time.Millisecond
	// maxReportedLines is how many lines keep their order across replicas.
	maxReportedLines = 256
)

// report is all that a replica has to say of its callers. Fields are only added.
type report struct {
	Replica string    `json:"replica"`
	Made    time.Time `json:"made"`
	// Sets is by namespace/name.
	Sets map[string]demand.Callers `json:"sets,omitempty"`
	// Lines says since when the first caller of each has waited.
	Lines map[lineID]time.Time `json:"lines,omitempty"`
	// Keys are those of the callers who wait, sorted.
	Keys []callerKey `json:"keys,omitempty"`
	// Uncounted are those of Keys that it leaves to another replica to count, sorted.
	Uncounted []callerKey `json:"uncounted,omitempty"`
	// Refused are the keys that it counts as refused, and Served those of other replicas' that it has lately served. Both are sorted.
	Refused []callerKey `json:"refused,omitempty"`
	Served  []callerKey `json:"served,omitempty"`
}

func (p *report) empty() bool { return len(p.Sets)+len(p.Lines)+len(p.Served) == 0 }

// Run reports this replica's callers to the board until ctx ends. End ctx after the last call of Allocate has returned.
// It returns nil.
func (r *Room) Run(ctx context.Context) error {
	defer r.dispatchers.Wait()
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.news:
		case <-again:
		}
		p := r.report(time.Now())
		r.cfg.Board.publish(p)
		if again = nil; !p.empty() {
			again = time.After(reportEvery)
		}
		select {
		case <-ctx.Done():
		case <-time.After(reportGap + gapPerWaiter*time.Duration(r.waiters.Load()+r.refusals.keys.Load())):
		}
	}
}

// Withdraw stops reporting this replica's callers. Call it shortly before they are sent to another replica, or they
// count on both, and the scale-down delay keeps the servers for that sum.
func (r *Room) Withdraw() {
	r.withdrawn.Store(true)
	signal(r.news)
}

// tally is a line at one moment.
type tally struct {
	*line
	first time.Time
	// groups holds its callers by their size, in the order of each group's first.
	groups []group
}

type group struct {
	want    *want
	callers int
}

func (r *Room) report(now time.Time) *report {
	p := &report{Made: now, Sets: map[string]demand.Callers{}, Lines: map[lineID]time.Time{}}
	if r.withdrawn.Load() {
		return p
	}
	var lines []tally
	lines, p.Keys, p.Uncounted = r.tally()
	slices.Sort(p.Keys)
	slices.Sort(p.Uncounted)
	slices.SortFunc(lines, func(a, b tally) int { return a.first.Compare(b.first) })
	byNamespace := map[string]demand.Needs{}
	for i, l := range lines {
		if i < maxReportedLines {
			p.Lines[l.id] = l.first
		}
		namespace, sets := l.want.namespace, r.prospects(l.want)
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = demand.Needs{}
		}
		for _, g := range l.groups {
			own := r.prospects(g.want)
			byNamespace[namespace].Add(g.callers, own.offers, own.supply)
		}
		if len(sets.offers) == 0 && demand.Explain(namespace, l.want.Selectors, nil, sets.supply).Reason == reasons.NoSuchSet {
			r.dismiss(l.line, now.Add(-r.timing.newSet))
		}
	}
	for namespace, needs := range byNamespace {
		for set, need := range needs {
			p.Sets[types.NamespacedName{Namespace: namespace, Name: set}.String()] = demand.Callers{Waiting: need}
		}
	}
	p.Refused, p.Served = r.refusals.reconcile(r.cfg.Board.peers(), now)
	r.refusals.each(now, func(set types.NamespacedName, need demand.Need) {
		p.Sets[set.String()] = p.Sets[set.String()].Plus(demand.Callers{Refused: need})
	})
	return p
}

// tally counts each key once among all replicas. It also wakes a caller whose twin has left another, perhaps with a server.
func (r *Room) tally() (lines []tally, keys, uncounted []callerKey) {
	peers := r.cfg.Board.peers()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.halls {
		for _, l := range h.lines {
			bySize := map[string]int{} // the index in groups
			t := tally{line: l, first: l.waiters.Front().Value.(*waiter).since}
			for e := l.waiters.Front(); e != nil; e = e.Next() {
				w, counts := e.Value.(*waiter), true
				if w.key != 0 {
					if r.byKey[w.key][0] != w {
						continue
					}
					keys = append(keys, w.key)
					was := w.elsewhere
					if w.elsewhere, w.counted = peers.hold(w.key, w.counted); was && !w.elsewhere {
						signal(w.turn)
					}
					if counts = w.counted; !counts {
						uncounted = append(uncounted, w.key)
					}
				}
				if !counts || w.troubled {
					continue
				}
				i, known := bySize[w.want.size]
				if !known {
					i, t.groups = len(t.groups), append(t.groups, group{want: w.want})
					bySize[w.want.size] = i
				}
				t.groups[i].callers++
			}
			lines = append(lines, t)
		}
	}
	return lines, keys, uncounted
}

// dismiss ends the waits that began before a time.
func (r *Room) dismiss(l *line, before time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := l.waiters.Front(); e != nil && e.Value.(*waiter).since.Before(before); e = e.Next() {
		signal(e.Value.(*waiter).hopeless)
	}
}
