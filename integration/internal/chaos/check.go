package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/v1alpha1"
)

// A Breach is a way to break a promise.
type Breach string

// The breaches.
const (
	// DoubleAllocation is one server for two callers, or two servers for one key.
	DoubleAllocation Breach = "double allocation"
	// LostAllocation is an acknowledged allocation that Berth forgot, or one that it kept from its caller.
	LostAllocation Breach = "lost allocation"
	// MatchEnded is a player who lost the game's process before ending the match.
	MatchEnded Breach = "match ended"
	// LeakedPort is a port that outlived its server.
	LeakedPort Breach = "leaked port"
	// Undecided is a history that porcupine could not judge in time.
	Undecided Breach = "undecided"
)

// A Violation is a breach and its evidence.
type Violation struct {
	Breach Breach
	Detail string
}

func (v Violation) String() string { return string(v.Breach) + ": " + v.Detail }

// A rule is a sequential model whose state is one string, at first empty. The ops of each object must be linearizable.
type rule struct {
	breach Breach
	text   string
	// object is empty for an op that the rule ignores.
	object func(Op) string
	step   func(state string, op Op) (bool, string)
}

var rules = []rule{
	{
		DoubleAllocation, "a server has one holder until the match ends",
		func(op Op) string { return when(op.granted() || op.Verb == Finish, op.Seat.String()) },
		hold,
	},
	{
		DoubleAllocation, "a game process serves one ticket until it is released",
		func(op Op) string { return op.Instance },
		hold,
	},
	{
		DoubleAllocation, "a key has one server",
		func(op Op) string { return when(op.granted(), op.Ticket) },
		func(seat string, op Op) (bool, string) { return once(seat, op.Seat.String()) },
	},
	{
		LostAllocation, "a key that has a server is not told that there is none",
		func(op Op) string { return when(op.granted() || op.Code == codes.ResourceExhausted, op.Ticket) },
		func(has string, op Op) (bool, string) { return op.granted() || has == "", when(op.granted(), "yes") },
	},
	{
		LostAllocation, "a server is Allocated from its reply until the match ends",
		func(op Op) string { return when(op.granted() || op.Verb == Look || op.Verb == Finish, op.Ticket) },
		func(held string, op Op) (bool, string) {
			if op.Verb == Look {
				return held == "" || op.State == string(v1alpha1.Allocated), held
			}
			return true, when(op.granted(), "yes")
		},
	},
	{
		MatchEnded, "one process of the named server answers until the match ends",
		func(op Op) string { return when(op.Verb == Play, op.Ticket) },
		func(instance string, op Op) (bool, string) {
			same, instance := once(instance, op.Instance)
			return same && op.Instance != "" && op.Name == op.Seat.Name, instance
		},
	},
}

// hold is a lock that only its holder's Finish frees.
func hold(holder string, op Op) (bool, string) {
	if op.Verb == Finish {
		return true, when(holder != op.Ticket, holder)
	}
	return once(holder, op.Ticket)
}

// once is a register that can be written only once.
func once(state, value string) (bool, string) { return state == "" || state == value, value }

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// Check returns every violation in a history.
func Check(h History) []Violation {
	var found []Violation
	for _, r := range rules {
		found = append(found, r.check(h.Ops)...)
	}
	for _, left := range h.Leftovers {
		if !excused(h, left) {
			found = append(found, Violation{LostAllocation, fmt.Sprintf("%s is Allocated for ticket %q, whose caller never got it", left.Seat, left.Ticket)})
		}
	}
	for _, leak := range h.Leaks {
		found = append(found, Violation{LeakedPort, leak})
	}
	return found
}

func (r rule) check(ops []Op) (found []Violation) {
	objects := map[string][]porcupine.Operation{}
	for _, op := range ops {
		if name := r.object(op); name != "" {
			objects[name] = append(objects[name], porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
		}
	}
	model := porcupine.Model{
		Init: func() any { return "" },
		Step: func(state, op, _ any) (bool, any) { return r.step(state.(string), op.(Op)) },
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if result := porcupine.CheckOperationsTimeout(model, objects[name], time.Minute); result != porcupine.Ok {
			breach := r.breach
			if result == porcupine.Unknown {
				breach = Undecided
			}
			found = append(found, Violation{breach, fmt.Sprintf("%s breaks the rule that %s:%s", name, r.text, evidence(objects[name]))})
		}
	}
	return found
}

// evidence lists ops by time, without those that only repeat a result.
func evidence(ops []porcupine.Operation) string {
	slices.SortFunc(ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var text strings.Builder
	seen := map[Op]bool{}
	for _, o := range ops {
		result := o.Input.(Op)
		if result.Call, result.Return = 0, 0; !seen[result] {
			seen[result] = true
			fmt.Fprintf(&text, "\n    %s", o.Input)
		}
	}
	return text.String()
}

// excused accepts a server whose EXIT was lost, and the two ways in which a request without a key can strand one: its
// reply never came, or the coordinator stopped before it could take back a try that it had given up.
func excused(h History, left Leftover) bool {
	return slices.ContainsFunc(h.Ops, func(op Op) bool {
		switch {
		case op.Verb != Allocate || op.Ticket != left.Ticket:
			return false
		case op.Seat == left.Seat:
			// A release is stored in Kubernetes, so it cannot be lost.
			return !slices.ContainsFunc(h.Ops, func(end Op) bool { return end.Verb == Finish && end.Ticket == op.Ticket && end.Instance != "" })
		case op.Keyed:
			return false
		case op.Code != codes.OK && op.Code != codes.ResourceExhausted:
			return true
		}
		return slices.ContainsFunc(h.Strikes, func(s Strike) bool {
			return (s.Kind == KillLeader || s.Kind == Upgrade) && s.Ended+takeBackWindow > op.Call && s.Began < op.Return+takeBackWindow
		})
	})
}

// takeBackWindow is how long overlapping faults may keep a coordinator from an agent, or a rollout may last.
const takeBackWindow = 30 * time.Second
