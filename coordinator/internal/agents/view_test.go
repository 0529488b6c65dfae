package agents

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/mesh"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func at(run, state string, version uint64) *agentpb.Server {
	spec := agenttest.Spec(run)
	spec.Run = run
	return &agentpb.Server{Spec: spec, State: state, Version: version, Counters: map[string]*agentpb.Counter{"rooms": {Capacity: 4}}}
}

// resync and report do what a link does, without a connection.
func resync(v *View, name string, opened time.Time, r *agentpb.Report) {
	v.SetNode(name, true)
	whole := &snapshot{opened: opened}
	whole.add(r)
	v.mu.Lock()
	n := v.nodes[name]
	v.replace(n, whole)
	n.alive, n.synced, n.Heard = true, true, time.Now()
	v.unlock(n)
}

func report(v *View, name string, r *agentpb.Report) {
	v.mu.Lock()
	v.update(v.nodes[name], r)
	v.unlock(v.nodes[name])
}

func states(v *View, node string) string {
	var all []string
	for _, s := range v.ServersOn(node) {
		all = append(all, s.GetSpec().GetRun()+"="+s.GetState())
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestRepliesAndReportsInAnyOrder(t *testing.T) {
	v := New(Config{})
	want := func(step, want string) {
		t.Helper()
		if got := states(v, "n"); got != want {
			t.Fatalf("%s: got %q, want %q", step, got, want)
		}
	}
	servers := func(s ...*agentpb.Server) []*agentpb.Server { return s }
	resync(v, "n", time.Now(), &agentpb.Report{Version: 1, Servers: servers(at("a", "Starting", 1))})
	v.Observe("n", nil)
	v.Observe("unknown", at("x", "Ready", 9))
	v.Observe("n", at("a", "Allocated", 3))
	report(v, "n", &agentpb.Report{Version: 2, Servers: servers(at("a", "Ready", 2))})
	want("an older report after a reply", "a=Allocated")

	report(v, "n", &agentpb.Report{Version: 3, Removed: []string{"a"}})
	v.Observe("n", at("a", "Allocated", 3))
	want("a late reply after a removal", "")

	v.Observe("n", at("b", "Starting", 5))
	report(v, "n", &agentpb.Report{Version: 4, Removed: []string{"b"}})
	want("a removal that is older than a reply", "b=Starting")

	opened := time.Now()
	v.Observe("n", at("c", "Starting", 8))
	v.Observe("n", at("d", "Allocated", 9))
	resync(v, "n", opened, &agentpb.Report{Version: 7, Servers: servers(at("d", "Ready", 7))})
	want("replies during a resync", "c=Starting d=Allocated")

	resync(v, "n", time.Now(), &agentpb.Report{Version: 1, Servers: servers(at("d", "Reserved", 1))})
	want("an agent whose versions start again", "d=Reserved")
}

func TestNewestCountsAndStateWin(t *testing.T) {
	v := New(Config{})
	state := func(address string) *agentpb.NodeState { return &agentpb.NodeState{Address: address} }
	want := func(seq uint64, address string) {
		t.Helper()
		if n, _ := v.Node("n"); n.Counts.GetSeq() != seq || n.State.GetAddress() != address {
			t.Fatalf("got %+v, want seq %d and address %q", n, seq, address)
		}
	}
	m := mesh.Member{Name: "n", Role: mesh.RoleAgent, Alive: true, Counts: mesh.Counts{Seq: 4}}
	v.SetMember(m)
	if len(v.Nodes()) != 0 {
		t.Fatal("a member without a Node was admitted")
	}
	v.SetNode("n", true)
	want(4, "")
	resync(v, "n", time.Now(), &agentpb.Report{Node: state("a"), Counts: &agentpb.Counts{Seq: 5}})
	v.ObserveNode("n", state("stale"), &agentpb.Counts{Seq: 5})
	v.ObserveNode("n", nil, nil)
	want(5, "a")
	v.ObserveNode("n", state("c"), &agentpb.Counts{Seq: 7})
	report(v, "n", &agentpb.Report{Node: state("b"), Counts: &agentpb.Counts{Seq: 6}})
	want(7, "c")
	report(v, "n", &agentpb.Report{Node: state("d"), Counts: &agentpb.Counts{Seq: 7}})
	want(7, "d")
	m.Counts.Seq = 9
	v.SetMember(m)
	want(9, "d")

	v.nodes["n"].synced = false
	m.Started, m.Counts.Seq = time.Now(), 1
	v.SetMember(m)
	want(1, "d")
}

func gauges(t *testing.T, r *prometheus.Registry) map[string]float64 {
	families, err := r.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			all[family.GetName()] += m.GetGauge().GetValue()
		}
	}
	return all
}

func TestFollowsAnAgent(t *testing.T) {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewPedanticRegistry()
	v := New(Config{TLS: keys.Coordinator.AgentClient(), Registerer: registry})
	v.silence = 500 * time.Millisecond
	var mu sync.Mutex
	mirror, heardLive := map[string]*agentpb.Server{}, false
	v.OnServer(func(node string, old, cur *agentpb.Server) {
		v.ObserveNode(node, nil, nil) // a callback may call back in
		mu.Lock()
		defer mu.Unlock()
		name := old.GetSpec().GetName()
		if mirror[name] != old {
			t.Errorf("an event is out of order: its old server is %v, and the last was %v", old, mirror[name])
		}
		if delete(mirror, name); cur != nil {
			mirror[cur.GetSpec().GetName()] = cur
		}
	})
	v.OnNode(func(_, cur Node) {
		mu.Lock()
		defer mu.Unlock()
		heardLive = cur.Live
	})
	wait := func(what string, live bool, names ...string) {
		t.Helper()
		agenttest.Eventually(t, what, func() bool {
			n, _ := v.Node("n")
			mu.Lock()
			defer mu.Unlock()
			return n.Live == live && heardLive == live && v.Has(Query{Namespace: "default"}) == live &&
				len(v.ServersOn("n")) == len(names) && slices.Equal(slices.Sorted(maps.Keys(mirror)), names)
		})
	}
	// The agents report more often than their heartbeat, to suit the short silence.
	start := func(ready int) *agenttest.Agent {
		a := agenttest.Start(t, keys.Agent.AgentServer(), "n", ready)
		agenttest.Go(t, func(ctx context.Context) error {
			for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
				a.Nudge()
			}
			return nil
		})
		return a
	}
	agenttest.Go(t, v.Run)
	a := start(2)
	v.SetMember(a.Member())
	v.SetNode("n", true)
	wait("it is synced", true, "n-0", "n-1")
	if g := gauges(t, registry); g["berth_gameservers"] != 2 {
		t.Errorf("metrics: %v", g)
	}

	a.Mute(true)
	wait("silence ends liveness and keeps the servers", false, "n-0", "n-1")
	a.Mute(false)
	wait("it is heard again", true, "n-0", "n-1")

	lost := a.Member()
	lost.Alive = false
	v.SetMember(lost)
	wait("gossip ends liveness", false, "n-0", "n-1")
	v.SetMember(a.Member())

	a.Stop()
	wait("the stream ends", false, "n-0", "n-1")
	a.Remove("n-0")
	a.Add(agenttest.Spec("n-2"))
	a.Restart()
	a.Listen(keys.Agent.AgentServer())
	wait("a new stream replaces the servers", true, "n-1", "n-2")

	v.Observe("n", at("ghost", "Ready", math.MaxUint64))
	wait("a reply that the stream never confirms is dropped", true, "n-1", "n-2")

	moved := start(1)
	v.SetMember(moved.Member())
	wait("it is followed to a new address", true, "n-0")

	v.SetNode("n", false)
	wait("a deleted node's servers go", false)
	if _, err := v.Client("n"); err == nil || v.Gone("n") || !v.Gossips("n") {
		t.Error("a node that was just deleted should have no client, and may yet return")
	}
	v.mu.Lock()
	v.deleted["n"] = time.Now().Add(-GoneAfter - time.Second)
	v.mu.Unlock()
	if !v.Gone("n") || v.Gone("new") || v.Gossips("new") {
		t.Error("only the deleted node should be gone")
	}
	if g := gauges(t, registry); !maps.Equal(g, map[string]float64{"berth_live_nodes": 0}) {
		t.Errorf("series outlived their node: %v", g)
	}
	v.SetNode("n", true)
	wait("a Node that is made again is followed", true, "n-0")
}

func TestANodeThatWentBeforeTheReplicaStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, claimed := New(Config{}), time.Now().Add(-time.Second)
		v.SetNode("silent", true)
		v.SetNode("just-deleted", true)
		v.SetMember(mesh.Member{Name: "new", Role: mesh.RoleAgent, Alive: true})
		time.Sleep(GoneAfter)
		if v.GoneUnseen("earlier", claimed) {
			t.Error("it is gone while its matches may outlive it")
		}
		time.Sleep(time.Second)
		v.SetNode("just-deleted", false)
		for name, want := range map[string]bool{"earlier": true, "silent": false, "just-deleted": false, "new": false} {
			if got := v.GoneUnseen(name, claimed); got != want {
				t.Errorf("%s: got %t, want %t", name, got, want)
			}
		}
	})
}

func TestANodeIsNotGoneBeforeTheReplicaCouldHaveKnownIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, claimed := New(Config{}), time.Now()
		time.Sleep(2 * GoneAfter) // the API server is away
		v.SetNode("other", true)
		if v.GoneUnseen("just-deleted", claimed) {
			t.Error("its matches are over, though its Node may have gone a moment before the first list")
		}
		time.Sleep(2 * GoneAfter)
		if !v.GoneUnseen("just-deleted", claimed) {
			t.Error("it is never gone")
		}
		if v.GoneUnseen("new", time.Now()) {
			t.Error("a node is gone that another replica has just used, and that a stalled watch has not shown")
		}
	})
}

func TestACopyOfARunOnAnotherNodeDoesNotHideIt(t *testing.T) {
	v := New(Config{})
	resync(v, "home", time.Now(), &agentpb.Report{Version: 1, Servers: []*agentpb.Server{at("a", "Allocated", 1)}})
	resync(v, "other", time.Now(), &agentpb.Report{Version: 1, Servers: []*agentpb.Server{at("a", "Starting", 1)}})
	for _, step := range []string{"while the copy is there", "after it has gone"} {
		if s, node, _ := v.Server("home", "a"); s.GetState() != "Allocated" || node.Name != "home" {
			t.Errorf("%s: got %q on %q", step, s.GetState(), node.Name)
		}
		report(v, "other", &agentpb.Report{Version: 2, Removed: []string{"a"}})
	}
	if s, node, ok := v.Server("other", "a"); ok || s != nil || !node.Live {
		t.Errorf("a live node without the run: got %v on %+v", s, node)
	}
}

func TestAServerWithoutASetIsPickedAndCounted(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	v := New(Config{Registerer: registry})
	alone := at("alone", "Ready", 1)
	alone.Spec.Set = ""
	resync(v, "n", time.Now(), &agentpb.Report{Version: 1, Servers: []*agentpb.Server{alone}})
	for selector, want := range map[*agentpb.Selector]bool{
		{}: true,
		{Labels: map[string]string{"agones.dev/fleet": ""}}:                                                          false,
		{Labels: map[string]string{"agones.dev/fleet": "arena"}}:                                                     false,
		{Expressions: []*agentpb.Expression{{Key: "agones.dev/fleet", Operator: agentpb.Expression_DOES_NOT_EXIST}}}: true,
	} {
		if got := v.Has(Query{Namespace: "default", Selector: selector}); got != want {
			t.Errorf("selector %v: got %t", selector, got)
		}
	}
	if g := gauges(t, registry); g["berth_gameservers"] != 1 {
		t.Errorf("metrics: %v", g)
	}
}

func TestANodeThatStaysSilentStopsExplainingRefusals(t *testing.T) {
	v := New(Config{})
	resync(v, "n", time.Now(), &agentpb.Report{Version: 1, Servers: []*agentpb.Server{at("a", "Ready", 1)}})
	for silence, want := range map[time.Duration]bool{10 * time.Second: true, time.Hour: false} {
		v.mu.Lock()
		n := v.nodes["n"]
		n.synced, n.Heard = false, time.Now().Add(-silence)
		v.unlock(n)
		if has, pools := v.SilentHas("default", []*agentpb.Selector{{}}), v.Pools("default", 10); has != want || len(pools.Silent) > 0 != want {
			t.Errorf("after %s: got %t and %d pools, want %t", silence, has, len(pools.Silent), want)
		}
	}
}
