package convert

import (
	"slices"

	"berth.dev/berth/api/v1alpha1"
)

// addAutoscaler folds a FleetAutoscaler into its Fleet's set.
func addAutoscaler(o *object, sets []*set) {
	spec := o.at("spec")
	name := spec.at("fleetName").text()
	s := findFleet(sets, o.namespace, name)
	switch {
	case s == nil:
		o.skip(warning, "the input has no single Fleet "+name+" in its namespace: import them together")
		return
	case s.Spec.Autoscaling != nil:
		o.skip(warning, "Fleet "+name+" has an autoscaler already")
		return
	}
	o.identify()
	for _, key := range []string{"labels", "annotations"} {
		o.at("metadata", key).drop("autoscaling is part of the set, and has no metadata of its own")
	}
	var c chain
	c.add(spec.at("policy"), nil)
	s.Spec.Autoscaling = c.autoscaling(s, spec.at("policy"))
	if a := s.Spec.Autoscaling; a == nil {
		o.remark(warning, "none of its policies is carried over, so the set stays at %d replicas; anything may drive its scale subresource", *s.Spec.Replicas)
	} else if a.Webhook != nil {
		spec.at("sync").drop("Berth asks the webhook every 10 s, and after 2 s if the set's use has changed")
	}
	spec.at("sync").drop("Berth scales on each change, not on a timer")
}

// chain sorts policies into the order that Berth has: schedules, then a webhook, then a buffer. In Agones the first
// that is active and does not fail applies. Each node is a policy, with its type.
type chain struct {
	schedules       []link
	webhook, buffer *node
}

// link is a Schedule policy, and its id in a Chain if it has one.
type link struct{ policy, id *node }

func isBuffer(policy *node) bool {
	return slices.Contains([]string{"Buffer", "Counter", "List"}, policy.at("type").peek())
}

func (c *chain) add(policy, id *node) {
	kind, inner := policy.at("type").peek(), policy.at("schedule", "policy")
	switch {
	case c.buffer != nil:
		policy.drop("it follows a %s policy, which always applies", c.buffer.at("type").peek())
	case isBuffer(policy):
		c.buffer = policy
	case kind == "Chain":
		policy.at("type").use()
		for _, entry := range policy.at("chain").items() {
			c.add(entry, entry.at("id"))
		}
	case kind != "Webhook" && kind != "Schedule":
		policy.drop("Berth has Buffer, Counter, List, Webhook, Schedule and Chain policies, but not %.80q", kind)
	case kind == "Webhook" && c.webhook != nil:
		policy.drop("a set has one webhook")
	case kind == "Webhook":
		c.webhook = policy
	case c.webhook != nil:
		policy.drop("it applies only while the webhook before it fails, and in Berth a schedule overrides the webhook")
	case !isBuffer(inner):
		policy.drop("a schedule in Berth holds a Buffer, Counter or List policy, but not %.80q", inner.at("type").peek())
	default:
		c.schedules = append(c.schedules, link{policy, id})
		return
	}
	id.use()
}

// autoscaling returns nil if there is no policy to carry over.
func (c *chain) autoscaling(s *set, whole *node) *v1alpha1.Autoscaling {
	a := &v1alpha1.Autoscaling{}
	if c.buffer != nil {
		a = takeBuffer(s, c.buffer)
	}
	for _, l := range c.schedules {
		inner := l.policy.at("schedule", "policy")
		counter, list := unitOf(inner)
		if (c.buffer != nil || len(a.Schedules) > 0) && (counter != a.Counter || list != a.List) {
			l.policy.drop("all of a set's buffers count the same thing: servers, one counter or one list")
		} else if schedule, ok := takeTimes(l.policy); ok {
			during := takeBuffer(s, inner)
			schedule.Name = scheduleName(l.id, a.Schedules)
			schedule.BufferSize, schedule.MinReplicas, schedule.MaxReplicas = &during.BufferSize, &during.MinReplicas, &during.MaxReplicas
			a.Counter, a.List, a.Schedules = counter, list, append(a.Schedules, schedule)
		}
	}
	checker{s}.atMost("autoscaling.schedules", len(a.Schedules), v1alpha1.MaxSchedules)
	if c.webhook != nil {
		a.Webhook = takeWebhook(c.webhook)
	}

	switch {
	case c.buffer != nil && c.webhook != nil:
		c.buffer.remark(warning, "its limits of %d to %d servers now bind the webhook too", a.MinReplicas, a.MaxReplicas)
	case c.buffer != nil:
	case c.webhook != nil:
		a.MaxReplicas = v1alpha1.MaxReplicas
		c.webhook.remark(info, "Agones does not limit a webhook, so maxReplicas is %d, the most in one set: consider lowering it", a.MaxReplicas)
	case len(a.Schedules) > 0:
		a.MinReplicas, a.MaxReplicas = *s.Spec.Replicas, *s.Spec.Replicas
		for _, schedule := range a.Schedules {
			a.MaxReplicas = max(a.MaxReplicas, *schedule.MaxReplicas)
		}
		whole.remark(warning, "while no schedule applies, Agones keeps the size as it is, and Berth returns to the Fleet's %d replicas with no buffer: set autoscaling.bufferSize", a.MinReplicas)
	default:
		return nil
	}
	return a
}

// unitOf returns the counter or list whose capacity a policy keeps free. With neither, it keeps servers.
func unitOf(policy *node) (counter, list string) {
	switch policy.at("type").peek() {
	case "Counter":
		counter = policy.at("counter", "key").peek()
	case "List":
		list = policy.at("list", "key").peek()
	}
	return counter, list
}

// takeBuffer reads a Buffer, Counter or List policy.
func takeBuffer(s *set, policy *node) *v1alpha1.Autoscaling {
	a := &v1alpha1.Autoscaling{}
	switch policy.at("type").peek() {
	case "Buffer":
		policy.at("buffer", "bufferSize").into(&a.BufferSize)
		a.MinReplicas = replicasFor(policy.at("buffer", "minReplicas"), 1, true)
		a.MaxReplicas = replicasFor(policy.at("buffer", "maxReplicas"), 1, false)
	case "Counter":
		a.Counter = policy.at("counter", "key").text()
		takeCapacityPolicy(a, policy.at("counter"), s.Spec.Counters[a.Counter].Capacity)
	case "List":
		a.List = policy.at("list", "key").text()
		takeCapacityPolicy(a, policy.at("list"), s.Spec.Lists[a.List].Capacity)
	}
	policy.at("type").use()
	if !isCount(&a.BufferSize, 1, 99) {
		policy.remark(failure, "bufferSize must be a number of at least 1, or a percentage from 1%% to 99%%")
	}
	if a.MaxReplicas < max(a.MinReplicas, 1) || a.MinReplicas < 0 {
		policy.remark(failure, "its limits come to at least %d and at most %d servers, which cannot be met", a.MinReplicas, a.MaxReplicas)
	}
	return a
}

// findFleet lets a manifest without a namespace stand for any, since kubectl would fill one in.
func findFleet(sets []*set, namespace, name string) *set {
	var loose []*set
	for _, s := range sets {
		switch {
		case s.from.kind != "Fleet" || s.Name != name:
		case s.Namespace == namespace:
			return s
		case s.Namespace == "" || namespace == "":
			loose = append(loose, s)
		}
	}
	if len(loose) != 1 {
		return nil
	}
	return loose[0]
}

func takeCapacityPolicy(a *v1alpha1.Autoscaling, policy *node, perServer int64) {
	if perServer <= 0 {
		policy.at("key").fail("the Fleet must declare %q, with a capacity above 0", policy.at("key").peek())
		perServer = 1
	}
	policy.at("bufferSize").into(&a.BufferSize)
	a.MinReplicas = replicasFor(policy.at("minCapacity"), perServer, true)
	a.MaxReplicas = replicasFor(policy.at("maxCapacity"), perServer, false)
	if perServer > 1 {
		policy.remark(info, "its capacity limits become %d to %d servers, at %d for each", a.MinReplicas, a.MaxReplicas, perServer)
	}
}

// replicasFor turns a limit on capacity into one on servers.
func replicasFor(limit *node, perServer int64, roundUp bool) int32 {
	var capacity int64
	limit.into(&capacity)
	replicas := capacity / perServer
	if roundUp && capacity%perServer > 0 {
		replicas++
	}
	if replicas > v1alpha1.MaxReplicas {
		limit.remark(warning, "lowered to %d servers, the most in one set", v1alpha1.MaxReplicas)
	}
	return int32(max(min(replicas, v1alpha1.MaxReplicas), -1))
}
