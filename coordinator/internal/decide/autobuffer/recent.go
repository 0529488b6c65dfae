package autobuffer

import "sort"

const (
	// marksPerStartup bounds the memory: what happens within this part of a start-up shares a mark.
	marksPerStartup = 32
	// spread is how far start-ups are taken to vary around their mean. Without it, a matchmaker that ticks
	// a little slower than a start-up would seem never to meet the servers of its last tick still starting.
	spread = 0.3
)

// recent remembers little more than the last start-up, oldest first. The first mark may be older, since its plan still held then.
type recent []mark

type mark struct {
	at       float64
	arrivals float64
	plan
}

// plan is the size for steady callers, and the rate that it was made for.
type plan struct{ size, rate float64 }

func (r *recent) add(n, now, startup float64) { r.current(now, startup).arrivals += n }

func (r *recent) planned(p plan, now, startup float64) { r.current(now, startup).plan = p }

func (r *recent) current(now, startup float64) *mark {
	marks := *r
	if last := marks[len(marks)-1]; now-last.at >= startup/marksPerStartup {
		for len(marks) > 1 && now-marks[1].at > startup*(1+spread) {
			marks = marks[1:]
		}
		marks = append(marks, mark{at: now, plan: last.plan})
	}
	*r = marks
	return &marks[len(marks)-1]
}

// startupAgo returns how many replacements should still be starting, and the plan of one start-up ago, which decided how many servers are Ready now.
func (r recent) startupAgo(now, startup float64) (starting float64, then plan) {
	for _, m := range r {
		starting += m.arrivals * min(max((1+spread-(now-m.at)/startup)/(2*spread), 0), 1)
	}
	after := sort.Search(len(r), func(i int) bool { return r[i].at > now-startup })
	return starting, r[max(after-1, 0)].plan
}
