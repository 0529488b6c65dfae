package scale

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// planner holds a plan in the making.
type planner struct {
	Facts
	plan Plan

	rolling  v1alpha1.RollingUpdate
	onDelete bool
	maxSurge int

	// members are the servers that are not reserved and that the plan has not taken away so far.
	members []*Server
	// lingering counts the reserved servers that cannot leave yet.
	lingering int
	// size is the number of members wanted.
	size int
	// updating holds the members that the plan updates.
	updating map[*Server]bool
}

// Make plans one step toward the target and the update revision.
func Make(f Facts) Plan {
	p := &planner{Facts: f, onDelete: f.Spec.UpdateStrategy.Type == v1alpha1.OnDeleteStrategy}
	p.Target = max(p.Target, 0)
	p.plan.WindDown = map[int]reasons.Reason{}
	p.updating = map[*Server]bool{}
	if r := f.Spec.UpdateStrategy.RollingUpdate; r != nil && !p.onDelete {
		p.rolling = *r
		p.maxSurge = min(scaled(r.MaxSurge, p.Target, true, 0), p.Target)
	}
	p.dropReserved()
	p.shrink()
	surge := p.roll()
	p.grow(surge)
	p.plan.OldPods = p.oldPods()
	return p.plan
}

// dropReserved sends reserved servers away. One that lingers fills a place that would otherwise need a new server,
// but never pushes a member out: that member would only have to be made again.
func (p *planner) dropReserved() {
	p.members = make([]*Server, 0, len(p.Servers))
	for i := range p.Servers {
		s := &p.Servers[i]
		switch {
		case !p.Reserved.Contains(s.ID):
			p.members = append(p.members, s)
		case s.free():
			p.plan.Remove = append(p.plan.Remove, Action{ID: s.ID, Reason: reasons.ScaleDown})
		default:
			p.lingering++
			if s.InUse {
				p.plan.WindDown[s.ID] = reasons.ScaleDown
			}
		}
	}
	slices.SortFunc(p.plan.Remove, func(a, b Action) int { return b.ID - a.ID })
	p.size = max(p.Target-p.lingering, min(p.Target, len(p.members)))
}

// shrink removes the members above the target, except for the surge that a rollout still needs.
func (p *planner) shrink() {
	held := 0
	if extra := len(p.members) - p.size; extra > 0 {
		p.sortToLeave(p.members)
		surge := min(extra, p.maxSurge, p.outdated())
		if !p.active() {
			surge = min(surge, count(p.members, func(s *Server) bool { return s.Updated }))
		}
		p.scaleDown(extra-surge, surge)
		held = p.trimSurge(surge)
		p.windDownSurplus()
	}
	p.plan.Blocked = max(0, len(p.members)-held+p.lingering-p.Target)
}

// scaleDown takes n members in leave order. It spares as many updated ones as there is surge,
// because the rollout would create them again at once.
func (p *planner) scaleDown(n, surge int) {
	var ids []int
	p.members = slices.DeleteFunc(p.members, func(s *Server) bool {
		if !s.free() || n == 0 {
			return false
		}
		if s.Updated && surge > 0 {
			surge--
			return false
		}
		if n--; s.StandIn { // its id was never one of the set's own, so it is not reserved
			p.plan.Remove = append(p.plan.Remove, Action{ID: s.ID, Reason: reasons.ScaleDown})
		} else {
			ids = append(ids, s.ID)
		}
		return true
	})
	room := 0
	if p.Spec.ScaleStrategy.ScaleDownStrategyType == v1alpha1.ReserveIDs {
		room = len(ids)
		if slices.ContainsFunc(ids, func(id int) bool { return id > v1alpha1.MaxID }) ||
			len(p.Reserved.With(ids...).spans) > v1alpha1.MaxReservedEntries {
			room = v1alpha1.MaxReservedEntries - len(p.Reserved.spans)
		}
	}
	for _, id := range ids {
		if len(p.plan.Reserve) < room && id <= v1alpha1.MaxID {
			p.plan.Reserve = append(p.plan.Reserve, id)
		} else {
			p.plan.Remove = append(p.plan.Remove, Action{ID: id, Reason: reasons.ScaleDown})
		}
	}
}

// trimSurge removes the surge that has no old server to stand in for, and returns how much stays.
func (p *planner) trimSurge(surge int) int {
	held := 0
	if p.active() {
		held = min(surge, p.outdated(), count(p.members, func(s *Server) bool { return s.free() && p.updatable(s) }))
	}
	n := len(p.members) - p.size - held
	if n <= 0 {
		return held
	}
	queued := map[*Server]bool{}
	for _, s := range p.queue() {
		queued[s] = true
	}
	for _, available := range []bool{false, true} {
		p.members = slices.DeleteFunc(p.members, func(s *Server) bool {
			if n <= 0 || !s.free() || queued[s] || s.available() != available {
				return false
			}
			n--
			p.plan.Remove = append(p.plan.Remove, Action{ID: s.ID, Reason: reasons.Update})
			return true
		})
	}
	return held
}

// windDownSurplus asks only as many matches to finish as exceed the target by themselves,
// so that no match is hurried on account of a silent server. The members are in leave order.
func (p *planner) windDownSurplus() {
	n := count(p.members, func(s *Server) bool { return s.InUse }) - p.size
	for _, s := range p.members {
		if n > 0 && s.InUse {
			p.plan.WindDown[s.ID] = reasons.ScaleDown
			n--
		}
	}
}

// grow creates the missing members and the surge. It never takes the id of a server that is still leaving.
func (p *planner) grow(surge int) {
	n := p.size + surge - len(p.members)
	if limit := p.Spec.ScaleStrategy.MaxUnavailable; limit != nil && n > 0 {
		// Silent servers are not starting, and counting them would let one lost node stop all growth.
		unavailable := count(p.members, func(s *Server) bool { return !s.Silent && !s.Excused && (!s.available() || p.updating[s]) })
		n = min(n, max(1, scaled(limit, p.Target, false, 1))-unavailable)
	}
	if n <= 0 {
		return
	}
	taken := slices.Clone(p.Taken)
	for i := range p.Servers {
		taken = append(taken, p.Servers[i].ID)
	}
	p.plan.Create = p.Reserved.With(taken...).Free(n)
}

// scaled resolves a number or a percentage of total. The schema admits no other form.
func scaled(value *intstr.IntOrString, total int, roundUp bool, fallback int) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	if err != nil {
		return fallback
	}
	return max(n, 0)
}

func count(servers []*Server, match func(*Server) bool) int {
	n := 0
	for _, s := range servers {
		if match(s) {
			n++
		}
	}
	return n
}
