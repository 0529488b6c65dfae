package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func cause(reason reasons.Reason, format string, args ...any) reasons.Cause {
	return reasons.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func clip(message string) string { return strings.ToValidUTF8(message[:min(len(message), 4096)], "") }

func (d *decider) setConditions() {
	set := func(kind string, holds bool, why reasons.Cause) {
		c := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: string(cmp.Or(why.Reason, reasons.None)), Message: clip(why.Message),
			ObservedGeneration: d.Set.Generation, LastTransitionTime: metav1.NewTime(d.now.Truncate(time.Second)),
		}
		if holds {
			c.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&d.Status.Conditions, c)
	}
	warn := func(kind string, why reasons.Cause) { set(kind, why.Reason != "", why) }

	failure, blocked, rollout := d.failure(), d.blocked(), d.rollout()
	ready := d.readiness(cmp.Or(failure, blocked))
	set(v1alpha1.ConditionReady, ready.Reason == reasons.Ready, ready)
	moving := []reasons.Reason{reasons.Trial, reasons.Rolling, reasons.WaitingForAvailable, reasons.WaitingForMatches}
	set(v1alpha1.ConditionProgressing, slices.Contains(moving, rollout.Reason), rollout)
	set(v1alpha1.ConditionUpdated, rollout.Reason == reasons.Complete, rollout)
	warn(v1alpha1.ConditionReplicaFailure, failure)
	warn(v1alpha1.ConditionPlacementBlocked, blocked)
	warn(v1alpha1.ConditionScaleDownBlocked, d.surplus())
	warn(v1alpha1.ConditionProbesBlocked, d.unprobed())
	if d.deleted() {
		set(v1alpha1.ConditionDeleting, true, d.deletion())
	}
}

// first returns the cause that find gives for the first member for which it gives one, with that server's name.
func (d *decider) first(find func(*member) reasons.Cause) reasons.Cause {
	for _, m := range d.members {
		if why := find(m); why.Reason != "" {
			return cause(why.Reason, "%s: %s", m.GS.Name, why.Message)
		}
	}
	return reasons.Cause{}
}

// readiness takes what is known to be wrong with the set, if anything.
func (d *decider) readiness(trouble reasons.Cause) reasons.Cause {
	available := int(d.Status.AvailableReplicas)
	serves := d.Target == 0 || slices.ContainsFunc(d.members, func(m *member) bool { return m.works() && m.Class != v1alpha1.ClassWithheld })
	switch {
	case d.deleted():
		return cause(reasons.SetDeleted, "the set is being deleted")
	case available >= d.Target && serves:
		return reasons.Cause{Reason: reasons.Ready, Message: d.silentNodes()}
	}
	why := cmp.Or(trouble, d.first(func(m *member) reasons.Cause {
		if m.Reason == reasons.AgentSilent || m.Class == v1alpha1.ClassWithheld && (!m.works() || !serves) {
			return m.Cause
		}
		return reasons.Cause{}
	}))
	counts := fmt.Sprintf("%d of %d servers are available", available, d.Target)
	if !serves && available > 0 {
		counts = "no server can be handed out"
	}
	if why.Reason == "" {
		return reasons.Cause{Reason: reasons.Starting, Message: counts}
	}
	return cause(why.Reason, "%s; %s", counts, why.Message)
}

// silentNodes is a sentence that names the nodes whose agents do not report, or empty.
func (d *decider) silentNodes() string {
	var nodes []string
	for _, m := range d.members {
		if m.Silent() {
			nodes = append(nodes, m.Pod.Spec.NodeName)
		}
	}
	if slices.Sort(nodes); len(nodes) == 0 {
		return ""
	}
	return "no agent reports from " + some(slices.Compact(nodes))
}

func some(names []string) string {
	if len(names) > 5 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:5], ", "), len(names)-5)
	}
	return strings.Join(names, ", ")
}

func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func (d *decider) failure() reasons.Cause {
	if d.Invalid != nil {
		return reasons.Cause{Reason: reasons.InvalidSpec, Message: d.Invalid.Error()}
	}
	for _, revision := range []string{d.Revision, d.Status.WorkingRevision, d.Status.CurrentRevision} {
		if hold, held := d.Memory.holds[revision]; held {
			return hold.Cause
		}
	}
	return d.first(func(m *member) reasons.Cause {
		if w := d.Memory.waits[m.GS.Name]; w.Result == Failed || w.Result == Refused {
			return w.Cause
		}
		if m.Class == v1alpha1.ClassFailing && (m.Bound() && m.Reason != reasons.AgentSilent || m.Reason == reasons.SlowStart) {
			return cmp.Or(m.Fault, m.Cause)
		}
		return cmp.Or(m.Fault, m.FailedAction())
	})
}

func (d *decider) blocked() reasons.Cause {
	for _, m := range d.members {
		if w := d.Memory.waits[m.GS.Name]; w.NoRoom && w.Result != Refused && w.Reason != reasons.TooManyPending {
			return w.Cause
		}
	}
	return reasons.Cause{}
}

func (d *decider) surplus() reasons.Cause {
	// A silent server that has no stand-in has been set aside only because it cannot be removed.
	own := count(d.members, func(m *member) bool { return !d.Memory.standIns[m.GS.Name] })
	n := d.plan.Blocked + max(0, min(own-d.Target-d.plan.Blocked, count(d.members, func(m *member) bool { return m.aside && !m.free() })))
	switch {
	case n == 0 || d.deleted():
		return reasons.Cause{}
	case int(d.Status.AllocatedReplicas+d.Status.ReservedReplicas) <= d.Target && d.Status.UnknownReplicas > 0:
		return cause(reasons.AgentSilent, "%d servers above the target of %d may be in use: %s", n, d.Target, d.silentNodes())
	case d.plan.Blocked <= count(d.members, func(m *member) bool { return m.pinned }):
		return reasons.Cause{}
	}
	return cause(reasons.ServersInUse, "%d servers above the target of %d are in use; they leave when their matches end", n, d.Target)
}

func (d *decider) deletion() reasons.Cause {
	var inUse []string
	for _, m := range d.members {
		if m.Class == v1alpha1.ClassInUse {
			inUse = append(inUse, m.GS.Name)
		}
	}
	force := "the annotation " + v1alpha1.AnnotationForceDelete + "=true ends them now"
	switch {
	case len(inUse) > 0:
		return reasons.Cause{Reason: reasons.ServersInUse, Message: sentences("the set goes when the matches on "+some(inUse)+" have ended", d.silentNodes(), force)}
	case len(d.members) > 0:
		return reasons.Cause{Reason: reasons.AgentSilent, Message: sentences("the set's last servers may be in use", d.silentNodes(), force)}
	}
	return cause(reasons.SetDeleted, "the set's idle servers are being removed")
}

func (d *decider) rollout() reasons.Cause {
	rollout, t, status := d.plan.Rollout, &d.trial, &d.Status
	unproven := status.WorkingRevision != d.Revision && status.CurrentRevision != d.Revision
	switch {
	case t.on && status.FailedTrial != nil:
		return cause(reasons.Stalled, "the old servers keep serving, because %s; the next try is due at %s",
			status.FailedTrial.Message, status.FailedTrial.RetryTime.UTC().Format(time.RFC3339))
	case t.on && t.stall != "":
		return cause(reasons.Stalled, "the old servers keep serving, because %s", t.stall)
	case unproven && t.stall != "" && status.WorkingRevision == "":
		return cause(reasons.Stalled, "%s", t.stall)
	case t.on && rollout.Reason == reasons.Complete && count(d.members, func(m *member) bool { return !m.updated }) > int(d.rolling().Partition):
		// The trial's limit hides the old servers from the arithmetic.
		switch {
		case d.rolling().Paused:
			return cause(reasons.Paused, "set rollingUpdate.paused to false to go on")
		case !d.outdated():
			return cause(reasons.InPlaceImpossible, "more than images, labels and annotations changed, so set podUpdatePolicy to InPlaceIfPossible or delete the pods")
		}
		fallthrough
	case t.on && (t.server != nil && d.rolls() || rollout.Reason == reasons.Rolling):
		return cause(reasons.Trial, "one server tries revision %s, and the others follow once it is available", d.Revision)
	case rollout.Reason == reasons.Complete && status.CurrentRevision != d.Revision && slices.ContainsFunc(d.members, d.lagging):
		rollout = cause(reasons.WaitingForAvailable, "the last updated servers are starting")
	}
	rollout.Message = sentences(rollout.Message, d.silentNodes())
	return rollout
}

// lagging reports whether a server counts as updated, and does not work on the update revision yet.
func (d *decider) lagging(m *member) bool {
	return m.updated && !m.aside && (m.Revision() != d.Revision || !m.works() && !m.Silent())
}

// unprobed goes by what the agents were told, since each revision has probes of its own.
func (d *decider) unprobed() reasons.Cause {
	seen := map[string]bool{}
	for _, m := range d.members {
		probes := m.Record.GetDirectives().GetProbes()
		if len(probes) == 0 || m.NodeState == nil || m.NodeState.GetExecProbes() || seen[m.Revision()] {
			continue
		}
		seen[m.Revision()] = true
		for _, probe := range probes {
			var q v1alpha1.ServiceQuality
			if json.Unmarshal(probe.GetJson(), &q) == nil && q.Exec != nil {
				return cause(reasons.NoRuntimeSocket,
					"service quality %s is an exec probe: set the chart's value agent.runtimeSocket to the container runtime's socket", probe.GetName())
			}
		}
	}
	return reasons.Cause{}
}
