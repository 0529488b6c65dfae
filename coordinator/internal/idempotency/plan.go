package idempotency

import (
	"maps"
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/agents"
)

const (
	// replaceAfter lets an agent restart without a handover. The other keepers do its work meanwhile.
	replaceAfter = 30 * time.Second
	// replaceOneOfTwoAfter is short, because two keepers decide nothing without each other.
	replaceOneOfTwoAfter = 2 * time.Second
	// unknownFor covers a Node that has no agent, without trusting a view that is still filling.
	unknownFor = 10 * time.Second
)

// agent is what the leader knows of one node.
type agent struct {
	// keys is nil unless the agent is live, can write its journal, and is recent enough to be a keeper.
	keys *agentpb.KeyState
	// old says that it is live and at work, but too old to be a keeper.
	live, old bool
	// exists says that the Node does, and heard that its agent has ever reported to this replica.
	exists, heard bool
	// deleted says that this replica saw the Node go, and gone that its matches have ended since.
	deleted, gone bool
	// absent is for how long the leader has seen it without keys.
	absent time.Duration
	// earlierMatches is set with keys. It lists the namespaces that may have a match there from before its journal.
	earlierMatches func() []string
}

// view has every known or lately deleted Node, and every node that the table names.
type view map[string]agent

// outlived reports whether a node has been away for so long that it has no match of a live key.
func (a agent) outlived() bool {
	switch {
	case a.deleted:
		return a.gone
	case !a.exists: // it was deleted before this replica started
		return a.absent > agents.GoneAfter
	}
	return a.absent > agentpb.KeyLife
}

func (v view) intact(k Keeper) bool {
	return k.Journal != 0 && v[k.Node].keys.GetJournal() == k.Journal
}

// able lists the agents that can be keepers, by name.
func (v view) able() (all []Keeper) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if keys := v[name].keys; keys != nil {
			all = append(all, Keeper{name, keys.GetJournal()})
		}
	}
	return all
}

func (v view) epoch() (highest uint64) {
	for _, a := range v {
		highest = max(highest, a.keys.GetEpoch())
	}
	return highest
}

// handover is a change of keepers.
type handover struct {
	// during is stored before the claims move, and after once they have.
	during, after *Table
	// All but spare of the sources must hand over their claims.
	sources []Keeper
	spare   int
	// rebuild is set if the keepers' own claims are not enough. Every agent is then a source, of what it has committed too.
	rebuild bool
}

// plan returns the handover that a table needs, or nil if it needs none or must wait.
func plan(t *Table, v view, now time.Time) *handover {
	from := t.Keepers
	// Arbiters, and the keepers of a table that agents have left behind, as one from a backup, may not vote.
	if t.Epoch == 0 || v.epoch() > t.Epoch {
		from = nil
		for _, k := range t.Keepers {
			from = append(from, Keeper{Node: k.Node})
		}
		for _, a := range t.Arbiters {
			if !slices.Contains(from, Keeper{Node: a.Node}) {
				from = append(from, Keeper{Node: a.Node})
			}
		}
	}
	intact := slices.DeleteFunc(slices.Clone(from), func(k Keeper) bool { return !v.intact(k) })
	next := slices.Clone(intact)
	for _, k := range v.able() {
		if len(next) < maxKeepers && !slices.Contains(next, k) {
			next = append(next, k)
		}
	}
	// With no agent at all, it is likelier that we are cut off than that every one is.
	if len(next) == 0 || t.Next == nil && !due(from, len(next) > len(intact), v) {
		return nil
	}

	h := &handover{during: &Table{Epoch: max(t.Epoch, v.epoch()) + 1, Keepers: from, Next: next, Losses: t.Losses}}
	if slices.Equal(t.Keepers, from) && slices.Equal(t.Next, next) && v.epoch() <= t.Epoch {
		h.during.Epoch = t.Epoch // the same handover is tried again
	}
	h.after = &Table{Epoch: h.during.Epoch, Keepers: next}
	h.after.Losses, _ = remaining(t.Losses, v, now)
	if missing := len(from) - len(intact); len(intact) > 0 && missing <= spare(from) {
		h.sources, h.spare = intact, spare(from)-missing
		return h
	}
	if !canRebuild(from, v) {
		return nil
	}
	h.sources, h.rebuild = v.able(), true
	if slices.ContainsFunc(from, func(k Keeper) bool { return k.Journal != 0 }) {
		if loss := lossOf(from, v, now); len(loss.Nodes) > 0 {
			h.after.Losses = append(h.after.Losses, loss)
		}
	}
	return h
}

// tidied returns the table without what has stopped mattering, or nil if it should stay as it is.
func (t *Table) tidied(v view, now time.Time) *Table {
	if arbiters := t.Arbiters.revised(v, now); arbiters != nil {
		return &Table{Arbiters: arbiters}
	}
	if losses, changed := remaining(t.Losses, v, now); changed {
		return &Table{Epoch: t.Epoch, Keepers: t.Keepers, Next: t.Next, Losses: losses}
	}
	return nil
}

// due reports whether the keepers should change. newcomer says that an agent could join them.
func due(keepers []Keeper, newcomer bool, v view) bool {
	patience := replaceAfter
	if len(keepers) == 2 {
		patience = replaceOneOfTwoAfter
	}
	return newcomer && len(keepers) < maxKeepers || slices.ContainsFunc(keepers, func(k Keeper) bool {
		a := v[k.Node]
		return !v.intact(k) && (a.keys != nil || a.deleted || a.absent > patience)
	})
}

// canRebuild reports whether every node that may know of a live key can be asked, or never will be.
func canRebuild(from []Keeper, v view) bool {
	if len(from) == 0 && v.epoch() == 0 {
		return true // before the first table there are no keys
	}
	for name, a := range v {
		keeper := slices.ContainsFunc(from, func(k Keeper) bool { return k.Node == name })
		switch {
		case a.keys != nil:
		case a.old: // it goes on committing keys, so no wait is long enough
			return false
		case a.exists && !a.heard && !keeper:
			if a.absent <= unknownFor {
				return false
			}
		case !a.outlived():
			return false
		}
	}
	return true
}
