package statusfile

import (
	"encoding/json"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Render returns what a server's file should hold. shown is what it holds now.
func Render(s *agentpb.Server, shown []byte) []byte {
	var file v1alpha1.StatusFile
	counters, lists, state, why := s.GetCounters(), s.GetLists(), s.Phase(), s.Cause().Reason
	switch {
	case s.GetPod().GetExitedAt() != 0 || why == reasons.Exited || why == reasons.Crashed:
		// The next process may start before the kubelet reports it, and must find nothing of the last match.
		counters, lists = s.GetSpec().GetCounters(), s.GetSpec().GetLists()
		if !state.Ended() {
			state = v1alpha1.Starting
		}
	case why == reasons.JournalLost && json.Unmarshal(shown, &file) == nil:
		// The file knows more of the match than a record that was restored from the GameServer.
		counters, lists, state = nil, nil, file.State
	default:
		file.Metadata = v1alpha1.Metadata{Labels: s.GetLabels(), Annotations: s.GetAnnotations()}
		if id := s.AllocationID(); id != "" {
			file.Metadata.Annotations = map[string]string{v1alpha1.AnnotationAllocationID: id}
			maps.Copy(file.Metadata.Annotations, s.GetAnnotations())
		}
	}
	file.Name, file.State, file.Address, file.Ports = s.GetSpec().GetName(), state, s.GetAddress(), s.GetSpec().PublicPorts()
	if len(counters) > 0 {
		file.Counters = map[string]v1alpha1.Counter{}
		for name, c := range counters {
			file.Counters[name] = v1alpha1.Counter{Count: c.GetCount(), Capacity: c.GetCapacity()}
		}
	}
	if len(lists) > 0 {
		file.Lists = map[string]v1alpha1.List{}
		for name, l := range lists {
			file.Lists[name] = v1alpha1.List{Capacity: l.GetCapacity(), Values: l.GetValues()}
		}
	}
	file.WindDown = nil
	if w := s.GetWindDown(); w != nil {
		file.WindDown = &v1alpha1.WindDown{Reason: reasons.Reason(w.GetReason())}
		if w.GetDeadline() != 0 {
			file.WindDown.Deadline = new(metav1.NewTime(time.Unix(0, w.GetDeadline())))
		}
	}
	data, _ := json.Marshal(file) // strings and numbers always encode
	return append(data, '\n')
}
