package arbiters

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"berth.dev/berth/coordinator/internal/agenttest"
	"berth.dev/berth/coordinator/internal/fleet"
)

func never(string) bool { return false }

// Whoever decides a key, at any time in its life, was in the chain that kept its claim, however the table has grown.
func TestALiveKeysDeciderHasItsClaim(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		now := time.Unix(1e9, 0)
		table := Table{}.revise(never, []string{"first", "second"}, now)
		type claim struct {
			key   string
			at    time.Time
			chain []string
		}
		var claims []claim
		for step := range 100 {
			now = now.Add(time.Duration(r.IntN(60)) * time.Second)
			key := fmt.Sprint(seed, "-", step)
			claims = append(claims, claim{key, now, table.Chain(key, now)})
			if r.IntN(6) == 0 {
				before := table.Chain(key, now)
				table = table.revise(never, []string{"node" + key}, now.Add(-time.Duration(r.IntN(60))*time.Second)) // a leader whose clock is slow
				if after := table.Chain(key, now); before[len(before)-1] != after[len(after)-1] {
					t.Fatalf("seed %d: a new arbiter changed the decider: %v, then %v", seed, before, after)
				}
			}
			for _, c := range claims {
				if chain := table.Chain(c.key, now); now.Sub(c.at) <= KeyLife && !slices.Contains(c.chain, chain[len(chain)-1]) {
					t.Fatalf("seed %d: key %s was kept by %v, and its chain is now %v", seed, c.key, c.chain, chain)
				}
			}
		}
	}
}

func TestAFullMatureTableSharesTheKeys(t *testing.T) {
	var table Table
	now := time.Now()
	for i := range 40 {
		table = table.revise(never, []string{strconv.Itoa(i)}, now)
	}
	shares := map[string]int{}
	for i := range 1600 {
		shares[strings.Join(table.Chain(strconv.Itoa(i), now.Add(time.Hour)), ",")]++
	}
	for chain, n := range shares {
		if len(shares) != maxArbiters || n < 60 || n > 140 {
			t.Fatalf("chain %s has %d of 1600 keys; all: %v", chain, n, shares)
		}
	}
}

// nodes maps each known Node to whether it is live. Those whose names start with "deleted" were seen to go.
type nodes map[string]bool

func (n nodes) Nodes() (all []fleet.Node) {
	for name, live := range n {
		all = append(all, fleet.Node{Name: name, Live: live})
	}
	return all
}

func (n nodes) Deleted(name string) bool { return strings.HasPrefix(name, "deleted") }

func names(t Table) string {
	var all []string
	for _, a := range t {
		all = append(all, a.Node)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// The API server is client-go's fake.
func TestMaintain(t *testing.T) {
	client := fake.NewClientset()
	configMaps := client.CoreV1().ConfigMaps("berth")
	view := nodes{"a": true, "deleted": true, "silent": true, "unknown": true, "agentless": false}
	a := New(client, "berth", view, nil)
	agenttest.Go(t, a.Run)
	agenttest.Eventually(t, "it watches", func() bool {
		return slices.ContainsFunc(client.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() == "watch" })
	})
	start, missing := time.Now(), absences{}
	step := func(after time.Duration, want string) {
		t.Helper()
		if err := a.maintain(t.Context(), missing, start.Add(after)); err != nil {
			t.Fatal(err)
		}
		cm, err := configMaps.Get(t.Context(), ConfigMapName, metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		agenttest.Eventually(t, "the table is read back", func() bool { return *a.stored.Load() == cm.Data[dataKey] })
		if got := names(a.Table()); got != want {
			t.Fatalf("after %s: got %q, want %q", after, got, want)
		}
	}
	step(0, "a deleted silent unknown")
	delete(view, "deleted")
	delete(view, "unknown")
	view["silent"] = false
	step(time.Second, "a silent unknown")
	step(time.Minute, "a silent")
	step(10*time.Minute, "a silent")
	step(11*time.Minute, "a")
	view["a"] = false
	step(time.Hour, "a")
	step(2*time.Hour, "a")
	view["a"] = true

	client.ClearActions()
	if err := a.maintain(t.Context(), missing, start); err != nil || len(client.Actions()) > 0 {
		t.Fatalf("with nothing to change: %v, %v", err, client.Actions())
	}

	good := *a.stored.Load()
	overwrite := func(text string) {
		cm, _ := configMaps.Get(t.Context(), ConfigMapName, metav1.GetOptions{})
		cm.Data[dataKey] = text
		if _, err := configMaps.Update(t.Context(), cm, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		agenttest.Eventually(t, "the edit is seen", func() bool { return *a.stored.Load() == text })
	}
	for _, damage := range []string{"{", "null", `{"version":1,"arbiters":[{"node":"x"}]}`} {
		overwrite(damage)
		if step(3*time.Hour, "a"); *a.stored.Load() != good {
			t.Fatalf("%s was repaired as %s, want %s", damage, *a.stored.Load(), good)
		}
	}
	overwrite(`{"version":2,"arbiters":{}}`)
	if err := a.maintain(t.Context(), missing, start); err == nil || names(a.Table()) != "a" {
		t.Fatalf("a later format should be left alone, and the last table kept: %v, %v", err, a.Table())
	}

	if err := configMaps.Delete(t.Context(), ConfigMapName, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	agenttest.Go(t, a.Maintain)
	agenttest.Eventually(t, "a deleted table comes back as it was", func() bool { return *a.stored.Load() == good })
}
