package core

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestAPodThatOutlivesItsMachine(t *testing.T) {
	for name, test := range map[string]struct {
		was     agentpb.Machine
		boot    string
		state   v1alpha1.State
		message string
	}{
		"a reboot":                  {agentpb.Machine{Node: "node", BootID: "first", WasReady: true}, "second", v1alpha1.Unhealthy, "from first to second"},
		"a reboot before Ready":     {agentpb.Machine{Node: "node", BootID: "first"}, "second", v1alpha1.Shutdown, "rebooted"},
		"another node":              {agentpb.Machine{Node: "other", WasReady: true}, "first", v1alpha1.Unhealthy, "was on node other"},
		"the same boot":             {agentpb.Machine{Node: "node", BootID: "first", WasReady: true}, "first", v1alpha1.Allocated, "lost its journal"},
		"no boot id on the pod":     {agentpb.Machine{Node: "node", WasReady: true}, "second", v1alpha1.Allocated, "lost its journal"},
		"no boot id on the node":    {agentpb.Machine{Node: "node", BootID: "first", WasReady: true}, "", v1alpha1.Allocated, "lost its journal"},
		"no annotation":             {agentpb.Machine{}, "second", v1alpha1.Allocated, "lost its journal"},
		"another node before Ready": {agentpb.Machine{Node: "other", BootID: "its own"}, "first", v1alpha1.Allocated, "lost its journal"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.start("a")
			w.truth["a"].Annotations[v1alpha1.AnnotationMachine] = test.was.Annotation()
			w.boot = test.boot
			w.loseJournal()
			w.connect()
			s := w.server("a")
			if s.Phase() != test.state || !strings.Contains(s.GetMessage(), test.message) || s.Phase().Ended() != (s.Cause().Reason == reasons.Migrated) {
				t.Errorf("got %v", s)
			}
			if n := endingsFrom(t, w.cfg.Registerer.(prometheus.Gatherer), "Unknown"); (n == 1) != s.Phase().Ended() {
				t.Errorf("a server that is %s counts as %v endings from an unknown state", s.Phase(), n)
			}
			w.wantTake("1", "a", false, "")
		})
	}
}

func endingsFrom(t *testing.T, g prometheus.Gatherer, state string) (n float64) {
	families, err := g.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			for _, label := range m.GetLabel() {
				if label.GetName() == "former_state" && label.GetValue() == state {
					n += m.GetCounter().GetValue()
				}
			}
		}
	}
	return n
}

func TestAJournalThatOutlivesItsMachine(t *testing.T) {
	w := newWorld(t, 2)
	w.start("a")
	for _, step := range []struct{ boot, reason string }{{"", ""}, {"first", ""}, {"", ""}, {"second", string(reasons.Migrated)}} {
		w.boot = step.boot
		w.restart()
		if s := w.server("a"); s.GetReason() != step.reason {
			t.Fatalf("in boot %q, got %v", step.boot, s)
		}
	}
}

func TestANodeThatIsRegisteredAgainKeepsItsGames(t *testing.T) {
	w := newWorld(t, 2)
	w.start("a", "b")
	w.wantTake("1", "a", false, "a")
	again := w.node.Object.DeepCopy()
	again.UID = "new"
	w.SetNode(again)
	if s := w.server("a"); s.Phase() != v1alpha1.Allocated {
		t.Errorf("got %v", s)
	}
	w.wantTake("2", "b", false, "b")
}

func TestAPodClaimsOnlyThePortsThatItTakes(t *testing.T) {
	for name, test := range map[string]struct {
		port    *agentpb.Port
		adopted bool
	}{
		"its own":      {&agentpb.Port{Udp: true, Count: 1, HostPort: firstPort}, true},
		"another":      {&agentpb.Port{Udp: true, Count: 1, HostPort: firstPort + 1}, false},
		"a wide block": {&agentpb.Port{Udp: true, Count: 2, HostPort: firstPort}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			spec := &agentpb.RunSpec{Run: "a", Namespace: "games", Name: "a", Container: "game", Ports: []*agentpb.Port{{HostPort: firstPort}}}
			w.truth["a"] = runningPod(&agentpb.Server{Spec: spec}, time.Now().Add(time.Second))
			claimed := proto.CloneOf(spec)
			claimed.Ports[0] = test.port
			w.truth["a"].Annotations[v1alpha1.AnnotationRunSpec] = protojson.Format(claimed)
			w.connect()
			if s := w.server("a"); (s != nil) != test.adopted {
				t.Errorf("got %v", s)
			}
			if reply := w.leaseRun("b"); reply.GetServer() == nil || portOf(reply.GetServer()) != firstPort+1 {
				t.Errorf("the other port is not free: %v", reply)
			}
		})
	}
}
