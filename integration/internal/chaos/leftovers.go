package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An excuse is why a server may be Allocated with no player. Only a request without a key has the last two.
type excuse string

const (
	exitLost    excuse = "the player's last packet was lost"
	replyLost   excuse = "the caller got no reply"
	tryOrphaned excuse = "a coordinator stopped before it took back a try"
)

// takeBackWindow is how long overlapping faults may keep a coordinator from an agent, or a rollout may last.
const takeBackWindow = 30 * time.Second

// excuse returns "" for a server that Berth should have taken back.
func (h History) excuse(left Leftover) excuse {
	ops := h.of(left.Ticket)
	// A release is stored in Kubernetes, so it cannot be lost.
	released := slices.ContainsFunc(ops, func(op Op) bool { return op.Verb == Finish && op.Instance != "" })
	requests := slices.DeleteFunc(ops, func(op Op) bool { return op.Verb != Allocate })
	if !released && slices.ContainsFunc(requests, func(op Op) bool { return op.Seat == left.Seat }) {
		return exitLost
	}
	requests = slices.DeleteFunc(requests, func(op Op) bool { return op.Seat == left.Seat || op.Keyed })
	switch {
	case slices.ContainsFunc(requests, Op.unknown):
		return replyLost
	case slices.ContainsFunc(requests, h.nearCoordinatorsEnd):
		return tryOrphaned
	}
	return ""
}

func (h History) nearCoordinatorsEnd(op Op) bool {
	return slices.ContainsFunc(h.Strikes, func(s Strike) bool {
		return s.Kind.in(KillLeader, Upgrade) && s.Ended+takeBackWindow > op.Call && s.Began < op.Return+takeBackWindow
	})
}

// describeLeftovers counts the servers that have each excuse.
func (h History) describeLeftovers() string {
	counts := map[excuse]int{}
	for _, left := range h.Leftovers {
		counts[h.excuse(left)]++
	}
	var parts []string
	for _, why := range []excuse{exitLost, replyLost, tryOrphaned} {
		parts = append(parts, fmt.Sprint(counts[why], " as ", why))
	}
	return strings.Join(parts, ", ")
}
