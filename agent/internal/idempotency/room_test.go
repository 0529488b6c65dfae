package idempotency

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
)

// small is a Memory with a thousandth of the room, and no journal.
type small struct {
	*Memory
	names int
}

func newSmall() *small {
	m := New("node", func(...journal.Entry) error { return nil })
	m.room.perNamespace, m.room.perNode = 100, 200
	return &small{Memory: m}
}

func (s *small) newClaim(namespace string) *agentpb.Claim {
	s.names++
	return &agentpb.Claim{Namespace: namespace, Key: fmt.Sprint(s.names), Attempt: fmt.Sprint(s.names)}
}

func (s *small) vote(claim *agentpb.Claim, now time.Time) error {
	_, err := s.Keep(&agentpb.KeepRequest{Key: claim.GetKey(), Claim: claim}, now)
	return err
}

func (s *small) closure(claim *agentpb.Claim, now time.Time) error {
	claim.Attempt = agentpb.Closure
	return s.vote(claim, now)
}

func (s *small) bar(claim *agentpb.Claim, now time.Time) error {
	return s.Bar(claim.GetAttempt(), claim, now)
}

func (s *small) outcome(claim *agentpb.Claim, now time.Time) error {
	return s.allocate(claim, now, s.Commit)
}

func (s *small) voteAndOutcome(claim *agentpb.Claim, now time.Time) error {
	if err := s.PrepareVote(&agentpb.AllocateRequest{Claim: claim}, now); err != nil {
		return err
	}
	return s.allocate(claim, now, s.VoteAndCommit)
}

type remembering func(*agentpb.AllocateRequest, *agentpb.Server, time.Time, func(...journal.Entry) error) error

func (s *small) allocate(claim *agentpb.Claim, now time.Time, remember remembering) error {
	if err := s.CheckRoom(claim.GetNamespace()); err != nil {
		return err
	}
	server := match(claim.GetAttempt())
	server.Spec.Namespace = claim.GetNamespace()
	return remember(&agentpb.AllocateRequest{Attempt: claim.GetAttempt(), Claim: claim}, server, now, s.write)
}

// fill adds records until one is refused, and counts them.
func (s *small) fill(namespace string, add func(*agentpb.Claim, time.Time) error) (records int) {
	for add(s.newClaim(namespace), time.Now()) == nil {
		records++
	}
	return records
}

// restarted has the same records.
func (s *small) restarted(t *testing.T) *small {
	contents := journal.Contents{Created: time.Unix(0, 0), Tables: map[journal.Kind]map[string][]byte{}}
	for _, table := range []*table{s.claims, s.outcomes} {
		contents.Tables[table.kind] = map[string][]byte{}
		for key, e := range table.records {
			contents.Tables[table.kind][key] = e.value
		}
	}
	next := newSmall()
	if next.names = s.names; next.Restore(contents, time.Now()) != nil {
		t.Fatal("the records cannot be restored")
	}
	return next
}

func TestFloodsOfClosuresAndBarsLeaveANewcomerItsShare(t *testing.T) {
	for _, kind := range []string{"closures", "bars"} {
		for _, restart := range []bool{false, true} {
			s := newSmall()
			for _, namespace := range []string{"a", "b", "c"} {
				if s.fill(namespace, s.closure); kind == "bars" {
					s.fill(namespace, s.bar)
				}
			}
			if restart {
				s = s.restarted(t)
			}
			if s.State().IsFull("d") {
				t.Errorf("%s, restart %v: the state is %v", kind, restart, s.State())
			}
			if keys, closures, bars := s.fill("d", s.vote), s.fill("d", s.closure), s.fill("d", s.bar); keys != 25 || closures == 0 || bars == 0 {
				t.Errorf("%s, restart %v: the fourth namespace got %d keys, %d closures and %d bars", kind, restart, keys, closures, bars)
			}
		}
	}
}

func TestNoMixOfRecordsTakesANewcomersShare(t *testing.T) {
	// promised is what a newcomer gets beside so many namespaces that have filled their limits with keys.
	promised := []int{100, 100, 50, 25, 12, 6}
	for seed := range uint64(100) {
		r, s, now := rand.New(rand.NewPCG(seed, 0)), newSmall(), time.Now()
		others := []string{"a", "b", "", "c", "d"}[:1+r.IntN(5)]
		for range 40 {
			switch r.IntN(20) {
			case 0:
				now = now.Add(agentpb.KeyLife / 2)
				s.Expire(now)
			case 1:
				s = s.restarted(t)
			}
			adds := []func(*agentpb.Claim, time.Time) error{s.vote, s.closure, s.bar, s.outcome, s.voteAndOutcome}
			namespace, add := others[r.IntN(len(others))], adds[r.IntN(len(adds))]
			for n := r.IntN(120); n > 0; n-- {
				if add(s.newClaim(namespace), now) != nil {
					break
				}
			}
			if limit := s.room.limit("new"); limit < promised[len(others)] || s.room.total+limit > s.room.ceiling() {
				t.Fatalf("seed %d: beside %v, a newcomer may have %d records", seed, s.Uses(), limit)
			}
			for _, namespace := range append([]string{"new"}, others...) {
				if err := s.CheckRoom(namespace); s.State().IsFull(namespace) != (err != nil) {
					t.Fatalf("seed %d: the state is %v, and %q gets %v", seed, s.State(), namespace, err)
				}
			}
		}
		if keys := s.fill("new", s.vote); keys < promised[len(others)] {
			t.Fatalf("seed %d: beside %v, a newcomer got %d keys", seed, s.Uses(), keys)
		}
	}
}

func TestAVoteWithItsOutcomeCannotPassTheCeiling(t *testing.T) {
	for free := range 8 {
		s := newSmall()
		s.room.count("handed-over", s.room.ceiling()-free)
		for i := range 8 {
			s.fill(fmt.Sprint(i), s.voteAndOutcome)
		}
		if s.room.total > s.room.ceiling() {
			t.Errorf("with room for %d, the node has %v", free, s.Uses())
		}
	}
}

func TestTheStateFollowsEveryCount(t *testing.T) {
	s := newSmall()
	for _, delta := range []int{100, -1} {
		if s.room.count("a", delta); s.State().IsFull("a") != (delta > 0) {
			t.Errorf("with %v, the state is %v", s.Uses(), s.State())
		}
	}
}

func TestWithManyNamespacesTheStateLagsLittle(t *testing.T) {
	s := newSmall()
	s.room.perNamespace, s.room.perNode = 10, 1_000_000
	for i := range 10 * looksPerChange {
		s.room.count(fmt.Sprint(i), 1)
	}
	s.Expire(time.Now())
	notes := 0
	s.RoomChanged = func() { notes++ }
	for i := range 100 {
		s.room.count(fmt.Sprint(i), 9)
	}
	if full := len(s.State().GetFull()); notes != 10 || full != 100 {
		t.Errorf("100 namespaces filled up, and the state changed %d times and names %d", notes, full)
	}
	if s.room.count("100", 9); s.CheckRoom("100") == nil || !s.State().IsFull("100") {
		t.Error("a namespace is not refused, or the state does not follow that")
	}
	s.room.count("0", -1)
	if s.Expire(time.Now()); s.State().IsFull("0") {
		t.Error("a namespace that has room again stays full")
	}
}
