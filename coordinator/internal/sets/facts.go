package sets

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/scale"
	"berth.dev/berth/coordinator/internal/mirror"
)

// silenceTolerated is how long a silent node's idle servers still count as buffer, so that an agent's restart starts none.
const silenceTolerated = 10 * time.Second

// slowStart is how long the first updated servers may take to become Ready before the rollout counts as stalled.
const slowStart = 2 * time.Minute

// decide turns what is known into a target and a plan.
func (p *pass) decide(ctx context.Context) error {
	spec := &p.set.Spec
	p.target = scale.Want(spec, p.demand())
	if spec.Autoscaling != nil {
		var wait time.Duration
		if p.target, wait = p.memo.window.Apply(spec.Autoscaling, p.target, p.now); wait > 0 {
			p.again(wait)
		}
	}

	facts := scale.Facts{Spec: spec, Target: p.target, Reserved: p.memo.reserved, Servers: make([]scale.Server, 0, len(p.members))}
	inPlace := map[string]bool{} // by revision
	onNode := map[string]int{}
	// oldSound outlasts oldWorks: the last old server may be between two matches.
	var oldWorks, oldSound, newWorks bool
	for id, m := range p.members {
		s := scale.Server{
			ID: id, Node: m.Node, State: m.State(), InUse: m.InUse(), Silent: m.Silent(), Updated: p.updated(m), Available: p.available(m),
			OpsState: m.GS.Spec.OpsState, DeletionPriority: m.GS.Spec.DeletionPriority, UpdatePriority: m.GS.Spec.UpdatePriority,
		}
		// A rollout takes unavailable servers for free, so minReadySeconds must not make a young old server one of them.
		s.Available = s.Available || !s.Updated && working(m)
		if _, ok := onNode[m.Node]; !ok {
			node, _ := p.View.Node(m.Node)
			onNode[m.Node] = int(node.Counts.GetServers())
		}
		s.NodeServers = onNode[m.Node]
		if _, ok := inPlace[m.Revision()]; !ok && !s.Updated && m.Pod != nil {
			old, err := p.specOf(ctx, p.set, p.memo, m.Revision())
			if err != nil {
				return err
			}
			inPlace[m.Revision()] = old != nil && podspec.InPlace(old, &spec.ServerSpec)
		}
		s.InPlace = inPlace[m.Revision()] || m.Pod == nil || m.Unborn() || s.State.Ended()
		facts.Servers = append(facts.Servers, s)

		oldWorks, newWorks = oldWorks || s.Available && !s.Updated, newWorks || s.Available && s.Updated
		oldSound = oldSound || !s.Updated && p.stalling(m) == ""
		if s.Updated && m.Revision() == p.revision {
			if why := p.stalling(m); why != "" && (p.stall == "" || why < p.stall) {
				p.stall = why
			}
		}
	}
	if p.stall == "" && oldWorks {
		if err := cmp.Or(p.memo.invalid, p.memo.failure); err != nil {
			p.stall = err.Error()
		}
	}
	if !oldSound || newWorks {
		p.stall = ""
	}
	p.plan = scale.Make(facts)
	if p.stall != "" || p.memo.invalid != nil {
		p.plan.Update = nil
		for id, reason := range p.plan.WindDown {
			if reason == v1alpha1.ReasonUpdate {
				delete(p.plan.WindDown, id)
			}
		}
	}
	return nil
}

func (p *pass) updated(m mirror.Member) bool {
	return cmp.Or(m.GS.Status.NextRevision, m.Revision(), p.revision) == p.revision
}

func working(m mirror.Member) bool {
	return !m.Silent() && (m.InUse() ||
		m.State() == v1alpha1.Ready && m.Server.GetRetired() == "" && m.Server.GetWithheld() != "NotReady")
}

func (p *pass) available(m mirror.Member) bool {
	if !working(m) {
		return false
	}
	rolling := p.set.Spec.UpdateStrategy.RollingUpdate
	if rolling == nil || rolling.MinReadySeconds == 0 || m.InUse() {
		return true
	}
	wait := time.Unix(0, m.Server.GetStateSince()).Add(time.Duration(rolling.MinReadySeconds) * time.Second).Sub(p.now)
	if wait > 0 {
		p.again(wait)
	}
	return wait <= 0
}

// stalling says why a server gives no hope that its revision works.
func (p *pass) stalling(m mirror.Member) string {
	if _, why := trouble(m); why != "" {
		return why
	}
	if why, refused := m.Unschedulable(); refused {
		return m.GS.Name + " cannot be scheduled: " + why
	}
	if m.Server != nil && m.State() == v1alpha1.Starting && p.now.Sub(time.Unix(0, m.Server.GetStateSince())) > slowStart {
		return fmt.Sprintf("%s has not become Ready in %s", m.GS.Name, slowStart)
	}
	return ""
}

// trouble says why a server cannot start, if it cannot.
func trouble(m mirror.Member) (reason, message string) {
	status := &m.GS.Status
	switch {
	case working(m) || m.Silent():
	case m.State() == v1alpha1.Starting && m.Server.GetReason() != "":
		return m.Server.GetReason(), m.GS.Name + ": " + m.Server.GetMessage()
	case status.Failures > 1 && status.LastEnding != nil && status.LastEnding.Revision == m.Revision():
		return string(status.LastEnding.Reason), m.GS.Name + " keeps ending early: " + status.LastEnding.Message
	}
	return "", ""
}

func (p *pass) demand() (d scale.Demand) {
	a := p.set.Spec.Autoscaling
	if a == nil {
		return d
	}
	for _, m := range p.members {
		away := false
		if m.Silent() {
			node, _ := p.View.Node(m.Node)
			if away = p.now.Sub(node.Heard) >= silenceTolerated; !away {
				p.again(silenceTolerated - p.now.Sub(node.Heard))
			}
		}
		switch {
		case m.InUse():
			d.InUse++
		case away || m.GS.Spec.OpsState == v1alpha1.OpsMaintaining:
			d.Withheld++
			continue
		}
		count, capacity := load(m, &p.set.Spec.ServerSpec, a.Counter, a.List)
		if m.InUse() && (away || m.Server.GetWithheld() != "") {
			count = capacity // nobody can be sent to its free places
		}
		d.Servers, d.Count, d.Capacity = d.Servers+1, add(d.Count, count), add(d.Capacity, capacity)
	}
	return d
}

// load reads a server's counter or list, or what its next run will start with.
func load(m mirror.Member, spec *v1alpha1.ServerSpec, counter, list string) (count, capacity int64) {
	var s *agentpb.Server
	if !m.State().Ended() {
		s = m.Server
	}
	if c := s.GetCounters()[counter]; c != nil {
		return c.GetCount(), c.GetCapacity()
	}
	if l := s.GetLists()[list]; l != nil {
		return int64(len(l.GetValues())), l.GetCapacity()
	}
	if counter != "" {
		return spec.Counters[counter].Count, spec.Counters[counter].Capacity
	}
	return int64(len(spec.Lists[list].Values)), spec.Lists[list].Capacity
}

// add sums two numbers that are not negative, and stops at the largest.
func add(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
