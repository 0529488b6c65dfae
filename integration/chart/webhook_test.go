package chart

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// checkEvictionEntries needs the release b in the namespace games, with a leader and no webhook behind its Service.
func checkEvictionEntries(t *testing.T, client kubernetes.Interface, run func(stdin, tool string, args ...string) string, chart string) {
	config := func() *admissionv1.ValidatingWebhookConfiguration {
		w, err := client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), "berth-games", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return w
	}
	// No pod exists, so an eviction that gets past the webhook is NotFound.
	evict := func(namespace, pod string) error {
		return client.PolicyV1().Evictions(namespace).Evict(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod}})
	}
	run("", "kubectl", "-n", "default", "apply", "-f", "../../docs/examples/arena.yaml")
	eventually(t, "the set's pods are guarded", func() bool {
		return apierrors.IsInternalError(evict("default", "arena-12")) && config().Webhooks[1].ClientConfig.Service.Path != nil
	})
	before := config()
	if err := evict("default", "arena-0"); err == nil || strings.Contains(err.Error(), *before.Webhooks[1].ClientConfig.Service.Path) {
		t.Errorf("the refusal must not show the token: %v", err)
	}
	for pod, namespace := range map[string]string{"arena-0": "games", "web-0": "default", "my-arena-0": "default", "arena-1-0": "default", "arena-0-debug": "default"} {
		if err := evict(namespace, pod); !apierrors.IsNotFound(err) {
			t.Errorf("evicting %s/%s gave %v", namespace, pod, err)
		}
	}

	// The generation would also count a change that the leader had already undone.
	manifest := run("", "helm", "template", "b", chart, "-n", "games", "--show-only", "templates/webhook.yaml")
	run("", "helm", "upgrade", "b", chart, "-n", "games")
	run(manifest, "kubectl", "apply", "--server-side", "-f", "-")
	run("", "helm", "upgrade", "b", chart, "-n", "games", "--server-side=false") // as Helm 3 does
	run(manifest, "kubectl", "apply", "-f", "-")
	if after := config(); after.Generation != before.Generation {
		t.Errorf("applying the chart again changed the webhook %d times: %s", after.Generation-before.Generation, cmp.Diff(before.Webhooks, after.Webhooks))
	}

	run("", "kubectl", "-n", "default", "delete", "-f", "../../docs/examples/arena.yaml")
	eventually(t, "the name is free again", func() bool { return apierrors.IsNotFound(evict("default", "arena-0")) })
}
