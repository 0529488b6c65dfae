package status

import (
	"slices"
	"strings"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// opsPrecedence settles probes that disagree, strongest first. A probe that sees players protects them from the rest.
var opsPrecedence = []v1alpha1.OpsState{
	v1alpha1.OpsAllocated, v1alpha1.OpsKill, v1alpha1.OpsMaintaining, v1alpha1.OpsWaitToBeDeleted, v1alpha1.OpsNone,
}

// opsNews is what has happened in one pass that can change the opsState.
type opsNews struct {
	// fired says that an action with an opsState has fired, and changed that its probe's outcome called for another before.
	fired, changed bool
	// withdrawn says that an edit has taken away the action that set the opsState.
	withdrawn bool
	// resumed says that a new handler has given its first outcome.
	resumed bool
	// unsettled says that the opsState beneath a person's hold must be worked out anew.
	unsettled bool
}

// settleOpsState gives the server the opsState that its probes call for, if they may replace the present one.
func settleOpsState(server classify.Server, d Desired, qualities []v1alpha1.ServiceQuality, news opsNews) {
	gs := server.GS
	author, _, _ := strings.Cut(gs.Status.OpsStateAuthor, "/")
	if !server.OpsStateByProbe() {
		gs.Status.OpsStateAuthor = ""
	}
	settle, weakest := news.unsettled || news.fired && mayOverride(server, news.changed), v1alpha1.OpsNone
	switch ops := gs.Spec.OpsState; {
	case !server.OpsStateByProbe():
	case ops == v1alpha1.OpsAllocated:
		settle = !blind(gs, qualities, ops) && mayUnmark(gs, qualities, author, news.fired)
	case agentpb.IsHold(ops):
		holding, reported := setters(gs, qualities, ops)
		// An edit has taken away the probe or the action that set it. Another that can set it may be the same under a new name.
		abandoned := !slices.Contains(holding, author)
		switch {
		case blind(gs, qualities, ops) || abandoned && !reported:
			weakest = ops
		case hasOwnQualities(server, d) && (news.withdrawn || abandoned):
			gs.Spec.OpsState, gs.Status.OpsStateAuthor, settle = v1alpha1.OpsNone, "", true
		default:
			settle = settle || news.resumed
		}
	}
	if settle {
		setOpsState(gs, standingActions(gs, qualities), weakest)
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
