package idempotency

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"berth.dev/berth/api/impl/agentpb"
)

// withKeepers runs a test on its own clock, with the keepers a, b and c, and the further nodes d and e.
func withKeepers(t *testing.T, test func(*testing.T, replica, *Table)) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, 1, 3, "a", "b", "c", "d", "e")
		defer time.Sleep(time.Minute) // for the calls that are still on their way
		table := &Table{Epoch: 1}
		for _, node := range []string{"a", "b", "c"} {
			table.Keepers = append(table.Keepers, Keeper{node, n.agents[node].Keys().GetJournal()})
		}
		test(t, replica{n, "x"}, table)
	})
}

func (r replica) want(t *testing.T, table *Table, node string, code codes.Code) {
	t.Helper()
	if grant, err := r.resolve(t.Context(), table, "k", node); status.Code(err) != code || grant == nil && err == nil {
		t.Fatalf("got %v, %v; want %s", grant, err, code)
	}
	time.Sleep(time.Second) // the slowest keeper gets its copy
}

func TestAKeyDoesNotEndWhileItsMatchMayOutliveItsNode(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, table *Table) {
		r.want(t, table, "d", codes.OK)
		r.deleteNode("d")
		r.want(t, table, "e", codes.Unavailable)
		time.Sleep(40 * time.Second)
		r.want(t, table, "e", codes.Unavailable)
		time.Sleep(5 * time.Second)
		r.want(t, table, "e", codes.FailedPrecondition)
	})
}

func TestAKeyEndsThoughTheReplicaDidNotSeeItsNodeGo(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, table *Table) {
		r.want(t, table, "d", codes.OK)
		r.locked(func() { r.joined["d"], r.unseen, r.listed = false, "d", time.Now() })
		r.want(t, table, "e", codes.FailedPrecondition)
	})
}

func TestAKeyDoesNotEndOnANodeThatMayBeNew(t *testing.T) {
	for name, at := range map[string]func() int64{
		"a claim made after the list": func() int64 { return time.Now().UnixNano() },
		"a claim with no time":        func() int64 { return 0 },
	} {
		t.Run(name, func(t *testing.T) {
			withKeepers(t, func(t *testing.T, r replica, table *Table) {
				r.locked(func() { r.joined["d"], r.unseen, r.listed = false, "d", time.Now() })
				time.Sleep(time.Minute)
				claim := &agentpb.Claim{Key: "k", Fingerprint: "same", Attempt: "first", Node: "d", At: at()}
				for _, k := range table.Keepers {
					if _, err := r.agents[k.Node].Service().Keep(t.Context(), &agentpb.KeepRequest{Key: "k", Claim: claim, Epoch: 1, Journal: k.Journal}); err != nil {
						t.Fatal(err)
					}
				}
				r.want(t, table, "e", codes.Unavailable)
			})
		})
	}
}

func TestAStrayClaimDoesNotEndAKeyWhoseNodeIsSilent(t *testing.T) {
	for name, age := range map[string]time.Duration{"the real claim is spared": 0, "both claims are old": time.Minute} {
		t.Run(name, func(t *testing.T) {
			withKeepers(t, func(t *testing.T, r replica, table *Table) {
				r.locked(func() { r.joined["c"] = false })
				r.want(t, table, "d", codes.OK)
				stray := &agentpb.Claim{Key: "k", Fingerprint: "same", Attempt: "stray", Node: "e"}
				if _, err := r.agents["c"].Service().Keep(t.Context(), &agentpb.KeepRequest{Key: "k", Claim: stray, Epoch: 1, Journal: table.Keepers[2].Journal}); err != nil {
					t.Fatal(err)
				}
				time.Sleep(age)
				r.locked(func() {
					r.joined["a"], r.joined["c"], r.joined["d"], r.joined["e"] = false, true, false, false
					r.deleted["e"] = time.Now().Add(-time.Minute)
				})
				r.want(t, table, "b", codes.Unavailable)
				r.locked(func() { r.joined["d"] = true })
				r.want(t, table, "b", codes.OK)
			})
		})
	}
}

func TestHowLongARebuildWaits(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(replica, *Table)
		wait  time.Duration
	}{
		"two keepers are deleted":               {func(r replica, _ *Table) { r.deleteNode("b"); r.deleteNode("c") }, 45 * time.Second},
		"they were before this replica started": {func(r replica, _ *Table) { r.joined["b"], r.joined["c"] = false, false }, 45 * time.Second},
		"another node is deleted":               {func(r replica, t *Table) { t.Epoch = 0; r.deleteNode("e") }, 45 * time.Second},
		"another node's disk is full":           {func(r replica, t *Table) { t.Epoch, r.full["e"] = 0, true }, agentpb.KeyLife},
		"a disk is full in a new install":       {func(r replica, t *Table) { *t, r.full["e"] = Table{}, true }, 0},
		"an earlier agent still commits keys":   {func(r replica, t *Table) { t.Epoch, r.old["e"] = 0, true }, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withKeepers(t, func(t *testing.T, r replica, table *Table) {
				c.fault(r, table)
				start, missing := time.Now(), absences{}
				for time.Since(start) < time.Hour && plan(table, missing.look(r, table, time.Now()), time.Now()) == nil {
					time.Sleep(time.Second)
				}
				if got := time.Since(start); got < c.wait || got > c.wait+time.Second {
					t.Errorf("it waited %s, want %s", got, c.wait)
				}
			})
		})
	}
}

// The API server is client-go's fake.
func TestGoneArbitersAreDroppedWhileAnUpgradeLasts(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, _ *Table) {
		r.old["c"], r.joined["d"], r.joined["e"] = true, false, false
		client := fake.NewClientset(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "berth", Name: ConfigMapName},
			Data:       map[string]string{arbitersKey: `{"version":1,"arbiters":[{"node":"a","since":"1999-01-02T15:04:05Z"},{"node":"b","since":"1999-01-02T15:04:05Z"}]}`},
		})
		s, missing := NewStore(client, "berth", r, nil), absences{}
		after := func(seconds int, want string) {
			t.Helper()
			for range seconds {
				cm, err := client.CoreV1().ConfigMaps("berth").Get(t.Context(), ConfigMapName, metav1.GetOptions{})
				if err == nil {
					s.load(cm)
					err = s.maintain(t.Context(), missing)
				}
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(time.Second)
			}
			got := ""
			for _, a := range s.Table().Arbiters {
				got += a.Node
			}
			if got != want {
				t.Fatalf("the arbiters are %q, want %q", got, want)
			}
		}
		r.deleteNode("b")
		after(40, "ab")
		after(10, "a")
		r.locked(func() { r.cut[[2]string{"x", "a"}] = time.Now() })
		after(590, "a")
		after(20, "c")
		r.want(t, s.Table(), "c", codes.OK)
	})
}

func TestAKeeperThatVotesAsItCommitsCannotBeSkipped(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, table *Table) {
		r.locked(func() { r.joined["c"] = false })
		r.want(t, table, "d", codes.OK)
		// Only c answers before the commit, and it knows nothing of the key.
		r.locked(func() { r.joined["c"], r.cut[[2]string{r.name, "b"}] = true, time.Now() })
		r.want(t, table, "a", codes.OK)
		if got := r.committed["k"]; len(got) != 1 {
			t.Errorf("the key has the servers %v", got)
		}
	})
}

func TestAVoteThatCameWithItsCommitIsKept(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, table *Table) {
		r.locked(func() { r.cut[[2]string{r.name, "c"}] = time.Now() })
		r.want(t, table, "a", codes.OK)
		if r.keeps["a"] != 0 {
			t.Errorf("the node of the server was asked for its vote %d times", r.keeps["a"])
		}
		r.locked(func() { clear(r.cut); r.joined["b"] = false })
		r.want(t, table, "d", codes.OK)
		if got := r.committed["k"]; len(got) != 1 {
			t.Errorf("the key has the servers %v", got)
		}
	})
}

// Keeper c has missed the key, so it votes for the repeat's own proposal, whose node has just died.
func TestARepeatOutlivesTheKeeperThatWasToVoteLast(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, table *Table) {
		for i := range 8 { // b and c answer in either order
			key := strconv.Itoa(i)
			r.locked(func() { clear(r.cut); r.joined["c"] = false })
			if grant, err := r.resolve(t.Context(), table, key, []string{"b", "d", "e"}[i%3]); grant == nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			r.locked(func() { r.joined["c"], r.cut[[2]string{r.name, "a"}] = true, time.Now() })
			if grant, err := r.resolve(t.Context(), table, key, "a"); grant == nil || !grant.Repeat {
				t.Errorf("key %s got %v, %v", key, grant, err)
			}
		}
	})
}

func TestRivalsGetOneServerFromAnyNumberOfKeepers(t *testing.T) {
	for _, size := range []int{1, 2, 3, maxKeepers} {
		synctest.Test(t, func(t *testing.T) {
			const keys = 20
			var nodes []string
			for i := range size {
				nodes = append(nodes, string(rune('a'+i)))
			}
			n := newNetwork(t, 1, keys, nodes...)
			defer time.Sleep(time.Minute) // for the calls that are still on their way
			table := &Table{Epoch: 1}
			for _, node := range nodes {
				table.Keepers = append(table.Keepers, Keeper{node, n.agents[node].Keys().GetJournal()})
			}
			for i := range keys {
				key := strconv.Itoa(i)
				var rivals sync.WaitGroup
				for _, k := range slices.Repeat(keepersOf(table.Keepers, key), 2) {
					rivals.Go(func() {
						if grant, err := (replica{n, "x"}).resolve(t.Context(), table, key, k.Node); grant == nil {
							t.Errorf("%d keepers: key %s: %v", size, key, err)
						}
					})
				}
				if rivals.Wait(); len(n.serversOf(key)) != 1 {
					t.Errorf("%d keepers: key %s has the servers %v", size, key, n.serversOf(key))
				}
			}
		})
	}
}

func TestAHandOverHasEveryVoteThatCameWithItsCommit(t *testing.T) {
	withKeepers(t, func(t *testing.T, r replica, table *Table) {
		table.Keepers = table.Keepers[:1]
		r.want(t, table, "a", codes.OK)
		handed := &batches{}
		if err := r.agents["a"].Service().HandOver(&agentpb.HandOverRequest{Epoch: 2, Journal: table.Keepers[0].Journal}, sender{batches: handed}); err != nil {
			t.Fatal(err)
		}
		if len(handed.left) != 1 || handed.left[0].GetKept()[0].GetClaim().GetKey() != "k" {
			t.Errorf("the keeper handed over %v", handed.left)
		}
		if grant, err := r.resolve(t.Context(), table, "late", "a"); status.Code(err) != codes.Unavailable {
			t.Errorf("under the earlier table, a new key got %v, %v", grant, err)
		}
	})
}
