package chaos

import (
	"fmt"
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
	// Delays describe the faults that had to wait long for a server to strike.
	Delays []string
}

// Of each sort of violation, a report lists so many, and the first few with their history.
const (
	violationsListed = 50
	storiesTold      = 10
)

type tally struct {
	requests, keyed, unkeyed, repeats, packets, looks, matches, released int
	// over counts the repeats that were refused because their match had ended, and claims the games' own Allocate and Reserve that succeeded.
	over, claims, joins, counts, visits, exits int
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
		case Visit:
			t.visits++
		case Count:
			t.counts++
		case Exit:
			t.exits++
		case Join:
			if op.joined() && served[op.Ticket] == 0 {
				t.joins++
				served[op.Ticket] = op.Return
			}
		case Finish:
			if served[op.Ticket] == 0 { // An idle game was told to exit.
				continue
			}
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
			case op.Code == matchOver:
				t.over++
				continue
			case !op.granted():
				continue
			case op.Fault == SDKRace:
				t.claims++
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
	if r.crowded() {
		need("matches", t.matches, r.Faults/2)
		need("keyed allocations", t.keyed, r.Faults/8)
		need("unkeyed allocations", t.unkeyed, r.Faults/8)
		need("repeated keys", t.repeats, r.Faults/8)
		need("answered packets", t.packets, 5*r.Faults)
		need("looks at an agent", t.looks, r.Faults)
		need("visits to a game", t.visits, r.Faults/2)
		need("waits for a server", len(r.Waits), r.Faults/50)
		need("usable seconds", int(r.usable(Wait{To: r.Took}).Seconds()), r.Faults/8)
		need("scalings", r.Scalings, r.Faults/8)
		need("rollouts", r.Rollouts, r.Faults/100)
	}
	if r.hasLobbies() {
		need("joins", t.joins, r.Faults)
		need("counts of a lobby", t.counts, r.Faults/4)
	}
	// A short plan's few chances may all be lost to other faults.
	struck := r.struck()
	if struck[Drain] >= 10 {
		need("evictions", r.Evictions, struck[Drain])
	}
	if struck[LateRepeat] >= 10 {
		need("repeats refused after their match", t.over, struck[LateRepeat]/4)
	}
	if struck[SDKRace] >= 20 {
		need("races that the game won", t.claims, 1)
	}
	return list
}

func (h History) struck() map[Kind]int {
	struck := map[Kind]int{}
	for _, s := range h.Strikes {
		struck[s.Kind]++
	}
	return struck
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
	var kinds, counts []string
	struck := r.struck()
	for _, kind := range r.Kinds {
		kinds = append(kinds, fmt.Sprint(kind, " ", struck[kind]))
	}
	for _, breach := range breaches {
		counts = append(counts, fmt.Sprint(breach, " ", r.Count(breach)))
	}
	t := r.tally()
	line("seed", "%d", r.Seed)
	line("faults", "%d in %s: %s", len(r.Strikes), r.Took.Round(time.Second), strings.Join(kinds, ", "))
	line("allocations", "%d keyed and %d unkeyed, from %d requests; %d repeats of a key answered, and %d refused after their match", t.keyed, t.unkeyed, t.requests, t.repeats, t.over)
	line("matches", "%d played to the end, %d of them then released, with %d packets answered and %d looks at an agent", t.matches, t.released, t.packets, t.looks)
	line("games", "%d asked for their callers, %d seen to exit, %d in use by their own call during a scale-down", t.visits, t.exits, t.claims)
	line("lobbies", "%d joins, %d counts by the game, and %d releases that a join overtook", t.joins, t.counts, r.Overtaken)
	line("waits", "%s", r.describeWaits())
	line("under way", "%.1f matches as a fault began, on average", float64(t.exposed)/float64(max(len(r.Strikes), 1)))
	line("churn", "%d scalings, %d rollouts, %d evictions tried", r.Scalings, r.Rollouts, r.Evictions)
	line("left over", "%d servers Allocated with no player (%s), and %d released after a lost journal", len(r.Leftovers), r.describeLeftovers(), r.Recovered)
	line("violations", "%s", strings.Join(counts, ", "))
	told := map[Breach]int{}
	for _, v := range r.Violations {
		if told[v.Breach]++; told[v.Breach] <= storiesTold {
			line("VIOLATION", "%s%s", v, r.story(v))
		} else if told[v.Breach] <= violationsListed {
			line("VIOLATION", "%s", v)
		}
	}
	for _, text := range r.Delays {
		line("delayed", "%s", text)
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
