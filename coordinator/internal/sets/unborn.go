package sets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/placement"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/scale"
	"berth.dev/berth/coordinator/internal/mirror"
)

// requeueUnborn deletes each pod that waits in vain, so that grow can make a better one: a pod's ports and affinity
// cannot change.
func (p *pass) requeueUnborn(ctx context.Context) error {
	var errs []error
	placings := map[string]*placing{} // by revision
	for _, id := range slices.Sorted(maps.Keys(p.members)) {
		m := p.members[id]
		if m.Pod != nil && !m.Unborn() {
			delete(p.memo.refused, id)
			delete(p.memo.requeued, id)
		}
		acted := func(a scale.Action) bool { return a.ID == id }
		if !m.Unborn() || m.State().Ended() || slices.ContainsFunc(p.plan.Remove, acted) || slices.ContainsFunc(p.plan.Update, acted) {
			continue
		}
		p.again(lookAgain)
		age := p.now.Sub(m.Pod.CreationTimestamp.Time)
		_, refused := m.Unschedulable()
		renew := false
		switch {
		case m.Pod.Spec.NodeName != "":
			renew = !m.Live && age > agentWait
		case !m.Provisional():
			// Without its lease, the pod's ports are no longer promised.
			renew = refused || m.Server == nil && age > silenceTolerated
			p.memo.refused[id] = refused
		case refused:
			if placings[m.Revision()] == nil {
				spec, err := p.specOf(ctx, p.set, p.memo, m.Revision())
				if err != nil || spec == nil {
					errs = append(errs, err)
					continue
				}
				placings[m.Revision()] = p.newPlacing(spec)
			}
			// Each renewal doubles the wait for the next, so no disagreement with the scheduler becomes a storm.
			pl := placings[m.Revision()]
			renew = (pl.wouldFit(m) || pl.hiddenInVain(m)) && age >= min(time.Second<<p.memo.requeued[id], 2*time.Minute)
		}
		if renew {
			p.memo.requeued[id] = min(p.memo.requeued[id]+1, 8)
			errs = append(errs, p.renew(ctx, m))
		}
	}
	return errors.Join(errs...)
}

// renew also clears the run from the GameServer, since no game has ended.
func (p *pass) renew(ctx context.Context, m mirror.Member) error {
	if err := p.dropUnborn(ctx, m); err != nil {
		return err
	}
	if m.Pod.Spec.NodeName == "" {
		p.forgetRun(ctx, m.GS)
	}
	return nil
}

// hiddenInVain reports whether a pod names nodes, which hides it from Karpenter, when it no longer has to.
func (pl *placing) hiddenInVain(m mirror.Member) bool {
	named := podspec.Excluded(m.Pod)
	if len(named) == 0 || !placement.Karpenter(pl.nodes) {
		return false
	}
	run := agentpb.RunOf(m.Pod.Annotations)
	own := podspec.Excluded(podspec.Pod(podspec.Input{Spec: pl.spec, Run: run}))
	return len(own) == 0 && len(pl.mustName(run, placement.Cannot(pl.nodes, run))) == 0
}

// wouldFit reports whether a new pod could go somewhere that this unpinned one cannot. Otherwise it notes the cause.
func (pl *placing) wouldFit(m mirror.Member) bool {
	if pl.pinnable(m.ID()) {
		if _, ok := pl.placer.Next(); ok {
			return true
		}
		pl.notes[m.ID()] = pl.shortage()
		return false
	}
	if message, _ := m.Unschedulable(); pl.blocked.reason == "" {
		pl.blocked = note{reason: v1alpha1.ReasonUnschedulable, message: m.GS.Name + ": " + message}
	}
	_, exclude, err := pl.provisional(pl.newRun(pl.spec, m.GS.Name))
	run := agentpb.RunOf(m.Pod.Annotations)
	barred := slices.Concat(podspec.Excluded(m.Pod), placement.Cannot(pl.nodes, run))
	own := podspec.Excluded(podspec.Pod(podspec.Input{Spec: pl.spec, Run: run})) // by the template itself
	return err == nil && slices.ContainsFunc(pl.nodes, func(n placement.Node) bool {
		name := n.Node.Name
		return slices.Contains(barred, name) && !slices.Contains(exclude, name) && !slices.Contains(own, name)
	})
}
