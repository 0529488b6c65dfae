package autoscale

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/autobuffer"
	"berth.dev/berth/coordinator/internal/decide/demand"
	"berth.dev/berth/coordinator/internal/decide/review"
	"berth.dev/berth/coordinator/internal/decide/schedule"
)

const (
	// warmEarly is how long before a schedule begins its servers should be Ready, which leaves time for a node to boot.
	warmEarly = 90 * time.Second
	// unknownStartup stands in until a set has started a server.
	unknownStartup = time.Minute
	// reaction is the time from an allocation until its replacement has a node.
	reaction = time.Second
	// autoEvery is how often an Auto buffer is looked at while no caller comes.
	autoEvery = 10 * time.Second
)

// Taken counts what callers have had of a set: servers that came into use, and places in its autoscaling's counter or list.
type Taken struct{ Servers, Places int64 }

// Facts are what is known of a set at one moment.
type Facts struct {
	Set     *v1alpha1.GameServerSet
	Demand  Demand
	Callers demand.Callers
	// Taken is since the last decision.
	Taken Taken
	// Schedules comes from the function of that name.
	Schedules schedule.Result
	// Webhook is the latest answer, if AsksWebhook.
	Webhook review.Answer
	Now     time.Time
}

// Schedules returns the forms of a set's autoscaling that count now.
func Schedules(set *v1alpha1.GameServerSet, now time.Time) schedule.Result {
	return schedule.Apply(set.Spec.Autoscaling, warmEarly+startupOf(set), now)
}

func startupOf(set *v1alpha1.GameServerSet) time.Duration {
	return cmp.Or(time.Duration(set.Status.StartupSeconds)*time.Second, unknownStartup)
}

// AsksWebhook reports whether the decision needs the webhook's answer.
func (f *Facts) AsksWebhook() bool {
	return slices.ContainsFunc(f.Schedules.Specs, func(a *v1alpha1.Autoscaling) bool { return a.Webhook != nil })
}

// Decision is a set's target, and the reasons for it.
type Decision struct {
	// Spare is the part of Target that only the scale-down delay keeps.
	Target, Spare int
	// Status is nil without autoscaling.
	Status *v1alpha1.AutoscalingStatus
	// Again is how soon time alone could change the decision, or 0.
	Again time.Duration
}

// Memory is what one leader keeps of one set. The zero value starts from the set's status.
type Memory struct {
	begun   bool
	target  int
	window  Window
	backlog backlog
	auto    *autobuffer.Estimator
	// unit is the counter and list that auto has measured.
	unit [2]string
	// queued is what the waiting callers needed at the last decision, in the buffer's unit.
	queued int64
}

// Decide gives a set its target: the most that any form of its autoscaling wants, after the scale-down delay.
func (m *Memory) Decide(f Facts) Decision {
	set, a := f.Set, f.Set.Spec.Autoscaling
	if a == nil {
		*m = Memory{begun: true, target: Want(&set.Spec, f.Demand)}
		if f.Callers != (demand.Callers{}) {
			return Decision{Target: m.target, Again: time.Second}
		}
		return Decision{Target: m.target}
	}
	limits := widest(f.Schedules.Specs)
	if !m.begun { // a change of leader skips no delay
		m.begun, m.target = true, int(set.Status.TargetReplicas)
		// A webhook that scales by a factor would keep a new set at 0.
		if a.Webhook != nil && m.target == 0 && set.Status.Autoscaling == nil && set.Spec.Replicas != nil {
			m.target = int(*set.Spec.Replicas)
		} else {
			m.window.Apply(limits, m.target, f.Now)
		}
	}
	startup := startupOf(set) + reaction
	d, status := f.Demand, &v1alpha1.AutoscalingStatus{Schedule: f.Schedules.Name, MaxReplicas: limits.MaxReplicas}
	var callersChange, windowChanges, autoChanges time.Duration
	d.ForCallers, callersChange = m.backlog.need(f.Callers, f.Taken.Servers, startup, f.Now)
	if d.AutoBuffer, status.Auto = m.measure(f, startup); status.Auto != nil {
		autoChanges = autoEvery
	}

	want := -1
	for _, form := range f.Schedules.Specs {
		spec := set.Spec
		spec.Autoscaling = form
		wants, policy, buffer := Want(&spec, d), policyOf(form), bufferOf(form, d)
		if form.Webhook != nil {
			wants, policy = byWebhook(form, d, f.Webhook, m.target, wants), v1alpha1.PolicyWebhook
			if f.Webhook.Problem.Reason == "" {
				buffer = 0
			}
		}
		if wants > want {
			want, status.Policy, status.BufferSize = wants, policy, buffer
		}
	}
	m.target, windowChanges = m.window.Apply(limits, want, f.Now)

	status.ReplicasForCallers = int32(min(d.serversForCallers(), v1alpha1.MaxReplicas))
	problem := cmp.Or(f.Webhook.Problem, f.Schedules.Problem)
	if status.ReplicasForCallers > 0 && d.needed() > int64(limits.MaxReplicas) {
		problem = cmp.Or(problem, reasons.Cause{Reason: reasons.AtMaximum, Message: fmt.Sprintf("callers need more than the %d servers that maxReplicas allows", limits.MaxReplicas)})
	}
	status.Reason, status.Message = problem.Reason, problem.Message
	var scheduleChanges time.Duration
	if at := f.Schedules.ChangesAt; !at.IsZero() {
		scheduleChanges = max(at.Sub(f.Now), time.Millisecond)
	}
	return Decision{Target: m.target, Spare: max(0, m.target-want), Status: status, Again: soonest(callersChange, windowChanges, autoChanges, scheduleChanges)}
}

// measure keeps the estimate up even while a schedule sets Auto aside, or has yet to call for it.
func (m *Memory) measure(f Facts, startup time.Duration) (int64, *v1alpha1.AutoBuffer) {
	a := f.Set.Spec.Autoscaling
	if !isAuto(&a.BufferSize) && !slices.ContainsFunc(a.Schedules, func(s v1alpha1.Schedule) bool { return isAuto(s.BufferSize) }) {
		m.auto = nil
		return 0, nil
	}
	taken, queued := f.Taken.Servers, int64(math.Round(m.backlog.waiting))
	if a.Counter != "" || a.List != "" {
		taken, queued = f.Taken.Places, placesIn(m.backlog.waiting, perServer(&f.Set.Spec))
	}
	if unit := [2]string{a.Counter, a.List}; m.auto == nil || unit != m.unit {
		var figures *v1alpha1.AutoBuffer
		if was := f.Set.Status.Autoscaling; was != nil && m.auto == nil {
			figures = was.Auto
		}
		m.auto, m.unit, m.queued = autobuffer.Restore(figures, f.Now), unit, queued
	}
	// A caller who waits has arrived then, and not again when it is served.
	m.auto.Observe(max(0, Sum(taken, queued)-m.queued), f.Now)
	m.queued = queued
	return m.auto.Size(startup, f.Now)
}

// byWebhook is the policy of a webhook. One that has nothing to say keeps the size, and one that fails keeps the buffer too.
func byWebhook(a *v1alpha1.Autoscaling, d Demand, answer review.Answer, present, byBuffer int) int {
	want := int64(present)
	switch {
	case answer.Problem.Reason != "":
		want = max(want, int64(byBuffer))
	case answer.Known && answer.Scale:
		want = int64(answer.Replicas)
	}
	if d.serversForCallers() > 0 {
		want = max(want, d.needed())
	}
	return clamp(a, want)
}

func policyOf(a *v1alpha1.Autoscaling) v1alpha1.Policy {
	if isAuto(&a.BufferSize) {
		return v1alpha1.PolicyAuto
	}
	return v1alpha1.PolicyBuffer
}

// widest is the first form, with limits that hold what any of them wants.
func widest(forms []*v1alpha1.Autoscaling) *v1alpha1.Autoscaling {
	a := *forms[0]
	for _, other := range forms {
		a.MinReplicas, a.MaxReplicas = max(a.MinReplicas, other.MinReplicas), max(a.MaxReplicas, other.MaxReplicas)
	}
	return &a
}

// soonest takes 0 for never.
func soonest(times ...time.Duration) (first time.Duration) {
	for _, d := range times {
		if d > 0 && (first == 0 || d < first) {
			first = d
		}
	}
	return first
}
