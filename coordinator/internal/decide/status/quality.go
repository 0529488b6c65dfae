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

// applyQualities fires the actions of each probe whose outcome, or whose actions for that outcome, have changed. The spec
// changes only then, so a user's later edit stands.
func applyQualities(server classify.Server, d Desired, now time.Time) {
	gs, qualities := server.GS, qualitiesOf(server, d)
	hold, unsettled := uncover(server, qualities)
	defer cover(gs, hold)
	author, _, _ := strings.Cut(gs.Status.OpsStateAuthor, "/")
	var conditions []v1alpha1.QualityCondition
	var firedOps, changedOps, deletion, update, withdrawn, resumed bool
	for _, quality := range qualities {
		was, known := storedCondition(gs, quality.Name)
		report, handler := reportOf(server.Record, quality)
		if known && was.Handler != handler {
			was = outdated(was, handler, now)
		}
		if report == nil && (!known || was.Status == metav1.ConditionUnknown) {
			if known {
				conditions = append(conditions, was)
			}
			continue
		}
		if !known || was.Status == metav1.ConditionUnknown { // a new handler starts afresh, like a new probe
			resumed, changedOps = resumed || known, changedOps || known && changedAcrossEdit(quality, was, report)
			was, known = v1alpha1.QualityCondition{Handler: handler}, false
		}
		c := relocate(quality, was)
		if quality.Name == author {
			withdrawn = c.ActionOpsState == gs.Spec.OpsState && verdict(quality, c.Actions) != c.ActionOpsState
		}
		if report != nil {
			c.Name, c.Status, c.Result = quality.Name, statusOf(report.GetOk()), report.GetResult()
		}
		news := c.Status != was.Status || c.Result != was.Result
		if news {
			c.LastTransitionTime = second(now)
		}
		fired := firedBy(quality, c)
		due := news || !slices.Equal(fired, c.Actions) || verdict(quality, fired) != c.ActionOpsState
		if len(fired) > 0 && !spent(quality, c) && (due || len(fired) > len(was.Actions)) {
			for _, n := range fired {
				action := quality.Actions[n]
				if action.OpsState != "" && due {
					// A result that differs but fires the same action, such as one with an uptime in it, is no change.
					changed := c.Status != was.Status || !matches(action, was) && !slices.Contains(c.Actions, n)
					firedOps, changedOps = true, changedOps || known && changed
				}
				deletion, update = deletion || action.DeletionPriority != nil, update || action.UpdatePriority != nil
			}
			c.Actions, c.LastActionTransitionTime = fired, new(second(now))
			c.ActionStatus, c.ActionResult, c.ActionOpsState = c.Status, c.Result, verdict(quality, fired)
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
	settle, weakest := unsettled || firedOps && mayOverride(server, changedOps), v1alpha1.OpsNone
	switch ops := gs.Spec.OpsState; {
	case !server.OpsStateByProbe():
	case ops == v1alpha1.OpsAllocated:
		settle = !blind(gs, qualities, ops) && mayUnmark(gs, qualities, author, firedOps)
	case agentpb.IsHold(ops):
		holding, reported := setters(gs, qualities, ops)
		// An edit has taken away the probe or the action that set it. Another that can set it may be the same under a new name.
		abandoned := !slices.Contains(holding, author)
		switch {
		case blind(gs, qualities, ops) || abandoned && !reported:
			weakest = ops
		case hasOwnQualities(server, d) && (withdrawn || abandoned):
			gs.Spec.OpsState, gs.Status.OpsStateAuthor, settle = v1alpha1.OpsNone, "", true
		default:
			settle = settle || resumed
		}
	}
	if settle {
		setOpsState(gs, actions, weakest)
	}
}

// mayUnmark reports whether a probe's Allocated is open to question. It waits for that probe's next opsState or, if an edit
// has taken away the probe or its action, for all that can see players.
func mayUnmark(gs *v1alpha1.GameServer, qualities []v1alpha1.ServiceQuality, author string, fired bool) bool {
	c, present := conditionOf(gs, author)
	withdrawn := present && c.ActionOpsState != v1alpha1.OpsAllocated && (c.ActionOpsState != "" || fired)
	seeing, reported := setters(gs, qualities, v1alpha1.OpsAllocated)
	if present && slices.Contains(seeing, author) {
		return withdrawn && c.ActionOpsState != ""
	}
	return reported && (len(seeing) > 0 || withdrawn)
}

// setters names the probes that can set an opsState, and says whether all of them have reported.
func setters(gs *v1alpha1.GameServer, qualities []v1alpha1.ServiceQuality, ops v1alpha1.OpsState) (names []string, reported bool) {
	reported = true
	for _, quality := range qualities {
		if sets(quality, ops) {
			_, known := conditionOf(gs, quality.Name)
			names, reported = append(names, quality.Name), reported && known
		}
	}
	return names, reported
}

// mayOverride keeps a probe from undoing a Kill. A matchmaker's Allocated yields only to a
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

func setOpsState(gs *v1alpha1.GameServer, actions []standing, weakest v1alpha1.OpsState) {
	verdicts := map[string]v1alpha1.OpsState{} // each quality's last word
	for _, a := range actions {
		if a.OpsState != "" {
			verdicts[a.quality] = a.OpsState
		}
	}
	for _, ops := range opsPrecedence[:slices.Index(opsPrecedence, weakest)+1] {
		for _, a := range slices.Backward(actions) {
			if verdicts[a.quality] == ops {
				gs.Spec.OpsState, gs.Status.OpsStateAuthor = ops, authorOf(a.quality, ops)
				return
			}
		}
	}
}
