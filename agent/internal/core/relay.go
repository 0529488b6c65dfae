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
	// lastWords is how long after a relay's exit a ping may still be its own, and not its successor's.
	lastWords = time.Second
	// comeBack is how long a relay gets to find the agent again before a person is told.
	comeBack = 15 * time.Second
	// namedUnheard keeps a warning short. The other servers are named as these are released.
	namedUnheard = 5
)

// relayNotes is what this agent has seen of a run's relay. Most SDKs never reopen their streams, so after a relay's
// restart the game may neither be heard nor hear of a match.
type relayNotes struct {
	// inherited says that the game may have pinged an earlier agent.
	inherited bool
	// pingedAt and pingedThrough are the time and the relay's container at the last ping.
	pingedAt      time.Time
	pingedThrough string
	// heard says that the relay which last reported silence had heard a ping. replaced says that it had not, though the agent has.
	heard, replaced bool
	// exitedAt is when the container that the pod shows was first found not to run.
	exitedAt time.Time
	// unheardSince is when the game of a match was first found to be out of hearing.
	unheardSince time.Time
}

// couldHear reports whether the present relay would get the game's pings. One that reports knows better than the kubelet, which may be late.
func (r *run) couldHear(relay corev1.ContainerStatus, contact health.Contact) bool {
	if !contact.Reports {
		return !r.relay.awaitsPing(relay)
	}
	neverPinged := r.relay.pingedAt.IsZero() && (!r.relay.inherited || r.server.GetPod().GetWatched()) // the kernel would show a restart
	return r.relay.heard || relay.RestartCount == 0 && neverPinged
}

// awaitsPing reports whether the relay has restarted, and the game has yet to show that it has found the new one.
func (n *relayNotes) awaitsPing(relay corev1.ContainerStatus) bool {
	return n.replaced || relay.RestartCount > 0 && relay.ContainerID != n.pingedThrough
}

// checkRelay says whether a game might not hear of a caller. While the pod is unknown, what the journal says stands until a ping.
func (c *Core) checkRelay(r *run, s *agentpb.Server, f *servers.Facts, contact health.Contact) {
	wasLost := f.Pod == nil && s.WithheldFor() == reasons.RelayLost && r.relay.pingedAt.IsZero()
	f.RelayLost = contact.Lost || wasLost || !s.GetSpec().GetHealth().GetDisabled() && r.relay.awaitsPing(podindex.Relay(f.Pod)) ||
		s.Phase() == v1alpha1.Ready && c.relayExited(r, f.Pod, f.Now)
}

// relayExited reports whether the relay has stopped, and no ping has shown a successor of which the kubelet has yet to tell.
func (c *Core) relayExited(r *run, pod *corev1.Pod, now time.Time) bool {
	if podindex.Relay(pod).ContainerID == "" || c.relayRuns(r, pod) {
		r.relay.exitedAt = time.Time{}
		return false
	}
	if r.relay.exitedAt.IsZero() {
		r.relay.exitedAt = now
	}
	return r.relay.pingedAt.Before(r.relay.exitedAt.Add(lastWords))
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
