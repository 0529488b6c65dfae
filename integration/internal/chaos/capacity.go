package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file checks that a set with room serves a waiting caller within a few start-ups.

const (
	fewStartups = 3
	// leastStartup keeps a few quick starts from setting a limit that a restarting kubelet would miss.
	leastStartup = 5 * time.Second
	// madeUpWithin covers the 10 s for which a set waits for a silent server, and the time to notice the silence.
	madeUpWithin = 15 * time.Second
	// slowStart is the least time for which a set takes a start to be normal.
	slowStart = time.Minute
)

// A Wait is the time for which the buffer set's caller asked for one server.
type Wait struct {
	From, To time.Duration
	Served   bool
}

// A Start is the time for which a run was on its way to Ready. To is 0 if its end was not seen.
type Start struct {
	Set, Name string
	From, To  time.Duration
	Ready     bool
}

// A Sample is a moment at which the API server answered and a leader held the Lease. It stands for sampleEvery.
type Sample struct {
	At time.Duration
	// Agents are the nodes whose agents were ready.
	Agents []string
}

// startup is the time within which nine in ten of the run's servers started, faults and all.
func (h History) startup() time.Duration {
	var took []time.Duration
	for _, s := range h.Starts {
		if s.Ready {
			took = append(took, s.To-s.From)
		}
	}
	return quantile(took, 0.9)
}

// usable is the part of a wait in which a leader, the API server and some node could have started a server.
func (h History) usable(w Wait) (total time.Duration) {
	for _, sample := range h.Samples {
		if sample.At < w.From || sample.At >= w.To {
			continue
		}
		sound := func(node string) bool {
			return !slices.ContainsFunc(h.Strikes, func(s Strike) bool {
				return s.Began <= sample.At && sample.At <= s.Ended && s.disables(node)
			})
		}
		if slices.ContainsFunc(sample.Agents, sound) {
			total += min(sampleEvery, w.To-sample.At)
		}
	}
	return total
}

// disables reports whether a fault keeps a node from starting a server, though its agent may be ready.
func (f Fault) disables(node string) bool {
	if f.Kind == Partition && f.Peer == node {
		return true
	}
	return f.Node == node && f.Kind.in(KillKubelet, FreezeKubelet, Drain, FlapCordon, FullDisk, Partition, LostReply, DeadNode)
}

// allowance is the usable time that a wait may take. A fault can hold up the very pod that the set counts on, so the
// longest of the set's own starts is added, up to the point at which the set must make up for it.
func (h History) allowance(w Wait, startup time.Duration) time.Duration {
	startup = max(startup, leastStartup)
	var held time.Duration
	for _, s := range h.Starts {
		if s.Set == bufferSet {
			held = max(held, min(cmp.Or(s.To, w.To), w.To, s.From+max(slowStart, fewStartups*startup))-max(s.From, w.From))
		}
	}
	return madeUpWithin + fewStartups*startup + held
}

// checkWaits requires each wait to end within its allowance.
func checkWaits(h History) (found []Violation) {
	startup := h.startup()
	for _, w := range h.Waits {
		usable, allowed := h.usable(w), h.allowance(w, startup)
		if usable <= allowed {
			continue
		}
		v := Violation{Breach: NoCapacity, From: w.From, To: w.To, Detail: fmt.Sprintf(
			"from %.2fs, a caller of set %s waited %.0f s%s; a server could have been started for %.0f s of them, and %.0f s are allowed",
			w.From.Seconds(), bufferSet, (w.To - w.From).Seconds(), when(!w.Served, " in vain"), usable.Seconds(), allowed.Seconds())}
		for _, s := range h.Starts {
			if s.Set == bufferSet && s.From < w.To {
				v.Servers = include(v.Servers, s.Name)
			}
		}
		found = append(found, v)
	}
	return found
}

// describeWaits gives the distribution of the waits, whole and in usable time.
func (h History) describeWaits() string {
	var whole, usable []time.Duration
	for _, w := range h.Waits {
		whole, usable = append(whole, w.To-w.From), append(usable, h.usable(w))
	}
	spread := func(d []time.Duration) string {
		return fmt.Sprintf("median %.1f s, p90 %.1f s, p99 %.1f s, longest %.1f s",
			quantile(d, 0.5).Seconds(), quantile(d, 0.9).Seconds(), quantile(d, 0.99).Seconds(), quantile(d, 1).Seconds())
	}
	return fmt.Sprintf("%d for a server: %s; in usable time: %s; p90 of a start-up %.1f s", len(h.Waits), spread(whole), spread(usable), h.startup().Seconds())
}

func quantile(values []time.Duration, q float64) time.Duration {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[min(int(q*float64(len(values))), len(values)-1)]
}
