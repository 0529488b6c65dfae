package idempotency

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// node is a Memory with a real journal.
type node struct {
	*Memory
	t    *testing.T
	path string
	book *journal.Journal
}

func newNode(t *testing.T) *node {
	n := &node{t: t, path: filepath.Join(t.TempDir(), "journal")}
	t.Cleanup(func() { n.book.Close() })
	n.restart()
	return n
}

func (n *node) check(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) restart() {
	if n.book != nil {
		n.check(n.book.Close())
	}
	book, contents, err := journal.Open(n.path, time.Now())
	n.check(err)
	n.book, n.Memory = book, New("node", book.Write)
	n.check(n.Restore(contents, time.Now()))
}

// keep returns the attempts that stand, or the error's code.
func (n *node) keep(epoch uint64, namespace, key, attempt string, barred ...string) string {
	req := &agentpb.KeepRequest{Key: key, Barred: barred, Epoch: epoch, Journal: n.State().GetJournal()}
	if attempt != "" {
		req.Claim = &agentpb.Claim{Namespace: namespace, Key: key, Attempt: attempt}
	}
	kept, err := n.Keep(req, time.Now())
	if err != nil {
		return status.Code(err).String()
	}
	var attempts []string
	for _, claim := range kept.Claims() {
		attempts = append(attempts, claim.GetAttempt())
	}
	return strings.Join(attempts, " ")
}

func (n *node) want(got, want string) {
	n.t.Helper()
	if got != want {
		n.t.Fatalf("got %q, want %q", got, want)
	}
}

func match(id string) *agentpb.Server {
	return &agentpb.Server{
		Spec: &agentpb.RunSpec{Run: "run", Namespace: "games", Name: "arena-0"}, State: string(v1alpha1.Allocated), Allocation: &agentpb.Allocation{Id: id},
	}
}

func TestAClaimStaysUntilItIsBarredOrExpires(t *testing.T) {
	n := newNode(t)
	n.want(n.keep(1, "games", "k", ""), "")
	n.want(n.keep(1, "games", "k", "1"), "1")
	n.restart()
	n.want(n.keep(1, "games", "k", "2", "other"), "1")
	n.want(n.keep(1, "games", "k", "2", "1"), "2")
	n.want(n.keep(1, "games", "k", "", "2"), "")
	n.want(n.keep(1, "games", "k", "3"), "3")
	n.Expire(time.Now().Add(agentpb.KeyLife - time.Minute))
	n.want(n.keep(1, "games", "k", "4"), "3")
	n.Expire(time.Now().Add(agentpb.KeyLife + time.Second))
	if n.restart(); len(n.Uses()) > 0 {
		t.Errorf("with every key expired, there remain %v", n.Uses())
	}
	if _, err := n.Keep(&agentpb.KeepRequest{Key: "k", Epoch: 1, Journal: 1}, time.Now()); status.Code(err) != codes.Aborted {
		t.Errorf("a vote that was meant for another journal gave %v", err)
	}
	n.write = func(...journal.Entry) error { return errors.New("the disk is full") }
	n.want(n.keep(1, "games", "k", "5"), "Unavailable")
	n.want(n.keep(1, "games", "k", ""), "")
}

func TestAHandoverMovesEveryClaimAndEndsTheEarlierTable(t *testing.T) {
	from, to := newNode(t), newNode(t)
	for i := range batchClaims + 1 {
		from.keep(1, "games", fmt.Sprint(i), "first")
	}
	to.keep(1, "games", "0", "rival")
	from.check(from.Commit(&agentpb.AllocateRequest{Attempt: "made", Claim: &agentpb.Claim{Key: "committed"}}, match("made"), time.Now(), from.write))
	from.check(from.Bar("barred", &agentpb.Claim{Key: "refused"}, time.Now()))
	batches, err := from.HandOver(&agentpb.HandOverRequest{Epoch: 2, Journal: from.State().GetJournal(), Committed: true})
	from.check(err)
	to.room.perNamespace = 1
	for batch := range batches { // the new keeper's clock is an hour ahead
		for _, kept := range batch.GetKept() {
			if claim := kept.GetClaim(); claim.GetKey() == "committed" && claim.GetAt() != kept.GetExpires()-int64(agentpb.KeyLife) {
				t.Errorf("the rebuilt claim %v lacks the time of its commit", claim)
			}
		}
		to.check(to.TakeOver(&agentpb.TakeOverRequest{Claims: batch, Journal: to.State().GetJournal()}, time.Now().Add(time.Hour)))
	}
	to.restart()
	to.want(to.keep(2, "games", "0", "new"), "rival first")
	to.Expire(time.Now().Add(time.Hour + time.Minute))
	to.want(to.keep(2, "games", "committed", "new"), "made")
	to.want(to.keep(2, "games", "refused", ""), "")
	to.want(fmt.Sprint(to.room.total), fmt.Sprint(batchClaims+2))

	from.restart()
	from.want(from.keep(1, "games", "1", "late"), "Aborted")
	from.want(from.keep(2, "games", "1", "late"), "first")
	if _, err := from.Arbitrate(&agentpb.Claim{Key: "k", Try: 1}, time.Now()); status.Code(err) != codes.Aborted {
		t.Errorf("arbitrating after a handover gave %v", err)
	}
}

func TestANamespaceCannotTakeAnothersRoom(t *testing.T) {
	n := newNode(t)
	n.room.perNamespace, n.room.perNode = 30, 60
	fill := func(namespace string) (keys int) {
		for n.keep(1, namespace, fmt.Sprint(namespace, keys), "1") == "1" {
			keys++
		}
		return keys
	}
	if got := []int{fill("a"), fill("b"), fill("c"), fill("d")}; !slices.Equal(got, []int{30, 30, 15, 7}) {
		t.Errorf("the namespaces kept %v keys", got)
	}
	if err := n.CheckRoom("d"); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), `"d" has reached its limit of 7`) {
		t.Errorf("got %v", err)
	}
	// What is already under way can always finish.
	n.want(n.keep(1, "a", "a0", "2"), "1")
	n.want(n.keep(1, "a", "a0", "2", "1"), "2")
	n.check(n.Bar("late", &agentpb.Claim{Namespace: "d"}, time.Now()))

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(Collector(n.Uses))
	families, err := registry.Gather()
	n.check(err)
	var got []float64
	for _, family := range families {
		got = append(got, family.GetMetric()[3].GetGauge().GetValue())
	}
	n.want(fmt.Sprint(got), "[8 7]")
}

func TestAKeyCostsTheSameWhateverItsServerHolds(t *testing.T) {
	n := newNode(t)
	s := match("1")
	var sizes []int
	for i := range 2 {
		attempt := fmt.Sprint(i)
		n.check(n.Commit(&agentpb.AllocateRequest{Attempt: attempt, Claim: &agentpb.Claim{Key: "k"}}, s, time.Now(), n.write))
		sizes = append(sizes, len(n.outcomes.records[attempt].value))
		s.Lists = map[string]*agentpb.List{"players": {Values: slices.Repeat([]string{strings.Repeat("x", 36)}, 1000)}}
	}
	if sizes[0] == 0 || sizes[0] != sizes[1] {
		t.Errorf("the outcomes take %v bytes", sizes)
	}
}

func TestOutcomesThatHoldWholeRepliesStillResolve(t *testing.T) {
	n := newNode(t)
	now := time.Now()
	s := match("first")
	s.Allocation.Claim, s.Allocation.Shares = &agentpb.Claim{Key: "A"}, []*agentpb.Share{{Key: "B", At: now.UnixNano()}}
	for attempt, reply := range map[string]*agentpb.Server{"first": s, "join": s, "refused": nil} {
		value, err := proto.Marshal(&agentpb.Outcome{Expires: now.Add(11 * time.Minute).UnixNano(), Server: reply})
		n.check(errors.Join(err, n.book.Write(journal.Entry{Kind: journal.Outcomes, Key: attempt, Value: value})))
	}
	n.restart()
	for attempt, key := range map[string]string{"first": "A", "join": "B"} {
		if o := n.Outcome(attempt); o.GetClaim().GetKey() != key || o.GetServer() != nil || CheckMatch(o, s) != nil || CheckMatch(o, match("next")) == nil {
			t.Errorf("attempt %s has the outcome %v", attempt, o)
		}
	}
	if o := n.Outcome("refused"); o == nil || o.GetRun() != "" {
		t.Errorf("the refused attempt has the outcome %v", o)
	}
}

func TestAJoinWithoutAKeyIsRememberedForAWhile(t *testing.T) {
	n := newNode(t)
	start := time.Now()
	n.Expire(start)
	n.check(n.Commit(&agentpb.AllocateRequest{Attempt: "join", Labels: map[string]string{"a": "b"}}, match("1"), start, n.write))
	for turn, want := range []string{"1", ""} {
		n.Expire(start.Add(time.Duration(turn+1) * (agentpb.ActionMemory + time.Second)))
		n.want(n.Outcome("join").GetAllocation(), want)
	}
}

func TestANodesRecordsHaveACeiling(t *testing.T) {
	m, now := New("node", func(...journal.Entry) error { return nil }), time.Now()
	m.room.perNamespace, m.room.perNode = 1000, 2000
	for i := range 40 {
		namespace, keys := fmt.Sprint("team-", i), 0
		for ; m.CheckRoom(namespace) == nil; keys++ {
			m.room.count(namespace, 1)
		}
		if i < 10 && keys == 0 || m.room.total > 3000 {
			t.Fatalf("%s got %d records, of %d in all", namespace, keys, m.room.total)
		}
	}
	var err error
	for i := 0; i < 1000 && err == nil; i++ {
		claims := &agentpb.KeptClaims{Now: now.UnixNano(), Kept: []*agentpb.KeptClaim{{Claim: &agentpb.Claim{Key: fmt.Sprint(i), Attempt: "1"}}}}
		err = m.TakeOver(&agentpb.TakeOverRequest{Claims: claims}, now)
	}
	if status.Code(err) != codes.ResourceExhausted || m.room.total != 3500 {
		t.Errorf("with %d records, a handover gave %v", m.room.total, err)
	}
	for _, err := range []error{m.Bar("late", &agentpb.Claim{Namespace: "new"}, now), m.CheckRoom("new")} {
		if status.Code(err) != codes.ResourceExhausted {
			t.Errorf("at the ceiling, a new namespace got %v", err)
		}
	}
}

func TestTheStateNamesTheNamespacesThatAreFull(t *testing.T) {
	n := newNode(t)
	n.room.perNamespace, n.room.perNode = 30, 60
	changes := 0
	n.RoomChanged = func() { changes++ }
	namespaces := strings.Fields("a b c d e f g h i")
	for _, namespace := range namespaces {
		for i := 0; n.keep(1, namespace, fmt.Sprint(namespace, i), "1") == "1"; i++ {
			for _, other := range namespaces {
				if says, err := n.State().IsFull(other), n.CheckRoom(other); says != (err != nil) {
					t.Fatalf("with %v, the state is %v, and %s gets %v", n.Uses(), n.State(), other, err)
				}
			}
		}
	}
	if !n.State().GetAllFull() {
		t.Errorf("with %v, the state is %v", n.Uses(), n.State())
	}
	before := changes
	if n.Expire(time.Now().Add(time.Hour)); n.State().IsFull("a") || changes != before+1 {
		t.Errorf("after %d changes, the state is %v", changes-before, n.State())
	}
}

func TestClosuresHaveALittleMoreRoom(t *testing.T) {
	n := newNode(t)
	n.room.perNamespace, n.room.perNode = 30, 60
	keys := 0
	for _, tc := range []struct{ attempt, want string }{{"1", "30"}, {agentpb.Closure, "33"}} {
		for n.keep(1, "a", fmt.Sprint(keys), tc.attempt) == tc.attempt {
			keys++
		}
		n.want(fmt.Sprint(keys), tc.want)
	}
}
