package plan

import (
	"slices"
	"testing"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// readdress changes the address of the present pods' nodes. The function that it returns runs a second, in which the
// agents withhold those pods while they are idle, and counts the ones that are left.
func (w *world) readdress() (second func() int) {
	old := map[*pod]bool{}
	for _, p := range w.pods {
		old[p] = true
	}
	return func() int {
		for p := range old {
			if r := p.record; r.Phase() == v1alpha1.Ready && r.Retired == "" {
				r.Withheld = string(reasons.Migrated)
			}
		}
		w.run(1)
		for _, gs := range w.servers {
			if gs.Status.Failures > 0 {
				w.t.Fatalf("%s has a failure\n%s", gs.Name, w)
			}
		}
		return w.count(func(p *pod) bool { return old[p] })
	}
}

func TestANewAddressReplacesIdleServers(t *testing.T) {
	for _, spec := range []string{"replicas: 8", "replicas: 8, identity: Unique", "autoscaling: {bufferSize: 8, maxReplicas: 40}", "autoscaling: {bufferSize: 8, maxReplicas: 8}"} {
		for _, room := range []int{8, 40} {
			w := newWorld(t, spec)
			w.run(10)
			w.room = room
			names, second, left := w.names(), w.readdress(), 0
			for range 15 {
				left = second()
			}
			if left > 0 || w.count(w.usable) != 8 || len(w.servers) != 8 || spec == "replicas: 8" && !slices.Equal(names, w.names()) {
				t.Fatalf("%s, room for %d: %d old pods are left\n%s", spec, room, left, w)
			}
		}
	}
}

func TestANewAddressWaitsForAMatch(t *testing.T) {
	w := newWorld(t, "replicas: 2")
	w.run(10)
	match, second := w.allocate(), w.readdress()
	after := func(seconds int) (left int) {
		for range seconds {
			left = second()
		}
		return left
	}
	if after(30) != 1 || after(600) != 1 || !w.playing(match) {
		t.Fatalf("only the match should be left\n%s", w)
	}
	match.enter(v1alpha1.Ready, "", w.now)
	if after(30) != 0 || w.servers[match.Name].Status.LastEnding.Reason != reasons.Migrated {
		t.Errorf("the freed server has not migrated\n%s", w)
	}
}

func TestAnAddressThatFlapsReplacesNothing(t *testing.T) {
	w := newWorld(t, "replicas: 2")
	w.run(10)
	w.done()
	second := w.readdress()
	for range 50 {
		second()
		second()
		if got := w.servers["arena-0"].Status; got.Class != v1alpha1.ClassWithheld || got.Reason != reasons.Migrated {
			t.Fatalf("the status says %s %s", got.Class, got.Reason)
		}
		for _, p := range w.pods {
			p.record.Withheld = ""
		}
		w.run(2)
	}
	if done := w.done(); done != "" {
		t.Error(done)
	}
}
