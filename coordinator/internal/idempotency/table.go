package idempotency

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	maxKeepers    = 16
	keepersPerKey = 3
	formatVersion = 1
)

var errLaterFormat = errors.New("a later version of Berth wrote it")

// Keeper is an agent that holds claims. With another journal, the same node is another keeper.
type Keeper struct {
	Node string `json:"node"`
	// Journal is 0 for an agent that may have claims but may not vote.
	Journal int64 `json:"journal,string"`
}

// Table says who holds each key's claim. It is never changed once it is shared.
type Table struct {
	// Epoch rises with each handover.
	Epoch   uint64   `json:"epoch"`
	Keepers []Keeper `json:"keepers"`
	// Next is set during a handover, while a claim needs a majority here too.
	Next []Keeper `json:"next,omitempty"`
	// Losses are what rebuilds could not find, for as long as that can matter.
	Losses []Loss `json:"losses,omitempty"`
	// Arbiters decide the keys while Epoch is 0.
	Arbiters Arbiters `json:"-"`
}

// Tables gives the latest Table.
type Tables interface {
	Table() *Table
}

// Table makes a fixed table a Tables.
func (t *Table) Table() *Table { return t }

// groups lists the sets of keepers that must each have a majority for a key's claim.
func (t *Table) groups(key string) [][]Keeper {
	groups := [][]Keeper{keepersOf(t.Keepers, key)}
	if t.Next != nil {
		groups = append(groups, keepersOf(t.Next, key))
	}
	return groups
}

// keepersOf picks a key's keepers by rendezvous hashing. Every version of Berth must pick alike.
func keepersOf(all []Keeper, key string) []Keeper {
	if len(all) <= keepersPerKey {
		return all
	}
	type ranked struct {
		Keeper
		score uint64
	}
	order := make([]ranked, len(all))
	for i, k := range all {
		sum := sha256.Sum256([]byte(k.Node + "/" + key))
		order[i] = ranked{k, binary.BigEndian.Uint64(sum[:])}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Compare(a.score, b.score) })
	return []Keeper{order[0].Keeper, order[1].Keeper, order[2].Keeper}
}

func majority(keepers int) int { return keepers/2 + 1 }

// spare is how many of a table's keepers can be missing while the rest still hold every chosen claim.
func spare(keepers []Keeper) int { return majority(min(len(keepers), keepersPerKey)) - 1 }

type document struct {
	Version int `json:"version"`
	*Table
}

func (t *Table) encode() (string, error) {
	data, err := json.Marshal(document{formatVersion, t})
	return string(data), err
}

// unmarshal reads a document of this format into v.
func unmarshal(text string, v any) error {
	var head struct{ Version int }
	err := json.Unmarshal([]byte(text), &head)
	switch {
	case err == nil && head.Version > formatVersion:
		return fmt.Errorf("the table has format %d: %w", head.Version, errLaterFormat)
	case err == nil && head.Version != formatVersion:
		return fmt.Errorf("the table has format %d, not %d", head.Version, formatVersion)
	case err == nil:
		err = json.Unmarshal([]byte(text), v)
	}
	if err != nil {
		return fmt.Errorf("the table is not valid JSON: %w", err)
	}
	return nil
}

// decode reads the data of the ConfigMap.
func decode(data map[string]string) (*Table, error) {
	text, ok := data[keepersKey]
	if !ok {
		arbiters, err := decodeArbiters(data[arbitersKey])
		return &Table{Arbiters: arbiters}, err
	}
	t := &Table{}
	if err := unmarshal(text, t); err != nil {
		return nil, err
	}
	if t.Epoch == 0 {
		return nil, errors.New("the table has no epoch")
	}
	for _, keepers := range [][]Keeper{t.Keepers, t.Next} {
		if len(keepers) > maxKeepers {
			return nil, fmt.Errorf("the table has %d keepers, and the limit is %d", len(keepers), maxKeepers)
		}
		for i, k := range keepers {
			// A node that was listed twice would be a majority by itself.
			if k.Node == "" || slices.ContainsFunc(keepers[:i], func(other Keeper) bool { return other.Node == k.Node }) {
				return nil, fmt.Errorf("keeper %d needs a node of its own", i)
			}
		}
	}
	if len(t.Next) == 0 {
		t.Next = nil
	}
	return t, nil
}
