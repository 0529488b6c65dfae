package chart

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"berth.dev/berth/coordinator/uninstall"
	"berth.dev/berth/integration/internal/controlplane"
	"berth.dev/berth/integration/internal/tools"
)

// checkUninstall uninstalls the release b from the namespace games. With no kubelet, the test runs the hook's Job itself.
func checkUninstall(t *testing.T, cp *controlplane.ControlPlane) {
	run, jobs := runner(t, cp), kubernetes.NewForConfigOrDie(cp.Config).BatchV1()
	create := func() {
		run(set("default", "only", "berth.dev/drain", "")+set("123", "shared", "example.com/a, berth.dev/drain", "")+
			set("default", "deleted", "berth.dev/drain", "")+set("default", "none", "", ""), "kubectl", "apply", "-f", "-")
		run("", "kubectl", "-n", "default", "delete", "gameserversets", "deleted", "--wait=false")
	}
	finalizers := func() string {
		return run("", "kubectl", "get", "gameserversets", "-A", "-o", "jsonpath={range .items[*]}{.metadata.name}={.metadata.finalizers[*]};{end}")
	}
	var job *batchv1.Job
	runJob := func(namespace string) {
		t.Helper()
		eventually(t, "the Job exists", func() bool {
			var err error
			job, err = jobs.Jobs(namespace).Get(t.Context(), "berth-uninstall", metav1.GetOptions{})
			return err == nil
		})
		pod, config := job.Spec.Template.Spec, rest.CopyConfig(cp.Config)
		config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + pod.ServiceAccountName
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		binding := strings.TrimPrefix(pod.Containers[0].Args[1], "--cluster-role-binding=")
		if err := uninstall.Run(ctx, config, binding, slog.New(slog.NewTextHandler(t.Output(), nil))); err != nil {
			t.Fatal(err)
		}
	}

	const cleared = "shared=example.com/a;none=;only=;"
	manual, err := os.ReadFile("../../docs/installation.md")
	if err != nil {
		t.Fatal(err)
	}
	create()
	byHand := exec.CommandContext(t.Context(), "sh", "-c", string(regexp.MustCompile(`(?s)kubectl get gameserversets.*?; done`).Find(manual)))
	byHand.Env = append(os.Environ(), "KUBECONFIG="+cp.Kubeconfig, "PATH="+filepath.Dir(tools.Require(t, "kubectl"))+":"+os.Getenv("PATH"))
	if out, err := byHand.CombinedOutput(); err != nil || finalizers() != cleared {
		t.Fatalf("the manual's command left %s: %v: %s", finalizers(), err, out)
	}

	create()
	before := finalizers()
	if strings.Count(before, "berth.dev/drain") != 3 {
		t.Fatalf("the sets and their finalizers are %s", before)
	}
	runJob("123")
	if after := finalizers(); after != before {
		t.Errorf("applied along with Berth, the Job changed %s to %s", before, after)
	}

	helm := exec.CommandContext(t.Context(), tools.Require(t, "helm"), "uninstall", "b", "-n", "games", "--kubeconfig", cp.Kubeconfig)
	helm.Stderr = t.Output()
	if err := helm.Start(); err != nil {
		t.Fatal(err)
	}
	runJob("games")
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: "True"}, {Type: batchv1.JobComplete, Status: "True"},
	}}
	if _, err := jobs.Jobs("games").UpdateStatus(t.Context(), job, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := helm.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := finalizers(); got != cleared {
		t.Errorf("the sets and their finalizers are %s, want %s", got, cleared)
	}
}
