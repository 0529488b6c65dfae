package forward

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/overview"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/waiting"
)

// silence stops some agents, and returns once both replicas know.
func (c *cluster) silence(agents ...int) (back func()) {
	await := func(live bool) {
		for _, r := range c.replicas {
			for _, i := range agents {
				agenttest.Eventually(c, "the view has the news", func() bool { n, _ := r.view.Node(c.agents[i].Name); return n.Live == live })
			}
		}
	}
	for _, i := range agents {
		c.agents[i].Stop()
	}
	await(false)
	return func() {
		for _, i := range agents {
			c.agents[i].Listen(c.keys.Agent.AgentServer())
		}
		await(true)
	}
}

// freezeSummary has the cluster repeat what it says now, as if each later summary were still on its way.
func (c *cluster) freezeSummary() {
	summary, err := c.Summarize([]string{arena.Namespace})
	if err != nil {
		c.Fatal(err)
	}
	c.stale.Store(summary)
}

// catchesUp waits for a summary that was made after this call. At most one is on its way, and a stock lasts less than the rest between two.
func (c *cluster) catchesUp(other *cluster) {
	for range 3 {
		var seen []*peerpb.Summary
		for _, r := range c.replicas {
			found, _ := r.cfg.Directory.Find(arena.Namespace, "peer/"+other.name)
			seen = append(seen, found.Heard(time.Now()).Summary)
		}
		c.hears(other, func(h peers.Heard) bool { return h.Answers && h.Summary != seen[0] && h.Summary != seen[1] })
	}
}

func (c *cluster) shows(name string) (p overview.Peer) {
	for _, p = range c.replicas[0].cfg.Directory.Overview() {
		if p.Name == name {
			break
		}
	}
	return p
}

func TestAClusterThatCanRecordNoKeyGetsNoTry(t *testing.T) {
	t.Parallel()
	for words, fault := range map[string]func(*cluster){
		"silent": func(c *cluster) { c.silence(0) },
		"limit":  func(c *cluster) { c.agents[0].UseUpKeys(arena.Namespace) },
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 2)
			eu.impatient()
			eu.join(us)
			eu.start(2)
			us.start(1) // on the node that stays well
			fault(us)
			eu.catchesUp(us)
			for i, key := range []string{"", "k"} {
				eu.gets(0, nearest("us", "eu"), key, fmt.Sprint("eu", i+1))
				got := eu.gets(0, nearest("us"), key+key, "KeysUnavailable")
				if status.Code(got.err) != codes.Unavailable || !strings.Contains(got.err.Error(), words) {
					t.Errorf("got %v", got.err)
				}
			}
			if p := eu.shows("us"); us.tries.Load() != 0 || p.Reason != "KeysUnavailable" || !strings.Contains(p.Message, words) {
				t.Errorf("after %d tries it shows as %+v", us.tries.Load(), p)
			}
			us.gets(0, nearest("us"), "", "us1") // which needs no key in its own cluster
		})
	}
}

func TestATryThatMeetsTheLimitOnKeysIsClosed(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	us.freezeSummary()
	us.agents[0].UseUpKeys(arena.Namespace)
	eu.gets(0, nearest("us", "eu"), "k", "eu1")
	eu.gets(0, nearest("us", "eu"), "", "eu2")
	us.hasAllocated(0)
}

// The node that is packed reaches the limit first, since it records the outcomes too.
func TestOneNodeAtItsLimitOnKeysStopsNoOther(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 3)
	eu.join(us)
	eu.start(1)
	us.agents[0].Add(agenttest.Spec("packed1"), agenttest.Spec("packed2"))
	us.start(1)
	us.agents[0].UseUpKeys(arena.Namespace)
	eu.seesFree(us, 3)
	eu.catchesUp(us)
	eu.gets(0, nearest("us", "eu"), "first", "us1")
	eu.gets(0, nearest("us", "eu"), "second", "eu1")
	if got := us.replicas[0].ask(t.Context(), &allocation.AllocationRequest{}, "third", waiting.Terms{}); !strings.Contains(fmt.Sprint(got.err), "its limit") {
		t.Errorf("got %s (%v)", got, got.err)
	}
}

func TestATryWithoutAKeyNeedsNoKeepersToMoveOn(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	us.freezeSummary()
	us.silence(0)
	eu.gets(0, nearest("us", "eu"), "", "eu1")
	eu.gets(0, nearest("us", "eu"), "k", "OutcomeUnknown") // another request may have sent the same try
}

func TestATryThatReachedAnAgentDoesNotMoveOnUnclosed(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	us.agents[0].SetHook(func(_ context.Context, _ any, do func()) error {
		if do(); len(us.allocated()) > 0 {
			return errLost
		}
		return nil
	})
	eu.gets(0, nearest("us", "eu"), "", "OutcomeUnknown")
	eu.hasAllocated(0)
	us.agents[0].SetHook(nil)
	us.hasAllocated(0)
}

// With two of four keepers silent, half of all keys have no majority.
func TestOnlyTheKeysOfSilentKeepersGoElsewhere(t *testing.T) {
	t.Parallel()
	const callers = 24
	eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 4)
	eu.impatient()
	us.impatient()
	eu.join(us)
	us.join(eu)
	eu.start(2 * callers)
	for i := range 3 * callers {
		us.agents[0].Add(agenttest.Spec(fmt.Sprint("us", i)))
	}
	us.silence(2, 3)
	eu.seesFree(us, 3*callers)
	eu.catchesUp(us)
	us.catchesUp(eu)
	for name, tc := range map[string]struct {
		entry *cluster
		keyed bool
		want  string
	}{
		"without keys": {eu, false, "map[us:true]"},
		"with keys":    {eu, true, "map[eu:true us:true]"},
		"as the entry": {us, true, "map[Unavailable:true eu:true us:true]"}, // which has to record the caller's key itself
	} {
		got := map[string]bool{}
		for i := range callers {
			var key string
			if tc.keyed {
				key = fmt.Sprint(name, i)
			}
			got[strings.TrimRight(tc.entry.replicas[0].ask(t.Context(), nearest("us", "eu"), key, waiting.Terms{}).String(), "0123456789")] = true
		}
		if fmt.Sprint(got) != tc.want {
			t.Errorf("%s: got %v, want %s", name, got, tc.want)
		}
	}
}

func joining(regions ...string) *allocation.AllocationRequest {
	in := nearest(regions...)
	in.GameServerSelectors = []*allocation.GameServerSelector{{GameServerState: allocation.GameServerSelector_ALLOCATED}}
	return in
}

func TestASilentAgentDoesNotMakeItsClusterFull(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 3)
		eu.join(us)
		eu.start(1)
		us.agents[1].Add(agenttest.Spec("us1"), agenttest.Spec("us2"))
		eu.seesFree(us, 2)
		eu.gets(0, nearest("us"), key(), "us1")
		eu.seesFree(us, 1)
		eu.catchesUp(us)

		us.freezeSummary()
		back := us.silence(1)
		eu.gets(0, joining("us", "eu"), key(), "AgentSilent")
		us.stale.Store(nil)
		eu.catchesUp(us)

		asked := us.tries.Load()
		eu.gets(0, nearest("us", "eu"), key(), "eu1")
		if free, known := eu.shows("us").Free[arena.Namespace]; known || us.tries.Load() != asked {
			t.Errorf("us shows %d free servers, and was asked %d times", free, us.tries.Load()-asked)
		}
		for _, entry := range []*cluster{eu, us} {
			for _, in := range []*allocation.AllocationRequest{nearest("us"), joining("us")} {
				if got := entry.gets(0, in, key(), "AgentSilent"); status.Code(got.err) != codes.ResourceExhausted {
					t.Errorf("got %v", got.err)
				}
			}
		}
		fresh, joiner := eu.waits(t.Context(), nearest("us"), key(), nil), eu.waits(t.Context(), joining("us"), key(), nil)
		back()
		if a, b := <-fresh, <-joiner; a.String() != "us2" || b.err != nil {
			t.Errorf("got %s (%v) and %s (%v)", a, a.err, b, b.err)
		}
	})
}

func TestAWaitOutlastsTheRestartOfAPeersOnlyAgent(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := pair(t)
		eu.impatient()
		before := eu.waits(t.Context(), nearest("us"), key(), nil)
		agenttest.Eventually(t, "it waits there", func() bool { return us.demand() == 1 })
		back := us.silence(0)
		eu.catchesUp(us)
		during := eu.waits(t.Context(), nearest("us"), key(), nil)
		back()
		us.start(2)
		if a, b := <-before, <-during; a.err != nil || b.err != nil {
			t.Errorf("got %v and %v", a.err, b.err)
		}
	})
}

func TestAWaitWithoutAKeyLeavesAClusterWhoseKeepersFallSilent(t *testing.T) {
	t.Parallel()
	eu, us := pair(t)
	eu.impatient()
	answer := eu.waits(t.Context(), nearest("us", "eu"), "", nil)
	agenttest.Eventually(t, "it waits there", func() bool { return us.demand() == 1 })
	us.silence(0)
	eu.catchesUp(us)
	eu.start(1)
	if got := <-answer; got.String() != "eu1" {
		t.Errorf("got %s (%v)", got, got.err)
	}
}

// Each attempt there reaches the agent, so only a record can close the try.
func TestAWaitWithoutAKeyLeavesAClusterAtItsLimitOnKeys(t *testing.T) {
	t.Parallel()
	eu, us := pair(t)
	us.freezeSummary()
	answer := eu.waits(t.Context(), nearest("us", "eu"), "", nil)
	agenttest.Eventually(t, "it waits there", func() bool { return us.demand() == 1 })
	var reached atomic.Bool
	us.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		if _, commits := req.(*agentpb.AllocateRequest); commits && !reached.Load() {
			us.agents[0].UseUpKeys(arena.Namespace)
			reached.Store(true)
		}
		do()
		return nil
	})
	us.start(1)
	agenttest.Eventually(t, "an attempt has met the limit", reached.Load)
	us.stale.Store(nil)
	eu.catchesUp(us)
	eu.start(1)
	select {
	case got := <-answer:
		if got.String() != "eu1" {
			t.Errorf("got %s (%v)", got, got.err)
		}
	case <-time.After(15 * time.Second):
		t.Error("the caller stays, though eu has a server")
	}
	us.hasAllocated(0)
}
