package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
)

// A Breach is a way to break a promise.
type Breach string

// The breaches.
const (
	// DoubleAllocation is one server for two callers, or two servers for one key.
	DoubleAllocation Breach = "double allocation"
	// LostAllocation is an acknowledged allocation that Berth forgot, or one that it kept from its caller.
	LostAllocation Breach = "lost allocation"
	// DeadServer is a server that was handed out after its game had exited.
	DeadServer Breach = "dead server"
	// MatchEnded is a player who lost the game's process before ending the match.
	MatchEnded Breach = "match ended"
	// ServerEnded is a server that a stranger ended.
	ServerEnded Breach = "server ended"
	// WrongActions is a join whose actions were not applied exactly once.
	WrongActions Breach = "wrong actions"
	// UnmarkedReply is a reply without its allocation's id, or a repeat that is not marked as one.
	UnmarkedReply Breach = "unmarked reply"
	// StalledKey is a new key that one dead node held up.
	StalledKey Breach = "stalled key"
	// FormerLeader is a write by a coordinator that has lost the Lease.
	FormerLeader Breach = "former leader"
	// NoCapacity is a set with room that kept a caller waiting for more than a few start-ups.
	NoCapacity Breach = "no capacity"
	// LeakedPort is a port that outlived its server.
	LeakedPort Breach = "leaked port"
	// WrongRecord is an acknowledged allocation without one record that has its true ending.
	WrongRecord Breach = "wrong record"
	// Undecided is a history that porcupine could not judge in time.
	Undecided Breach = "undecided"
)

var breaches = []Breach{DoubleAllocation, LostAllocation, DeadServer, MatchEnded, ServerEnded, WrongActions, UnmarkedReply, StalledKey, FormerLeader, NoCapacity, LeakedPort, WrongRecord}

// aftermath is how long before a violation a fault may have caused it.
const aftermath = 15 * time.Second

// A Violation is a breach and its evidence.
type Violation struct {
	Breach Breach
	Detail string
	// Ops are the evidence, and Servers the names in it. From and To bound its time.
	Ops      []Op
	Servers  []string
	From, To time.Duration
	// Faults are the kinds that the evidence is a part of or, if it is a part of none, those that struck around it.
	Faults []Kind
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s %v", v.Breach, v.Detail, v.Faults) }

// violation keeps the ops in order of time, without those that only repeat a result. A refusal after a grant is news,
// and so is any result after a match's end.
func violation(breach Breach, ops []Op, format string, args ...any) Violation {
	v := Violation{Breach: breach, Detail: fmt.Sprintf(format, args...)}
	seen, granted := map[Op]bool{}, false
	for _, op := range slices.SortedStableFunc(slices.Values(ops), func(a, b Op) int { return cmp.Compare(a.Call, b.Call) }) {
		result := op
		if result.Call, result.Return = 0, 0; seen[result] && (op.Code == codes.OK || !granted) {
			continue
		}
		if granted = granted || op.granted(); len(v.Ops) == 0 {
			v.From = op.Call
		}
		if op.Verb == Finish {
			clear(seen)
		}
		seen[result], v.Ops, v.To = true, append(v.Ops, op), max(v.To, op.Return)
		v.Servers, v.Faults = include(v.Servers, op.Seat.Name), include(v.Faults, op.Fault)
	}
	return v
}

func include[T ~string](set []T, item T) []T {
	if item == "" || slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// around returns the faults that may have caused a violation.
func (h History) around(v Violation) []Strike {
	return slices.DeleteFunc(slices.Clone(h.Strikes), func(s Strike) bool {
		return s.Ended+aftermath < v.From || s.Began > v.To || s.Kind.scripted() && !s.Kind.in(v.Faults...)
	})
}

// story tells a violation's evidence, the faults around it and what its servers showed, in order of time.
func (h History) story(v Violation) string {
	type line struct {
		at   time.Duration
		text string
	}
	var lines []line
	for _, op := range v.Ops {
		lines = append(lines, line{op.Call, op.String()})
	}
	for _, s := range h.around(v) {
		lines = append(lines, line{s.Began, fmt.Sprintf("%.2fs-%.2fs FAULT %s", s.Began.Seconds(), s.Ended.Seconds(), s.Fault)})
	}
	for _, s := range h.Statuses {
		if slices.Contains(v.Servers, s.Name) && s.At+aftermath > v.From && s.At < v.To+aftermath/3 {
			lines = append(lines, line{s.At, fmt.Sprintf("%.2fs status of %s: %s", s.At.Seconds(), s.Name, s.Text)})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })
	var text strings.Builder
	for _, l := range lines {
		text.WriteString("\n    " + l.text)
	}
	return text.String()
}

// ops returns the ops of one verb.
func (h History) ops(verb Verb) []Op {
	return slices.DeleteFunc(slices.Clone(h.Ops), func(op Op) bool { return op.Verb != verb })
}

// of returns the ops of some tickets.
func (h History) of(tickets ...string) (ops []Op) {
	for _, op := range h.Ops {
		if slices.Contains(tickets, op.Ticket) {
			ops = append(ops, op)
		}
	}
	return ops
}
