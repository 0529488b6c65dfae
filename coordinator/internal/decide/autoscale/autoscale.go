// Package autoscale decides how many servers a set should have. It is pure.
package autoscale

import (
	"math"

	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/v1alpha1"
)

// Demand is the load on a set.
type Demand struct {
	// InUse counts the servers in use, and Reserved those of them that still count as buffer.
	InUse, Reserved int
	// Maintaining counts the idle servers that a person or a probe has taken out of the buffer.
	Maintaining int
	// Servers counts all the others, over which Count and Capacity are summed.
	Servers int
	// Count and Capacity sum the counter or list that autoscaling names.
	Count, Capacity int64
}

// Want returns the number of servers that a set should have: what its autoscaling asks for, or else its replicas.
func Want(spec *v1alpha1.GameServerSetSpec, d Demand) int {
	a := spec.Autoscaling
	var want int64
	switch {
	case a == nil && spec.Replicas == nil:
		return 1
	case a == nil:
		return int(*spec.Replicas)
	case a.Counter != "":
		counter := spec.Counters[a.Counter]
		want = forCapacity(a.BufferSize, d, counter.Capacity-counter.Count)
	case a.List != "":
		list := spec.Lists[a.List]
		want = forCapacity(a.BufferSize, d, list.Capacity-int64(len(list.Values)))
	default:
		matches := int64(d.InUse - d.Reserved)
		want = matches + max(buffer(a.BufferSize, matches), int64(d.Reserved))
	}
	return clamp(a, want+int64(d.Maintaining))
}

// buffer is how much to keep free beside used. It is at least 1, or an empty set could never see demand.
func buffer(size intstr.IntOrString, used int64) int64 {
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(&size, 100, true) // the schema admits no other form
	n := int64(scaled)
	if size.Type == intstr.String {
		percent := min(n, 99)
		n = ceilDiv(min(used, math.MaxInt64/100)*percent, 100-percent)
	}
	return max(n, 1)
}

// forCapacity sizes a set in which each server that comes or goes brings or takes perServer of free capacity.
func forCapacity(size intstr.IntOrString, d Demand, perServer int64) int64 {
	want := int64(d.Servers)
	if perServer > 0 {
		if short := buffer(size, d.Count) - max(0, d.Capacity-d.Count); short > 0 {
			want += min(ceilDiv(short, perServer), v1alpha1.MaxReplicas)
		} else {
			want -= -short / perServer
		}
	}
	return max(want, int64(d.InUse))
}

func ceilDiv(a, b int64) int64 {
	if a%b > 0 {
		return a/b + 1
	}
	return a / b
}

func clamp(a *v1alpha1.Autoscaling, n int64) int {
	return int(min(max(n, int64(a.MinReplicas)), int64(a.MaxReplicas)))
}
