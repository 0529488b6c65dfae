package regions

import (
	"slices"
	"strings"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

// Room says whether a cluster has a server for a request now.
type Room uint8

// A cluster is Full only if that is certain, since asking in vain costs a round trip and not asking turns a player away.
const (
	// Silent clusters do not answer. Nothing is known of them, and nothing is sent to them.
	Silent Room = iota
	// NoKeys clusters cannot record the request, and so could neither serve nor close it. Nothing is sent to them either.
	NoKeys
	Full
	// AgentsSilent clusters have servers that may fit only on nodes that are silent.
	AgentsSilent
	Unknown
	Free
)

// Growth says how likely a cluster is to get a server for a request, from least to most.
type Growth uint8

// A cluster that says nothing of its sets has NoSet.
const (
	NoSet Growth = iota
	AtMaximum
	Troubled
	Grows
)

// Prospect is what a request can expect of one cluster.
type Prospect struct {
	Room Room
	// Servers counts those that may fit, if Room is Free.
	Servers int
	Growth  Growth
	// Wait is the longest allocationWaitSeconds of the sets that fit.
	Wait time.Duration
}

// Look reads a namespace's stock for a request's selectors.
func Look(stock *peerpb.Stock, selectors []*agentpb.Selector) Prospect {
	p := Prospect{Room: Full}
	if stock.GetPartial() {
		p.Room = Unknown
	}
	for _, g := range stock.GetGroups() {
		switch {
		case !slices.ContainsFunc(selectors, func(sel *agentpb.Selector) bool { return mayFit(g, sel) }):
		case g.GetSilent():
			p.Room = max(p.Room, AgentsSilent)
		case g.GetState() != peerpb.Group_STARTABLE:
			p.Room, p.Servers = Free, p.Servers+int(g.GetCount())
		default:
			p.Growth, p.Wait = max(p.Growth, growthOf(g)), max(p.Wait, time.Duration(g.GetWaitSeconds())*time.Second)
		}
	}
	return p
}

// LacksSets reports whether each selector names a set of which the stock shows nothing.
func LacksSets(stock *peerpb.Stock, selectors []*agentpb.Selector) bool {
	return !slices.ContainsFunc(selectors, func(sel *agentpb.Selector) bool {
		set := demand.SetNamed(sel)
		named := &agentpb.Selector{Labels: map[string]string{v1alpha1.LabelAgonesFleet: set}}
		return set == "" || slices.ContainsFunc(stock.GetGroups(), func(g *peerpb.Group) bool { return mayFit(g, named) })
	})
}

func growthOf(g *peerpb.Group) Growth {
	switch {
	case g.GetCount() == 0:
		return AtMaximum
	case g.GetTroubled():
		return Troubled
	}
	return Grows
}

// mayFit is false only if the selector matches none of the group's servers.
func mayFit(g *peerpb.Group, sel *agentpb.Selector) bool {
	if sel.GetAllocated() != (g.GetState() == peerpb.Group_ALLOCATED) || !hasRoom(g.GetCounters(), sel.GetCounters()) || !hasRoom(g.GetLists(), sel.GetLists()) {
		return false
	}
	known := func(key string) bool {
		_, common := g.GetLabels()[key]
		ofNewGame := g.GetState() == peerpb.Group_STARTABLE && strings.HasPrefix(key, match.GamePrefix)
		return common || !g.GetOpen() && !ofNewGame && !slices.Contains(g.GetVaried(), key)
	}
	decidable := &agentpb.Selector{}
	for key, want := range sel.GetLabels() {
		if value, has := g.GetLabels()[key]; known(key) && (!has || value != want) {
			return false
		}
	}
	for _, e := range sel.GetExpressions() {
		if known(e.GetKey()) {
			decidable.Expressions = append(decidable.Expressions, e)
		}
	}
	return match.Labels(&agentpb.Server{Labels: g.GetLabels()}, decidable)
}

func hasRoom(most map[string]int64, bounds map[string]*agentpb.Bounds) bool {
	for key, b := range bounds {
		if room, has := most[key]; !has || room < b.GetMinAvailable() {
			return false
		}
	}
	return true
}
