package story

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const (
	// maxSteps keeps the timeline of a lobby, which is allocated again and again, short. The ending is always added.
	maxSteps = 50
	// maxValue bounds an annotation's value, in bytes.
	maxValue = 4096
)

func begin(id string, kind matches.Kind, c Change) *Entry {
	s, spec := c.Server, c.Server.GetSpec()
	e := &Entry{Run: spec.GetRun(), BootID: s.GetBootId(), Restarts: s.GetRestarts(), HandedOut: s.GetHandedOutAt(), Record: matches.Record{
		ID: id, Kind: kind, Namespace: spec.GetNamespace(), Server: spec.GetName(), Set: spec.GetSet(), Node: s.GetNode(), Started: timeOf(s.GetCreatedAt()),
	}}
	e.Record.Origin = s.GetAnnotations()[v1alpha1.AnnotationOrigin]
	if a := s.GetAllocation(); s.Cause().Reason != reasons.JournalLost && (a == nil || a.GetAt() >= s.GetCreatedAt()) { // or else it was adopted
		e.step(e.Record.Started, "Placed", "")
		if ready := max(s.GetStartedUpAt(), s.GetReleasedAt()); ready != 0 {
			e.step(timeOf(ready), "Ready", "")
		}
	}
	if kind == matches.KindMatch {
		e.Record.Started = c.At.UTC()
		if a := s.GetAllocation(); a != nil {
			e.Record.Started = timeOf(a.GetAt())
		}
		e.step(e.Record.Started, "Allocated", "")
		if pod := s.GetPod(); pod.GetWatched() && pod.GetExitedAt() == 0 && s.Cause().Reason == "" {
			e.Container = pod.GetContainerId()
		}
	}
	return e
}

func (e *Entry) step(at time.Time, what, detail string) {
	if len(e.Record.Steps) < maxSteps {
		e.Record.Steps = append(e.Record.Steps, matches.Step{Time: at.UTC(), What: what, Detail: detail})
	}
}

func (e *Entry) once(at time.Time, what, detail string) {
	if !slices.ContainsFunc(e.Record.Steps, func(s matches.Step) bool { return s.What == what && s.Detail == detail }) {
		e.step(at, what, detail)
	}
}

// update copies what the server now shows of its match.
func (e *Entry) update(c Change) {
	if e.Exiting { // the server has forgotten the match
		return
	}
	s, r := c.Server, &e.Record
	e.Allocation, e.Restarts = s.GetAllocation().GetId(), s.GetRestarts()
	r.Address, r.Pod = cmp.Or(r.Address, s.GetAddress()), cmp.Or(r.Pod, s.GetPod().GetUid())
	r.Revision = cmp.Or(r.Revision, s.GetDirectives().GetLabels()[v1alpha1.LabelRevision])
	if c.Pod != nil {
		if i := slices.IndexFunc(c.Pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == s.GetSpec().GetContainer() }); i >= 0 {
			r.Image = cmp.Or(r.Image, c.Pod.Spec.Containers[i].Image)
		}
		if p := s.GetPod(); e.Allocation == "" && !s.Phase().Ended() && p.GetRunning() && p.GetExitedAt() == 0 {
			e.Log.Path = "" // an opsState that followed an exit is for the next process
		}
		e.Log.Path = cmp.Or(e.Log.Path, logPath(c, s.Cause().Reason == reasons.Crashed || s.Cause().Reason == reasons.Exited))
	}
	r.Ports = nil
	for _, p := range s.GetSpec().PublicPorts() {
		r.Ports = append(r.Ports, matches.Port{Name: p.Name, Port: p.Port})
	}
	if at := s.GetHandedOutAt(); at > e.HandedOut {
		e.HandedOut = at
		e.step(timeOf(at), "Allocated again", "")
	}
	if why := s.GetWindDown().GetReason(); why != "" {
		e.once(c.At, "Asked to finish", why)
	}
	if s.GetConflict() != "" {
		e.once(c.At, "Port conflict", s.GetConflict())
	}
	if s.Cause().Reason == reasons.JournalLost {
		e.JournalLost = true
		e.once(c.At, "Journal lost", "")
	}
	if s.GetDirectives() != nil || r.Labels == nil { // a run that was adopted is blank until then
		e.copyValues(c)
	}
}

func (e *Entry) copyValues(c Change) {
	s, r := c.Server, &e.Record
	labels, annotations := s.AllLabels(), s.AllAnnotations()
	if e.JournalLost { // the server's are what its GameServer last showed, which may have been the match before
		maps.Copy(labels, r.Labels)
		maps.Copy(annotations, r.Annotations)
	}
	r.Labels, r.Annotations = labels, annotations
	delete(r.Annotations, v1alpha1.AnnotationAllocationID)
	for key, value := range r.Annotations {
		if slices.ContainsFunc(c.Omit, func(pattern string) bool {
			prefix, wild := strings.CutSuffix(pattern, "*")
			return key == pattern || wild && strings.HasPrefix(key, prefix)
		}) {
			delete(r.Annotations, key)
		} else if len(value) > maxValue {
			r.Annotations[key] = strings.ToValidUTF8(value[:maxValue-len("…")], "") + "…"
		}
	}
	r.Counters, r.Lists = map[string]matches.Counter{}, map[string]matches.List{}
	for name, counter := range s.GetCounters() {
		r.Counters[name] = matches.Counter{Count: counter.GetCount(), Capacity: counter.GetCapacity()}
	}
	for name, list := range s.GetLists() {
		r.Lists[name] = matches.List{Capacity: list.GetCapacity(), Values: list.GetValues()}
	}
}

// logPath takes every part from the pod, which Kubernetes has checked, and none from the run's spec, which a user can write.
// If the game has exited and one runs all the same, that is the next.
func logPath(c Change, exited bool) string {
	if c.Pod == nil {
		return ""
	}
	game := servers.GameStatus(c.Pod, c.Server.GetSpec())
	if game.ContainerID == "" {
		return ""
	}
	if exited && game.State.Running != nil {
		game.RestartCount = max(game.RestartCount-1, 0)
	}
	return fmt.Sprintf("%s_%s_%s/%s/%d.log", c.Pod.Namespace, c.Pod.Name, c.Pod.UID, game.Name, game.RestartCount)
}
