package agentpb

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// AnnotationStops on a pod holds its Stops, as JSON.
const AnnotationStops = "berth.dev/stops"

// Stops holds, by name, when the kubelet last began to stop a container of a pod that stays, in seconds since the Unix epoch.
type Stops map[string]int64

// StopsOf reads a pod's annotations. What cannot be read counts as no stop.
func StopsOf(annotations map[string]string) (stops Stops) {
	if text := annotations[AnnotationStops]; text != "" && json.Unmarshal([]byte(text), &stops) != nil {
		return nil
	}
	return stops
}

// Stopping reports whether a container still runs after its stop began.
func (s Stops) Stopping(c corev1.ContainerStatus) bool {
	return c.State.Running != nil && s.Reached(c.Name, c.State.Running.StartedAt.Time)
}

// Reached reports whether a stop was for a container that started at a time. Both times are by its node's clock.
func (s Stops) Reached(container string, started time.Time) bool {
	at, found := s[container]
	return found && started.Unix() < at
}
