// Package autoscaler is the controller that gives each set its target. It is the only writer of targetReplicas,
// waitingCallers and autoscaling in a set's status.
package autoscaler

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/controller/queue"
	"berth.dev/berth/coordinator/internal/decide/autoscale"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/demand"
	"berth.dev/berth/coordinator/internal/decide/review"
)

// Callers knows whom a set has no server for.
type Callers interface {
	Callers(set types.NamespacedName) demand.Callers
}

// Webhooks has the latest answer of each set's webhook.
type Webhooks interface {
	Answer(*v1alpha1.GameServerSet) review.Answer
	Forget(types.NamespacedName)
}

// Controller lasts one term.
type Controller struct {
	act.World
	Queue    queue.Queue
	Callers  Callers
	Webhooks Webhooks
	// Changed is told of each set whose target is new.
	Changed func(types.NamespacedName)

	// states holds a state for each set's key.
	states sync.Map

	mu    sync.Mutex
	taken map[types.NamespacedName]autoscale.Taken // since each set's last pass
}

type state struct {
	uid           types.UID
	generation    int64
	target, spare int
	memory        *autoscale.Memory
	written       time.Time
}

func (c *Controller) state(set *v1alpha1.GameServerSet) (state, bool) {
	found, _ := c.states.Load(types.NamespacedName{Namespace: set.Namespace, Name: set.Name})
	if s, ok := found.(state); ok && s.uid == set.UID {
		return s, s.generation == set.Generation
	}
	return state{uid: set.UID, memory: &autoscale.Memory{}}, false
}

// Target is the number of servers that a set should have, once that is known for its generation.
// Only the scale-down delay keeps the spare ones.
func (c *Controller) Target(set *v1alpha1.GameServerSet) (replicas, spare int, known bool) {
	s, known := c.state(set)
	return s.target, s.spare, known
}

// ServerChanged takes an event of the view of the agents, which must also lead to a pass over the server's set.
func (c *Controller) ServerChanged(old, cur *agentpb.Server) {
	key := types.NamespacedName{Namespace: cur.GetSpec().GetNamespace(), Name: cur.GetSpec().GetSet()}
	set := c.Cluster.Sets.Get(key)
	if set == nil {
		return
	}
	if more := autoscale.TakenBy(set.Spec.Autoscaling, old, cur); more != (autoscale.Taken{}) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.taken == nil {
			c.taken = map[types.NamespacedName]autoscale.Taken{}
		}
		sum := c.taken[key]
		c.taken[key] = autoscale.Taken{Servers: sum.Servers + more.Servers, Places: autoscale.Sum(sum.Places, more.Places)}
	}
}

func (c *Controller) takenSinceLast(key types.NamespacedName) autoscale.Taken {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.taken, key)
	return c.taken[key]
}

// observe reads the callers before the servers, and what was taken last. A caller who is served meanwhile is then
// counted twice and corrected for, and never missed.
func (c *Controller) observe(key types.NamespacedName, set *v1alpha1.GameServerSet) autoscale.Facts {
	now := time.Now()
	f := autoscale.Facts{Set: set, Callers: c.Callers.Callers(key), Schedules: autoscale.Schedules(set, now), Now: now}
	if set.Spec.Autoscaling != nil {
		for _, server := range c.Servers().OfSet(set) {
			if server.Set != nil {
				f.Demand.Add(server, classify.Classify(server, now))
			}
		}
	}
	if f.Taken = c.takenSinceLast(key); f.AsksWebhook() && set.DeletionTimestamp == nil {
		f.Webhook = c.Webhooks.Answer(set)
	} else {
		c.Webhooks.Forget(key)
	}
	return f
}

// Sync observes a set's demand, decides its target, and writes that.
func (c *Controller) Sync(ctx context.Context, key types.NamespacedName) error {
	set := c.Cluster.Sets.Get(key)
	if set == nil {
		c.states.Delete(key)
		c.takenSinceLast(key)
		c.Webhooks.Forget(key)
		return nil
	}
	before, known := c.state(set)
	s, facts := before, c.observe(key, set)
	decision := s.memory.Decide(facts)
	if set.DeletionTimestamp != nil {
		decision = autoscale.Decision{}
	} else if decision.Again > 0 {
		c.Queue.AddAfter(key, decision.Again)
	}
	s.generation, s.target, s.spare = set.Generation, decision.Target, decision.Spare

	publish := func() {
		if c.states.Store(key, s); !known || s.target != before.target || s.spare < before.spare {
			c.Changed(key)
		}
	}
	// After an edit the write comes first, so that a status which has observed the edit has its target.
	if known {
		publish()
	}
	var err error
	have, want := partOf(&set.Status), part{int32(s.target), int32(facts.Callers.Waiting.Callers), decision.Status}
	if rest, differs := want.restAfter(have); differs && known && facts.Now.Before(s.written.Add(rest)) {
		c.Queue.AddAfter(key, s.written.Add(rest).Sub(facts.Now))
	} else if differs {
		s.written, err = facts.Now, c.write(ctx, set, have, want)
	}
	publish()
	return err
}
