package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Report is a run's outcome.
type Report struct {
	Options
	History
	Took       time.Duration
	Violations []Violation
	// Troubles are what kept the run from going as planned, such as a fault that could not be made.
	Troubles []string
}

type tally struct {
	requests, keyed, unkeyed, repeats, packets, looks, matches, released int
	// exposed sums, over the faults, the matches that were under way as each began.
	exposed int
}

func (h History) tally() (t tally) {
	served := map[string]time.Duration{} // when each ticket first got its server
	for _, op := range h.Ops {
		switch op.Verb {
		case Play:
			if op.Instance != "" {
				t.packets++
			}
		case Look:
			t.looks++
		case Finish:
			t.matches++
			if op.Instance != "" {
				t.released++
			}
			for _, s := range h.Strikes {
				if served[op.Ticket] < s.Began && s.Began < op.Call {
					t.exposed++
				}
			}
		case Allocate:
			t.requests++
			switch {
			case !op.granted():
				continue
			case served[op.Ticket] != 0:
				t.repeats++
				continue
			case op.Keyed:
				t.keyed++
			default:
				t.unkeyed++
			}
			served[op.Ticket] = op.Return
		}
	}
	return t
}

// Shortfalls says in which ways the run did too little for a clean history to mean anything.
func (r Report) Shortfalls() (list []string) {
	t := r.tally()
	need := func(what string, have, want int) {
		if want = max(want, 1); have < want {
			list = append(list, fmt.Sprintf("%d %s, and at least %d are needed", have, what, want))
		}
	}
	need("faults", len(r.Strikes), r.Faults)
	need("matches", t.matches, r.Faults/2)
	need("keyed allocations", t.keyed, r.Faults/8)
	need("unkeyed allocations", t.unkeyed, r.Faults/8)
	need("repeated keys", t.repeats, r.Faults/8)
	need("answered packets", t.packets, 5*r.Faults)
	need("looks at an agent", t.looks, r.Faults)
	need("scalings", r.Scalings, r.Faults/4)
	need("rollouts", r.Rollouts, r.Faults/20)
	if r.Faults >= 100 && slices.Contains(r.Kinds, Drain) { // the drains of a short plan may all find the webhook away
		need("evictions", r.Evictions, r.Faults/20)
	}
	return list
}

// Passed is true if the run went as planned, did enough, and broke no promise.
func (r Report) Passed() bool { return len(r.Violations)+len(r.Troubles)+len(r.Shortfalls()) == 0 }

// Count returns the number of violations of one sort.
func (r Report) Count(breach Breach) (n int) {
	for _, v := range r.Violations {
		if v.Breach == breach {
			n++
		}
	}
	return n
}

func (r Report) String() string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-12s %s\n", label, fmt.Sprintf(format, args...))
	}
	struck := map[Kind]int{}
	for _, s := range r.Strikes {
		struck[s.Kind]++
	}
	var kinds, breaches []string
	for _, kind := range Kinds {
		kinds = append(kinds, fmt.Sprint(kind, " ", struck[kind]))
	}
	for _, breach := range []Breach{DoubleAllocation, LostAllocation, MatchEnded, LeakedPort} {
		breaches = append(breaches, fmt.Sprint(breach, " ", r.Count(breach)))
	}
	t := r.tally()
	line("seed", "%d", r.Seed)
	line("faults", "%d in %s: %s", len(r.Strikes), r.Took.Round(time.Second), strings.Join(kinds, ", "))
	line("allocations", "%d keyed and %d unkeyed, from %d requests; %d repeats of a key answered", t.keyed, t.unkeyed, t.requests, t.repeats)
	line("matches", "%d played to the end, %d of them then released, with %d packets answered and %d looks at an agent", t.matches, t.released, t.packets, t.looks)
	line("under way", "%.1f matches as a fault began, on average", float64(t.exposed)/float64(max(len(r.Strikes), 1)))
	line("churn", "%d scalings, %d rollouts, %d evictions tried", r.Scalings, r.Rollouts, r.Evictions)
	line("left over", "%d servers Allocated with no player", len(r.Leftovers))
	line("violations", "%s", strings.Join(breaches, ", "))
	for _, v := range r.Violations {
		line("VIOLATION", "%s", v)
	}
	for _, text := range r.Troubles {
		line("TROUBLE", "%s", text)
	}
	for _, text := range r.Shortfalls() {
		line("TOO LITTLE", "%s", text)
	}
	line("verdict", "%s", map[bool]string{true: "PASS", false: "FAIL"}[r.Passed()])
	return b.String()
}
