package idempotency

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
)

// after returns the page that follows another, which may be nil.
func (n *node) after(page *agentpb.VotesResponse) *agentpb.VotesResponse {
	return n.Votes(&agentpb.VotesRequest{Process: page.GetProcess(), From: page.GetNext()}, time.Now())
}

func attemptsIn(page *agentpb.VotesResponse) string {
	var attempts []string
	for _, kept := range page.GetClaims().GetKept() {
		attempts = append(attempts, kept.GetClaim().GetAttempt())
	}
	slices.Sort(attempts)
	return strings.Join(attempts, " ")
}

func TestEachProcessGivesAVoteOnce(t *testing.T) {
	n := newNode(t)
	n.keep(1, "games", "k", "first")
	n.keep(1, "games", "dropped", "refused")
	n.keep(1, "games", "dropped", "", "refused")
	page := n.after(nil)
	n.want(attemptsIn(page), "first")

	n.keep(1, "games", "k", "outvoted")
	n.want(attemptsIn(n.after(page)), "")
	n.keep(1, "games", "k", "second", "first")
	n.keep(1, "games", "other", "third")
	page = n.after(page)
	n.want(attemptsIn(page), "second third")
	n.want(attemptsIn(n.after(&agentpb.VotesResponse{Process: page.GetProcess(), Next: 1 << 63})), "")

	n.restart()
	n.want(attemptsIn(n.after(page)), "second third")
}

func TestVotesComeInPages(t *testing.T) {
	n := newNode(t)
	for i := range batchClaims {
		n.keep(1, "games", fmt.Sprint(i), "early")
	}
	n.keep(1, "games", "k", "last")
	first := n.after(nil)
	second := n.after(first)
	n.want(fmt.Sprint(len(first.GetClaims().GetKept()), first.GetMore(), second.GetMore()), fmt.Sprint(batchClaims, true, false))
	n.want(attemptsIn(second), "last")
}

func TestVotesAreForgotten(t *testing.T) {
	n := newNode(t)
	n.keep(1, "games", "k", "old")
	page, later := n.after(nil), time.Now().Add(agentpb.KeyLife+time.Second)
	n.want(attemptsIn(n.Votes(&agentpb.VotesRequest{}, later)), "")
	n.Expire(later)
	n.want(fmt.Sprint(len(n.votes.keys)), "0")

	n.room.perNode = 4
	for i := range 20 {
		n.keep(1, "games", "k", fmt.Sprint(i), fmt.Sprint(i-1))
	}
	n.want(fmt.Sprint(len(n.votes.keys)), fmt.Sprint(n.room.ceiling()))
	n.want(fmt.Sprint(n.after(page).GetNext()), "21")
}

func TestCatchingUpKeepsANamespacesLimit(t *testing.T) {
	from, to := newNode(t), newNode(t)
	for _, key := range []string{"fits", "over", "held"} {
		from.keep(1, "games", key, key)
	}
	from.keep(1, "other", "apart", "apart")
	to.keep(1, "games", "held", "rival")
	to.room.perNamespace = 2
	req := &agentpb.TakeOverRequest{Claims: from.after(nil).GetClaims()}
	to.want(status.Code(to.CatchUp(req, time.Now())).String(), codes.Aborted.String())
	req.Journal = to.State().GetJournal()
	to.check(to.CatchUp(req, time.Now()))
	to.want(attemptsIn(to.after(nil)), "rival") // a copy is not a vote, so it is not sent back
	to.restart()
	for key, want := range map[string]string{"fits": "fits", "over": "", "held": "rival held", "apart": "apart"} {
		to.want(to.keep(1, "games", key, ""), want)
	}
}

func TestAVoteThatCameWithItsOutcomeOutlivesTheProcess(t *testing.T) {
	n := newNode(t)
	commit := func(key, attempt string, at time.Time) {
		req := &agentpb.AllocateRequest{Attempt: attempt, Claim: &agentpb.Claim{Namespace: "games", Key: key, Attempt: attempt, Fingerprint: "asked"}}
		n.check(n.VoteAndCommit(req, match(attempt), at, n.write))
	}
	// The outcomes of these two outlast their keys, and one key is used again.
	commit("reused", "1", time.Now().Add(-agentpb.KeyLife-time.Second))
	commit("expired", "2", time.Now().Add(-agentpb.KeyLife-time.Second))
	n.Expire(time.Now())
	commit("reused", "3", time.Now())
	commit("contested", "4", time.Now())
	rival := &agentpb.KeptClaim{Claim: &agentpb.Claim{Namespace: "games", Key: "contested", Attempt: "5"}}
	n.check(n.TakeOver(&agentpb.TakeOverRequest{Journal: n.State().GetJournal(), Claims: &agentpb.KeptClaims{Kept: []*agentpb.KeptClaim{rival}, Now: time.Now().UnixNano()}}, time.Now()))
	n.check(n.Commit(&agentpb.AllocateRequest{Attempt: "6", Claim: &agentpb.Claim{Key: "kept elsewhere"}}, match("6"), time.Now(), n.write))

	// The clock is set back between two uses of this key.
	commit("set back", "7", time.Now().Add(time.Minute))
	n.claims.drop("set back")
	n.keep(0, "games", "set back", "8")

	n.restart()
	for key, want := range map[string]string{"set back": "8", "reused": "3", "expired": "", "contested": "4 5", "kept elsewhere": ""} {
		n.want(n.keep(0, "games", key, ""), want)
	}
	for _, kept := range n.Votes(&agentpb.VotesRequest{}, time.Now()).GetClaims().GetKept() {
		if c := kept.GetClaim(); c.GetKey() == "reused" && c.GetNode() == "node" && c.GetFingerprint() == "asked" && c.GetJournal() == n.State().GetJournal() {
			return
		}
	}
	t.Error("other keepers are not told of the vote")
}
