package status

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

// Annotations by which node autoscalers learn whether a pod may be moved.
const (
	SafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DoNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// maxPodStatus keeps a pod's annotations under Kubernetes's limit of 256 KiB, which escaping could take them past.
const maxPodStatus = 192 << 10

// managed returns the labels and annotations that come from the template and from probes.
func managed(s classify.Server, d Desired) (labels, annotations map[string]string) {
	labels, annotations = map[string]string{}, map[string]string{}
	if d.Spec == nil { // keep what the agent has
		have := s.Record.GetDirectives()
		return only(have.GetLabels(), s.GS.Status.RunLabels), only(have.GetAnnotations(), s.GS.Status.RunAnnotations)
	}
	maps.Copy(labels, d.Spec.GameServerTemplate.Metadata.Labels)
	maps.Copy(annotations, d.Spec.GameServerTemplate.Metadata.Annotations)
	for _, a := range standingActions(s.GS, qualitiesOf(s, d)) {
		maps.Copy(labels, a.Labels)
		maps.Copy(annotations, a.Annotations)
	}
	// One bad key would make the API server refuse every later write of the status.
	maps.DeleteFunc(labels, func(key, value string) bool {
		return !podspec.ValidKey(key) || len(validation.IsValidLabelValue(value)) > 0
	})
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !podspec.ValidKey(key) })
	return labels, annotations
}

func applyMetadata(s classify.Server, d Desired) {
	if s.Record == nil && s.Silent() || blank(s.Record) { // unknown, not empty
		return
	}
	gs := s.GS
	labels, annotations := managed(s, d)
	removedLabels, removedAnnotations := Removed(s)
	// A key that a user has removed stays listed, and off the GameServer, until the agent has dropped it too.
	apply := func(all map[string]string, listed []string, own, run map[string]string, removed []string) (map[string]string, []string) {
		maps.Copy(own, run)
		return replace(replace(all, listed, own), removed, nil), slices.Sorted(maps.Keys(own))
	}
	gs.Labels, gs.Status.RunLabels = apply(gs.Labels, gs.Status.RunLabels, labels, s.Record.GetLabels(), removedLabels)
	gs.Annotations, gs.Status.RunAnnotations = apply(gs.Annotations, gs.Status.RunAnnotations, annotations, s.Record.GetAnnotations(), removedAnnotations)
	showReserve(s)
}

// replace returns a copy of all without the old keys and with the new entries.
func replace(all map[string]string, old []string, with map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, all)
	for _, key := range old {
		delete(result, key)
	}
	maps.Copy(result, with)
	return result
}

func only(all map[string]string, keys []string) map[string]string {
	kept := map[string]string{}
	for _, key := range keys {
		if value, ok := all[key]; ok {
			kept[key] = value
		}
	}
	return kept
}

// Removed lists the run's labels and annotations that a user has taken off the GameServer.
func Removed(s classify.Server) (labels, annotations []string) {
	removed := func(written []string, have, run map[string]string) []string {
		return slices.DeleteFunc(slices.Clone(written), func(key string) bool {
			_, kept := have[key]
			_, ofRun := run[key]
			return kept || !ofRun
		})
	}
	gs := s.GS
	if gs.Status.Run != s.Run() {
		return nil, nil
	}
	return removed(gs.Status.RunLabels, gs.Labels, s.Record.GetLabels()), removed(gs.Status.RunAnnotations, gs.Annotations, s.Record.GetAnnotations())
}

// Directives returns what the run's agent should be told, or nil if it must be told nothing yet.
func Directives(s classify.Server, desired Desired) *agentpb.Directives {
	// A server is not Ready without directives, so an agent that keeps no status files never hands such a game out.
	if desired.Spec != nil && desired.Spec.SDK == v1alpha1.SDKFile && !s.Record.GetHasStatusFile() && !EndedUnrecalled(s.Record) {
		return nil
	}
	gs := s.GS
	labels, annotations := managed(s, desired)
	d := &agentpb.Directives{
		Generation: gs.Generation, OpsState: string(cmp.Or(gs.Spec.OpsState, v1alpha1.OpsNone)), Restarts: gs.Status.Restarts,
		Labels: replace(gs.Labels, gs.Status.RunLabels, labels), Annotations: replace(gs.Annotations, gs.Status.RunAnnotations, annotations),
		Probes: probes(s, desired),
	}
	d.Release, d.ReleaseSaw = release(s)
	directBeneath(d, s, desired)
	maps.DeleteFunc(d.Annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, "berth.dev/")
	})
	delete(d.Labels, v1alpha1.LabelOutdated)
	if desired.Outdated {
		d.Labels[v1alpha1.LabelOutdated] = "true"
	}
	if revision := cmp.Or(desired.Revision, s.Revision()); revision != "" {
		d.Labels[v1alpha1.LabelRevision] = revision
	}
	if gs.Status.Run != s.Run() { // the status is still that of the last pod
		d.Restarts = 0
	} else if blank(s.Record) || EndedUnrecalled(s.Record) {
		d.Remembered = remembered(s, labels, annotations)
	}
	if desired.WindDown != "" {
		d.WindDown = &agentpb.WindDown{Reason: string(desired.WindDown)}
	}
	if s.Set == nil { // its sessions outlive its set
		d.InUseWhile = s.Record.GetDirectives().GetInUseWhile()
	} else {
		d.ClaimTimeoutSeconds = s.Set.Spec.ClaimTimeoutSeconds
		if w := s.Set.Spec.InUseWhile; w != nil {
			d.InUseWhile = &agentpb.InUseWhile{Counter: w.Counter, List: w.List, ArrivalSeconds: w.ArrivalSeconds}
			if !s.Record.CanFollow(d.InUseWhile) { // the rule of its own revision goes on protecting its sessions
				d.InUseWhile = cmp.Or(s.Record.InUseWhile(), d.InUseWhile)
			}
		}
	}
	return d
}

// PodMetadata returns the labels and annotations that follow a server's state. An empty value means absent.
func PodMetadata(s *agentpb.Server, inUse bool, spec *v1alpha1.ServerSpec) (labels, annotations map[string]string) {
	status := v1alpha1.PodStatus{
		State: s.Phase(), Address: s.GetAddress(), Ports: s.GetSpec().PublicPorts(), WindDown: windDown(s),
		Metadata: v1alpha1.Metadata{Labels: s.GetLabels(), Annotations: maps.Clone(s.GetAnnotations())},
	}
	// It changes with each re-allocation, and would cost a write each time.
	delete(status.Metadata.Annotations, v1alpha1.AnnotationLastAllocated)
	var id map[string]string
	if s.AllocationID() != "" {
		id = map[string]string{v1alpha1.AnnotationAllocationID: s.AllocationID()}
		status.Metadata.Annotations = replace(status.Metadata.Annotations, nil, id)
	}
	text, _ := json.Marshal(status) // strings and numbers always encode
	if len(text) > maxPodStatus {
		status.Metadata, status.MetadataOmitted = v1alpha1.Metadata{Annotations: id}, true
		text, _ = json.Marshal(status)
	}
	labels = map[string]string{v1alpha1.LabelInUse: ""}
	annotations = map[string]string{
		v1alpha1.AnnotationStatus: string(text), v1alpha1.AnnotationProvisional: "", SafeToEvict: strconv.FormatBool(!inUse), DoNotDisrupt: "",
		// It changes only when the pod is being written anyway: as it is confirmed, and as it becomes Ready or in use.
		v1alpha1.AnnotationMachine: s.Machine().Annotation(),
	}
	if inUse {
		labels[v1alpha1.LabelInUse], annotations[DoNotDisrupt] = "true", "true"
	} else if spec != nil { // a template may protect idle servers too, but never expose one in use
		for _, own := range []v1alpha1.Metadata{spec.GameServerTemplate.Metadata, spec.GameServerTemplate.PodMetadata} {
			maps.Copy(annotations, only(own.Annotations, []string{SafeToEvict, DoNotDisrupt}))
		}
	}
	return labels, annotations
}

// HandsOver reports whether an idle server waits for its replacement. Its pod then has DoNotDisrupt, or Karpenter would order a
// node for it, although the replacement has its room already.
func HandsOver(s classify.Server) bool {
	return s.Set != nil && s.Record.Idle() && s.NodeState.GetClosed() != ""
}
