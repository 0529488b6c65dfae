// Package set is the controller of GameServerSets. Each pass takes a snapshot, has package plan decide, and writes: the
// set's own spec and status, new GameServers and their pods. What concerns a running server goes, as an intent, to the
// server controller.
package set

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/launch"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/controller/revisions"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/plan"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/scale"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// Delay lets a burst of changes cost one pass.
const Delay = 50 * time.Millisecond

// Targets is the autoscaler.
type Targets interface {
	Target(*v1alpha1.GameServerSet) (replicas, spare int, known bool)
}

// Controller lasts one term.
type Controller struct {
	act.World
	Queue    queue.Queue
	Targets  Targets
	Launcher *launch.Launcher
	// OwnNamespace is Berth's. Its sets get no finalizer, since deleting it would leave nobody to remove one.
	OwnNamespace string
	// Wake asks the server controller for a pass.
	Wake func(types.NamespacedName)

	// states holds a *state for each set's key.
	states sync.Map
}

// state is what a leader keeps of a set between passes. The server controller reads only intents and revisions.
type state struct {
	uid       types.UID
	intents   atomic.Pointer[map[string]lifecycle.Intent]
	revisions revisions.Store

	// These follow from the spec of one generation.
	generation int64
	revision   string
	invalid    error

	memory   plan.Memory
	outcomes []plan.Outcome
	launches launch.Memory
	// volumesOwned is the generation whose retention policy the volume claims follow.
	volumesOwned  int64
	statusWritten time.Time
}

func (c *Controller) state(set *v1alpha1.GameServerSet) *state {
	found, _ := c.states.Load(kubecache.Key(set))
	if st, ok := found.(*state); ok && st.uid == set.UID {
		return st
	}
	return nil
}

// Intent is not known until the set has had a pass, so that a new leader undoes nothing that the last one began.
func (c *Controller) Intent(set *v1alpha1.GameServerSet, server string) (intent lifecycle.Intent, known bool) {
	if st := c.state(set); st != nil && st.intents.Load() != nil {
		return (*st.intents.Load())[server], true
	}
	return intent, false
}

// Spec returns a revision of a set that has had a pass, or nil if that is no longer stored.
func (c *Controller) Spec(ctx context.Context, set *v1alpha1.GameServerSet, revision string) (*v1alpha1.ServerSpec, error) {
	if st := c.state(set); st != nil && revision != "" {
		return st.revisions.Spec(ctx, set, revision)
	}
	return nil, nil
}

// Qualities returns the service qualities for the servers of a revision whose Spec has been read.
func (c *Controller) Qualities(set *v1alpha1.GameServerSet, revision string) []v1alpha1.ServiceQuality {
	if st := c.state(set); st != nil {
		return st.revisions.Qualities(revision)
	}
	return nil
}

// Sync is one pass over a set.
func (c *Controller) Sync(ctx context.Context, key types.NamespacedName) error {
	set := c.Cluster.Sets.Get(key)
	if set == nil {
		c.states.Delete(key)
		for _, gs := range c.Cluster.Servers.OfSet(key) {
			c.Wake(kubecache.Key(gs))
		}
		return nil
	}
	target, spare, known := c.Targets.Target(set)
	if !known { // the autoscaler asks for a pass once it is
		return nil
	}
	st := c.state(set)
	if st == nil {
		st = &state{uid: set.UID}
		st.revisions.Client = c.Cluster.Kube.AppsV1().ControllerRevisions(set.Namespace)
		c.states.Store(key, st)
	}
	edited := st.generation != set.Generation
	if edited {
		_, err := scale.ParseReserved(set.Spec.ReserveGameServerIDs)
		st.invalid = errors.Join(err, c.Launcher.Validate(&set.Spec.ServerSpec), podspec.ValidateActions(set.Spec.ServiceQualities))
		st.revision = st.revisions.Add(set)
	}
	snapshot, err := c.snapshot(ctx, set, st)
	if err != nil {
		return err
	}
	snapshot.Target, snapshot.Spare = target, spare

	decision := plan.Decide(snapshot, st.memory, time.Now())
	st.generation, st.memory, st.outcomes = set.Generation, decision.Memory, nil
	if !decision.Recheck.IsZero() {
		c.Queue.AddAfter(key, max(time.Until(decision.Recheck), Delay))
	}
	c.publish(st, snapshot, decision, edited)
	if plan.Orphaning(set) {
		return errors.Join(st.revisions.Orphan(ctx, set), c.writeEdit(ctx, set, decision.Edit))
	}
	// No step's failure may hold up another, but a set must not go before its volumes follow its last policy.
	if err = c.ownVolumes(ctx, set, st); err == nil || set.DeletionTimestamp == nil {
		err = errors.Join(err, c.writeEdit(ctx, set, decision.Edit))
	}
	err = errors.Join(err, c.writeStatus(ctx, st, decision.Status, key))
	if set.DeletionTimestamp != nil {
		return err
	}
	err = errors.Join(err, st.revisions.Keep(ctx, set, slices.Sorted(maps.Keys(snapshot.Specs))), c.adopt(ctx, set, decision.Adopt))
	c.launch(ctx, st, snapshot, decision)
	return errors.Join(err, c.EnsureBudget(ctx, set.Namespace))
}

func (c *Controller) snapshot(ctx context.Context, set *v1alpha1.GameServerSet, st *state) (s plan.Snapshot, err error) {
	s = plan.Snapshot{
		Set: set, Revision: st.revision, Invalid: st.invalid, Outcomes: st.outcomes,
		Servers: c.Servers().OfSet(set), Pods: c.Cluster.Pods.OfSet(kubecache.Key(set)),
		NodeServers: map[string]int{}, Emptying: map[string]bool{}, Finalize: set.Namespace != c.OwnNamespace, Seed: rand.Uint64(),
		Specs: map[string]*v1alpha1.ServerSpec{st.revision: nil, set.Status.CurrentRevision: nil, set.Status.WorkingRevision: nil, set.Status.PreviousRevision: nil},
	}
	for _, server := range s.Servers {
		if _, ok := s.NodeServers[server.Node]; !ok {
			node, _ := c.Agents.Node(server.Node)
			s.NodeServers[server.Node], s.Emptying[server.Node] = int(node.Counts.GetServers()), c.Launcher.Emptying(server.Node)
		}
		if server.Set != nil {
			s.Specs[server.Revision()] = nil
		}
	}
	delete(s.Specs, "")
	for revision := range s.Specs {
		if s.Specs[revision], err = st.revisions.Spec(ctx, set, revision); err != nil {
			return s, err
		}
	}
	return s, nil
}

// publish hands the intents over. After an edit every server is woken, since its probes or timeouts may have changed.
func (c *Controller) publish(st *state, snapshot plan.Snapshot, decision plan.Decision, edited bool) {
	var before map[string]lifecycle.Intent
	if old := st.intents.Swap(&decision.Intents); old != nil {
		before = *old
	}
	for _, s := range snapshot.Servers {
		was, is := before[s.GS.Name], decision.Intents[s.GS.Name]
		if edited || was.Order != is.Order || was.WindDown != is.WindDown || was.Outdated != is.Outdated || was.Wait.Reason != is.Wait.Reason {
			c.Wake(kubecache.Key(s.GS))
		}
	}
}

func (c *Controller) launch(ctx context.Context, st *state, snapshot plan.Snapshot, decision plan.Decision) {
	group := launch.Group{Set: snapshot.Set, Specs: snapshot.Specs, Avoid: decision.Avoid, Memory: &st.launches}
	group.Qualities = map[string][]v1alpha1.ServiceQuality{}
	for revision := range snapshot.Specs {
		group.Qualities[revision] = st.revisions.Qualities(revision)
	}
	for _, s := range snapshot.Servers {
		if s.Set != nil && decision.Intents[s.GS.Name].Order.Action == 0 {
			group.Servers = append(group.Servers, s)
		}
	}
	st.outcomes = c.Launcher.Launch(ctx, group, decision.Starts)
	// A wait that goes on is looked at again in a second. Anything else is news for the next decision.
	if slices.ContainsFunc(st.outcomes, func(o plan.Outcome) bool {
		return o.Result != plan.Waiting || o.Reason != decision.Intents[o.Name].Wait.Reason
	}) {
		c.Queue.AddAfter(kubecache.Key(snapshot.Set), Delay)
	}
	c.reportStarts(snapshot, decision.Starts, st.outcomes)
}
