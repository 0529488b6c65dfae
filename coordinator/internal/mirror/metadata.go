package mirror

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
)

// Annotations by which node autoscalers learn whether a pod may be moved.
const (
	SafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DoNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// maxPodStatus keeps a pod's annotations under Kubernetes's limit of 256 KiB, which escaping could take them past.
const maxPodStatus = 192 << 10

// managed returns the labels and annotations that come from the template and from probes.
func managed(gs *v1alpha1.GameServer, m Member, w Wishes) (labels, annotations map[string]string) {
	labels, annotations = map[string]string{}, map[string]string{}
	if w.Template == nil { // the set is gone: keep what the agent has
		return only(m.Server.GetDirectives().GetLabels(), gs.Status.RunLabels), only(m.Server.GetDirectives().GetAnnotations(), gs.Status.RunAnnotations)
	}
	maps.Copy(labels, w.Template.Labels)
	maps.Copy(annotations, w.Template.Annotations)
	if w.Set != nil {
		for _, a := range standingActions(gs, w.Set.ServiceQualities) {
			maps.Copy(labels, a.Labels)
			maps.Copy(annotations, a.Annotations)
		}
	}
	// One bad key would make the API server refuse every later write of the status.
	maps.DeleteFunc(labels, func(key, value string) bool { return !ValidKey(key) || len(validation.IsValidLabelValue(value)) > 0 })
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !ValidKey(key) })
	return labels, annotations
}

// ValidKey reports whether a set may put this label or annotation on its servers.
func ValidKey(key string) bool {
	return !strings.HasPrefix(key, "berth.dev/") && len(validation.IsQualifiedName(key)) == 0
}

func applyMetadata(gs *v1alpha1.GameServer, m Member, w Wishes) {
	if m.Server == nil && m.Silent() || blank(m.Server) { // unknown, not empty
		return
	}
	labels, annotations := managed(gs, m, w)
	maps.Copy(labels, m.Server.GetLabels())
	maps.Copy(annotations, m.Server.GetAnnotations())
	gs.Labels, gs.Status.RunLabels = replace(gs.Labels, gs.Status.RunLabels, labels), slices.Sorted(maps.Keys(labels))
	gs.Annotations, gs.Status.RunAnnotations = replace(gs.Annotations, gs.Status.RunAnnotations, annotations), slices.Sorted(maps.Keys(annotations))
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

// Directives returns what the run's agent should be told.
func Directives(m Member, w Wishes) *agentpb.Directives {
	gs := m.GS
	labels, annotations := managed(gs, m, w)
	d := &agentpb.Directives{
		Generation: gs.Generation, OpsState: string(cmp.Or(gs.Spec.OpsState, v1alpha1.OpsNone)), Restarts: gs.Status.Restarts,
		Labels: replace(gs.Labels, gs.Status.RunLabels, labels), Annotations: replace(gs.Annotations, gs.Status.RunAnnotations, annotations),
		Release: gs.Annotations[v1alpha1.AnnotationRelease],
	}
	maps.DeleteFunc(d.Annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, "berth.dev/")
	})
	if gs.Status.Run != m.Run() { // the status is still that of the last pod
		d.Restarts = 0
	} else if blank(m.Server) {
		d.Remembered = remembered(gs, labels, annotations)
	}
	if w.WindDown != "" {
		d.WindDown = &agentpb.WindDown{Reason: w.WindDown}
	}
	if w.Set != nil {
		d.ClaimTimeoutSeconds = w.Set.ClaimTimeoutSeconds
		for _, q := range w.Set.ServiceQualities {
			probe, _ := json.Marshal(q.Probe) // a Probe always encodes
			d.Probes = append(d.Probes, &agentpb.Probe{Name: q.Name, Container: cmp.Or(q.ContainerName, w.Container), Json: probe})
		}
	}
	return d
}

// PodMetadata returns the labels and annotations that follow a server's state. An empty value means absent.
func PodMetadata(s *agentpb.Server, inUse bool, template *v1alpha1.Metadata) (labels, annotations map[string]string) {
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
		status.Metadata = v1alpha1.Metadata{Annotations: id}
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
	} else if template != nil { // a template may protect idle servers too, but never expose one in use
		maps.Copy(annotations, only(template.Annotations, []string{SafeToEvict, DoNotDisrupt}))
	}
	return labels, annotations
}
