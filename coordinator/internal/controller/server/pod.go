package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/act"
	"berth.dev/berth/coordinator/internal/decide/podspec"
	"berth.dev/berth/coordinator/internal/decide/status"
)

// podPatch is the parts of a strategic merge patch.
type podPatch struct {
	labels, annotations map[string]any
	owners              []metav1.OwnerReference
	containers          []map[string]string
}

func (p *pass) patchPod(ctx context.Context, pod *corev1.Pod, change podPatch) (*corev1.Pod, error) {
	// A UID cannot be changed, so naming it keeps the patch off a successor.
	metadata := map[string]any{"uid": pod.UID}
	patch := map[string]any{"metadata": metadata}
	if len(change.labels) > 0 {
		metadata["labels"] = change.labels
	}
	if len(change.annotations) > 0 {
		metadata["annotations"] = change.annotations
	}
	if len(change.owners) > 0 {
		metadata["ownerReferences"] = change.owners
	}
	if len(change.containers) > 0 {
		patch["spec"] = map[string]any{"containers": change.containers}
	}
	body, _ := json.Marshal(patch) // strings and API types always encode
	patched, err := p.Cluster.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{})
	if err != nil {
		return pod, fmt.Errorf("patching pod %s: %w", pod.Name, err)
	}
	p.Cluster.Pods.Wrote(patched)
	return patched, nil
}

// markPod gives the pod the metadata that follows the server's state, and makes an orphaned one go with its new GameServer.
func (p *pass) markPod(ctx context.Context) error {
	s := p.s
	labels, annotations := status.PodMetadata(s.Record, s.InUse(), p.desired.Spec)
	if status.HandsOver(s) {
		annotations[status.DoNotDisrupt] = "true"
	}
	if !s.InPlaceUpdate(time.Now()).Pending {
		annotations[agentpb.AnnotationReplacing] = ""
	}
	annotations[status.AnnotationMarked] = status.Marked(s)
	change := podPatch{labels: changes(s.Pod.Labels, labels), annotations: changes(s.Pod.Annotations, annotations)}
	if metav1.GetControllerOfNoCopy(s.Pod) == nil {
		// Our copy of the GameServer may be of the very one that orphaned the pod.
		live, err := p.Cluster.Berth.Servers(s.GS.Namespace).Get(ctx, s.GS.Name, metav1.GetOptions{})
		if err != nil || live.UID != s.GS.UID || live.DeletionTimestamp != nil {
			return err
		}
		change.owners = []metav1.OwnerReference{act.OwnerRef(s.GS, "GameServer")}
	}
	patch := func() (err error) {
		p.s.Pod, err = p.patchPod(ctx, s.Pod, change)
		return err
	}
	switch count := len(change.labels) + len(change.annotations) + len(change.owners); {
	case count == 0:
		return nil
	case count == 1 && change.annotations[v1alpha1.AnnotationStatus] != nil:
		return p.writeDetails(thePod, patch)
	}
	return patch()
}

// changes is the part of a merge patch that turns have into want, where an empty value means absent.
func changes(have, want map[string]string) map[string]any {
	patch := map[string]any{}
	for key, value := range want {
		switch {
		case have[key] == value:
		case value == "":
			patch[key] = nil
		default:
			patch[key] = value
		}
	}
	return patch
}

// updateInPlace gives the pod the images, labels and annotations of the order's revision.
func (p *pass) updateInPlace(ctx context.Context) error {
	from, revision := p.desired.Spec, p.desired.Order.Revision
	to, err := p.Sets.Spec(ctx, p.s.Set, revision)
	if err != nil {
		return err
	}
	if !podspec.InPlace(from, to) {
		return errors.New("the revisions of the update in place are no longer stored")
	}
	change := podPatch{
		labels:      replaced(from.GameServerTemplate.Metadata.Labels, to.GameServerTemplate.Metadata.Labels),
		annotations: replaced(from.GameServerTemplate.Metadata.Annotations, to.GameServerTemplate.Metadata.Annotations),
	}
	for key := range to.GameServerTemplate.PodMetadata.Labels { // these win, and have not changed
		delete(change.labels, key)
	}
	for key := range to.GameServerTemplate.PodMetadata.Annotations {
		delete(change.annotations, key)
	}
	before := map[string]string{}
	for name, image := range podspec.ChangedImages(from, to) {
		change.containers, before[name] = append(change.containers, map[string]string{"name": name, "image": image}), ""
	}
	for _, c := range p.s.Pod.Status.ContainerStatuses {
		if _, restarts := before[c.Name]; restarts {
			before[c.Name] = c.ContainerID
		}
	}
	text, _ := json.Marshal(before) // a map of strings always encodes
	change.labels[v1alpha1.LabelRevision], change.annotations[agentpb.AnnotationReplacing] = revision, string(text)
	if p.s.InUse() { // the template's word on eviction does not hold for a match
		delete(change.annotations, status.SafeToEvict)
		delete(change.annotations, status.DoNotDisrupt)
	}
	p.s.Pod, err = p.patchPod(ctx, p.s.Pod, change)
	return err
}

// replaced is the merge patch from one template's entries to another's.
func replaced(from, to map[string]string) map[string]any {
	patch := map[string]any{}
	for key := range from {
		patch[key] = nil
	}
	for key, value := range to {
		patch[key] = value
	}
	return patch
}

// dropStray deletes a pod whose GameServer is gone, sooner than the garbage collector would.
func (p *pass) dropStray(ctx context.Context, pod *corev1.Pod) error {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || ref.APIVersion != v1alpha1.GroupVersion.String() || pod.DeletionTimestamp != nil {
		return nil
	}
	owner, err := p.Cluster.Berth.Servers(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err == nil && owner.UID == ref.UID || err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	// The version shows that the pod was not orphaned on purpose in the meantime.
	return p.DeletePod(ctx, pod, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &pod.ResourceVersion}})
}
