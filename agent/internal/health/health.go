// Package health measures a game's silence, over only the time in which its pings could have arrived. It is pure.
package health

import (
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

const (
	// Grace is how long a relay gets to deliver what a game said while the agent could not hear it.
	Grace = 5 * time.Second
	// maxStep is the most that one call of Listen counts. The agent calls it each second, so it was not running for
	// the rest of a longer gap.
	maxStep = 1500 * time.Millisecond
)

// Contact is what the agent knows of its path to a game's relay.
type Contact struct {
	// Since is when the present unbroken contact began, or zero if there is none.
	Since time.Time
	// Reports says that the relay reports the game's silence by itself, and Last is then its latest call. For one that
	// does not, a socket that it has used and that is still in place counts as contact.
	Reports bool
	Last    time.Time
	// Lost says that there is no contact, and that the socket is not one that the relay has ever used.
	Lost bool
}

// Carries reports whether any call that the game made between two times would have arrived by now.
func (c Contact) Carries(from, to, now time.Time) bool {
	return !c.Since.IsZero() && (!c.Since.After(from) || now.Sub(c.Since) >= Grace) && (!c.Reports || !c.Last.Before(to))
}

// Monitor follows one game's pings.
type Monitor struct {
	period, limit, delay time.Duration
	// silence is counted up to the time at. It is negative while time is credited in advance.
	silence time.Duration
	at      time.Time
	running bool
	// reported is how long a silence the relay has last reported.
	reported time.Duration
}

// New returns the monitor of a game that does not run yet.
func New(spec *agentpb.Health) Monitor {
	period := time.Duration(spec.GetPeriodSeconds()) * time.Second
	return Monitor{
		period: period, limit: period * time.Duration(spec.GetFailureThreshold()),
		delay: time.Duration(spec.GetInitialDelaySeconds()) * time.Second,
	}
}

// SetRunning starts the count, after the initial delay, or stops it.
func (m *Monitor) SetRunning(running bool, now time.Time) {
	if running && !m.running {
		m.credit(m.delay, now)
	}
	m.running = running
}

// Ping takes a ping, and returns the time for which the relay may drop further ones. The game counts as pinging until
// then, so its silence is noticed up to a period late, as in Agones, and never early.
func (m *Monitor) Ping(now time.Time) time.Duration {
	m.credit(m.period, now)
	return m.period
}

// Forgive forgets the silence so far, because Berth may have caused it. The relay may still be dropping pings.
func (m *Monitor) Forgive(now time.Time) { m.credit(max(m.period, Grace+m.delay), now) }

func (m *Monitor) credit(d time.Duration, now time.Time) {
	m.Listen(now)
	m.silence, m.reported = min(m.silence, -d), 0
}

// Report takes the relay's word that it has listened for so many periods in a row, and heard no ping.
func (m *Monitor) Report(periods int) { m.reported = time.Duration(periods) * m.period }

// Listen counts the time since the last call.
func (m *Monitor) Listen(now time.Time) {
	if !m.at.IsZero() {
		m.silence += min(max(now.Sub(m.at), 0), maxStep)
	}
	if m.at = now; !m.running {
		m.silence = min(m.silence, 0)
	}
}

// Silent reports whether no ping has arrived within the limit, whoever is to blame.
func (m *Monitor) Silent() bool { return m.running && m.silence > m.limit }

// Proven reports whether the game itself has been silent for the limit, and not merely the path from it. Only a relay
// can say so. One that makes no reports might be frozen, or have restarted.
func (m *Monitor) Proven(c Contact) bool {
	return m.Silent() && !c.Since.IsZero() && m.reported >= m.limit
}
