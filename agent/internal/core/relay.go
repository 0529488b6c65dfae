package core

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/podindex"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const (
	// comeBack is how long a relay gets to find the agent again before a person is told.
	comeBack = 15 * time.Second
	// namedUnheard keeps a warning short. The other servers are named as these are released.
	namedUnheard = 5
)

// relayNotes is what this agent has seen of a run's relay. Most SDKs never reopen their streams, so after a relay's
// restart the game may neither be heard nor hear of a match.
type relayNotes struct {
	// inherited says that the game may have pinged an earlier agent, and pinged that it has pinged this one.
	inherited, pinged bool
	// heard says that the relay which last reported silence had heard a ping, and unheard that it had not.
	heard, unheard bool
	// replaced says that a relay had heard none, though this agent had.
	replaced bool
	// unheardSince is when the game of a match was first found to be out of hearing.
	unheardSince time.Time
}

// couldHear reports whether the present relay would get the game's pings. Its report knows better than the kubelet, which may be late.
func (r *run) couldHear(relay corev1.ContainerStatus) bool {
	neverPinged := !r.relay.pinged && (!r.relay.inherited || r.server.GetPod().GetWatched()) // the kernel would show a restart
	return r.relay.heard || relay.RestartCount == 0 && neverPinged
}

// checkRelay says whether a game might not hear of a caller. A ping through a new relay does not show that the game's watch is back.
func (c *Core) checkRelay(r *run, s *agentpb.Server, f *servers.Facts, contact health.Contact) {
	f.RelayRestarted = r.relay.replaced || podindex.Relay(f.Pod).RestartCount > 0
	f.RelayLost = contact.Lost || s.Phase() == v1alpha1.Ready && c.relayExited(r, f.Pod)
	if f.Pod == nil { // only the journal and the relay can tell
		f.RelayRestarted = f.RelayRestarted || s.WithheldFor() == reasons.RelayRestarted
		doubted := s.WithheldFor() == reasons.RelayLost || r.relay.unheard && !s.GetSpec().GetHealth().GetDisabled()
		f.RelayLost = f.RelayLost || doubted && !r.relay.pinged
	}
}

// relayExited reports whether the relay that the pod shows has stopped.
func (c *Core) relayExited(r *run, pod *corev1.Pod) bool {
	return podindex.Relay(pod).ContainerID != "" && !c.relayRuns(r, pod)
}

func (c *Core) relayRuns(r *run, pod *corev1.Pod) bool {
	relay := podindex.Relay(pod)
	return relay.State.Running != nil && (!r.server.GetPod().GetWatched() || c.containers.Process(relay.ContainerID) != servers.Absent)
}

// warnOfUnheard names a match that plays on although its game is not heard. Nothing else would show that it may never end.
func (c *Core) warnOfUnheard(now time.Time) {
	var unheard []string
	for token, r := range c.runs {
		s := r.server
		silent := !s.GetSpec().GetHealth().GetDisabled() && r.health.Silent()
		switch {
		case !s.InUse() || !s.GetSpec().GetSdk() || !silent && !c.cfg.Contact(token).Lost:
			r.relay.unheardSince = time.Time{}
		case r.relay.unheardSince.IsZero():
			r.relay.unheardSince = now
		case now.Sub(r.relay.unheardSince) >= comeBack:
			unheard = append(unheard, s.Key())
		}
	}
	var cause error
	if slices.Sort(unheard); len(unheard) > 0 {
		cause = fmt.Errorf("the agent does not hear the games of these servers in use (%d in all), so release each once it is empty: %s",
			len(unheard), strings.Join(unheard[:min(len(unheard), namedUnheard)], ", "))
	}
	c.history.Warn(reasons.MatchUnheard, cause)
}
