package allocator

import (
	"slices"
	"strings"
	"testing"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// midRollout has a-0, an old lobby with the party "reds" and the player "ann"; a-1, old and Ready; and so many new
// Ready servers on node b. Packing alone would always choose node a.
func midRollout(t *testing.T, updated int) *world {
	w := newWorld(t, 2, updated)
	w.want(w.replica(), Request{
		Selectors: []*agentpb.Selector{{}}, Labels: map[string]string{"party": "reds"},
		Lists: map[string]*agentpb.ListAction{"players": {Add: []string{"ann"}}}, Counters: takeSeat,
	}, "a-0")
	for _, a := range w.agents {
		for _, s := range a.Servers() {
			w.revise(s.GetSpec().GetName(), a.Name == "a")
		}
	}
	return w
}

func (w *world) revise(name string, outdated bool) {
	labels := map[string]string{v1alpha1.LabelRevision: "new", "name": name}
	if outdated {
		labels[v1alpha1.LabelRevision], labels[v1alpha1.LabelOutdated] = "old", "true"
	}
	w.agent(name[:1]).Direct(name, &agentpb.Directives{Labels: labels})
}

var takeSeat = map[string]*agentpb.CounterAction{"rooms": {Add: 1}}

// withSeat takes labels as key=value.
func withSeat(allocated bool, labels ...string) *agentpb.Selector {
	sel := &agentpb.Selector{
		Allocated: allocated, Labels: map[string]string{v1alpha1.LabelAgonesFleet: "arena"}, Counters: map[string]*agentpb.Bounds{"rooms": {MinAvailable: 1}},
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		sel.Labels[key] = value
	}
	return sel
}

func seatBy(selectors ...*agentpb.Selector) Request {
	return Request{Selectors: selectors, Counters: takeSeat}
}

func TestWhoPassesOverAnOldLobby(t *testing.T) {
	lobby, ready := withSeat(true), withSeat(false)
	withAnn := &agentpb.Selector{Allocated: true, Lists: map[string]*agentpb.Bounds{"players": {Contains: "ann"}}}
	keyed := seatBy(lobby, ready)
	keyed.Key = "key"
	for name, test := range map[string]struct {
		req  Request
		want string
	}{
		"the usual request":           {seatBy(lobby, ready), "b-0"},
		"with a key":                  {keyed, "b-0"},
		"with a wider fallback":       {seatBy(lobby, &agentpb.Selector{}), "b-0"},
		"with no fallback":            {seatBy(lobby), "a-0"},
		"a party":                     {seatBy(withSeat(true, "party=reds")), "a-0"},
		"a party with a fallback":     {seatBy(withSeat(true, "party=reds"), ready), "a-0"},
		"a party that has no lobby":   {seatBy(withSeat(true, "party=blues"), ready), "b-0"},
		"a server by its own label":   {seatBy(withSeat(true, "name=a-0"), ready), "a-0"},
		"a player who returns":        {seatBy(withAnn, ready), "a-0"},
		"a revision":                  {seatBy(withSeat(true, v1alpha1.LabelRevision+"=old"), ready), "a-0"},
		"a fallback that is old only": {seatBy(lobby, withSeat(false, v1alpha1.LabelRevision+"=old")), "a-0"},
		"a whole server":              {seatBy(ready), "a-1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := midRollout(t, 1)
			w.want(w.replica("a"), test.req, test.want)
		})
	}
}

func TestAPartyIsNotSplitByALabelThatAReadyServerKept(t *testing.T) {
	w := midRollout(t, 1)
	w.want(w.replica(), Request{Selectors: []*agentpb.Selector{withSeat(false, "name=b-0")}, Labels: map[string]string{"party": "reds"}}, "b-0")
	w.agent("b").Release("b-0")
	w.want(w.replica(), seatBy(withSeat(true, "party=reds"), withSeat(false)), "a-0")
}

func TestTheNewRevisionFillsFirstAndNobodyIsTurnedAway(t *testing.T) {
	w := midRollout(t, 2)
	a, req := w.replica(), seatBy(withSeat(true), withSeat(false))
	if got := race(8, func(int) string { return outcome(t.Context(), a, req) }); got["b-0"] != 4 || got["b-1"] != 4 {
		t.Fatalf("eight players at once went to %v", got)
	}
	for _, want := range slices.Concat(slices.Repeat([]string{"a-0"}, 3), slices.Repeat([]string{"a-1"}, 4), []string{"ResourceExhausted"}) {
		w.want(a, req, want)
	}
}

func TestAnAgentTakesNoOldLobbyInPlaceOfANewOne(t *testing.T) {
	w := midRollout(t, 1)
	w.revise("a-1", false)
	w.want(w.replica(), seatBy(withSeat(false, "name=a-1")), "a-1")
	// This replica will never hear that a-1 is full.
	w.agent("a").Freeze()
	behind, other := w.replica(), w.replica()
	for range 3 {
		w.want(other, seatBy(withSeat(true, "name=a-1")), "a-1")
	}
	req := seatBy(withSeat(true), withSeat(false))
	for range 4 {
		w.want(behind, req, "b-0")
	}
	// Its refusals of new lobbies do not rule out the node's old one.
	w.want(behind, req, "a-0")
}

func TestAKeyTakesAnOldLobbyBeforeANodeThatCannotRecordIt(t *testing.T) {
	w := midRollout(t, 1)
	req := seatBy(withSeat(true), withSeat(false))
	req.Key = "key"
	w.agent("b").UseUpKeys(agenttest.Spec("").GetNamespace())
	w.want(w.replica("a"), req, "a-0")
}
