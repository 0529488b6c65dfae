package status

import (
	"encoding/json"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

func hasOwnQualities(s classify.Server, d Desired) bool { return s.Set != nil && d.Spec != nil }

// qualitiesOf gives a server that has lost its set, or the record of its revision, those that its agent was last told.
func qualitiesOf(s classify.Server, d Desired) (qualities []v1alpha1.ServiceQuality) {
	if hasOwnQualities(s, d) {
		return d.Qualities
	}
	for _, probe := range s.Record.GetDirectives().GetProbes() {
		var q v1alpha1.ServiceQuality
		if json.Unmarshal(probe.GetJson(), &q) == nil {
			q.Name, q.ContainerName = probe.GetName(), probe.GetContainer()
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
		all = append(all, &agentpb.Probe{Name: q.Name, Container: q.ContainerName, Json: text, Verdicts: unseenVerdicts(s.GS, q)})
	}
	return all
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
