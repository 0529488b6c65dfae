package core

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGamesWaitingCallComesBeforeACaller(t *testing.T) {
	fullDisk := func(w *world) {
		w.check(w.journal.Close())
		_ = Games{w.Core}.Allocate("a") // fails, and waits in the relay
		w.survives("a", 10)
		w.journal, _ = w.openJournal()
	}
	for name, gap := range map[string]func(*world){
		"a restart":                     func(w *world) { w.restart(); w.connect() },
		"a stall":                       func(*world) { time.Sleep(2 * stall) },
		"a full disk":                   func(w *world) { fullDisk(w); w.tick() },
		"one that no tick has seen end": fullDisk,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := pinging(t, true)
				w.survives("a", 5)
				gap(w)
				var refused error
				time.AfterFunc(250*time.Millisecond, func() { refused = Games{w.Core}.Allocate("a") })
				w.wantTake("1", "a", false, "")
				if synctest.Wait(); refused != nil || !w.server("a").InUse() {
					t.Errorf("the game got %v, and the server is %v", refused, w.server("a"))
				}
			})
		})
	}
}

func TestAGamesCallComesFirstAfterAShortFreeze(t *testing.T) {
	for frozen, overtakes := range map[time.Duration]bool{0: true, 2 * freeze: false, stall / 2: false} {
		synctest.Test(t, func(t *testing.T) {
			w := pinging(t, true)
			w.survives("a", 5)
			running, stop := context.WithTimeout(t.Context(), 4*freeze)
			defer stop()
			w.beat(running)
			time.Sleep(frozen)
			called := make(chan error)
			time.AfterFunc(time.Millisecond, func() { called <- Games{w.Core}.Allocate("a") })
			w.wantTake("1", "a", false, map[bool]string{true: "a"}[overtakes])
			w.check(<-called)
		})
	}
}

func TestNoCallerWaitsWhereNoGameCanCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.start("a")
		time.Sleep(time.Second)
		w.restart()
		began := time.Now()
		if w.wantTake("1", "a", false, "a"); time.Since(began) > 0 {
			t.Errorf("it waited %s", time.Since(began))
		}
	})
}
