package status

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

// standing is an action that has fired, and that no later one of its quality has replaced.
type standing struct {
	v1alpha1.QualityAction
	quality string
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

func sets(quality v1alpha1.ServiceQuality, ops v1alpha1.OpsState) bool {
	return slices.ContainsFunc(quality.Actions, func(a v1alpha1.QualityAction) bool { return a.OpsState == ops })
}

func spent(quality v1alpha1.ServiceQuality, c v1alpha1.QualityCondition) bool {
	return quality.Permanent && c.LastActionTransitionTime != nil
}

func matches(action v1alpha1.QualityAction, c v1alpha1.QualityCondition) bool {
	return action.State == (c.Status == metav1.ConditionTrue) && (action.Result == "" || action.Result == c.Result)
}

func actionsAt(quality v1alpha1.ServiceQuality, indexes []int32) (actions []v1alpha1.QualityAction) {
	for _, n := range indexes {
		if n >= 0 && int(n) < len(quality.Actions) {
			actions = append(actions, quality.Actions[n])
		}
	}
	return actions
}

// verdict is the opsState that some of a quality's actions call for, if any.
func verdict(quality v1alpha1.ServiceQuality, indexes []int32) (ops v1alpha1.OpsState) {
	for _, action := range actionsAt(quality, indexes) {
		ops = cmp.Or(action.OpsState, ops)
	}
	return ops
}

// callsFor is the opsState that an outcome calls for, if any.
func callsFor(quality v1alpha1.ServiceQuality, status metav1.ConditionStatus, result string) v1alpha1.OpsState {
	return verdict(quality, firedBy(quality, v1alpha1.QualityCondition{Status: status, Result: result}))
}

// relocate finds the actions that last fired, wherever an edit has put them. A condition of release af62b01 has only
// their indexes, and gets its outcome from those.
func relocate(quality v1alpha1.ServiceQuality, c v1alpha1.QualityCondition) v1alpha1.QualityCondition {
	if c.ActionStatus == "" {
		for _, action := range actionsAt(quality, c.Actions) {
			c.ActionStatus, c.ActionResult, c.ActionOpsState = statusOf(action.State), cmp.Or(action.Result, c.ActionResult), verdict(quality, c.Actions)
		}
	} else {
		c.Actions = firedBy(quality, v1alpha1.QualityCondition{Status: c.ActionStatus, Result: c.ActionResult})
	}
	return c
}

func statusOf(ok bool) metav1.ConditionStatus {
	if ok {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// standingActions is in the order in which to apply them: the first quality comes last, and so wins.
func standingActions(gs *v1alpha1.GameServer, qualities []v1alpha1.ServiceQuality) []standing {
	var actions []standing
	for _, quality := range slices.Backward(qualities) {
		c, _ := conditionOf(gs, quality.Name)
		// An opsState that an edit has put there may be for an outcome long past. So is a Kill that could not apply in its time.
		ops := verdict(quality, c.Actions)
		void := ops != c.ActionOpsState || ops == v1alpha1.OpsKill && !quality.Permanent && callsFor(quality, c.Status, c.Result) != ops
		for _, action := range actionsAt(quality, c.Actions) {
			if void {
				action.OpsState = ""
			}
			actions = append(actions, standing{action, quality.Name})
		}
	}
	return actions
}

// conditionOf returns what a probe's present handler has reported.
func conditionOf(gs *v1alpha1.GameServer, name string) (v1alpha1.QualityCondition, bool) {
	if c, ok := storedCondition(gs, name); ok && c.Status != metav1.ConditionUnknown {
		return c, true
	}
	return v1alpha1.QualityCondition{}, false
}

func storedCondition(gs *v1alpha1.GameServer, name string) (v1alpha1.QualityCondition, bool) {
	for _, c := range gs.Status.ServiceQualitiesConditions {
		if c.Name == name {
			return c, true
		}
	}
	return v1alpha1.QualityCondition{}, false
}
