package servers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// GameStatus is the status of the game's container, which is empty until the kubelet reports one.
func GameStatus(pod *corev1.Pod, spec *agentpb.RunSpec) corev1.ContainerStatus {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == spec.GetContainer() {
			return c
		}
	}
	return corev1.ContainerStatus{}
}

// MayHaveRunBefore reports whether the pod's present game may have been running at a time.
func MayHaveRunBefore(pod *corev1.Pod, spec *agentpb.RunSpec, at time.Time) bool {
	game := GameStatus(pod, spec)
	if running := game.State.Running; running != nil {
		return running.StartedAt.Time.Before(at)
	}
	// A kubelet that has just restarted can report a running container as waiting.
	started := game.ContainerID != "" || game.LastTerminationState.Terminated != nil
	return game.State.Terminated == nil && started && pod.CreationTimestamp.Time.Before(at)
}

func observePod(s *agentpb.Server, f Facts) {
	pod, now := f.Pod, f.Now
	game := GameStatus(pod, s.Spec)
	known, told := s.Pod.GetContainerId(), s.Forewarning.About(string(pod.UID))
	s.Pod = &agentpb.Pod{
		Uid: string(pod.UID), Terminating: pod.DeletionTimestamp != nil, ContainerId: known, Running: game.State.Running != nil,
		Watched: s.Pod.GetWatched(), ExitedAt: s.Pod.GetExitedAt(), Disrupted: disruption(pod) != "", Killed: pod.Annotations[v1alpha1.AnnotationKilled] != "",
		PortsDown: portsDown(s.Spec, pod, told),
	}
	if s.Pod.Running {
		s.Pod.StartedAt = game.State.Running.StartedAt.UnixNano()
	}
	if len(s.Directives.GetProbes()) > 0 {
		s.Pod.Containers, s.Pod.NamedPorts = probeTargets(pod)
	}
	s.Pod.Stopping = s.Pod.Disrupted || told.Deletes(pod) || told.Stopping(game)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady { // which shows a failure while the phase still waits for the containers to stop
			s.Pod.Ready, s.Pod.Stopping = c.Status == corev1.ConditionTrue, s.Pod.Stopping || c.Reason == "PodFailed"
		}
	}
	for _, ip := range pod.Status.PodIPs {
		s.Pod.Ips = append(s.Pod.Ips, ip.IP)
	}
	if s.Phase().Ended() {
		return
	}

	exit := game.State.Terminated
	switch {
	case s.Pod.Terminating:
		PodDeleted(s, v1alpha1.Shutdown, cmp.Or(disruption(pod), "the pod was deleted"), now)
	case agentpb.Rejected(pod) && !s.WasReady && !s.InUse() && !s.WasUsed:
		End(s, v1alpha1.Unhealthy, reasons.PodRejected, podFailure(pod), now)
	case finished(pod) && (exit == nil || pod.Status.Reason != ""):
		End(s, v1alpha1.Unhealthy, reasons.PodFailed, podFailure(pod), now)
	case exit != nil && (finished(pod) || !willRestart(s, pod, exit)):
		endByExit(s, exit.ExitCode == 0, describeExit(exit), now)
	case known != "" && containerEnded(game, known), known == "" && spokeBeforeExit(s, game):
		restart(s, game, f)
	}
	if s.Pod.Running {
		s.Pod.ContainerId = game.ContainerID
	}
	if s.Phase() == v1alpha1.Starting {
		s.Reason, s.Message = stuck(pod)
	}
}

func probeTargets(pod *corev1.Pod) (containers map[string]*agentpb.Container, ports map[string]int32) {
	containers, ports = map[string]*agentpb.Container{}, map[string]int32{}
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		containers[c.Name] = &agentpb.Container{Id: c.ContainerID}
		if running := c.State.Running; running != nil {
			containers[c.Name].StartedAt = running.StartedAt.UnixNano()
		}
	}
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range c.Ports {
			if port.Name != "" {
				ports[port.Name] = port.ContainerPort
			}
		}
	}
	return containers, ports
}

// Forewarn takes in a coordinator's word on the server's pod.
func Forewarn(s *agentpb.Server, told *agentpb.Forewarning) {
	if s.Pod == nil || told.GetPodUid() != s.Pod.Uid {
		return
	}
	s.Forewarning = s.Forewarning.With(told)
	// An agent that has started without the API server has no pod to observe.
	s.Pod.Stopping = s.Pod.Stopping || told.GetDeleted() || told.GetDeletedOwner() != "" ||
		s.Pod.StartedAt != 0 && told.Reached(s.Spec.GetContainer(), time.Unix(0, s.Pod.StartedAt))
}

// portsDown looks at the native sidecars first, since another container declares their host ports for them.
func portsDown(spec *agentpb.RunSpec, pod *corev1.Pod, told *agentpb.Forewarning) bool {
	stopped := func(all []corev1.ContainerStatus, name string) bool {
		return slices.ContainsFunc(all, func(c corev1.ContainerStatus) bool {
			return c.Name == name && (c.State.Running == nil || told.Stopping(c))
		})
	}
	return slices.ContainsFunc(spec.GetPorts(), func(port *agentpb.Port) bool {
		number := cmp.Or(port.GetContainerPort(), port.GetHostPort())
		serves := func(c corev1.Container) bool {
			return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool {
				return p.ContainerPort == number && (p.Protocol == corev1.ProtocolUDP && port.GetUdp() || p.Protocol == corev1.ProtocolTCP && port.GetTcp())
			})
		}
		if i := slices.IndexFunc(pod.Spec.InitContainers, serves); i >= 0 && pod.Spec.InitContainers[i].RestartPolicy != nil {
			return !port.GetInternal() && stopped(pod.Status.InitContainerStatuses, pod.Spec.InitContainers[i].Name)
		}
		i := slices.IndexFunc(pod.Spec.Containers, serves)
		return i >= 0 && stopped(pod.Status.ContainerStatuses, pod.Spec.Containers[i].Name)
	})
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func endByExit(s *agentpb.Server, clean bool, message string, now time.Time) {
	if clean {
		End(s, v1alpha1.Shutdown, reasons.Exited, message, now)
	} else {
		End(s, v1alpha1.Unhealthy, reasons.Crashed, message, now)
	}
}

// PodDeleted ends a run whose pod is being deleted, or is gone.
func PodDeleted(s *agentpb.Server, state v1alpha1.State, message string, now time.Time) {
	if s.RetiredFor() == reasons.Evicted {
		End(s, v1alpha1.Shutdown, reasons.Evicted, "the idle server was evicted", now)
	}
	End(s, state, reasons.PodDeleted, message, now)
}

func willRestart(s *agentpb.Server, pod *corev1.Pod, exit *corev1.ContainerStateTerminated) bool {
	policy := pod.Spec.RestartPolicy
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && exit.ExitCode != 0 ||
		s.RetiredFor() == reasons.InPlaceUpdate
}

func describeExit(exit *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("the game exited with code %d", exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Completed" && exit.Reason != "Error" {
		text += " (" + exit.Reason + ")"
	}
	if exit.Message != "" {
		text += ": " + exit.Message
	}
	return text
}

func disruption(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			return c.Reason + ": " + c.Message
		}
	}
	return ""
}

func podFailure(pod *corev1.Pod) string {
	if pod.Status.Reason != "" {
		return pod.Status.Reason + ": " + pod.Status.Message
	}
	for _, c := range pod.Status.InitContainerStatuses {
		if exit := c.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return fmt.Sprintf("init container %s exited with code %d", c.Name, exit.ExitCode)
		}
	}
	return "the pod ended before its game started"
}

// stuck names what keeps a container from starting, if anything does.
func stuck(pod *corev1.Pod) (reason, message string) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && !agentpb.Creating(c) {
			return w.Reason, clip("container " + c.Name + ": " + w.Message)
		}
	}
	return "", ""
}

// clip bounds a message, parts of which a game can write.
func clip(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), 512)], "")
}
