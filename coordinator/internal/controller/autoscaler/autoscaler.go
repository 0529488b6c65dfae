// Package autoscaler is the controller that gives each set its target. It is the only writer of status.targetReplicas.
package autoscaler

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/decide/autoscale"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// writeEvery spaces the writes of a target that follows demand. The set controller hears of it sooner.
const writeEvery = time.Second

// Controller lasts one term.
type Controller struct {
	act.World
	Queue queue.Queue
	// Changed is told of each set whose target is new.
	Changed func(types.NamespacedName)

	// states holds a state for each set's key.
	states sync.Map
}

type state struct {
	uid        types.UID
	generation int64
	target     int
	window     *autoscale.Window
	written    time.Time
}

func (c *Controller) state(set *v1alpha1.GameServerSet) (state, bool) {
	found, _ := c.states.Load(types.NamespacedName{Namespace: set.Namespace, Name: set.Name})
	if s, ok := found.(state); ok && s.uid == set.UID {
		return s, s.generation == set.Generation
	}
	return state{uid: set.UID}, false
}

// Target is the number of servers that a set should have, once that is known for its generation.
func (c *Controller) Target(set *v1alpha1.GameServerSet) (replicas int, known bool) {
	s, known := c.state(set)
	return s.target, known
}

// Sync observes a set's demand, decides its target, and writes that.
func (c *Controller) Sync(ctx context.Context, key types.NamespacedName) error {
	set, now := c.Cluster.Sets.Get(key), time.Now()
	if set == nil {
		c.states.Delete(key)
		return nil
	}
	before, known := c.state(set)
	s, a := before, set.Spec.Autoscaling
	if s.window == nil { // a change of leader skips no delay
		s.window = &autoscale.Window{}
		s.window.Apply(a, int(set.Status.TargetReplicas), now)
	}
	var demand autoscale.Demand
	if a != nil {
		for _, server := range c.Servers().OfSet(set) {
			if server.Set != nil {
				demand.Add(server, classify.Classify(server, now))
			}
		}
	}
	target, fallsIn := s.window.Apply(a, autoscale.Want(&set.Spec, demand), now)
	if s.generation, s.target = set.Generation, target; set.DeletionTimestamp != nil {
		s.target = 0
	} else if fallsIn > 0 {
		c.Queue.AddAfter(key, fallsIn)
	}

	publish := func() {
		if c.states.Store(key, s); !known || s.target != before.target {
			c.Changed(key)
		}
	}
	// After an edit the write comes first, so that a status which has observed the edit has its target.
	if known {
		publish()
	}
	var err error
	if wait := s.written.Add(writeEvery).Sub(now); s.target != int(set.Status.TargetReplicas) && known && wait > 0 {
		c.Queue.AddAfter(key, wait)
	} else if s.target != int(set.Status.TargetReplicas) {
		s.written, err = now, c.write(ctx, set, s.target)
	}
	publish()
	return err
}

func (c *Controller) write(ctx context.Context, set *v1alpha1.GameServerSet, target int) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"targetReplicas":%d}}`, set.UID, target)
	written, err := c.Cluster.Berth.Sets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("writing the set's target: %w", err)
	}
	c.Cluster.Sets.Wrote(written)
	return nil
}
