package status

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// opsPrecedence settles probes that disagree, strongest first. A probe that sees players protects them from the rest.
var opsPrecedence = []v1alpha1.OpsState{
	v1alpha1.OpsAllocated, v1alpha1.OpsKill, v1alpha1.OpsMaintaining, v1alpha1.OpsWaitToBeDeleted, v1alpha1.OpsNone,
}

// standing is an action that has fired, and that no later one of its quality has replaced.
type standing struct {
	v1alpha1.QualityAction
	quality string
}

// applyQualities fires the actions of each probe whose outcome has changed. The spec changes only then, so a user's
// later edit stands.
func applyQualities(server classify.Server, qualities []v1alpha1.ServiceQuality, now time.Time) {
	gs, s := server.GS, server.Record
	var conditions []v1alpha1.QualityCondition
	var ops, changedOps, deletion, update bool
	author, _, _ := strings.Cut(gs.Status.OpsStateAuthor, "/")
	// Whether the author has just set an opsState, whether a probe that can see players has, and whether one has yet to report.
	var revised, counted, uncounted bool
	for _, quality := range qualities {
		c, known := conditionOf(gs, quality.Name)
		if fired := firedBy(quality, c); known && len(fired) > 0 && !quality.Permanent { // an edit may have moved the actions
			c.Actions = fired
		}
		i := slices.IndexFunc(s.GetQualities(), func(q *agentpb.Quality) bool { return q.GetName() == quality.Name })
		if i < 0 {
			if uncounted = uncounted || !known && seesPlayers(quality); known {
				conditions = append(conditions, c)
			}
			continue
		}
		outcome, status := s.GetQualities()[i], metav1.ConditionFalse
		if outcome.GetOk() {
			status = metav1.ConditionTrue
		}
		if c.Status != status || c.Result != outcome.GetResult() {
			flipped := c.Status != status
			c.Name, c.Status, c.Result, c.LastTransitionTime = quality.Name, status, outcome.GetResult(), second(now)
			if fired := firedBy(quality, c); len(fired) > 0 && !spent(quality, c) {
				for _, n := range fired {
					action := quality.Actions[n]
					if action.OpsState != "" {
						// A result that differs but fires the same action, such as one with an uptime in it, is no change.
						ops, changedOps = true, changedOps || known && (flipped || !slices.Contains(c.Actions, n))
						revised, counted = revised || quality.Name == author, counted || seesPlayers(quality)
					}
					deletion, update = deletion || action.DeletionPriority != nil, update || action.UpdatePriority != nil
				}
				c.Actions, c.LastActionTransitionTime = fired, new(second(now))
			}
		}
		conditions = append(conditions, c)
	}
	gs.Status.ServiceQualitiesConditions = conditions

	actions := standingActions(gs, qualities)
	for _, a := range actions {
		if deletion && a.DeletionPriority != nil {
			gs.Spec.DeletionPriority = *a.DeletionPriority
		}
		if update && a.UpdatePriority != nil {
			gs.Spec.UpdatePriority = *a.UpdatePriority
		}
	}
	if !server.OpsStateByProbe() {
		gs.Status.OpsStateAuthor = ""
	}
	// After an edit, the probe that saw the players may be gone. Only others that can see them may take its word back.
	seen := gs.Spec.OpsState == v1alpha1.OpsAllocated && server.OpsStateByProbe()
	if ops && mayOverride(server, changedOps) && (!seen || revised || counted && !uncounted) {
		setOpsState(gs, actions)
	}
}

func seesPlayers(quality v1alpha1.ServiceQuality) bool {
	return slices.ContainsFunc(quality.Actions, func(a v1alpha1.QualityAction) bool { return a.OpsState == v1alpha1.OpsAllocated })
}

// firedBy returns the indexes of the actions for an outcome.
func firedBy(quality v1alpha1.ServiceQuality, c v1alpha1.QualityCondition) (fired []int32) {
	for n, action := range quality.Actions {
		if matches(action, c) {
			fired = append(fired, int32(n))
		}
	}
	return fired
}

func spent(quality v1alpha1.ServiceQuality, c v1alpha1.QualityCondition) bool {
	return quality.Permanent && c.LastActionTransitionTime != nil
}

func matches(action v1alpha1.QualityAction, c v1alpha1.QualityCondition) bool {
	return action.State == (c.Status == metav1.ConditionTrue) && (action.Result == "" || action.Result == c.Result)
}

// unseenVerdicts lets the agent hold a server from the moment that its probe finds cause, until the GameServer shows that outcome.
func unseenVerdicts(gs *v1alpha1.GameServer, quality v1alpha1.ServiceQuality) (verdicts []*agentpb.Verdict) {
	c, known := conditionOf(gs, quality.Name)
	for _, action := range quality.Actions {
		if action.OpsState != "" && action.OpsState != v1alpha1.OpsNone && !spent(quality, c) && (!known || !matches(action, c)) {
			verdicts = append(verdicts, &agentpb.Verdict{Ok: action.State, Result: action.Result, OpsState: string(action.OpsState)})
		}
	}
	return verdicts
}

// mayOverride keeps a probe from undoing a person's Maintaining or Kill. A matchmaker's Allocated yields only to a
// change of outcome: a first result of "idle" can come before the players do.
func mayOverride(s classify.Server, changed bool) bool {
	switch ops := s.GS.Spec.OpsState; {
	case ops == v1alpha1.OpsKill:
		return false
	case ops == v1alpha1.OpsNone || ops == "" || s.OpsStateByProbe():
		return true
	default:
		return ops == v1alpha1.OpsAllocated && changed
	}
}

func setOpsState(gs *v1alpha1.GameServer, actions []standing) {
	verdicts := map[string]v1alpha1.OpsState{} // each quality's last word
	for _, a := range actions {
		if a.OpsState != "" {
			verdicts[a.quality] = a.OpsState
		}
	}
	for _, ops := range opsPrecedence {
		for _, a := range slices.Backward(actions) {
			if verdicts[a.quality] == ops {
				gs.Spec.OpsState, gs.Status.OpsStateAuthor = ops, a.quality+"/"+string(ops)
				return
			}
		}
	}
}

// standingActions is in the order in which to apply them: the first quality comes last, and so wins.
func standingActions(gs *v1alpha1.GameServer, qualities []v1alpha1.ServiceQuality) []standing {
	var actions []standing
	for _, quality := range slices.Backward(qualities) {
		c, _ := conditionOf(gs, quality.Name)
		for _, n := range c.Actions {
			if n >= 0 && int(n) < len(quality.Actions) {
				actions = append(actions, standing{quality.Actions[n], quality.Name})
			}
		}
	}
	return actions
}

func conditionOf(gs *v1alpha1.GameServer, name string) (v1alpha1.QualityCondition, bool) {
	for _, c := range gs.Status.ServiceQualitiesConditions {
		if c.Name == name {
			return c, true
		}
	}
	return v1alpha1.QualityCondition{}, false
}
