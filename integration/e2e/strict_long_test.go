//go:build e2e && long

package e2e

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestTheRelayGetsItsSettings(t *testing.T) {
	e := rig.Exclusive(t)
	applyYAML(e, rig.SystemNamespace, `{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {}}'}}`)
	applyYAML(e, e.Namespace, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: game}, imagePullSecrets: [{name: studio}]}`)
	e.CreateSet("guarded", 0)
	e.Eventually("the namespace has its budget", func(ctx context.Context) error {
		_, err := e.Kube.PolicyV1().PodDisruptionBudgets(e.Namespace).Get(ctx, "berth-in-use", metav1.GetOptions{})
		return err
	})
	e.UseValues(rig.Values{"relay.pullSecret": "pull", "relay.resources.requests.cpu": "7m", "drain.budgets": false})
	e.CreateSet("arena", 1, rig.Args("-sdk"), func(set *v1alpha1.GameServerSet) {
		set.Spec.SDK, set.Spec.GameServerTemplate.Spec.ServiceAccountName = v1alpha1.SDKAgones, "game"
	})
	pod := e.Pod(e.WaitReady("arena", 1)[0].Name).Spec
	copied, err := e.Kube.CoreV1().Secrets(e.Namespace).Get(e.Ctx, "berth-relay-pull", metav1.GetOptions{})
	e.Must(err)
	got := fmt.Sprintf("%v %v %s", pod.ImagePullSecrets, pod.InitContainers[0].Resources.Requests.Cpu(), copied.Data[corev1.DockerConfigJsonKey])
	if got != `[{studio} {berth-relay-pull}] 7m {"auths": {}}` {
		t.Errorf("the pod has %s", got)
	}
	e.Kubectl("wait", "pdb/berth-in-use", "--for=delete")
}
