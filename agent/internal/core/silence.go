package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func relayStatus(pod *corev1.Pod) corev1.ContainerStatus {
	if pod != nil {
		for _, status := range pod.Status.InitContainerStatuses {
			if status.Name == v1alpha1.RelayContainer {
				return status
			}
		}
	}
	return corev1.ContainerStatus{}
}

// forgive notes that the agent could not serve any game just now.
func (c *Core) forgive(now time.Time) {
	c.deafUntil = now.Add(health.Grace)
	for _, r := range c.runs {
		r.health.Forgive(now)
	}
}

// deaf reports whether the agent has lately been unable to take any game's calls.
func (c *Core) deaf(now time.Time) bool {
	return now.Before(c.deafUntil) || c.journalErr != nil || c.sinceTick(now) > stall
}

// sinceTick takes the longer of two clocks' word, since the monotonic one stops while the machine is suspended.
func (c *Core) sinceTick(now time.Time) time.Duration {
	last := *c.lastTick.Load()
	return max(now.Sub(last), now.Round(0).Sub(last.Round(0)))
}

// listen gathers what is known of an SDK game's silence. It asks about the relay only if something depends on that.
func (c *Core) listen(r *run, s *agentpb.Server, f *servers.Facts) {
	if !s.GetSpec().GetSdk() {
		return
	}
	if f.Deaf = c.deaf(f.Now); f.Deaf {
		return
	}
	f.Silent = r.health.Silent()
	a := s.GetAllocation()
	if !f.Silent && a.GetClaimDeadline() == 0 && a.GetReservedUntil() == 0 {
		return
	}
	contact := c.cfg.Contact(s.GetSpec().GetRun())
	f.CutOff = !contact.Carries(time.Unix(0, a.GetAt()), f.Now)
	f.GameSilent = r.health.Proven(contact, f.Now) && c.relayUnbroken(r, f.Pod)
}

// relayUnbroken reports whether the relay has run without a break since the game last pinged. Most SDKs never reopen
// their stream of pings, so after a relay's restart silence says nothing of the game.
func (c *Core) relayUnbroken(r *run, pod *corev1.Pod) bool {
	relay := relayStatus(pod)
	return relay.State.Running != nil && (relay.ContainerID == r.pingedThrough || relay.RestartCount == 0) &&
		(!r.server.GetPod().GetWatched() || c.process(relay.ContainerID) != servers.Absent)
}
