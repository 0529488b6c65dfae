package arbiters

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// KeyLife is how long agents keep a key's claim and an attempt's outcome.
	KeyLife = 10 * time.Minute
	// matureAfter is the age at which an arbiter has seen every live key of its share. The margin
	// over KeyLife is for clocks that differ, and for replicas that heard of the arbiter late.
	matureAfter = KeyLife + 2*time.Minute
	maxArbiters = 16

	formatVersion = 1
)

var errLaterFormat = errors.New("a later version of Berth wrote it")

// Arbiter is an agent that keeps claims.
type Arbiter struct {
	Node  string    `json:"node"`
	Since time.Time `json:"since"`
}

// Table is the arbiters, in no order.
type Table []Arbiter

// Chain lists the nodes that must keep a key's claim before it is committed. The last decides, and the others get copies.
//
// It walks the table in the key's rendezvous order, takes each node that is older than all taken so far, and stops at
// a mature one. A new arbiter is the youngest, so it hides no other and never changes who decides. By the time it
// is mature and decides for itself, it has a copy of every claim that is still alive.
func (t Table) Chain(key string, now time.Time) []string {
	type ranked struct {
		Arbiter
		score [sha256.Size]byte
	}
	order := make([]ranked, len(t))
	for i, a := range t {
		// Every version of Berth must rank alike.
		order[i] = ranked{a, sha256.Sum256([]byte(a.Node + "/" + key))}
	}
	slices.SortFunc(order, func(a, b ranked) int { return bytes.Compare(a.score[:], b.score[:]) })
	var chain []string
	var oldest time.Time
	for _, a := range order {
		if chain != nil && !a.Since.Before(oldest) {
			continue
		}
		chain, oldest = append(chain, a.Node), a.Since
		if now.Sub(oldest) > matureAfter {
			break
		}
	}
	return chain
}

// revise returns the table without the nodes that are gone, and filled up from the live ones.
func (t Table) revise(gone func(node string) bool, live []string, now time.Time) Table {
	since := now.UTC().Truncate(time.Millisecond)
	for _, a := range t {
		// Newcomers must be the youngest even if an earlier leader's clock ran ahead of ours.
		if !since.After(a.Since) {
			since = a.Since.Add(time.Millisecond)
		}
	}
	next := slices.DeleteFunc(slices.Clone(t), func(a Arbiter) bool { return gone(a.Node) })
	for _, node := range live {
		if len(next) < maxArbiters && !slices.ContainsFunc(next, func(a Arbiter) bool { return a.Node == node }) {
			next = append(next, Arbiter{node, since})
		}
	}
	return next
}

type document struct {
	Version  int   `json:"version"`
	Arbiters Table `json:"arbiters"`
}

func (t Table) encode() (string, error) {
	data, err := json.Marshal(document{formatVersion, t})
	return string(data), err
}

func decode(text string) (Table, error) {
	var head struct{ Version int }
	if err := json.Unmarshal([]byte(text), &head); err == nil && head.Version > formatVersion {
		return nil, fmt.Errorf("the table has format %d: %w", head.Version, errLaterFormat)
	}
	var doc document
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		return nil, fmt.Errorf("the table is not valid JSON: %w", err)
	}
	if doc.Version != formatVersion {
		return nil, fmt.Errorf("the table has format %d, not %d", doc.Version, formatVersion)
	}
	if len(doc.Arbiters) > maxArbiters {
		return nil, fmt.Errorf("the table has %d arbiters, and the limit is %d", len(doc.Arbiters), maxArbiters)
	}
	for i, a := range doc.Arbiters {
		if a.Node == "" || a.Since.IsZero() {
			return nil, fmt.Errorf("arbiter %d needs both node and since", i)
		}
	}
	return doc.Arbiters, nil
}
