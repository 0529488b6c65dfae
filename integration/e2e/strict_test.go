//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

const strictNamespace = `
{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 1, limits.cpu: 4, requests.memory: 1Gi, limits.memory: 1Gi}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: team}, spec: {limits: [{type: Container, min: {cpu: 10m, memory: 20Mi},
  default: {cpu: 400m, memory: 128Mi}, defaultRequest: {cpu: 100m, memory: 64Mi}, maxLimitRequestRatio: {cpu: 4, memory: 2}}]}}
`

func applyYAML(e *rig.Env, namespace, text string) {
	e.T.Helper()
	// Without the first line, older kubectls take a text that begins with a brace for JSON.
	_, err := e.Cluster.KubectlInput(e.Ctx, strings.NewReader("---\n"+text), "--namespace", namespace, "apply", "--filename", "-")
	e.Must(err)
}

func TestGamesPlayInAStrictNamespace(t *testing.T) {
	e := rig.Shared(t)
	e.Kubectl("label", "--overwrite", "namespace", e.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	applyYAML(e, e.Namespace, strictNamespace)
	restricted := func(sdk v1alpha1.SDK, resources string) rig.Mutator {
		return func(set *v1alpha1.GameServerSet) {
			set.Spec.SDK, set.Spec.Ports[0].PortPolicy = sdk, v1alpha1.NoHostPort
			if sdk == v1alpha1.SDKAgones {
				rig.Args("-sdk")(set)
			}
			e.Must(yaml.UnmarshalStrict([]byte(`{resources: `+resources+`, securityContext: {runAsNonRoot: true, runAsUser: 1000,
				allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}`), rig.Game(set)))
		}
	}
	e.CreateSet("burstable", 1, restricted(v1alpha1.SDKAgones, "{}"))
	e.CreateSet("guaranteed", 1, restricted(v1alpha1.SDKAgones, "{limits: {cpu: 200m, memory: 64Mi}}"))
	e.CreateSet("file", 1, restricted(v1alpha1.SDKFile, "{}"))
	for set, class := range map[string]corev1.PodQOSClass{"burstable": corev1.PodQOSBurstable, "guaranteed": corev1.PodQOSGuaranteed, "file": corev1.PodQOSBurstable} {
		gs := e.WaitReady(set, 1)[0]
		pod := e.Pod(e.Allocate(set).GameServerName)
		if pod.Status.QOSClass != class {
			t.Errorf("%s is %s, want %s", pod.Name, pod.Status.QOSClass, class)
		}
		e.Play("tcp", fmt.Sprint(pod.Status.PodIP, ":", rig.GamePort), "EXIT 0")
		e.WaitReplaced(&gs)
	}
}

func TestAnotherPodCannotMountAGamesVolume(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, func(set *v1alpha1.GameServerSet) { set.Spec.SDK = v1alpha1.SDKFile })
	game := e.Pod(e.WaitReady("arena", 1)[0].Name)
	copied := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "copy"}, Spec: game.Spec}
	copied.Spec.Containers[0].Ports = nil
	_, err := e.Kube.CoreV1().Pods(e.Namespace).Create(e.Ctx, copied, metav1.CreateOptions{})
	e.Must(err)
	e.Eventually("the mount to be refused", func(context.Context) error {
		if events := e.Kubectl("events", "--for", "pod/copy"); !strings.Contains(events, "run is not this pod's") {
			return fmt.Errorf("the events are %s", events)
		}
		return nil
	})
}

func TestTheBudgetGuardsMatchesAndRaisesNoAlert(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	// The webhook lets another's pod go, so only the budget can keep this one.
	bystander := relBystander(e)
	e.Kubectl("label", "pod", bystander, v1alpha1.LabelInUse+"=true")
	e.Kubectl("wait", "pod/"+bystander, "--for=condition=Ready", "--timeout", rig.Patience.String())
	e.Eventually("a budget that expects nothing", func(ctx context.Context) error {
		b, err := e.Kube.PolicyV1().PodDisruptionBudgets(e.Namespace).Get(ctx, "berth-in-use", metav1.GetOptions{})
		if err == nil && (b.Status.CurrentHealthy != 1 || b.Status.DesiredHealthy != 0 || b.Status.ExpectedPods != 0) {
			return fmt.Errorf("its status is %+v", b.Status)
		}
		return err
	})
	if err := relEvict(e, bystander); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "disruption budget") {
		t.Errorf("the eviction gave %v", err)
	}
}

func TestBlockedGossipOverUDPIsNamed(t *testing.T) {
	e := rig.Exclusive(t)
	heal, err := e.Cluster.Cut(e.Ctx, cluster.Link{From: "node-2", Protocol: "udp", Ports: []int{9370}})
	e.Must(err)
	defer func() { e.Must(heal(e.Ctx)) }()
	e.Eventually("the warning", func(ctx context.Context) error {
		var node any
		if err := e.AgentDebug(ctx, "node-2", "/debug/", &node); err != nil || !strings.Contains(fmt.Sprint(node), "open UDP port 9370") {
			return errors.Join(err, fmt.Errorf("the agent says %v", node))
		}
		return nil
	})
}
