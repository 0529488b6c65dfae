package idempotency

import (
	"context"
	"slices"
	"sync"
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

// A keeper misses a vote whenever it is restarting, cut off or out of disk, or the replica dies between its calls.
// Catching up works from what the keepers hold, so it needs neither the replica that served the key, nor a leader,
// nor the API server.

const (
	catchUpEvery = 500 * time.Millisecond
	// nextPageAfter spreads a backlog out, since an agent reads and takes a page under the lock of its allocations.
	nextPageAfter = 50 * time.Millisecond
	// catchUpTimeout is short, because a round waits for its slowest keeper.
	catchUpTimeout = time.Second
)

// CatchUp copies each keeper's votes to the other keepers of their keys until ctx ends. Every replica runs it, beside
// Run. It returns nil.
func (s *Store) CatchUp(ctx context.Context) error {
	catchUp(ctx, s.view, s)
	return nil
}

func catchUp(ctx context.Context, cluster View, tables Tables) {
	var c copier
	for {
		wait := catchUpEvery
		if c.round(ctx, cluster, tables.Table()) {
			wait = nextPageAfter
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// copier is one replica's progress under one epoch. Another epoch gives keys to other keepers, so it starts again.
type copier struct {
	epoch   uint64
	sources map[Keeper]*progress
}

// progress is how far the votes of one keeper's process have been copied.
type progress struct {
	process int64
	// next holds, for each other keeper, the position of the first vote that it has not been offered.
	next map[Keeper]uint64
	// failed lists those that did not take the last page. They sit out a round, so that they cannot hold the rest back.
	failed []Keeper
}

// round copies a page from each keeper, and reports whether any has more.
func (c *copier) round(ctx context.Context, cluster View, table *Table) (more bool) {
	if c.sources == nil || c.epoch != table.Epoch {
		c.epoch, c.sources = table.Epoch, map[Keeper]*progress{}
	}
	keepers := keepersToCatchUp(cluster, table)
	backlog := make([]bool, len(keepers))
	var copies sync.WaitGroup
	for i, source := range keepers {
		if c.sources[source] == nil {
			c.sources[source] = &progress{next: map[Keeper]uint64{}}
		}
		p, others := c.sources[source], slices.Delete(slices.Clone(keepers), i, i+1)
		copies.Go(func() { backlog[i] = p.copyPage(ctx, cluster, table, source, others) })
	}
	copies.Wait()
	return slices.Contains(backlog, true)
}

// keepersToCatchUp lists the present and next keepers that can take claims now. Fewer than three need no catching up,
// since their majority is all of them.
func keepersToCatchUp(cluster View, table *Table) (keepers []Keeper) {
	if max(len(table.Keepers), len(table.Next)) < keepersPerKey {
		return nil
	}
	for _, k := range slices.Concat(table.Keepers, table.Next) {
		if n, _ := cluster.Node(k.Node); k.fault(n) == "" && !slices.Contains(keepers, k) {
			keepers = append(keepers, k)
		}
	}
	return keepers
}

// copyPage reads from where the target that is furthest behind has got to, and reports whether the source has more.
// What fails is tried again in a later round.
func (p *progress) copyPage(ctx context.Context, cluster View, table *Table, source Keeper, targets []Keeper) (more bool) {
	targets = slices.DeleteFunc(targets, func(k Keeper) bool { return slices.Contains(p.failed, k) })
	if p.failed = nil; len(targets) == 0 {
		return false
	}
	from := p.next[targets[0]]
	for _, k := range targets {
		from = min(from, p.next[k])
	}
	page, err := readVotes(ctx, cluster, source, &agentpb.VotesRequest{Process: p.process, From: from})
	if err != nil {
		return false
	}
	if page.GetProcess() != p.process {
		p.process = page.GetProcess()
		clear(p.next)
	}

	shares := table.shares(page.GetClaims().GetKept())
	failures := make([]error, len(targets))
	var calls sync.WaitGroup
	for i, k := range targets {
		if len(shares[k]) > 0 && p.next[k] < page.GetNext() {
			calls.Go(func() {
				failures[i] = offer(ctx, cluster, k, &agentpb.KeptClaims{Kept: shares[k], Now: page.GetClaims().GetNow()})
			})
		}
	}
	calls.Wait()
	for i, k := range targets {
		if failures[i] != nil {
			p.failed = append(p.failed, k)
		} else {
			p.next[k] = max(p.next[k], page.GetNext())
		}
	}
	return page.GetMore()
}

// shares sorts claims by the present and next keepers of their keys.
func (t *Table) shares(claims []*agentpb.KeptClaim) map[Keeper][]*agentpb.KeptClaim {
	shares := map[Keeper][]*agentpb.KeptClaim{}
	for _, kept := range claims {
		keepers := slices.Concat(t.groups(kept.GetClaim().GetKey())...)
		for i, k := range keepers {
			if !slices.Contains(keepers[:i], k) {
				shares[k] = append(shares[k], kept)
			}
		}
	}
	return shares
}

func readVotes(ctx context.Context, cluster View, source Keeper, req *agentpb.VotesRequest) (*agentpb.VotesResponse, error) {
	client, err := liveClient(cluster, source.Node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	return client.Votes(ctx, req)
}

func offer(ctx context.Context, cluster View, target Keeper, claims *agentpb.KeptClaims) error {
	client, err := liveClient(cluster, target.Node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	_, err = client.CatchUp(ctx, &agentpb.TakeOverRequest{Journal: target.Journal, Claims: claims})
	return err
}
