package idempotency

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/agents"
)

const (
	maintainEvery = 250 * time.Millisecond
	retryAfter    = time.Second
	writeTimeout  = 10 * time.Second
	// batchTimeout is how long a handover waits for an agent's next batch, and for its copies to be taken.
	batchTimeout = 5 * time.Second
)

// Maintain keeps the table full of live agents until ctx ends. Only the Lease holder runs it, beside Run. It returns nil.
// Two that run at once can delay each other, and nothing worse.
func (s *Store) Maintain(ctx context.Context) error {
	missing := absences{}
	for {
		wait := maintainEvery
		if err := s.maintain(ctx, missing); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot change the keepers of idempotency keys; retrying", "configMap", ConfigMapName, "error", err)
			wait = retryAfter
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// absences holds, by node, since when this leader has seen it live without being able to keep keys, or not live.
type absences map[string]absence

type absence struct {
	since     time.Time
	live, old bool
}

// look returns the view, and brings the absences up to date.
func (m absences) look(cluster View, t *Table, now time.Time) view {
	v := view{}
	for _, k := range t.Keepers {
		v[k.Node] = agent{}
	}
	for _, a := range t.Arbiters {
		v[a.Node] = agent{}
	}
	for _, loss := range t.Losses {
		for _, n := range loss.Nodes {
			v[n.Name] = agent{}
		}
	}
	for name, at := range cluster.Deletions() {
		v[name] = agent{deleted: true, gone: now.Sub(at) > agents.GoneAfter}
	}
	anyLive := false
	for _, n := range cluster.Nodes() {
		a := agent{exists: true, live: n.Live, heard: !n.Heard.IsZero()}
		if n.Live && !slices.ContainsFunc(n.State.GetWarnings(), cannotWrite) {
			a.keys = n.State.GetKeys()
			a.old = a.keys == nil
			a.earlierMatches = func() []string { return earlierMatches(cluster.ServersOn(n.Name), n.State.GetKeys().GetJournal()) }
		}
		v[n.Name], anyLive = a, anyLive || n.Live
	}
	for name, was := range m {
		// Time in which no agent is heard counts against none: it is likelier that we are cut off.
		if a, ok := v[name]; !ok || a.keys != nil || a.live != was.live || a.old != was.old || !anyLive {
			delete(m, name)
		}
	}
	for name, a := range v {
		if a.keys != nil {
			continue
		}
		if _, ok := m[name]; !ok {
			m[name] = absence{now, a.live, a.old}
		}
		a.absent = now.Sub(m[name].since)
		v[name] = a
	}
	return v
}

func cannotWrite(w *agentpb.Warning) bool {
	return reasons.Reason(w.GetCode()) == reasons.JournalUnwritable
}

func (s *Store) maintain(ctx context.Context, missing absences) error {
	// The view comes before the read, so that an epoch which an agent reports is never ahead of a sound table.
	now, cached := time.Now(), s.Table()
	v := missing.look(s.view, cached, now)
	if plan(cached, v, now) == nil && cached.tidied(v, now) == nil && (s.intact.Load() || cached.Epoch == 0) {
		return nil
	}
	table, save, err := s.read(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(table.Keepers, cached.Keepers) || len(table.Arbiters) != len(cached.Arbiters) {
		return nil // the view may lack some of its nodes, and our copy is about to catch up
	}
	h := plan(table, v, now)
	if h == nil {
		if tidied := table.tidied(v, now); tidied != nil {
			return save(tidied)
		}
		if table.Epoch == 0 {
			return nil
		}
		return save(table)
	}
	if err := h.carryOut(ctx, s.view, save); err != nil {
		return err
	}
	s.log.Info("changed the keepers of idempotency keys", "keepers", len(h.after.Keepers), "epoch", h.after.Epoch)
	return nil
}

func (h *handover) carryOut(ctx context.Context, cluster View, save func(*Table) error) error {
	if err := save(h.during); err != nil {
		return err
	}
	failures := make([]error, len(h.sources))
	var copies errgroup.Group
	copies.SetLimit(maxKeepers)
	for i, source := range h.sources {
		copies.Go(func() error { failures[i] = h.copyFrom(ctx, cluster, source); return nil })
	}
	_ = copies.Wait() // each leaves its error in failures
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > h.spare {
		return errors.Join(failures...)
	}
	return save(h.after)
}

// copyFrom gives each claim of one source to all of its next keepers.
func (h *handover) copyFrom(ctx context.Context, cluster View, source Keeper) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(batchTimeout, cancel)
	defer stalled.Stop()
	client, err := liveClient(cluster, source.Node)
	if err != nil {
		return fmt.Errorf("node %s: %w", source.Node, err)
	}
	stream, err := client.HandOver(ctx, &agentpb.HandOverRequest{Epoch: h.during.Epoch, Journal: source.Journal, Committed: h.rebuild})
	for err == nil {
		var batch *agentpb.KeptClaims
		if batch, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			stalled.Reset(batchTimeout)
			err = h.deliver(ctx, cluster, batch)
		}
	}
	return fmt.Errorf("copying the claims of node %s: %w", source.Node, err)
}

func (h *handover) deliver(ctx context.Context, cluster View, batch *agentpb.KeptClaims) error {
	shares := map[Keeper][]*agentpb.KeptClaim{}
	for _, kept := range batch.GetKept() {
		for _, k := range keepersOf(h.after.Keepers, kept.GetClaim().GetKey()) {
			shares[k] = append(shares[k], kept)
		}
	}
	var calls errgroup.Group
	for k, share := range shares {
		calls.Go(func() error {
			client, err := liveClient(cluster, k.Node)
			if err == nil {
				_, err = client.TakeOver(ctx, &agentpb.TakeOverRequest{Journal: k.Journal, Claims: &agentpb.KeptClaims{Kept: share, Now: batch.GetNow()}})
			}
			if err != nil {
				return fmt.Errorf("to node %s: %w", k.Node, err)
			}
			return nil
		})
	}
	return calls.Wait()
}
