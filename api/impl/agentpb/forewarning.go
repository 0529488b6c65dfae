package agentpb

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxStops bounds what a team's own Events can make Berth hold for one pod.
const maxStops = 32

// About returns the forewarning if it is of this pod, and otherwise nil, which forewarns of nothing.
func (f *Forewarning) About(podUID string) *Forewarning {
	if f.GetPodUid() != podUID {
		return nil
	}
	return f
}

// With returns more's word, and what f adds about the same pod. Nothing is taken back, so replicas that are not equally
// up to date cannot undo each other.
func (f *Forewarning) With(more *Forewarning) *Forewarning {
	f = f.About(more.GetPodUid())
	sum := &Forewarning{
		PodUid: more.GetPodUid(), Deleted: f.GetDeleted() || more.GetDeleted(), DeletedOwner: cmp.Or(more.GetDeletedOwner(), f.GetDeletedOwner()), Stops: map[string]int64{},
	}
	maps.Copy(sum.Stops, f.GetStops())
	for _, name := range slices.Sorted(maps.Keys(more.GetStops())) {
		if was, known := sum.Stops[name]; more.Stops[name] > was && (known || len(sum.Stops) < maxStops) {
			sum.Stops[name] = more.Stops[name]
		}
	}
	return sum
}

// Deletes reports whether the pod is being deleted, or will go with its owner.
func (f *Forewarning) Deletes(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return f.GetDeleted() || owner != nil && f.GetDeletedOwner() == string(owner.UID)
}

// Stopping reports whether a container still runs after its stop began.
func (f *Forewarning) Stopping(c corev1.ContainerStatus) bool {
	return c.State.Running != nil && f.Reached(c.Name, c.State.Running.StartedAt.Time)
}

// Reached reports whether a stop was for a container that started at a time. Both times are by its node's clock.
func (f *Forewarning) Reached(container string, started time.Time) bool {
	at, found := f.GetStops()[container]
	return found && started.Unix() < at
}
