package regions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"berth.dev/berth/api/reasons"
)

// maxNamed keeps a message short, however many clusters there are.
const maxNamed = 8

// Why says in words why a cluster has the request, once each better one has failed it.
func (c Choice) Why(chosen int) string {
	why := fmt.Sprintf("it has priority %d", c.clusters[chosen].Priority)
	if c.caller.Latency != nil {
		d, _ := c.distance(chosen)
		why = fmt.Sprintf("its worst player has %.0f ms", d.Worst)
	}
	if better := append(c.takenOut(chosen), c.ranked[:max(0, slices.Index(c.ranked, chosen))]...); len(better) > 0 {
		return why + ", and " + c.states(better)
	}
	return why + ", which is the lowest"
}

// takenOut returns the clusters with a weight of 0 that would otherwise rank before another.
func (c Choice) takenOut(other int) (out []int) {
	theirs, _ := c.distance(other)
	for i, cluster := range c.clusters {
		if d, known := c.distance(i); known && cluster.Weight == 0 &&
			cmp.Or(cmp.Compare(d.Worst, theirs.Worst), cmp.Compare(d.Mean, theirs.Mean), cmp.Compare(cluster.Priority, c.clusters[other].Priority)) < 0 {
			out = append(out, i)
		}
	}
	return out
}

// Refusal says why no cluster has the request.
func (c Choice) Refusal() reasons.Cause {
	usable := c.ranked[:c.within]
	some := func(room Room) bool {
		return slices.ContainsFunc(usable, func(i int) bool { return c.clusters[i].Room == room })
	}
	switch {
	case some(NoKeys):
		return reasons.Cause{Reason: reasons.KeysUnavailable, Message: c.states(usable)}
	case some(AgentsSilent):
		return reasons.Cause{Reason: reasons.AgentSilent, Message: c.states(usable)}
	case len(usable) > 0 && !slices.ContainsFunc(usable, func(i int) bool { return c.clusters[i].Room != Silent }):
		return reasons.Cause{Reason: reasons.NoRegionAnswers, Message: c.states(usable)}
	case len(usable) > 0:
		return reasons.Cause{Reason: reasons.NoRegionHasRoom, Message: c.states(usable)}
	case len(c.ranked) > 0:
		d, _ := c.distance(c.ranked[0])
		message := fmt.Sprintf(
			"the limit is %.4g ms, and in the nearest cluster, %s, the worst player has %.4g ms", c.limit(c.caller.Waited), c.clusters[c.ranked[0]].Name, d.Worst)
		if out := c.takenOut(c.ranked[0]); len(out) > 0 {
			message += "; " + c.states(out)
		}
		return reasons.Cause{Reason: reasons.NoRegionInLimit, Message: message}
	}
	var open []string
	for _, cluster := range c.clusters {
		if cluster.Weight > 0 {
			open = append(open, cluster.Region)
		}
	}
	if len(open) == 0 {
		return reasons.Cause{Reason: reasons.NoRegionHasRoom, Message: "every cluster has a weight of 0"}
	}
	slices.Sort(open)
	return reasons.Cause{Reason: reasons.NoRegionInLimit, Message: "no region has a latency from every player: the regions are " + list(slices.Compact(open))}
}

func (c Choice) states(clusters []int) string {
	parts := make([]string, len(clusters))
	for n, i := range clusters {
		state := "has no free server"
		switch p := c.clusters[i].Prospect; {
		case c.clusters[i].Weight == 0:
			state = "has a weight of 0"
		case p.Room == Silent:
			state = "does not answer"
		case p.Room == NoKeys:
			state = fmt.Sprintf("cannot record the request (%.200s)", c.clusters[i].Outage)
		case p.Room == AgentsSilent:
			state = "has servers whose agents are silent"
		case p.Room == Full && p.Growth == NoSet && c.clusters[i].HasSet:
			state = "has no server that fits"
		case p.Room == Full && p.Growth == NoSet:
			state = "has no set that fits"
		case p.Growth == AtMaximum:
			state = "is at its maximum"
		}
		parts[n] = c.clusters[i].Name + " " + state
	}
	return list(parts)
}

func list(parts []string) string {
	if len(parts) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(parts[:maxNamed], ", "), len(parts)-maxNamed)
	}
	return strings.Join(parts, ", ")
}
