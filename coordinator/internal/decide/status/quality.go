package status

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// applyQualities fires the actions of each probe whose outcome, or whose actions for that outcome, have changed. The spec
// changes only then, so a user's later edit stands.
func applyQualities(server classify.Server, d Desired, now time.Time) {
	gs, qualities := server.GS, qualitiesOf(server, d)
	hold, unsettled := uncover(server, qualities)
	ops := opsNews{unsettled: unsettled}
	defer cover(gs, hold)
	author, _, _ := strings.Cut(gs.Status.OpsStateAuthor, "/")
	var conditions []v1alpha1.QualityCondition
	var deletion, update bool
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
			ops.resumed, ops.changed = ops.resumed || known, ops.changed || known && changedAcrossEdit(quality, was, report)
			was, known = v1alpha1.QualityCondition{Handler: handler}, false
		}
		c := relocate(quality, was)
		if quality.Name == author {
			ops.withdrawn = c.ActionOpsState == gs.Spec.OpsState && verdict(quality, c.Actions) != c.ActionOpsState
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
					ops.fired, ops.changed = true, ops.changed || known && changed
				}
				deletion, update = deletion || action.DeletionPriority != nil, update || action.UpdatePriority != nil
			}
			c.Actions, c.LastActionTransitionTime = fired, new(second(now))
			c.ActionStatus, c.ActionResult, c.ActionOpsState = c.Status, c.Result, verdict(quality, fired)
		}
		conditions = append(conditions, c)
	}
	gs.Status.ServiceQualitiesConditions = conditions

	for _, a := range standingActions(gs, qualities) {
		if deletion && a.DeletionPriority != nil {
			gs.Spec.DeletionPriority = *a.DeletionPriority
		}
		if update && a.UpdatePriority != nil {
			gs.Spec.UpdatePriority = *a.UpdatePriority
		}
	}
	settleOpsState(server, d, qualities, ops)
}
