package agentpb

import (
	"encoding/json"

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

// Stopping reports whether a container still runs after its stop began. Both times are by its node's clock.
func (s Stops) Stopping(c corev1.ContainerStatus) bool {
	at, found := s[c.Name]
	return found && c.State.Running != nil && c.State.Running.StartedAt.Unix() < at
}
