package core

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/exits"
	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// pinging has an idle game, whose relay reports and has passed on a ping.
func pinging(t *testing.T, watched bool) *world {
	w := newWorld(t, 1)
	if !watched {
		w.containers.Kernel = nil
	}
	w.contact.Since, w.contact.Reports = time.Now(), true
	w.startSDK("a", 5, 3)
	Games{w.Core}.Ping("a")
	return w
}

func TestAnIdleGameThatMayNotHearOfItsMatchIsNotHandedOut(t *testing.T) {
	unheard := func(w *world) { Games{w.Core}.Silence("a", 1, false) }
	for name, test := range map[string]struct {
		watched bool
		harm    func(*world)
		why     reasons.Reason
	}{
		"the relay has exited":                           {true, func(w *world) { w.dead["relay-a"] = true }, reasons.RelayLost},
		"its socket is lost":                             {true, func(w *world) { w.contact = health.Contact{Lost: true} }, reasons.RelayLost},
		"the relay has restarted":                        {true, func(w *world) { w.restartRelay("a") }, reasons.RelayRestarted},
		"only the new relay shows it":                    {false, unheard, reasons.RelayRestarted},
		"the agent restarts too, without the API server": {true, func(w *world) { w.restartRelay("a"); w.restart() }, reasons.RelayRestarted},
		"it restarted in the last match": {true, func(w *world) {
			w.wantTake("0", "a", false, "a")
			w.restartRelay("a")
			w.check(Games{w.Core}.Ready("a"))
		}, reasons.RelayRestarted},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := pinging(t, test.watched)
				test.harm(w)
				w.wantTake("1", "a", false, "")
				w.survives("a", 10, func() { Games{w.Core}.Ping("a") }) // which does not show that its watch is back
				w.audit()
				if w.wantTake("2", "a", false, ""); w.server("a").WithheldFor() != test.why {
					t.Errorf("the server is %v", w.server("a"))
				}
			})
		})
	}
}

func TestWithoutItsPodAGameThatItsRelayHasNotHeardIsHeldUntilItPings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := pinging(t, true)
		w.restart()
		w.survives("a", 10, func() { Games{w.Core}.Silence("a", 1, false) })
		w.wantTake("1", "a", false, "")
		Games{w.Core}.Ping("a")
		w.survives("a", 1)
		w.wantTake("2", "a", false, "a")
	})
}

// The relay has run since before the game's image was pulled. The game then pings in time, but the path has just been cut.
func TestAReportFromBeforeTheGamesTimeEndsNoMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.contact.Since, w.contact.Reports = time.Now(), true
		w.startSDK("a", 5, 3)
		w.wantTake("1", "a", false, "a")
		w.survives("a", 8)
		Games{w.Core}.Silence("a", 6, false)
		if !w.survives("a", 15) {
			t.Errorf("the server is %v", w.server("a"))
		}
	})
}

func TestARelaysCgroupIsNotSoughtBeforeItRuns(t *testing.T) {
	w := pinging(t, true)
	pod := w.truth["a"].DeepCopy()
	pod.Status.InitContainerStatuses[0].ContainerID, pod.Status.InitContainerStatuses[0].State = "created", corev1.ContainerState{}
	w.truth["a"], w.dead["created"] = pod, true
	w.SetPod(pod)
	if w.audit(); w.containers.Process("created") == servers.Absent {
		t.Error("the relay counts as gone for good")
	}
}

func TestNoMatchEndsForARestartThatNobodyHasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := pinging(t, true)
		w.wantTake("1", "a", false, "a")
		w.restart()
		w.containers = &exits.Containers{}
		w.with("a", func(r *run, now time.Time) {
			w.check(w.change(r, now, func(s *agentpb.Server) { s.Pod.Watched = false }))
		})
		w.connect()
		if !w.survives("a", 60, func() { Games{w.Core}.Silence("a", 3, false) }) {
			t.Errorf("the server is %v", w.server("a"))
		}
	})
}

func TestALostRelayClosesNoMatchToJoins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.startSDK("a", 5, 3) // as the last release did
		w.wantTake("1", "a", false, "a")
		w.restartRelay("a")
		w.wantAnswer(w.request("2", "", true), "1")
		w.contact.Lost = true
		w.audit()
		w.wantAnswer(w.request("3", "", true), "1")
	})
}

func TestAMatchWhoseGameIsNotHeardIsNamed(t *testing.T) {
	for name, harm := range map[string]func(*world){
		"its socket is lost":               func(w *world) { w.contact = health.Contact{Lost: true} },
		"its relay does not call":          func(w *world) { w.contact = health.Contact{} },
		"its relay has restarted, unfound": func(w *world) { w.restartRelay("a"); Games{w.Core}.Silence("a", 3, false) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := pinging(t, true)
				w.wantTake("1", "a", false, "a")
				working := w.contact
				harm(w)
				if w.survives("a", 10, w.audit); w.warns("MatchUnheard") {
					t.Error("a relay had no time to come back")
				}
				alive := w.survives("a", 40, w.audit)
				if warning := w.history.Warning(reasons.MatchUnheard); !alive || warning == nil || !strings.Contains(warning.Error(), "games/arena-a") {
					t.Errorf("the warning is %v, and the server %v", warning, w.server("a"))
				}
				w.contact = working
				Games{w.Core}.Ping("a")
				if w.audit(); w.warns("MatchUnheard") {
					t.Error("the warning stays")
				}
			})
		})
	}
}
