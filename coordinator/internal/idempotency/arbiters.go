package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

// An install that is upgraded starts with a table of arbiters, in which one agent decides each key. Earlier
// coordinators and agents know no other way, so it is followed until every agent can be a keeper. The first handover
// then moves its claims, and from there on the agents refuse whoever still follows it.

// matureAfter is the age at which an arbiter has seen every live key of its share. The margin
// over a key's life is for clocks that differ, and for replicas that heard of the arbiter late.
const matureAfter = agentpb.KeyLife + 2*time.Minute

// Arbiter is an agent that decides keys alone.
type Arbiter struct {
	Node  string    `json:"node"`
	Since time.Time `json:"since"`
}

// Arbiters are in no order.
type Arbiters []Arbiter

// chain lists the nodes that must keep a key's claim before it is committed. The last decides, and the others get copies.
//
// It walks the table in the key's rendezvous order, takes each node that is older than all taken so far, and stops at
// a mature one. A new arbiter is the youngest, so it hides no other and never changes who decides. By the time it
// is mature and decides for itself, it has a copy of every claim that is still alive.
func (t Arbiters) chain(key string, now time.Time) []string {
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

// revised returns the table without the arbiters that are gone, or nil if it should stay as it is. If none is left,
// the live agents take over.
func (t Arbiters) revised(v view, now time.Time) Arbiters {
	next := slices.DeleteFunc(slices.Clone(t), func(a Arbiter) bool { return !v[a.Node].live && v[a.Node].outlived() })
	if len(next) == len(t) {
		return nil
	}
	if len(next) > 0 {
		return next
	}
	var fresh Arbiters
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name].live && len(fresh) < maxKeepers {
			fresh = append(fresh, Arbiter{name, now.UTC()})
		}
	}
	return fresh
}

func (t Arbiters) encode() (string, error) {
	data, err := json.Marshal(map[string]any{"version": formatVersion, "arbiters": t})
	return string(data), err
}

func decodeArbiters(text string) (Arbiters, error) {
	var doc struct{ Arbiters Arbiters }
	if err := unmarshal(text, &doc); err != nil {
		return nil, err
	}
	if len(doc.Arbiters) > maxKeepers {
		return nil, fmt.Errorf("the table has %d arbiters, and the limit is %d", len(doc.Arbiters), maxKeepers)
	}
	for i, a := range doc.Arbiters {
		if a.Node == "" || a.Since.IsZero() {
			return nil, fmt.Errorf("arbiter %d needs both node and since", i)
		}
	}
	return doc.Arbiters, nil
}

// askArbiters resolves a key as a series of tries. The arbiters fix each try's attempt before anyone commits it, and
// a try is proposed only after the one before is known to have given no server.
func (r *resolution) askArbiters(ctx context.Context, arbiters Arbiters) (*Grant, error) {
	// The server remembers its claim even if the arbiter is lost.
	claimed, node, _ := r.View.Claimed(r.Key)
	if first, at := claimed.GetAllocation().Under(r.Key); time.Since(time.Unix(0, at)) < agentpb.KeyLife && node.Live && claimed.AllocationID() != "" {
		if first != r.Fingerprint {
			return nil, errReused
		}
		if claimed.Forfeited() {
			return nil, ended("allocation " + claimed.AllocationID() + " has ended: it was taken back")
		}
		return &Grant{Node: node.Name, Server: claimed, Repeat: true}, nil
	}
	var spent uint32 // the highest try that is known to have given no server
	for {
		proposal, err := r.propose(ctx)
		if err != nil {
			return nil, err
		}
		if proposal == nil {
			proposal = &agentpb.Claim{Key: r.Key, Fingerprint: r.Fingerprint} // only asks whether the key has a server
		} else {
			proposal.Try = spent + 1
		}
		claim, err := r.arbitrate(ctx, arbiters.chain(r.Key, time.Now()), proposal)
		if err != nil || claim.GetTry() <= spent {
			return nil, err
		}
		grant, err := r.commit(ctx, claim, 0)
		if grant != nil && claim.GetAttempt() != proposal.GetAttempt() {
			return r.checkRepeat(grant)
		}
		if grant != nil || err != nil {
			return grant, err
		}
		spent = claim.GetTry()
	}
}

// arbitrate takes a proposal to the deciding arbiter, and what stands there to each of the others in turn.
// One of those can overrule it only if it has begun to decide for another replica, or the first has lost its journal.
func (r *resolution) arbitrate(ctx context.Context, chain []string, claim *agentpb.Claim) (*agentpb.Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for _, node := range slices.Backward(chain) {
		client, err := r.View.Client(node)
		var standing *agentpb.Claim
		if err == nil {
			standing, err = client.Arbitrate(ctx, claim)
		}
		switch {
		case err != nil:
			return nil, keeperFailed(node, err)
		case standing.GetTry() < claim.GetTry():
			return nil, keeperFailed(node, errors.New("it did not keep the claim"))
		case standing.GetTry() == 0:
		case standing.GetFingerprint() != r.Fingerprint:
			return nil, errReused
		default:
			claim = standing
		}
	}
	return claim, nil
}

// checkRepeat does for an earlier agent, which repeats its first reply whatever has happened since, what an agent
// now does itself: it marks the repeat, and refuses it if the match has ended.
func (r *resolution) checkRepeat(grant *Grant) (*Grant, error) {
	if node, _ := r.View.Node(grant.Node); node.State.GetKeys() != nil {
		return grant, nil
	}
	id := grant.Server.AllocationID()
	now, _, _ := r.View.Server(grant.Node, grant.Server.GetSpec().GetRun())
	if now.AllocationID() != id {
		return nil, ended("allocation " + id + " has ended")
	}
	return &Grant{Node: grant.Node, Server: now, Repeat: true}, nil
}
