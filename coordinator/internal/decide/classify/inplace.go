package classify

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// InPlaceUpdate is how far an update of a pod's images has come.
type InPlaceUpdate struct {
	// Pending holds until each new container runs, and the agent too has seen the game's.
	Pending bool
	// Untouched holds while some container runs that is, or may be, of the old image. Until is when that doubt ends.
	Untouched bool
	Until     time.Time
	// Stuck is the kubelet's word on a container that does not start, or nil.
	Stuck *corev1.ContainerStateWaiting
	// Finished is the end of a container that the pod's restartPolicy may never start again, or nil.
	Finished *corev1.ContainerStateTerminated
}

// InPlaceUpdate reads the pod's containers.
func (s Server) InPlaceUpdate(now time.Time) (u InPlaceUpdate) {
	if s.Pod == nil || s.Pod.Annotations[agentpb.AnnotationReplacing] == "" {
		return u
	}
	var before map[string]string
	_ = json.Unmarshal([]byte(s.Pod.Annotations[agentpb.AnnotationReplacing]), &before) // a spoiled one names none
	policy := s.Pod.Spec.RestartPolicy
	for _, c := range s.Pod.Status.ContainerStatuses {
		id, replaced := before[c.Name]
		if !replaced {
			continue
		}
		running, old := c.State.Running != nil, c.ContainerID == id
		// The kubelet may have started another container of the old image just before it heard of the new.
		if running && !old && (id == "" || policy != corev1.RestartPolicyNever) && s.Record.RetiredFor() == reasons.InPlaceUpdate {
			if until := doubtedUntil(s.Pod, c); now.Before(until) {
				old, u.Until = true, until
			}
		}
		unseen := c.Name == s.Record.GetSpec().GetContainer() && c.ContainerID != s.Record.GetPod().GetContainerId()
		u.Pending = u.Pending || !running || old || unseen
		u.Untouched = u.Untouched || running && old
		if w := c.State.Waiting; w != nil && w.Reason != "" && w.Reason != "ContainerCreating" {
			u.Stuck = w
		}
		if end := c.State.Terminated; end != nil && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && end.ExitCode == 0) {
			u.Finished = end
		}
	}
	return u
}

// doubtedUntil is zero for a running container that shows the image of the pod's spec. A runtime may also name that image by
// another of its tags, so any other is taken for the new one once the kubelet would have stopped an old one.
func doubtedUntil(pod *corev1.Pod, c corev1.ContainerStatus) time.Time {
	if slices.ContainsFunc(pod.Spec.Containers, func(spec corev1.Container) bool { return spec.Name == c.Name && shows(c, spec.Image) }) {
		return time.Time{}
	}
	grace := int64(corev1.DefaultTerminationGracePeriodSeconds)
	if own := pod.Spec.TerminationGracePeriodSeconds; own != nil {
		grace = *own
	}
	return c.State.Running.StartedAt.Add(time.Duration(grace)*time.Second + agentpb.KubeletLag)
}

// shows allows for the registry and the tag that a runtime adds to a short name.
func shows(c corev1.ContainerStatus, image string) bool {
	if _, digest, pinned := strings.Cut(image, "@"); pinned {
		return strings.HasSuffix(c.ImageID, digest)
	}
	return strings.HasSuffix("/"+c.Image, "/"+image) || strings.HasSuffix("/"+c.Image, "/"+image+":latest")
}

// Launching reports whether the kubelet is at work on the pod's containers. It may then run some that the pod does not show yet.
func (s Server) Launching() bool {
	all := s.Pod.Status.ContainerStatuses
	return len(all) == 0 && s.Pod.Status.Phase == corev1.PodPending || slices.ContainsFunc(all, agentpb.Creating)
}
