package scale

import (
	"cmp"
	"fmt"
	"slices"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// active reports whether the strategy lets Berth update servers now.
func (p *planner) active() bool { return !p.onDelete && !p.rolling.Paused }

// outdated counts the old members beyond the partition.
func (p *planner) outdated() int {
	n := max(0, count(p.members, func(s *Server) bool { return !s.Updated })-int(p.rolling.Partition))
	if p.Limit != nil {
		return min(n, *p.Limit)
	}
	return n
}

// patches reports whether s would be updated in place.
func (p *planner) patches(s *Server) bool {
	policy := p.rolling.PodUpdatePolicy
	return s.InPlace && !s.State.Ended() && (policy == v1alpha1.InPlaceIfPossible || policy == v1alpha1.InPlaceOnly)
}

// updatable reports whether s is old and the pod update policy has a way to update it.
func (p *planner) updatable(s *Server) bool {
	return !s.Updated && (s.InPlace || p.rolling.PodUpdatePolicy != v1alpha1.InPlaceOnly)
}

// first returns at most n updatable members that match, in update order.
func (p *planner) first(n int, match func(*Server) bool) []*Server {
	if n <= 0 || !p.active() {
		return nil
	}
	var servers []*Server
	for _, s := range p.members {
		if p.updatable(s) && match(s) {
			servers = append(servers, s)
		}
	}
	p.sortToUpdate(servers)
	return servers[:min(n, len(servers))]
}

// queue returns the members that the rollout would take now if it had no budget to keep.
func (p *planner) queue() []*Server { return p.first(p.outdated(), (*Server).free) }

// maxUnavailable takes a percentage of the servers that are not in use. Were it of all,
// a busy set could lose every idle server to a broken image.
func (p *planner) maxUnavailable() int {
	idle := max(0, p.size-count(p.members, func(s *Server) bool { return s.InUse }))
	n := scaled(p.rolling.MaxUnavailable, idle, false, 1)
	if p.maxSurge == 0 {
		return max(n, 1)
	}
	return n
}

// roll updates as many old servers as the budget allows, and returns the surge that the rest call for.
//
// Servers keep their ids, except that the last in the queue are removed in favour of the surge. So surge never
// outlasts the old servers, and facts alone tell it from a scale-down.
func (p *planner) roll() (surge int) {
	outdated, queue := p.outdated(), p.queue()
	budget := count(p.members, func(s *Server) bool { return s.available() || s.Excused }) - p.size + p.maxUnavailable()
	keepers := len(queue) - max(0, len(p.members)-p.size)
	removed := map[*Server]bool{}
	taken := 0
	for i, s := range queue {
		if s.available() {
			if budget <= 0 {
				break
			}
			budget--
		}
		taken++
		if i < keepers {
			p.update(s)
		} else {
			removed[s] = true
			p.plan.Remove = append(p.plan.Remove, Action{ID: s.ID, Reason: reasons.Update})
		}
	}
	p.members = slices.DeleteFunc(p.members, func(s *Server) bool { return removed[s] })

	busy := p.first(outdated-len(queue), func(s *Server) bool { return s.InUse })
	waiting, spared := len(queue)-taken, 0
	// No surge can stand in for a match, so those that an update spares have a budget of their own.
	budget = max(1, scaled(p.rolling.MaxUnavailable, p.size, false, 1)) - count(p.members, func(s *Server) bool { return s.InUse && !s.Silent && !s.Available })
	for _, s := range busy {
		switch {
		case !s.SparesGame || !p.patches(s):
			p.plan.WindDown[s.ID] = cmp.Or(p.plan.WindDown[s.ID], reasons.Update)
		case s.Silent || s.Available && budget <= 0:
			spared++
		default:
			p.update(s)
			taken, budget = taken+1, budget-1
		}
	}
	p.plan.Rollout = p.describe(outdated, taken, waiting+spared, len(busy))
	return min(p.maxSurge, waiting)
}

func (p *planner) update(s *Server) {
	action := Action{ID: s.ID, Reason: reasons.Update}
	if p.patches(s) {
		action.Reason = reasons.InPlaceUpdate
	}
	p.plan.Update = append(p.plan.Update, action)
	p.updating[s] = true
}

// describe words the state of a rollout. Of the outdated servers, some are taken by this plan,
// some are waiting for the budget, and some are busy with a match.
func (p *planner) describe(outdated, taken, waiting, busy int) reasons.Cause {
	if outdated == 0 {
		if old := count(p.members, func(s *Server) bool { return !s.Updated }); old > 0 {
			return reasons.Cause{Reason: reasons.Complete, Message: fmt.Sprintf("the partition keeps %s on an old revision", servers(old))}
		}
		return reasons.Cause{Reason: reasons.Complete, Message: "every server is on the update revision"}
	}
	left := servers(outdated) + " to update"
	switch {
	case p.onDelete:
		return reasons.Cause{Reason: reasons.OnDelete, Message: left + "; with updateStrategy OnDelete, a server is updated when its pod ends or is deleted"}
	case p.rolling.Paused:
		return reasons.Cause{Reason: reasons.Paused, Message: left + "; set rollingUpdate.paused to false to go on"}
	case taken > 0:
		return reasons.Cause{Reason: reasons.Rolling, Message: left}
	case waiting > 0:
		return reasons.Cause{Reason: reasons.WaitingForAvailable, Message: fmt.Sprintf("%s; the next needs more than %d available, and the set has %d",
			left, p.size-p.maxUnavailable(), count(p.members, (*Server).available))}
	case count(p.members, p.updatable) < outdated:
		return reasons.Cause{Reason: reasons.InPlaceImpossible, Message: left + "; more than images, labels and annotations changed, so set podUpdatePolicy to InPlaceIfPossible or delete the pods"}
	case busy > 0:
		return reasons.Cause{Reason: reasons.WaitingForMatches, Message: fmt.Sprintf("%s; waiting for %d in use to finish", left, busy)}
	default:
		return reasons.Cause{Reason: reasons.WaitingForAvailable, Message: left + "; waiting for silent agents to report"}
	}
}

// oldPods errs toward the old revision: a pod too many is updated later, but one too few would never be made up.
func (p *planner) oldPods() int {
	if p.rolling.Paused {
		return len(p.Servers) + len(p.plan.Create)
	}
	kept := count(p.members, func(s *Server) bool {
		return !s.Updated && !p.updating[s] && s.State != "" && s.State != v1alpha1.Pending && !s.State.Ended()
	})
	return max(0, min(int(p.rolling.Partition), p.Target)-kept)
}

func servers(n int) string {
	if n == 1 {
		return "1 server"
	}
	return fmt.Sprintf("%d servers", n)
}
