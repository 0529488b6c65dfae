package core

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// startSDK makes a server with a relay, whose game has called Ready.
func (w *world) startSDK(token string, period, threshold int) {
	spec := &agentpb.RunSpec{
		Run: token, Namespace: "games", Name: "arena-" + token, Container: "game", Sdk: true,
		Ports:  []*agentpb.Port{{Name: "game", Udp: true, Count: 1, Range: "default"}},
		Health: &agentpb.Health{PeriodSeconds: int32(period), FailureThreshold: int32(threshold)},
	}
	leased := w.Lease([]*agentpb.LeaseRequest_Item{{Spec: spec, Directives: &agentpb.Directives{}}}).GetResults()[0]
	pod := runningPod(leased.GetServer(), time.Now())
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
		Name: v1alpha1.RelayContainer, ContainerID: "relay-" + token, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
	w.truth[token] = pod
	w.SetPod(pod)
	w.AskKubelet(w.t.Context())
	w.check(Games{w.Core}.Ready(token))
}

func (w *world) restartRelay(token string) {
	pod := w.truth[token].DeepCopy()
	pod.Status.InitContainerStatuses[0].ContainerID, pod.Status.InitContainerStatuses[0].RestartCount = "next", 1
	w.truth[token], w.dead["relay-"+token] = pod, true
	w.SetPod(pod)
}

// survives lets seconds pass, and calls each, if given, after every one.
func (w *world) survives(token string, seconds int, each ...func()) bool {
	for range seconds {
		time.Sleep(time.Second)
		for _, do := range each {
			do()
		}
		w.tick()
	}
	return !w.server(token).Phase().Ended()
}

// The game pings at random, never silent for the whole limit, behind a relay that drops what is covered.
func TestSilenceIsNoticedWithinAPeriodAndNeverEarly(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			period, threshold := 1+random.IntN(20), 1+random.IntN(3)
			limit := period * threshold
			w := newWorld(t, 1)
			w.contact.Since = time.Now().Add(-time.Hour)
			w.startSDK("a", period, threshold)
			var covered, pinged time.Time
			ping := func() {
				if pinged = time.Now(); !pinged.Before(covered) {
					covered = pinged.Add(Games{w.Core}.Ping("a"))
				}
			}
			report := func() { Games{w.Core}.Silence("a", int(time.Since(pinged).Seconds())/period, true) }
			for i := range 30 {
				ping()
				if restart := map[int]func(){3: w.restart, 7: w.loseJournal}[i%10]; restart != nil {
					restart()
					w.connect()
					if !w.survives("a", period-1, report) {
						t.Fatalf("seed %d: ended within a period of a restart", seed)
					}
					ping() // which is dropped, if the last one still covers it
				}
				if gap := []int{1, limit, 1 + random.IntN(limit)}[random.IntN(3)]; !w.survives("a", gap, report) {
					t.Fatalf("seed %d: ended after %d s of silence, with a limit of %d s", seed, gap, limit)
				}
			}
			ping()
			if w.survives("a", limit+period+1, report) || w.server("a").Cause().Reason != reasons.HealthFailed {
				t.Fatalf("seed %d: a period past the limit of %d s, the server is %v", seed, limit, w.server("a"))
			}
		})
	}
}

func TestOnlyTheGamesOwnSilenceEndsAMatch(t *testing.T) {
	reporting := func(w *world) { w.contact.Reports = true }
	report := func(w *world) { Games{w.Core}.Silence("a", 3, true) }
	unheard := func(w *world) { Games{w.Core}.Silence("a", 3, false) }
	nothing := func(*world) {}
	for name, test := range map[string]struct {
		before, each func(*world)
		ends         bool
	}{
		"the relay reports silence":                                {reporting, report, true},
		"an old relay, which may be frozen, has its socket":        {nothing, nothing, false},
		"the relay reports nothing":                                {reporting, nothing, false},
		"the relay's count starts again":                           {reporting, func(w *world) { Games{w.Core}.Silence("a", 2, true) }, false},
		"the socket is lost":                                       {func(w *world) { w.contact = health.Contact{} }, report, false},
		"the socket is lost, with a crash":                         {func(w *world) { w.contact = health.Contact{}; w.loseJournal(); w.connect() }, nothing, false},
		"the relay has exited":                                     {func(w *world) { w.dead["relay-a"] = true }, report, false},
		"the relay has restarted":                                  {func(w *world) { reporting(w); w.restartRelay("a") }, unheard, false},
		"the relay has restarted, and the kubelet has not said so": {reporting, unheard, false},
		"the relay has restarted, and then the agent":              {func(w *world) { reporting(w); w.restartRelay("a"); w.restart(); w.connect() }, unheard, false},
		"that relay has heard the game, and the agent has not":     {func(w *world) { reporting(w); w.restartRelay("a"); w.restart(); w.connect() }, report, true},
		"the agent keeps being stopped":                            {reporting, func(w *world) { time.Sleep(10 * time.Second); report(w) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				w.contact.Since = time.Now()
				w.startSDK("a", 5, 3)
				Games{w.Core}.Ping("a")
				w.wantTake("1", "a", false, "a")
				time.Sleep(time.Second)
				test.before(w)
				if lives := w.survives("a", 60, func() { test.each(w) }); lives == test.ends {
					t.Errorf("after a minute without a ping, the server is %v", w.server("a"))
				}
			})
		})
	}
}

func TestAGameThatHasNeverPingedFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.contact.Since, w.contact.Reports = time.Now(), true
		w.startSDK("a", 5, 3)
		w.wantTake("1", "a", false, "a")
		if w.survives("a", 60, func() { Games{w.Core}.Silence("a", 3, false) }) {
			t.Errorf("the server is %v", w.server("a"))
		}
	})
}

func TestTheTimeOfAFullDiskIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.contact.Since = time.Now()
		w.startSDK("a", 5, 3)
		w.check(Games{w.Core}.Reserve("a", 10*time.Second))
		full := w.journal
		w.check(full.Close()) // every write now fails
		if err := (Games{w.Core}).Allocate("a"); err == nil {
			t.Fatal("an allocation was acknowledged that was not journalled")
		}
		w.survives("a", 60)
		w.journal, _ = w.openJournal()
		if !w.survives("a", 3) || w.server("a").Phase() != v1alpha1.Reserved || w.journalErr() != nil {
			t.Errorf("before the game could repeat its call, the server is %v, and the journal says %v", w.server("a"), w.journalErr())
		}
	})
}

func TestAReservationEndsOnlyOnceTheGameCouldHaveActed(t *testing.T) {
	for name, test := range map[string]struct {
		each func(*world)
		ends bool
	}{
		"the relay calls":                {func(w *world) { w.contact.Reports, w.contact.Last = true, time.Now() }, true},
		"the relay has stopped calling":  {func(w *world) { w.contact.Reports, w.contact.Last = true, w.contact.Since }, false},
		"an old relay has a socket":      {func(*world) {}, true},
		"an old relay has made no call":  {func(w *world) { w.contact = health.Contact{} }, true},
		"an old relay has lost its path": {func(w *world) { w.contact = health.Contact{Lost: true} }, false},
		"an old relay has exited":        {func(w *world) { w.dead["relay-a"] = true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				w.contact.Since = time.Now()
				w.startSDK("a", 60, 3)
				w.check(Games{w.Core}.Reserve("a", 10*time.Second))
				if w.survives("a", 12, func() { test.each(w) }); w.server("a").InUse() == test.ends {
					t.Errorf("the server is %v", w.server("a"))
				}
			})
		})
	}
}
