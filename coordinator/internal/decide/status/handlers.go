package status

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// probeName is the name under which the agent reports a quality. It changes with the handler, whose outcome may then mean the opposite.
func probeName(s *agentpb.Server, q v1alpha1.ServiceQuality) string {
	for _, probe := range s.GetDirectives().GetProbes() {
		if qualityName(probe) != q.Name {
			continue
		}
		var told corev1.ProbeHandler
		if json.Unmarshal(probe.GetJson(), &told) == nil && equality.Semantic.DeepEqual(told, q.ProbeHandler) {
			return probe.GetName()
		}
		text, _ := json.Marshal(q.ProbeHandler) // API types always encode
		return fmt.Sprintf("%s/%08x", q.Name, crc32.ChecksumIEEE(text))
	}
	return q.Name
}

// reportOf returns a quality's latest outcome, or nil. handler is empty unless that has been replaced at some time.
func reportOf(s *agentpb.Server, q v1alpha1.ServiceQuality) (report *agentpb.Quality, handler string) {
	name := probeName(s, q)
	if i := slices.IndexFunc(s.GetQualities(), func(q *agentpb.Quality) bool { return q.GetName() == name }); i >= 0 {
		report = s.GetQualities()[i]
	}
	_, handler, _ = strings.Cut(name, "/")
	return report, handler
}

// outdated is a probe's condition once its handler has been replaced. It keeps the last outcome, and what that called for.
func outdated(c v1alpha1.QualityCondition, handler string, now time.Time) v1alpha1.QualityCondition {
	if c.Handler = handler; c.Status == metav1.ConditionUnknown {
		return c
	}
	if c.ActionStatus != c.Status || c.ActionResult != c.Result {
		c.ActionOpsState = ""
	}
	return v1alpha1.QualityCondition{
		Name: c.Name, Handler: handler, Status: metav1.ConditionUnknown, LastTransitionTime: second(now),
		ActionStatus: c.Status, ActionResult: c.Result, ActionOpsState: c.ActionOpsState,
	}
}

// changedAcrossEdit reports whether a new handler's first outcome calls for another opsState than the old one's last.
// The two compare only if the edit has left the meaning of the old outcome alone.
func changedAcrossEdit(q v1alpha1.ServiceQuality, was v1alpha1.QualityCondition, first *agentpb.Quality) bool {
	old := callsFor(q, was.ActionStatus, was.ActionResult)
	next := callsFor(q, statusOf(first.GetOk()), first.GetResult())
	return old == was.ActionOpsState && next != old && next != ""
}

// blind reports whether a probe that can set an opsState has a new handler, which has yet to report.
func blind(gs *v1alpha1.GameServer, qualities []v1alpha1.ServiceQuality, ops v1alpha1.OpsState) bool {
	return slices.ContainsFunc(qualities, func(q v1alpha1.ServiceQuality) bool {
		c, _ := storedCondition(gs, q.Name)
		return c.Status == metav1.ConditionUnknown && sets(q, ops)
	})
}
