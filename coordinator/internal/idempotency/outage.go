package idempotency

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/coordinator/internal/agents"
)

// Outage says which of a namespace's new keys cannot be recorded now. It is nil if all can. It only spares other
// clusters a try that could not be closed, so nothing rests on its being up to date.
func Outage(tables Tables, cluster View, namespace string) *peerpb.KeyOutage {
	table := tables.Table()
	if len(table.Keepers) == 0 {
		return &peerpb.KeyOutage{All: true, Message: "its keepers have yet to be chosen"}
	}
	outage := &peerpb.KeyOutage{}
	var causes []string
	// A key's keepers may be the three worst of a set, or the three best.
	add := func(set *peerpb.KeeperSet, cause string) {
		group := min(len(set.GetAble())+len(set.GetUnable()), keepersPerKey)
		if group-len(set.GetUnable()) >= needed(set, group) {
			return
		}
		outage.Sets, outage.All = append(outage.Sets, set), outage.GetAll() || len(set.GetAble()) < needed(set, group)
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	for _, keepers := range [][]Keeper{table.Keepers, table.Next} {
		if len(keepers) > 0 {
			add(ableKeepers(cluster, keepers, namespace))
		}
	}
	r := &resolution{Request: Request{Namespace: namespace, View: cluster}}
	for _, loss := range table.Losses {
		for _, n := range loss.Nodes {
			if slices.Contains(n.Namespaces, namespace) && !time.Now().After(n.Until) && r.earlierMatch(n) != "" {
				kept := slices.DeleteFunc(slices.Clone(loss.Keepers), func(name string) bool { return slices.Contains(loss.Missing, name) })
				add(&peerpb.KeeperSet{Able: kept, Unable: loss.Missing, OneIsEnough: n.Copied}, "every record of some keys was lost with a node's journal")
			}
		}
	}
	if len(causes) == 0 {
		return nil
	}
	if outage.Message = strings.Join(causes, "; "); outage.GetAll() {
		outage.Sets = nil
	}
	return outage
}

// ableKeepers sorts keepers by whether they would take a new key, and says what is wrong with those that would not.
func ableKeepers(cluster View, keepers []Keeper, namespace string) (set *peerpb.KeeperSet, cause string) {
	set = &peerpb.KeeperSet{}
	var faults []string
	for _, k := range keepers {
		n, _ := cluster.Node(k.Node)
		fault := k.fault(n)
		if fault == "" && n.State.GetKeys().IsFull(namespace) {
			fault = "at the namespace's limit"
		}
		if fault == "" {
			set.Able = append(set.Able, k.Node)
			continue
		}
		if set.Unable = append(set.Unable, k.Node); !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	return set, fmt.Sprintf("%d of %d keepers %s", len(set.GetUnable()), len(keepers), strings.Join(faults, " or "))
}

// fault says why a keeper, whose node is n, can take no claim now. It is empty if it can.
func (k Keeper) fault(n agents.Node) string {
	switch {
	case !n.Live:
		return "silent"
	case slices.ContainsFunc(n.State.GetWarnings(), cannotWrite):
		return "unable to write"
	case k.Journal == 0 || n.State.GetKeys().GetJournal() != k.Journal:
		return "yet to be given the keys"
	}
	return ""
}

// needed is how many of a key's group of keepers must be able.
func needed(set *peerpb.KeeperSet, group int) int {
	if set.GetOneIsEnough() {
		return 1
	}
	return majority(group)
}

// Stops reports whether an outage, which may be nil, keeps a key from being recorded. The key is a hash, as in Request.
func Stops(outage *peerpb.KeyOutage, key string) bool {
	return outage.GetAll() || slices.ContainsFunc(outage.GetSets(), func(set *peerpb.KeeperSet) bool {
		var all []Keeper
		for _, name := range slices.Concat(set.GetAble(), set.GetUnable()) {
			all = append(all, Keeper{Node: name})
		}
		group, able := keepersOf(all, key), 0
		for _, k := range group {
			if slices.Contains(set.GetAble(), k.Node) {
				able++
			}
		}
		return able < needed(set, len(group))
	})
}
