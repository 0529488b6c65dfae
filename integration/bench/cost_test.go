//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

// apiUse reads the API server's own counts, which do not say who asked: the cluster must be otherwise
// idle, with one API server. Writes are the requests, failed ones too, that only a host would make:
// to its own resources, to pods but not their status or binding, and to revisions and budgets.
func (f *fleet) apiUse() (writes, watches float64) {
	text, err := f.kube.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(f.Context())
	f.must(err)
	m, err := rig.ParseMetrics(text)
	f.must(err)
	const berth, agones = `group="berth.dev"`, `group="agones.dev"`
	for _, verb := range []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"} {
		verb = fmt.Sprintf("verb=%q", verb)
		writes += m.Sum("apiserver_request_total", verb, berth) + m.Sum("apiserver_request_total", verb, agones)
		for _, resource := range []string{"pods", "controllerrevisions", "poddisruptionbudgets"} {
			writes += m.Sum("apiserver_request_total", verb, fmt.Sprintf("resource=%q", resource), `subresource=""`)
		}
	}
	return writes, m.Sum("apiserver_longrunning_requests", `verb="WATCH"`, berth) + m.Sum("apiserver_longrunning_requests", `verb="WATCH"`, agones)
}

// events counts the Events about the fleet and its servers that Kubernetes itself did not report.
func (f *fleet) events() (count float64) {
	list, err := f.kube.CoreV1().Events(*namespace).List(f.Context(), metav1.ListOptions{})
	f.must(err)
	for _, e := range list.Items {
		switch cmp.Or(e.Source.Component, e.ReportingController) {
		case "kubelet", "default-scheduler", "controllermanager":
		default:
			if strings.HasPrefix(e.InvolvedObject.Name, f.name) {
				count += float64(max(1, e.Count))
			}
		}
	}
	return count
}

// idleAgent watches a node's agent for a period. It returns the anonymous memory at the end, in MiB,
// and the percentage of one core that was used.
func (t *target) idleAgent(name string, period time.Duration) (memory, cpu float64) {
	node, err := t.rig.Cluster.Node(name)
	t.must(err)
	_, before := t.agentUse(node)
	began := time.Now()
	time.Sleep(period)
	memory, after := t.agentUse(node)
	return memory, 100 * (after - before) / time.Since(began).Seconds()
}

var anonymous = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

// agentUse asks the kernel, because a scrape would itself cost the agent time and memory.
func (t *target) agentUse(node *cluster.Node) (mebibytes, cpuSeconds float64) {
	pods, err := t.rig.Pods(t.Context(), rig.Agent) // the volume driver is a process of the same name
	t.must(err)
	pod := pods[slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == node.Name })]
	_, pid, err := node.RunningContainer(t.Context(), pod.Namespace, pod.Name, pod.Spec.Containers[0].Name)
	t.must(err)
	dir := "/proc/" + pid
	text, err := node.Run(t.Context(), "busybox", "cat", dir+"/stat", dir+"/status")
	t.must(err)
	number := func(s string) float64 {
		n, err := strconv.ParseFloat(s, 64)
		t.must(err)
		return n
	}
	const user, system, ticksPerSecond = 13, 14, 100
	stat := strings.Fields(text)
	return number(anonymous.FindStringSubmatch(text)[1]) / 1024, (number(stat[user]) + number(stat[system])) / ticksPerSecond
}
