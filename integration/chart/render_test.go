// Package chart tests the Helm chart: as rendered, and as installed on a real API server.
package chart

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/integration/internal/tools"
)

const chart = "../../charts/berth"

func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), tools.Require(t, "helm"), args...).CombinedOutput()
	return string(out), err
}

func render(t *testing.T, template string, into any, set string) {
	t.Helper()
	out, err := helm(t, "template", "b", chart, "--show-only", "templates/"+template, "--set", set)
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	docs := strings.Split(out, "---\n") // Helm puts the workload last
	if err := yaml.UnmarshalStrict([]byte(docs[len(docs)-1]), into); err != nil {
		t.Fatal(err)
	}
}

func TestBadValuesNameTheFix(t *testing.T) {
	for set, want := range map[string]string{
		"ports.ranges.default=8000-7000":        "the lower first",
		"ports.ranges.default=7000:8000":        "write FIRST-LAST",
		"ports.ranges.default=null":             "at least one range",
		"ports.ranges.more=8000-8100":           "overlaps ports.ranges.default",
		"ports.ranges.default=29000-30000":      "overlaps ports.nodePortRange",
		"ports.ranges.default=9000-9370":        "overlaps agent.ports.gossip",
		"agent.ports.rpc=9370":                  "overlaps agent.ports.gossip",
		"ports.quarantine=30":                   "as in 30s",
		"keys.rotateAfter=20m":                  "three times keys.settle",
		"keys.meshSecrets.agent=mine":           "two different Secrets",
		"dashboard.address=0.0.0.0:8080":        "set dashboard.passwordSecret",
		"agent.runtimeSocket=unix:///a.sock":    "absolute path",
		"allocator.hosts={a.example:443}":       "without a scheme or port",
		"allocator.revoked={serial=7A}":         "revoked",
		"coordinator.replica=3":                 "'replica'",
		"records.maxAge=7d":                     "as in 30s",
		"records.maxSize=2GB":                   "maxSize",
		"records.webhook.url=https://a.example": "needs records.webhook.secret",
		"logLevel=loud":                         "'debug'",
	} {
		if out, err := helm(t, "template", "b", chart, "--set", set); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: want a refusal with %q, got %.300s", set, want, out)
		}
	}
}

func TestPodsAreConfinedAndGetTheirValues(t *testing.T) {
	const set = "ports.ranges.default=null,ports.ranges.a=100-200,ports.ranges.b=201,agent.runtimeSocket=/run/crio/crio.sock," +
		"dashboard.address=:8080,dashboard.passwordSecret=pw,agent.affinity=null,coordinator.maxInFlight=2000000"
	var agent appsv1.DaemonSet
	var coordinator appsv1.Deployment
	var test corev1.Pod
	var uninstall batchv1.Job
	render(t, "agent.yaml", &agent, set)
	render(t, "coordinator.yaml", &coordinator, set)
	render(t, "tests/ready.yaml", &test, set)
	render(t, "uninstall.yaml", &uninstall, set)
	var args []string
	for _, pod := range []corev1.PodSpec{agent.Spec.Template.Spec, coordinator.Spec.Template.Spec, test.Spec, uninstall.Spec.Template.Spec} {
		for _, c := range pod.Containers {
			args = append(args, c.Args...)
			sc := c.SecurityContext
			if sc.Privileged != nil || *sc.AllowPrivilegeEscalation || !*sc.ReadOnlyRootFilesystem || pod.HostPID ||
				!slices.Equal(sc.Capabilities.Drop, []corev1.Capability{"ALL"}) || c.Resources.Requests.Memory().IsZero() {
				t.Errorf("%s is not confined: %v", c.Name, sc)
			}
			if c.Name == "agent" && !slices.Equal(sc.Capabilities.Add, []corev1.Capability{"NET_ADMIN"}) ||
				c.Name != "agent" && (len(sc.Capabilities.Add) > 0 || !*sc.RunAsNonRoot || pod.HostNetwork) {
				t.Errorf("%s has the wrong privileges: %v", c.Name, sc)
			}
		}
	}
	for _, want := range []string{
		"--port-ranges=a=100-200,b=201", "--runtime-socket=/host/runtime/crio.sock", "--max-in-flight=2000000",
		"--dashboard-password-file=/etc/berth/dashboard/password",
	} {
		if !slices.Contains(args, want) {
			t.Errorf("%s is not among %q", want, args)
		}
	}
}

func TestUninstallRunsWhereTheCoordinatorDoes(t *testing.T) {
	var job batchv1.Job
	render(t, "uninstall.yaml", &job, "imagePullSecrets[0].name=pull,coordinator.tolerations[0].operator=Exists,coordinator.nodeSelector.pool=system")
	pod := job.Spec.Template.Spec
	// The chart's priority class may have been deleted by then, and a pod that names it would be refused.
	if len(pod.ImagePullSecrets) != 1 || len(pod.Tolerations) != 1 || pod.NodeSelector["pool"] != "system" || pod.PriorityClassName != "" {
		t.Errorf("%+v", pod)
	}
}

func TestNodePodsSuitStrictClusters(t *testing.T) {
	const own = "agent.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0]."
	for _, file := range []string{"agent.yaml", "volumes.yaml"} {
		for set, want := range map[string]string{"logLevel=info": "spc_t [games web]", own + "key=games," + own + "operator=Exists,agent.seLinuxOptions.type=own_t": "own_t [games]"} {
			var daemons appsv1.DaemonSet
			render(t, file, &daemons, set)
			pod := &corev1.Pod{Spec: daemons.Spec.Template.Spec}
			var on []string
			for name, labels := range map[string]map[string]string{
				"web": {}, "games": {"games": ""}, "fargate": {"games": "", "eks.amazonaws.com/compute-type": "fargate"}, "virtual": {"games": "", "type": "virtual-kubelet"},
			} {
				node := &corev1.Node{}
				node.Labels, labels[corev1.LabelOSStable] = labels, "linux"
				if ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); ok {
					on = append(on, name)
				}
			}
			slices.Sort(on)
			if got := fmt.Sprint(pod.Spec.Containers[0].SecurityContext.SELinuxOptions.Type, " ", on); got != want {
				t.Errorf("%s with %s: got %s, want %s", file, set, got, want)
			}
		}
	}
}

// By default it evicts DaemonSets' pods as a drain begins, and the node's idle servers could not be handed out meanwhile.
func TestClusterAutoscalerLeavesNodePodsRunning(t *testing.T) {
	for _, file := range []string{"agent.yaml", "volumes.yaml"} {
		var daemons appsv1.DaemonSet
		render(t, file, &daemons, "agent.podAnnotations.team=games")
		got := daemons.Spec.Template.Annotations
		if got["cluster-autoscaler.kubernetes.io/enable-ds-eviction"] != "false" || file == "agent.yaml" && got["team"] != "games" {
			t.Errorf("%s has the annotations %v", file, got)
		}
	}
}
