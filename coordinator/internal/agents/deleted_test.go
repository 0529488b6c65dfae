package agents

import (
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

func TestADeletedServerIsNotOffered(t *testing.T) {
	var known, deleted bool
	v := New(Config{Fate: func(*agentpb.RunSpec) (bool, bool) { return known, deleted }})
	s := at("run", "Ready", 1)
	query := Query{Namespace: s.GetSpec().GetNamespace(), Selector: &agentpb.Selector{}}
	want := func(when string, offered bool) {
		t.Helper()
		if load := v.nodes["a"].load(); v.Has(query) != offered || load.InUse != 0 || (load.Idle == 1) != offered {
			t.Errorf("%s, it is offered: %v, and its node has %+v", when, v.Has(query), load)
		}
	}
	recheck := func() { v.Recheck(query.Namespace, s.GetSpec().GetName(), "run") }

	resync(v, "a", time.Now(), &agentpb.Report{Servers: []*agentpb.Server{s}})
	want("before its pod is known", true)
	v.Recheck("rivals", s.GetSpec().GetName(), "run")
	want("after a copy of its pod has gone", true)

	pick, _, _ := v.Pick(query)
	recheck()
	pick.Done(nil)
	want("after its pod has gone", false)
	report(v, "a", &agentpb.Report{Servers: []*agentpb.Server{at("run", "Ready", 2)}})
	want("whatever its agent says", false)

	told := false
	v.OnServer(func(string, *agentpb.Server, *agentpb.Server) { told = true })
	known = true
	if recheck(); !told {
		t.Error("nobody hears that it is back")
	}
	want("once its pod has its label back", true)

	deleted = true
	report(v, "a", &agentpb.Report{Version: 3, Removed: []string{"run"}})
	report(v, "a", &agentpb.Report{Servers: []*agentpb.Server{at("run", "Ready", 4)}})
	want("if its deletion was known first", false)
}
