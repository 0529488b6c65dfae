package sets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/scale"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/mirror"
)

// memo is what a leader remembers of a set between passes. The server controller reads only notes and specs.
type memo struct {
	uid   types.UID
	notes atomic.Pointer[map[int]note]
	// specs holds a *v1alpha1.ServerSpec for each revision.
	specs sync.Map

	generation int64
	revision   string
	invalid    error
	reserved   scale.IDs
	window     scale.Window
	// stored is the revision that is known to be kept, and pruned says that no other is.
	stored string
	pruned bool
	// claimsOwned is the generation whose retention policy the volume claims follow.
	claimsOwned   int64
	statusWritten time.Time

	// batch is how many pods to create at once. It doubles with each success, so a bad template costs one request.
	batch    int
	failure  error
	failures int
	retryAt  map[string]time.Time // by revision
	// refused holds the ids whose pinned pod kube-scheduler would not take, and requeued counts each id's renewed pods.
	refused  map[int]bool
	requeued map[int]int
}

// note is what a pass tells the server controller about one id.
type note struct{ windDown, reason, message string }

// pass is one look at a set, and what follows from it.
type pass struct {
	*term
	set      *v1alpha1.GameServerSet
	memo     *memo
	now      time.Time
	revision string
	// members leaves out the servers that are removed whatever the plan says.
	members map[int]mirror.Member
	leaving []mirror.Member
	target  int
	plan    scale.Plan
	// stall describes an updated server that fails while none works and old ones do.
	stall string
	notes map[int]note
	// blocked says why some server has no node.
	blocked note
}

func (t *term) memoOf(set *v1alpha1.GameServerSet) *memo {
	key := kubecache.Key(set)
	for {
		found, ok := t.memos.Load(key)
		if !ok {
			found, _ = t.memos.LoadOrStore(key, &memo{uid: set.UID})
		}
		if m := found.(*memo); m.uid == set.UID {
			return m
		}
		t.memos.CompareAndDelete(key, found)
	}
}

func (t *term) syncSet(ctx context.Context, key types.NamespacedName) error {
	set := t.Cluster.Sets.Get(key)
	if set == nil || set.DeletionTimestamp != nil {
		t.memos.Delete(key)
		return t.removeAll(ctx, key)
	}
	p := &pass{term: t, set: set, memo: t.memoOf(set), now: time.Now(), notes: map[int]note{}}
	p.readSpec()
	p.gather()
	if err := p.countKills(ctx); err != nil {
		return err
	}
	if err := p.decide(ctx); err != nil {
		return err
	}
	// No step's failure may hold up another: a scale-down goes on while creation fails, and the reverse.
	err := errors.Join(p.adoptOrphans(ctx), p.shrink(ctx), p.replace(ctx), p.requeueUnborn(ctx), p.grow(ctx), p.ownClaims(ctx))
	p.publishNotes()
	return errors.Join(err, p.writeStatus(ctx), t.EnsureBudget(ctx, set.Namespace))
}

// readSpec does once for each generation what depends on the spec alone.
func (p *pass) readSpec() {
	m, spec := p.memo, &p.set.Spec
	if m.generation != p.set.Generation {
		if m.generation == 0 && spec.Autoscaling != nil {
			m.window.Apply(spec.Autoscaling, int(p.set.Status.TargetReplicas), p.now)
		}
		revision := podspec.Revision(&spec.ServerSpec)
		if revision != m.revision {
			m.batch, m.refused, m.requeued = 1, map[int]bool{}, map[int]int{}
		}
		m.generation, m.revision, m.failure, m.failures, m.retryAt = p.set.Generation, revision, nil, 0, map[string]time.Time{}
		m.specs.Store(revision, &spec.ServerSpec)
		var err error
		m.reserved, err = scale.ParseReserved(spec.ReserveGameServerIDs)
		m.invalid = errors.Join(err, podspec.Validate(&spec.ServerSpec), podspec.CheckFixedPorts(&spec.ServerSpec, p.Forbidden), validateActions(spec.ServiceQualities))
		for _, gs := range p.Cluster.Servers.OfSet(kubecache.Key(p.set)) {
			p.servers.AddAfter(kubecache.Key(gs), serverDelay) // its probes or claim timeout may have changed
		}
	}
	p.revision = m.revision
}

func validateActions(qualities []v1alpha1.ServiceQuality) error {
	for _, q := range qualities {
		for _, a := range q.Actions {
			for _, key := range slices.Concat(slices.Sorted(maps.Keys(a.Labels)), slices.Sorted(maps.Keys(a.Annotations))) {
				if !mirror.ValidKey(key) || len(validation.IsValidLabelValue(a.Labels[key])) > 0 {
					return fmt.Errorf("serviceQualities[%s]: %q or its value is not valid in a label or annotation, or is under berth.dev/", q.Name, key)
				}
			}
		}
	}
	return nil
}

func (p *pass) gather() {
	all := p.Cluster.Servers.OfSet(kubecache.Key(p.set))
	p.members = make(map[int]mirror.Member, len(all))
	for _, gs := range all {
		m := p.member(gs)
		ops := gs.Spec.OpsState
		switch {
		case m.ID() < 0 || !ownedBy(gs, p.set) || gs.DeletionTimestamp != nil:
		case ops == v1alpha1.OpsKill || p.set.Spec.Autoscaling != nil && m.Spent():
			p.leaving = append(p.leaving, m)
		default:
			p.members[m.ID()] = m
		}
	}
}

// again asks for another pass.
func (p *pass) again(after time.Duration) {
	p.sets.AddAfter(kubecache.Key(p.set), max(after, setDelay))
}

func (p *pass) publishNotes() {
	for id, reason := range p.plan.WindDown {
		p.notes[id] = note{windDown: reason}
	}
	var old map[int]note
	if before := p.memo.notes.Swap(&p.notes); before != nil {
		old = *before
	}
	for id, m := range p.members {
		if old == nil || old[id].windDown != p.notes[id].windDown || old[id].reason != p.notes[id].reason {
			p.servers.Add(kubecache.Key(m.GS))
		}
	}
}

func (p *pass) name(id int) string { return fmt.Sprintf("%s-%d", p.set.Name, id) }
