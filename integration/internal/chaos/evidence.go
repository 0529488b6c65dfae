package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/reasons"
)

// This file has the checks that are not a register: those of what the games themselves saw, and of how runs ended.

// checkCallers requires each caller that a process has seen, but for its last, to have released that process.
func checkCallers(h History) (found []Violation) {
	type use struct{ ticket, instance string }
	released, reported := map[use]Op{}, map[use]bool{}
	for _, op := range h.Ops {
		if op.Verb == Finish && op.Instance != "" {
			released[use{op.Ticket, op.Instance}] = op
		}
	}
	for _, visit := range h.ops(Visit) {
		callers := strings.Fields(visit.Tickets)
		for i := 1; i < len(callers); i++ {
			earlier := use{callers[i-1], visit.Instance}
			if release, ok := released[earlier]; ok && release.Call < visit.Return || reported[earlier] {
				continue
			}
			reported[earlier] = true
			found = append(found, violation(DoubleAllocation, append(h.of(earlier.ticket, callers[i]), visit),
				"process %s was reached by %s, and by %s before that one had released it", visit.Instance, earlier.ticket, callers[i]))
		}
	}
	return found
}

// checkExits requires a server that is handed out after its game's exit to have a new process by the time of the reply.
func checkExits(h History) (found []Violation) {
	exits, visits := map[Seat][]Op{}, map[Seat][]Op{}
	for _, op := range h.ops(Exit) {
		exits[op.Seat] = append(exits[op.Seat], op)
	}
	for _, op := range h.ops(Visit) {
		visits[op.Seat] = append(visits[op.Seat], op)
	}
	reported := map[string]bool{}
	for _, grant := range h.ops(Allocate) {
		for _, exit := range exits[grant.Seat] {
			if !grant.granted() || grant.Call < exit.Return+exitNoticed || reported[grant.Ticket] ||
				slices.ContainsFunc(visits[grant.Seat], func(v Op) bool { return v.Started > exit.Call && v.Started <= grant.Return }) {
				continue
			}
			reported[grant.Ticket] = true
			found = append(found, violation(DeadServer, append(h.of(grant.Ticket), exit),
				"%s was given to %s, which asked %d ms after its process had exited", grant.Seat, grant.Ticket, (grant.Call-exit.Return).Milliseconds()))
		}
	}
	return found
}

// checkJoins requires each join to stand once in at most one lobby: in the one that its reply named, and in none if
// it was refused.
func checkJoins(h History) (found []Violation) {
	// places has, by ticket, the first op that put it in each lobby.
	places := map[string][]Op{}
	lobbyOf := func(op Op) string { return cmp.Or(op.Lobby, op.Ticket) }
	place := func(ticket string, op Op) {
		if lobbyOf(op) != unnamedLobby && !slices.ContainsFunc(places[ticket], func(o Op) bool { return lobbyOf(o) == lobbyOf(op) }) {
			places[ticket] = append(places[ticket], op)
		}
	}
	counts, miscounted := map[string][]Op{}, map[string]bool{}
	for _, count := range h.ops(Count) {
		counts[count.Ticket] = append(counts[count.Ticket], count)
		tickets := strings.Fields(count.Tickets)
		for _, ticket := range tickets {
			place(ticket, count)
		}
		if count.Counter != len(tickets) && !miscounted[count.Ticket] {
			miscounted[count.Ticket] = true
			found = append(found, violation(WrongActions, []Op{count}, "lobby %s has counted %d joins, and lists %d", count.Ticket, count.Counter, len(tickets)))
		}
	}
	joins := h.ops(Join)
	for _, join := range joins {
		if join.joined() {
			place(join.Ticket, join)
		}
	}
	reported := map[string]bool{}
	for _, join := range joins {
		lacking := slices.IndexFunc(counts[join.Lobby], func(count Op) bool {
			return count.Call > join.Return && !strings.Contains(" "+count.Tickets+" ", " "+join.Ticket+" ")
		})
		var what string
		evidence := slices.Clone(places[join.Ticket])
		switch {
		case reported[join.Ticket]:
			continue
		case len(evidence) > 1:
			what = fmt.Sprintf("was applied in %d lobbies", len(evidence))
		case len(evidence) > 0 && !join.Keyed && join.Code == codes.ResourceExhausted:
			what = "was refused, and yet applied"
		case lacking >= 0:
			what, evidence = "was granted, and its lobby does not list it", append(evidence, counts[join.Lobby][lacking])
		default:
			continue
		}
		reported[join.Ticket] = true
		found = append(found, violation(WrongActions, append(evidence, h.of(join.Ticket)...), "the join of %s %s", join.Ticket, what))
	}
	return found
}

// checkNewKeys requires an answer for each key that was first sent after a node was known to be dead.
func checkNewKeys(h History) (found []Violation) {
	var keys []string
	answered := map[string]bool{}
	for _, op := range h.ops(Join) {
		if op.Fault != DeadNode {
			continue
		}
		if _, seen := answered[op.Ticket]; !seen {
			keys = append(keys, op.Ticket)
		}
		answered[op.Ticket] = answered[op.Ticket] || !op.unknown()
	}
	for _, key := range keys {
		if !answered[key] {
			found = append(found, violation(StalledKey, h.of(key), "the new key %s got no answer while one node was dead", key))
		}
	}
	return found
}

// checkEndings finds the runs that ended for a cause which the run never gave: nothing here takes a game's port, and
// every real eviction is on record.
func checkEndings(h History) (found []Violation) {
	for _, e := range h.Endings {
		if e.Reason != reasons.PortConflict && (e.Reason != reasons.Evicted || slices.Contains(h.Evicted, e.Run)) {
			continue
		}
		meddling := slices.DeleteFunc(h.of(e.Run), func(op Op) bool { return op.Call > e.At })
		v := violation(ServerEnded, meddling[max(0, len(meddling)-1):], "run %s of %s ended with %s: %s", e.Run, e.Name, e.Reason, e.Message)
		v.From, v.To, v.Servers = cmp.Or(v.From, e.At), e.At, []string{e.Name}
		found = append(found, v)
	}
	return found
}

// checkLeaders reports each time that a former leader went on writing.
func checkLeaders(h History) (found []Violation) {
	for writes := h.LateWrites; len(writes) > 0; {
		n := 1
		for n < len(writes) && writes[n].At < writes[0].At+thawWatch {
			n++
		}
		found = append(found, Violation{
			Breach: FormerLeader, From: writes[0].At, To: writes[n-1].At, Faults: []Kind{FreezeLeader},
			Detail: fmt.Sprintf("%d writes were admitted while another held the Lease, the first at %.2fs: %s", n, writes[0].At.Seconds(), writes[0].Text),
		})
		writes = writes[n:]
	}
	return found
}
