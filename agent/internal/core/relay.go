package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/podindex"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// lastWords is how long after a relay's exit a ping may still be its own, and not its successor's.
const lastWords = time.Second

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
