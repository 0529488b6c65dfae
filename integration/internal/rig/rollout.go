package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/integration/internal/images"
)

const heldLabel = "test.berth.dev/held"

// holdPolicy keeps the DaemonSet and the ReplicaSets from deleting a pod that has heldLabel. The chart has
// no value that stops a rollout halfway, and an edited chart would not be the one that users install.
const holdPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: berth-test-hold}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {` + heldLabel + `: "true"}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}]
  validations: [{expression: "false", message: a test holds this pod}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: berth-test-hold}
spec: {policyName: berth-test-hold, validationActions: [Deny]}
`

// A HeldRollout lets a test take the next helm upgrade one pod at a time, and stay at each step for as long as it likes.
type HeldRollout struct {
	e *Env
	// coordinators is how many there should be at this step.
	coordinators, replicas int
}

// HoldRollout keeps every pod of Berth until Replace names it, and starts no coordinator before StartCoordinators.
// The hold ends with the test. Only an Exclusive test may call it.
func (e *Env) HoldRollout() *HeldRollout {
	e.T.Helper()
	e.T.Cleanup(func() { e.Must(e.endHold(e.Ctx)) })
	_, err := e.Cluster.KubectlInput(e.Ctx, strings.NewReader(holdPolicy), "apply", "--filename", "-")
	e.Must(err)
	e.Must(e.pauseCoordinators(e.Ctx, true))
	e.Kubectl("--namespace", SystemNamespace, "label", "pods", "--selector", systemPods, heldLabel+"=true")
	replicas := e.Replicas()
	e.Eventually("the hold to bind", func(ctx context.Context) error {
		err := e.Kube.CoreV1().Pods(SystemNamespace).Delete(ctx, replicas[0], metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			return errors.New("a pod can still be deleted")
		} else if strings.Contains(err.Error(), "a test holds this pod") {
			return nil
		}
		return err
	})
	return &HeldRollout{e: e, coordinators: len(replicas), replicas: len(replicas)}
}

// StartCoordinators lets the new coordinators start beside the old ones, and waits until all of them serve.
func (h *HeldRollout) StartCoordinators() {
	h.e.T.Helper()
	h.e.Must(h.e.pauseCoordinators(h.e.Ctx, false))
	h.coordinators += h.replicas
	h.WaitServing()
}

// Replace deletes an old pod as the rollout would have, and waits until it has gone. An agent gets a
// successor. A coordinator has had one since StartCoordinators.
func (h *HeldRollout) Replace(pod corev1.Pod) {
	e := h.e
	e.T.Helper()
	pods := e.Kube.CoreV1().Pods(SystemNamespace)
	_, err := pods.Patch(e.Ctx, pod.Name, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: null}}}`, heldLabel), metav1.PatchOptions{})
	e.Must(err)
	e.Eventually(pod.Name+" to go", func(ctx context.Context) error {
		err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("it is still there"), err)
	})
	if pod.Spec.Containers[0].Name == string(Coordinator) {
		h.coordinators--
	}
}

// WaitServing is WaitHealthy for a rollout that has not finished.
func (h *HeldRollout) WaitServing() {
	h.e.T.Helper()
	h.e.Eventually("old and new pods to serve together", func(ctx context.Context) error {
		return h.e.serving(ctx, len(h.e.Cluster.Nodes()), h.coordinators)
	})
}

// PodsOf returns a component's pods whose process says that it is of the given build.
func (e *Env) PodsOf(b Build, c Component) []corev1.Pod {
	e.T.Helper()
	pods, err := e.Pods(e.Ctx, c)
	e.Must(err)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		text, err := e.Get(e.Ctx, pod, "/metrics")
		e.Must(err)
		m, err := ParseMetrics(text)
		e.Must(err)
		released := m.Sum("berth_build_info", fmt.Sprintf("version=%q", images.ReleaseVersion)) > 0
		return released != (b == Released)
	})
}

func (r *Rig) pauseCoordinators(ctx context.Context, paused bool) error {
	_, err := r.Kube.AppsV1().Deployments(SystemNamespace).Patch(ctx, "berth-coordinator", types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"paused": %t}}`, paused), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// endHold undoes HoldRollout, also that of a test that was killed. Taking the label off wakes the
// controllers, which have been backing off from the refusals.
func (r *Rig) endHold(ctx context.Context) error {
	_, unlabelErr := r.Cluster.Kubectl(ctx, "--namespace", SystemNamespace, "label", "pods", "--selector", heldLabel, heldLabel+"-")
	_, deleteErr := r.Cluster.KubectlInput(ctx, strings.NewReader(holdPolicy), "delete", "--ignore-not-found", "--filename", "-")
	return errors.Join(unlabelErr, deleteErr, r.pauseCoordinators(ctx, false))
}
