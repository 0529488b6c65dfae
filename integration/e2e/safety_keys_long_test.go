//go:build e2e && long

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/integration/internal/rig"
)

// The chart's memory limit and probes apply. The keys are put straight on the keeper, and expire together.
func TestSafetyAnAgentFullOfKeysRestarts(t *testing.T) {
	const life, most = time.Minute, 300_000
	e := rig.Exclusive(t)
	node := e.Cluster.Nodes()[1]
	e.CreateSet("arena", 1, rig.OnNode(node.Name))
	e.WaitReady("arena", 1)
	agent := leaderClient(e, node.Name)
	seen, err := agent.Inspect(e.Ctx, &agentpb.InspectRequest{})
	e.Must(err)
	journal, expires := seen.GetNode().GetKeys().GetJournal(), time.Now().Add(life)
	for batch := range most / 500 {
		claims := &agentpb.KeptClaims{Now: time.Now().UnixNano()}
		for range 500 {
			claims.Kept = append(claims.Kept, &agentpb.KeptClaim{Expires: expires.UnixNano(), Claim: &agentpb.Claim{
				Key: rand.Text() + "000000", Fingerprint: rand.Text() + "000000", Attempt: rand.Text(), Node: node.Name, Run: rand.Text(),
				Namespace: fmt.Sprint("team-", batch/6), Journal: journal, At: claims.GetNow(),
			}})
		}
		_, err := agent.CatchUp(e.Ctx, &agentpb.TakeOverRequest{Journal: journal, Claims: claims})
		e.Must(err)
	}
	holds := func(ctx context.Context) (records, started float64, _ error) {
		metrics, err := e.AgentMetrics(ctx, node.Name)
		return metrics.Sum("berth_agent_key_records"), metrics.Sum("process_start_time_seconds"), err
	}
	before, _, err := holds(e.Ctx)
	if e.Must(err); before < 0.9*most {
		t.Fatalf("the agent took only %v records", before)
	}

	relKillAgent(e, node.Name)
	after, started, err := holds(e.Ctx)
	if e.Must(err); after < 0.9*most {
		t.Fatalf("of %v records, the agent came back with %v", before, after)
	}
	e.Must(os.Remove(node.Dir() + "/run/berth/journal.db")) // which it writes again from its memory
	e.Eventually("the journal to return", func(context.Context) error { _, err := os.Stat(node.Dir() + "/run/berth/journal.db"); return err })
	e.Allocate("arena")

	time.Sleep(time.Until(expires))
	e.Eventually("the keys to expire", func(ctx context.Context) error {
		left, again, err := holds(ctx)
		if err == nil && again != started {
			t.Fatal("the agent was killed")
		}
		if err == nil && left > most/10 {
			err = fmt.Errorf("%v are left", left)
		}
		return err
	})
}
