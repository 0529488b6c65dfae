package core

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// The game pings at random, never silent for the whole limit, behind a relay that drops what is covered.
func TestSilenceIsNoticedWithinAPeriodAndNeverEarly(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			period, threshold := 1+random.IntN(20), 1+random.IntN(3)
			limit := period * threshold
			w := newWorld(t, 1)
			spec := &agentpb.RunSpec{
				Run: "a", Namespace: "games", Name: "arena-a", Container: "game", Sdk: true,
				Ports:  []*agentpb.Port{{Name: "game", Udp: true, Count: 1, Range: "default"}},
				Health: &agentpb.Health{PeriodSeconds: int32(period), FailureThreshold: int32(threshold)},
			}
			leased := w.Lease([]*agentpb.LeaseRequest_Item{{Spec: spec, Directives: &agentpb.Directives{}}}).GetResults()[0]
			w.truth["a"] = runningPod(leased.GetServer(), time.Now())
			w.SetPod(w.truth["a"])
			survives := func(seconds int) bool {
				for range seconds {
					time.Sleep(time.Second)
					w.tick()
				}
				return !w.server("a").Phase().Ended()
			}
			var covered time.Time
			ping := func() {
				if now := time.Now(); !now.Before(covered) {
					covered = now.Add(Games{w.Core}.Ping("a"))
				}
			}
			for i := range 30 {
				ping()
				if restart := map[int]func(){3: w.restart, 7: w.loseJournal}[i%10]; restart != nil {
					restart()
					w.connect()
					if !survives(period - 1) {
						t.Fatalf("seed %d: ended within a period of a restart", seed)
					}
					ping() // which is dropped, if the last one still covers it
				}
				if gap := []int{1, limit, 1 + random.IntN(limit)}[random.IntN(3)]; !survives(gap) {
					t.Fatalf("seed %d: ended after %d s of silence, with a limit of %d s", seed, gap, limit)
				}
			}
			ping()
			if survives(limit+period+1) || w.server("a").GetReason() != v1alpha1.ReasonHealthFailed {
				t.Fatalf("seed %d: a period past the limit of %d s, the server is %v", seed, limit, w.server("a"))
			}
		})
	}
}
