package idempotency

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// cluster is one replica that also leads.
type cluster struct {
	replica
	t       *testing.T
	history *history
}

// withCluster runs a test on its own clock, once the nodes are keepers.
func withCluster(t *testing.T, nodes string, test func(cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster{replica{newNetwork(t, 1, 4, strings.Fields(nodes)...), "x"}, t, newHistory(&Table{})}
		defer time.Sleep(time.Minute) // for the calls that are still on their way
		c.lead()
		test(c)
	})
}

func (c cluster) lead() { c.history.lead(c.t.Context(), c.replica, absences{}) }

func (c cluster) table() *Table { return lagging{c.history, 0}.Table() }

// lose has the nodes lose their journals at once, and the leader deal with it.
func (c cluster) lose(nodes ...string) {
	time.Sleep(time.Second)
	for _, name := range nodes {
		c.agents[name].LoseJournal()
	}
	c.lead()
}

func (c cluster) endMatches(node string) {
	for _, s := range c.agents[node].In(v1alpha1.Allocated) {
		c.agents[node].Remove(s.GetSpec().GetName())
	}
}

// refuses reports whether a key waits because of a loss. Any other failure ends the test.
func (c cluster) refuses(key, node string) bool {
	c.t.Helper()
	_, err := c.resolve(c.t.Context(), c.table(), key, node)
	if err != nil && (status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "every record")) {
		c.t.Fatalf("key %s: %v", key, err)
	}
	return err != nil
}

func (c cluster) wantServed(key, node string) {
	c.t.Helper()
	if grant, err := c.resolve(c.t.Context(), c.table(), key, node); grant == nil {
		c.t.Fatalf("key %s got no server: %v", key, err)
	}
}

func (c cluster) wantRefused(key, node string) {
	c.t.Helper()
	if !c.refuses(key, node) {
		c.t.Fatalf("key %s was taken as new", key)
	}
}

func TestKeysThatLostEveryRecordAreNotTakenAsNew(t *testing.T) {
	withCluster(t, "a", func(c cluster) {
		c.wantServed("k", "a")
		c.lose("a")
		c.wantRefused("k", "a")
		c.endMatches("a")
		c.agents["a"].Add(agenttest.Spec("a-new"))
		c.wantServed("new", "a")
	})
}

// This is why the keeper that survives cannot vouch for a key that it does not know.
func TestTheThirdKeeperNeedNotHaveHeardOfAKey(t *testing.T) {
	withCluster(t, "a b c", func(c cluster) {
		c.locked(func() { c.joined["c"] = false })
		c.wantServed("k", "a")
		time.Sleep(time.Second)
		c.locked(func() { c.joined["c"] = true })
		c.lose("a", "b")
		c.wantRefused("k", "c")
	})
}

func TestALossSparesTheKeysOfOtherKeepers(t *testing.T) {
	withCluster(t, "a b c d e f", func(c cluster) {
		c.wantServed("k", "a")
		before := c.table().Keepers
		c.lose("a", "b")
		for i := range 60 {
			key := strconv.Itoa(i)
			c.agents["f"].Add(agenttest.Spec("for-" + key))
			theirs := names(keepersOf(before, key))
			if got := c.refuses(key, "f"); got != (strings.Contains(theirs, "a") && strings.Contains(theirs, "b")) {
				t.Errorf("key %s had the keepers %s, and refused is %t", key, theirs, got)
			}
		}
	})
}

func TestMatchesWhoseClaimsWereCopiedToEveryKeeperHoldUpNoKey(t *testing.T) {
	withCluster(t, "a b c", func(c cluster) {
		c.wantServed("k", "a")
		c.lose("a")
		c.lose("b", "c")
		c.endMatches("b")
		c.endMatches("c")
		c.agents["c"].Add(agenttest.Spec("c-new"))
		c.wantServed("new", "c")
		if _, err := c.resolve(c.t.Context(), c.table(), "k", "c"); status.Code(err) != codes.Unavailable {
			t.Errorf("the key whose match is on a got %v", err)
		}
	})
}

func TestCopiedClaimsAreLostWithTheLastOfTheirKeepers(t *testing.T) {
	now := time.Now()
	keeper := Keeper{"d", now.UnixNano()}
	v := view{"d": {keys: &agentpb.KeyState{Journal: keeper.Journal}, earlierMatches: func() []string { return []string{"games"} }}}
	from := append(keepers("a b c"), keeper)
	loss := lossOf(from, v, now)
	for i := range 40 {
		key := strconv.Itoa(i)
		theirs := names(keepersOf(from, key))
		if got := loss.exposes(key, loss.Nodes[0]); got == strings.Contains(theirs, "d") {
			t.Errorf("key %s had the keepers %s, and exposed is %t", key, theirs, got)
		}
	}
}

func TestALaterLostJournalDoesNotBringALossBack(t *testing.T) {
	withCluster(t, "a b c", func(c cluster) {
		c.wantServed("k", "a")
		c.lose("a", "b")
		c.endMatches("a")
		c.endMatches("b")
		c.lead()
		c.agents["a"].Add(agenttest.Spec("a-new"))
		c.wantServed("second", "a")
		c.lose("a")
		c.wantServed("third", "c")
	})
}

func TestALossEndsAKeysLifeAfterTheJournalBegan(t *testing.T) {
	withCluster(t, "a b c", func(c cluster) {
		c.wantServed("k", "a")
		time.Sleep(time.Second)
		c.agents["a"].LoseJournal()
		c.agents["b"].LoseJournal()
		time.Sleep(agentpb.KeyLife - time.Minute)
		c.lead()
		c.wantRefused("new", "c")
		time.Sleep(time.Minute + time.Second)
		c.wantServed("new", "c")
		if c.lead(); c.table().Losses != nil {
			t.Errorf("the table still has %v", c.table().Losses)
		}
	})
}

// blind is a replica that has started since a node fell silent.
type blind struct{ replica }

func (blind) ServersOn(string) []*agentpb.Server { return nil }

func TestAReplicaThatCannotSeeANodeBelievesTheTable(t *testing.T) {
	withCluster(t, "a b c", func(c cluster) {
		c.wantServed("k", "a")
		c.lose("a", "b")
		c.locked(func() { c.joined["a"] = false })
		r := resolution{Request: Request{Namespace: "default", Key: "new", View: blind{c.replica}}}
		if err := r.mayBeLost(c.table().Losses); status.Code(err) != codes.Unavailable {
			t.Errorf("got %v", err)
		}
		if r.Namespace = "other"; r.mayBeLost(c.table().Losses) != nil {
			t.Error("a namespace with no server on those nodes waits")
		}
	})
}
