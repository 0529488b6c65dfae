package plan

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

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

// outdate gives the present pods' nodes a new address beside the old one. The function that it returns counts those pods.
func (w *world) outdate() (left func() int) {
	for _, p := range w.pods {
		p.record.AddressOutdatedAt = w.now.UnixNano()
	}
	return func() int { return w.count(func(p *pod) bool { return p.record.AddressOutdatedAt != 0 }) }
}

func TestAnAddressThatStillWorksLeavesNoGap(t *testing.T) {
	for spec, least := range map[string]int{
		"replicas: 1":                   1,
		"replicas: 8":                   8,
		"replicas: 8, identity: Unique": 8,
		"autoscaling: {bufferSize: 8, maxReplicas: 40}": 8,
		"autoscaling: {bufferSize: 8, maxReplicas: 8}":  6, // it can have no stand-in
	} {
		for seed := range uint64(8) {
			w, r := newWorld(t, spec), rand.New(rand.NewPCG(seed, 5))
			w.run(10)
			names, left := w.names(), w.outdate()
			w.lag = func() bool { return r.IntN(5) == 0 }
			for second := range 90 {
				if seed%2 == 1 && r.IntN(10) == 0 {
					w.newLeader()
				}
				if w.run(1); w.count(w.usable) < least {
					t.Fatalf("%s, seed %d: a gap after %d s\n%s", spec, seed, second, w)
				}
			}
			if left() > 0 || w.count(w.usable) != len(names) || len(w.servers) != len(names) {
				t.Fatalf("%s, seed %d: %d old pods are left\n%s", spec, seed, left(), w)
			}
			if w.set.Spec.Autoscaling != nil || w.set.Spec.Identity == v1alpha1.Unique {
				continue
			}
			if !slices.Equal(names, w.names()) || w.servers["arena-0"].Status.LastEnding.Reason != reasons.Migrated {
				t.Fatalf("%s, seed %d: the ids have not migrated\n%s", spec, seed, w)
			}
		}
	}
}

func TestAnOutdatedAddressGoesWithoutRoomForAStandIn(t *testing.T) {
	for _, spec := range []string{"replicas: 8", "replicas: 8, identity: Unique", "autoscaling: {bufferSize: 8, maxReplicas: 40}"} {
		w := newWorld(t, spec)
		w.run(10)
		w.room = 8
		names, left := w.names(), w.outdate()
		for second := range 500 {
			if w.run(1); w.count(w.usable) < 6 || second < 290 && left() < 8 {
				t.Fatalf("%s: a gap after %d s\n%s", spec, second, w)
			}
		}
		if left() > 0 || w.count(w.usable) != 8 || len(w.servers) != 8 || spec == "replicas: 8" && !slices.Equal(names, w.names()) {
			t.Errorf("%s: %d old pods are left\n%s", spec, left(), w)
		}
	}
}

func TestAnEditThatIsUndoneMovesNothing(t *testing.T) {
	w := newWorld(t, "autoscaling: {bufferSize: 2, maxReplicas: 2}")
	w.run(10)
	w.done()
	w.outdate()
	w.run(2)
	if got := w.servers["arena-0"].Status; got.Class != v1alpha1.ClassAllocatable || got.Reason != reasons.Migrated {
		t.Errorf("the status says %s %s", got.Class, got.Reason)
	}
	for _, p := range w.pods {
		p.record.AddressOutdatedAt = 0
	}
	if w.run(20); w.done() != "" {
		t.Error(w)
	}
}

// A server is outdated while it starts or is in maintenance too, and by its node's clock.
func TestAnAddressThatHasLongBeenOutdatedStillGetsAStandIn(t *testing.T) {
	for _, spec := range []string{"replicas: 1", "replicas: 1, identity: Unique", "autoscaling: {bufferSize: 1, maxReplicas: 40}"} {
		for _, boot := range []int{0, 60} {
			w := newWorld(t, spec)
			w.run(10)
			left := w.outdate()
			w.find(w.usable).record.AddressOutdatedAt -= int64(time.Hour)
			for second := range 90 {
				if w.room = 1; second >= boot {
					w.room = 40
				}
				if w.run(1); w.count(w.usable) == 0 {
					t.Fatalf("%s, room after %d s: a gap after %d s\n%s", spec, boot, second, w)
				}
			}
			if left() > 0 {
				t.Errorf("%s, room after %d s: the old pod is left\n%s", spec, boot, w)
			}
		}
	}
}
