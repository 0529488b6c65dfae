package status

import (
	"encoding/json"
	"slices"
	"strings"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

func hasOwnQualities(s classify.Server, d Desired) bool {
	return s.Set != nil && d.Spec != nil && !d.Updating
}

// qualitiesOf gives a server the qualities that its agent was last told, if it has lost its set or the record of its revision,
// or is being updated in place.
func qualitiesOf(s classify.Server, d Desired) (qualities []v1alpha1.ServiceQuality) {
	if hasOwnQualities(s, d) {
		return d.Qualities
	}
	for _, probe := range s.Record.GetDirectives().GetProbes() {
		var q v1alpha1.ServiceQuality
		if json.Unmarshal(probe.GetJson(), &q) == nil {
			q.Name, q.ContainerName = qualityName(probe), probe.GetContainer()
			qualities = append(qualities, q)
		}
	}
	return qualities
}

// probes is what the agent needs to run a server's qualities, and to give them back.
func probes(s classify.Server, d Desired) (all []*agentpb.Probe) {
	for _, q := range qualitiesOf(s, d) {
		if q.ContainerName == "" && d.Spec != nil {
			q.ContainerName = podspec.GameContainer(d.Spec)
		}
		text, _ := json.Marshal(q) // API types always encode
		all = append(all, &agentpb.Probe{Name: probeName(s.Record, q), Container: q.ContainerName, Json: text, Verdicts: unseenVerdicts(s, q)})
	}
	return all
}

func qualityName(probe *agentpb.Probe) string {
	name, _, _ := strings.Cut(probe.GetName(), "/")
	return name
}

// unseenVerdicts lets the agent hold a server from the moment that its probe finds cause, until the GameServer shows that outcome.
func unseenVerdicts(s classify.Server, quality v1alpha1.ServiceQuality) (verdicts []*agentpb.Verdict) {
	c, known := conditionOf(s.GS, quality.Name)
	if _, handler := reportOf(s.Record, quality); c.Handler != handler {
		c, known = v1alpha1.QualityCondition{}, false
	}
	seen := !known
	for _, action := range slices.Backward(quality.Actions) {
		if action.OpsState == "" || spent(quality, c) {
			continue
		}
		v := &agentpb.Verdict{Ok: action.State, Result: action.Result}
		if !seen && matches(action, c) {
			seen = true
		} else if action.OpsState != v1alpha1.OpsNone {
			v.OpsState = string(action.OpsState)
		}
		verdicts = slices.Insert(verdicts, 0, v)
	}
	return verdicts
}
