package fleet

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/identity"
	"berth.dev/berth/api/mesh"
	"berth.dev/berth/coordinator/internal/agenttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func at(run, state string, version uint64) *agentpb.Server {
	s := agenttest.Ready(run)
	s.State, s.Version = state, version
	return s
}

// resync and report do what a link does, without a connection.
func resync(f *Fleet, name string, opened time.Time, r *agentpb.Report) {
	f.SetNode(name, true)
	whole := &snapshot{opened: opened}
	whole.add(r)
	f.mu.Lock()
	n := f.nodes[name]
	f.replace(n, whole)
	n.alive, n.synced, n.Heard = true, true, time.Now()
	f.unlock(n)
}

func report(f *Fleet, name string, r *agentpb.Report) {
	f.mu.Lock()
	f.update(f.nodes[name], r)
	f.unlock(f.nodes[name])
}

func states(f *Fleet, node string) string {
	var all []string
	for _, s := range f.ServersOn(node) {
		all = append(all, s.GetSpec().GetRun()+"="+s.GetState())
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestRepliesAndReportsInAnyOrder(t *testing.T) {
	f := New(Config{})
	want := func(step, want string) {
		t.Helper()
		if got := states(f, "n"); got != want {
			t.Fatalf("%s: got %q, want %q", step, got, want)
		}
	}
	servers := func(s ...*agentpb.Server) []*agentpb.Server { return s }
	resync(f, "n", time.Now(), &agentpb.Report{Version: 1, Servers: servers(at("a", "Starting", 1))})
	f.Observe("n", nil)
	f.Observe("unknown", at("x", "Ready", 9))
	f.Observe("n", at("a", "Allocated", 3))
	report(f, "n", &agentpb.Report{Version: 2, Servers: servers(at("a", "Ready", 2))})
	want("an older report after a reply", "a=Allocated")

	report(f, "n", &agentpb.Report{Version: 3, Removed: []string{"a"}})
	f.Observe("n", at("a", "Allocated", 3))
	want("a late reply after a removal", "")

	f.Observe("n", at("b", "Starting", 5))
	report(f, "n", &agentpb.Report{Version: 4, Removed: []string{"b"}})
	want("a removal that is older than a reply", "b=Starting")

	opened := time.Now()
	f.Observe("n", at("c", "Starting", 8))
	f.Observe("n", at("d", "Allocated", 9))
	resync(f, "n", opened, &agentpb.Report{Version: 7, Servers: servers(at("d", "Ready", 7))})
	want("replies during a resync", "c=Starting d=Allocated")

	resync(f, "n", time.Now(), &agentpb.Report{Version: 1, Servers: servers(at("d", "Reserved", 1))})
	want("an agent whose versions start again", "d=Reserved")
}

func TestNewestCountsAndStateWin(t *testing.T) {
	f := New(Config{})
	state := func(address string) *agentpb.NodeState { return &agentpb.NodeState{Address: address} }
	want := func(seq uint64, address string) {
		t.Helper()
		if n, _ := f.Node("n"); n.Counts.GetSeq() != seq || n.State.GetAddress() != address {
			t.Fatalf("got %+v, want seq %d and address %q", n, seq, address)
		}
	}
	m := mesh.Member{Name: "n", Role: mesh.RoleAgent, Alive: true, Counts: mesh.Counts{Seq: 4}}
	f.SetMember(m)
	if len(f.Nodes()) != 0 {
		t.Fatal("a member without a Node was admitted")
	}
	f.SetNode("n", true)
	want(4, "")
	resync(f, "n", time.Now(), &agentpb.Report{Node: state("a"), Counts: &agentpb.Counts{Seq: 5}})
	f.ObserveNode("n", state("stale"), &agentpb.Counts{Seq: 5})
	f.ObserveNode("n", nil, nil)
	want(5, "a")
	f.ObserveNode("n", state("c"), &agentpb.Counts{Seq: 7})
	report(f, "n", &agentpb.Report{Node: state("b"), Counts: &agentpb.Counts{Seq: 6}})
	want(7, "c")
	report(f, "n", &agentpb.Report{Node: state("d"), Counts: &agentpb.Counts{Seq: 7}})
	want(7, "d")
	m.Counts.Seq = 9
	f.SetMember(m)
	want(9, "d")

	f.nodes["n"].synced = false
	m.Started, m.Counts.Seq = time.Now(), 1
	f.SetMember(m)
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
	f := New(Config{TLS: keys.Coordinator.AgentClient(), Registerer: registry})
	f.silence = 500 * time.Millisecond
	var mu sync.Mutex
	mirror, heardLive := map[string]*agentpb.Server{}, false
	f.OnServer(func(node string, old, cur *agentpb.Server) {
		f.ObserveNode(node, nil, nil) // a callback may call back in
		mu.Lock()
		defer mu.Unlock()
		run := old.GetSpec().GetRun()
		if mirror[run] != old {
			t.Errorf("an event is out of order: its old server is %v, and the last was %v", old, mirror[run])
		}
		if delete(mirror, run); cur != nil {
			mirror[cur.GetSpec().GetRun()] = cur
		}
	})
	f.OnNode(func(_, cur Node) {
		mu.Lock()
		defer mu.Unlock()
		heardLive = cur.Live
	})
	wait := func(what string, live bool, runs ...string) {
		t.Helper()
		agenttest.Eventually(t, what, func() bool {
			n, _ := f.Node("n")
			mu.Lock()
			defer mu.Unlock()
			return n.Live == live && heardLive == live && f.Has(Query{Namespace: "default"}) == live &&
				len(f.ServersOn("n")) == len(runs) && slices.Equal(slices.Sorted(maps.Keys(mirror)), runs)
		})
	}
	agenttest.Go(t, f.Run)
	a := agenttest.Start(t, keys.Agent.AgentServer(), "n", 2)
	f.SetMember(a.Member())
	f.SetNode("n", true)
	wait("it is synced", true, "n-0", "n-1")
	if g := gauges(t, registry); g["berth_gameservers"] != 2 {
		t.Errorf("metrics: %v", g)
	}

	a.Mute.Store(true)
	wait("silence ends liveness and keeps the servers", false, "n-0", "n-1")
	a.Mute.Store(false)
	wait("it is heard again", true, "n-0", "n-1")

	lost := a.Member()
	lost.Alive = false
	f.SetMember(lost)
	wait("gossip ends liveness", false, "n-0", "n-1")
	f.SetMember(a.Member())

	a.Stop()
	wait("the stream ends", false, "n-0", "n-1")
	a.Remove("n-0")
	a.Put(agenttest.Ready("n-2"))
	a.Listen(t)
	wait("a new stream replaces the servers", true, "n-1", "n-2")

	f.Observe("n", at("ghost", "Ready", 1000))
	wait("a reply that the stream never confirms is dropped", true, "n-1", "n-2")

	moved := agenttest.Start(t, keys.Agent.AgentServer(), "n", 1)
	f.SetMember(moved.Member())
	wait("it is followed to a new address", true, "n-0")

	f.SetNode("n", false)
	wait("a deleted node's servers go", false)
	if _, err := f.Client("n"); err == nil || !f.Deleted("n") || f.Deleted("new") {
		t.Error("only the deleted node should be deleted, and it should have no client")
	}
	if g := gauges(t, registry); !maps.Equal(g, map[string]float64{"berth_live_nodes": 0}) {
		t.Errorf("series outlived their node: %v", g)
	}
	f.SetNode("n", true)
	wait("a Node that is made again is followed", true, "n-0")
}

func TestACopyOfARunOnAnotherNodeDoesNotHideIt(t *testing.T) {
	f := New(Config{})
	resync(f, "home", time.Now(), &agentpb.Report{Version: 1, Servers: []*agentpb.Server{at("a", "Allocated", 1)}})
	resync(f, "other", time.Now(), &agentpb.Report{Version: 1, Servers: []*agentpb.Server{at("a", "Starting", 1)}})
	for _, step := range []string{"while the copy is there", "after it has gone"} {
		if s, node, _ := f.Server("home", "a"); s.GetState() != "Allocated" || node.Name != "home" {
			t.Errorf("%s: got %q on %q", step, s.GetState(), node.Name)
		}
		report(f, "other", &agentpb.Report{Version: 2, Removed: []string{"a"}})
	}
	if s, node, ok := f.Server("other", "a"); ok || s != nil || !node.Live {
		t.Errorf("a live node without the run: got %v on %+v", s, node)
	}
}
