package chaos

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/v1alpha1"
)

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
		func(op Op) string {
			return when(op.Verb == Play || op.Verb == Arrive || op.Verb == Finish, op.Instance)
		},
		hold,
	},
	{
		DoubleAllocation, "a key has one server",
		func(op Op) string { return when(op.granted(), op.Ticket) },
		func(seat string, op Op) (bool, string) { return once(seat, op.Seat.String()) },
	},
	{
		LostAllocation, "a key that has a server is not told that there is none",
		func(op Op) string {
			return when(op.granted() || op.Verb == Allocate && op.Code == codes.ResourceExhausted, op.Ticket)
		},
		func(has string, op Op) (bool, string) { return op.granted() || has == "", when(op.granted(), "yes") },
	},
	{
		LostAllocation, "a server is in use from its reply until the match ends",
		func(op Op) string { return when(op.granted() || op.Verb == Look || op.Verb == Finish, op.Ticket) },
		func(held string, op Op) (bool, string) {
			if op.Verb == Look {
				return held == "" || v1alpha1.State(op.State).InUse(), held
			}
			return true, when(op.granted(), "yes")
		},
	},
	{
		LostAllocation, "a key is not told that its match is over before it is",
		func(op Op) string {
			return when(op.granted() || op.Verb == Allocate && op.Code == matchOver || op.Verb == Finish, op.Ticket)
		},
		func(playing string, op Op) (bool, string) {
			return op.Code != matchOver || playing == "", when(op.granted(), "yes")
		},
	},
	{
		UnmarkedReply, "each of the allocator's replies to a ticket has one id, and each after the first is marked as a repeat",
		func(op Op) string { return when((op.granted() || op.joined()) && op.Fault != SDKRace, op.Ticket) },
		func(first string, op Op) (bool, string) {
			return op.ID != "" && (first == "" || first == op.ID && op.Repeat), op.ID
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
		found = append(found, r.check(h)...)
	}
	for _, check := range []func(History) []Violation{checkCallers, checkExits, checkJoins, checkNewKeys, checkEndings, checkLeaders, checkWaits, checkRecords} {
		found = append(found, check(h)...)
	}
	for _, left := range h.Leftovers {
		if h.excuse(left) == "" {
			v := violation(LostAllocation, h.of(left.Ticket), "%s is Allocated for ticket %q, whose caller never got it or has released it", left.Seat, left.Ticket)
			v.Servers = include(v.Servers, left.Seat.Name)
			found = append(found, v)
		}
	}
	for _, leak := range h.Leaks {
		found = append(found, Violation{Breach: LeakedPort, Detail: leak})
	}
	for i, v := range found {
		if len(v.Faults) == 0 && v.To > 0 {
			for _, s := range h.around(v) {
				found[i].Faults = include(found[i].Faults, s.Kind)
			}
		}
	}
	return found
}

func (r rule) check(h History) (found []Violation) {
	objects := map[string][]Op{}
	for _, op := range h.Ops {
		if name := r.object(op); name != "" {
			objects[name] = append(objects[name], op)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		ops := objects[name]
		result := r.judge(ops)
		if result == porcupine.Ok {
			continue
		}
		breach := r.breach
		if result == porcupine.Unknown {
			breach = Undecided
		}
		found = append(found, violation(breach, h.of(r.culprits(ops)...), "%s breaks the rule that %s", name, r.text))
	}
	return found
}

func (r rule) judge(ops []Op) porcupine.CheckResult {
	var operations []porcupine.Operation
	for _, op := range ops {
		operations = append(operations, porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return "" },
		Step: func(state, op, _ any) (bool, any) { return r.step(state.(string), op.(Op)) },
	}, operations, time.Minute)
}

// culprits narrows an object's history, which can hold hundreds of matches, to the fewest tickets that break the rule.
func (r rule) culprits(ops []Op) (tickets []string) {
	for _, op := range slices.SortedFunc(slices.Values(ops), func(a, b Op) int { return cmp.Compare(b.Call, a.Call) }) {
		tickets = include(tickets, op.Ticket)
	}
	return slices.DeleteFunc(tickets, func(ticket string) bool {
		rest := slices.DeleteFunc(slices.Clone(ops), func(op Op) bool { return op.Ticket == ticket })
		if r.judge(rest) != porcupine.Illegal {
			return false
		}
		ops = rest
		return true
	})
}
