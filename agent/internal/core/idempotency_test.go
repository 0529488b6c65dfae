package core

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// request is for run "a". It has a key unless the key is empty.
func (w *world) request(attempt, key string, join bool) *agentpb.AllocateRequest {
	req := &agentpb.AllocateRequest{
		Attempt: attempt, Namespace: "games", Run: "a", Selector: &agentpb.Selector{Allocated: join}, Labels: map[string]string{attempt: "applied"},
	}
	if key != "" {
		req.Epoch, req.Claim = 1, &agentpb.Claim{Key: key, Attempt: attempt, Namespace: "games", Run: "a", Journal: w.memory.State().GetJournal()}
	}
	return req
}

// said is the gist of an answer.
func said(reply *agentpb.ServerResponse, err error) string {
	switch {
	case err != nil:
		return status.Code(err).String()
	case reply.GetRefusal() != nil:
		return reply.GetRefusal().GetReason()
	case reply.GetRepeat():
		return "repeat of " + reply.GetServer().AllocationID()
	}
	return reply.GetServer().AllocationID()
}

func (w *world) wantAnswer(req *agentpb.AllocateRequest, want string) {
	w.t.Helper()
	if got := said(w.Allocate(w.t.Context(), req)); got != want {
		w.t.Fatalf("attempt %s got %q, want %q", req.GetAttempt(), got, want)
	}
}

func TestARepeatIsMarkedAndNeverEntersAnotherMatch(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	first, join, second := w.request("1", "A", false), w.request("j", "J", true), w.request("2", "B", false)
	wantEnded := func(req *agentpb.AllocateRequest, why string) {
		t.Helper()
		if _, err := w.Allocate(t.Context(), req); status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), why) {
			t.Fatalf("attempt %s got %v, want a refusal that says %q", req.GetAttempt(), err, why)
		}
	}
	w.wantAnswer(first, "1")
	w.wantAnswer(join, "1")
	w.restart()
	w.connect()
	w.wantAnswer(first, "repeat of 1")
	w.wantAnswer(join, "repeat of 1")

	w.check(Games{w.Core}.Ready("a"))
	wantEnded(first, "was released")
	w.wantAnswer(second, "2")
	wantEnded(first, "was released")
	wantEnded(join, "was released")
	if got := w.server("a").AllAnnotations()[v1alpha1.AnnotationAllocationID]; got != "2" {
		t.Errorf("the second match has the id %q", got)
	}
	w.check(Games{w.Core}.Shutdown("a"))
	wantEnded(second, string(reasons.SDKShutdown))
	if got, ok := w.server("a").AllAnnotations()[v1alpha1.AnnotationAllocationID]; ok {
		t.Errorf("the id %q outlives its match", got)
	}
	w.dead["game-a"] = true
	w.DropPod(w.truth["a"])
	wantEnded(second, "gone")
}

func TestAKeyedJoinIsNotMadeAgainAfterALostJournal(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	w.wantAnswer(w.request("1", "", false), "1")
	join := w.request("j", "J", true)
	w.wantAnswer(join, "1")
	w.loseJournal()
	w.connect()
	w.wantAnswer(join, "Unavailable")
	// The server is released, and its next match would suit the request.
	_, err := w.Direct("a", &agentpb.Directives{Release: w.server("a").AllocationID()})
	w.check(err)
	w.wantAnswer(w.request("2", "", false), "2")
	w.wantAnswer(join, "FailedPrecondition")
}

func TestSettleTellsOrBars(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	before := w.Inspect().GetNode().GetKeys()
	want := func(attempt string, join bool, want string) {
		t.Helper()
		if got := said(w.Settle(&agentpb.SettleRequest{Attempt: attempt, Namespace: "games", Keys: before, Join: join})); got != want {
			t.Fatalf("attempt %s is settled as %q, want %q", attempt, got, want)
		}
	}
	w.wantAnswer(w.request("1", "", false), "1")
	w.wantAnswer(w.request("j", "", true), "1")
	want("1", false, "repeat of 1")
	want("j", true, "repeat of 1")
	want("late", true, string(reasons.Barred))
	w.restart()
	w.wantAnswer(w.request("late", "", true), string(reasons.Barred))
	want("1", false, "repeat of 1")
	want("late", true, string(reasons.Barred))
	want("never", false, "DataLoss")
	want("j", true, "DataLoss")
	w.loseJournal()
	want("1", false, "DataLoss")
}

func TestNoClaimOfAnEarlierTableIsCommittedAfterAHandover(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	_, err := w.HandOver(&agentpb.HandOverRequest{Epoch: 2, Journal: w.memory.State().GetJournal()})
	w.check(err)
	if got := w.Inspect().GetNode().GetKeys().GetEpoch(); got != 2 {
		t.Errorf("the node reports epoch %d", got)
	}
	req := w.request("1", "A", false)
	w.wantAnswer(req, "Aborted")
	req.Epoch = 2
	w.wantAnswer(req, "1")
}

func TestARepeatIsRefusedAsSoonAsItsGameHasExited(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	req := w.request("1", "A", false)
	w.wantAnswer(req, "1")
	w.dead["game-a"] = true
	w.wantAnswer(req, "FailedPrecondition")
}

func TestAnAttemptThatActedIsNotBarredOnceItsMatchIsOver(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	question := &agentpb.SettleRequest{Attempt: "1", Namespace: "games", Keys: w.memory.State()}
	w.wantAnswer(w.request("1", "", false), "1")
	w.check(Games{w.Core}.Ready("a"))
	if got := said(w.Settle(question)); got != "FailedPrecondition" {
		t.Errorf("it is settled as %q", got)
	}
	w.restart()
	if got := said(w.Settle(question)); got != "DataLoss" {
		t.Errorf("after a restart it is settled as %q", got)
	}
}

func TestAVoteWithItsAllocationKeepsToTheNamespacesLimit(t *testing.T) {
	w := newWorld(t, 4)
	w.start("a")
	const limit, batch = 100_000, 2000
	for first, now := 0, time.Now(); first < limit-3; first += batch {
		claims := &agentpb.KeptClaims{Now: now.UnixNano()}
		for i := first; i < min(first+batch, limit-3); i++ {
			claims.Kept = append(claims.Kept, &agentpb.KeptClaim{
				Expires: now.Add(time.Hour).UnixNano(), Claim: &agentpb.Claim{Key: fmt.Sprintf("%06d", i), Attempt: "a", Namespace: "games"},
			})
		}
		w.check(w.TakeOver(&agentpb.TakeOverRequest{Journal: w.memory.State().GetJournal(), Claims: claims}))
	}
	first, second := w.request("1", "A", false), w.request("2", "B", true)
	for _, step := range []struct {
		req     *agentpb.AllocateRequest
		want    string
		records int
	}{{first, "1", limit - 1}, {first, "repeat of 1", limit - 1}, {second, "ResourceExhausted", limit}, {first, "repeat of 1", limit}} {
		got := said(w.KeepAndAllocate(t.Context(), step.req))
		if records := w.memory.Uses()[0].Records; got != step.want || records != step.records {
			t.Fatalf("attempt %s got %q with %d records, want %q with %d", step.req.GetAttempt(), got, records, step.want, step.records)
		}
	}
	if !w.memory.State().IsFull("games") {
		t.Error("the node refuses keys, and does not say that it is full")
	}
}

func TestAClaimThatNamesNoJournalIsNotCarriedOutAgainOnceItsMatchIsOver(t *testing.T) {
	arbiter, w := newWorld(t, 4), newWorld(t, 4)
	ask := arbiter.arbitrated
	w.start("a", "b", "c")
	w.wantAnswer(ask("A", "1", "a"), "1")
	w.check(Games{w.Core}.Ready("a"))
	w.fromSpares()
	w.connect()
	arbiter.restart()
	w.wantAnswer(ask("A", "2", "b"), "FailedPrecondition")

	first := ask("B", "3", "b")
	if first.GetClaim().GetAt() != 0 {
		t.Error("a new key depends on its arbiter's clock")
	}
	w.wantAnswer(first, "3")
	ask("C", "4", "c") // never reaches the node
	w.wantAnswer(ask("C", "5", "c"), "4")

	batches, err := arbiter.HandOver(&agentpb.HandOverRequest{Epoch: 1, Journal: arbiter.memory.State().GetJournal()})
	w.check(err)
	got := map[string]string{}
	for batch := range batches {
		for _, kept := range batch.GetKept() {
			claim := kept.GetClaim()
			got[claim.GetKey()] = said(w.Settle(&agentpb.SettleRequest{Attempt: claim.GetAttempt(), Namespace: "games", Claim: claim}))
		}
	}
	if want := map[string]string{"A": "FailedPrecondition", "B": "repeat of 3", "C": "repeat of 4"}; !maps.Equal(got, want) {
		t.Errorf("after the handover the keys are settled as %v, want %v", got, want)
	}
}

// arbitrated does what an earlier coordinator does: it sends on whatever claim the arbiter returns.
func (w *world) arbitrated(key, attempt, candidate string) *agentpb.AllocateRequest {
	claim, err := w.Arbitrate(&agentpb.Claim{Key: key, Try: 1, Attempt: attempt, Run: candidate})
	w.check(err)
	return &agentpb.AllocateRequest{Attempt: claim.GetAttempt(), Namespace: "games", Run: claim.GetRun(), Claim: claim}
}

func TestAClaimWhoseServerEndedWithTheJournalIsNotCarriedOutAgain(t *testing.T) {
	for _, rebooted := range []bool{false, true} {
		arbiter, w := newWorld(t, 4), newWorld(t, 4)
		w.start("a")
		w.wantAnswer(arbiter.arbitrated("A", "1", "a"), "1")
		pod := w.truth["a"].DeepCopy()
		if w.truth["a"] = pod; rebooted {
			pod.Annotations["berth.dev/machine"], w.boot = w.server("a").Machine().Annotation(), "second"
		} else {
			pod.Status.Phase = corev1.PodSucceeded
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
		}
		w.loseJournal()
		w.connect()
		w.start("b")
		w.wantAnswer(arbiter.arbitrated("A", "2", "b"), "FailedPrecondition")
	}
}

func TestANewNodeServesARetryWhoseCandidateIsTaken(t *testing.T) {
	arbiter, w := newWorld(t, 4), newWorld(t, 4)
	w.start("a", "b")
	arbiter.arbitrated("A", "1", "a") // never reaches the node
	w.wantTake("other", "a", false, "a")
	w.wantAnswer(arbiter.arbitrated("A", "2", "b"), "1")
}
