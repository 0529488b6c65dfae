package convert

import "berth.dev/berth/api/v1alpha1"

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
	spec.at("sync").drop("Berth scales on each change, not on a timer")

	a, policy := &v1alpha1.Autoscaling{}, spec.at("policy")
	switch kind := policy.at("type").peek(); kind {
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
	default:
		policy.drop("Berth has Buffer, Counter and List policies but not %q, so the set stays at %d replicas; anything may drive its scale subresource", kind, *s.Spec.Replicas)
		return
	}
	policy.at("type").use()
	if !isCount(&a.BufferSize, 1, 99) {
		o.remark(failure, "spec.policy: bufferSize must be a number of at least 1, or a percentage from 1%% to 99%%")
	}
	if a.MaxReplicas < max(a.MinReplicas, 1) || a.MinReplicas < 0 {
		o.remark(failure, "spec.policy: its limits come to at least %d and at most %d servers, which cannot be met", a.MinReplicas, a.MaxReplicas)
	}
	s.Spec.Autoscaling = a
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
