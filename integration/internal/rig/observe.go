package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/integration/internal/cluster"
)

func get(ctx context.Context, from cluster.Network, url, accept string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", accept)
	resp, err := HTTP(from).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, resp.Status, strings.TrimSpace(string(body)))
	}
	return body, err
}

// Get fetches /metrics, /healthz or /readyz from an agent or coordinator. Any status but 200 is an error.
func (r *Rig) Get(ctx context.Context, pod corev1.Pod, path string) ([]byte, error) {
	if pod.Status.PodIP == "" {
		return nil, fmt.Errorf("%s has no address yet", pod.Name)
	}
	return get(ctx, r.Cluster.Hub(), "http://"+net.JoinHostPort(pod.Status.PodIP, "9372")+path, "text/plain")
}

// AgentDebug decodes the JSON of a debug page, such as /debug/ports, of a node's agent.
func (r *Rig) AgentDebug(ctx context.Context, node, path string, into any) error {
	n, err := r.Cluster.Node(node)
	if err != nil {
		return err
	}
	body, err := get(ctx, n.Network(), "http://127.0.0.1:9373"+path, "application/json")
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// A Port is a host port that is not free.
type Port struct {
	Port int
	// State is leased, pod, socket, quarantined or benched.
	State, Protocol, Holder string
	// Server is the namespace/name of the server that has leased the port.
	Server string
}

// AgentPorts returns the ports that a node's agent would not lease.
func (r *Rig) AgentPorts(ctx context.Context, node string) ([]Port, error) {
	var page struct{ Ports []Port }
	err := r.AgentDebug(ctx, node, "/debug/ports", &page)
	return page.Ports, err
}

// Metrics maps each series, written as in name{label="value"}, to its value.
type Metrics map[string]float64

// Sum adds the series of a metric that have all the given labels, each written as label="value".
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for series, value := range m {
		metric, have, _ := strings.Cut(strings.TrimSuffix(series, "}"), "{")
		if metric == name && !slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(","+have, ","+l) }) {
			sum += value
		}
	}
	return sum
}

// ParseMetrics reads Prometheus's text format, without timestamps.
func ParseMetrics(text []byte) (Metrics, error) {
	m := Metrics{}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		i := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(line[i+1:], 64)
		if err != nil || i < 0 {
			return nil, fmt.Errorf("%q is not a sample", line)
		}
		m[line[:i]] = value
	}
	return m, nil
}

// AgentMetrics scrapes a node's agent, from the node itself.
func (r *Rig) AgentMetrics(ctx context.Context, node string) (Metrics, error) {
	n, err := r.Cluster.Node(node)
	if err != nil {
		return nil, err
	}
	text, err := get(ctx, n.Network(), "http://"+n.IP()+":9372/metrics", "text/plain")
	if err != nil {
		return nil, err
	}
	return ParseMetrics(text)
}

// CoordinatorMetrics scrapes the named coordinator.
func (r *Rig) CoordinatorMetrics(ctx context.Context, name string) (Metrics, error) {
	pod, err := r.CoordinatorPod(ctx, name)
	if err != nil {
		return nil, err
	}
	text, err := r.Get(ctx, pod, "/metrics")
	if err != nil {
		return nil, err
	}
	return ParseMetrics(text)
}

// HoldPorts binds ports on a node as a host process would. The network is "udp" or "tcp".
func (r *Rig) HoldPorts(node, network string, ports ...int) (release func(), err error) {
	n, err := r.Cluster.Node(node)
	if err != nil {
		return nil, err
	}
	var held []io.Closer
	release = func() {
		for _, socket := range held {
			socket.Close()
		}
	}
	for _, port := range ports {
		var socket io.Closer
		if address := ":" + strconv.Itoa(port); strings.HasPrefix(network, "udp") {
			socket, err = n.Network().ListenPacket(network, address)
		} else {
			socket, err = n.Network().Listen(network, address)
		}
		if err != nil {
			release()
			return nil, err
		}
		held = append(held, socket)
	}
	return release, nil
}

// Describe explains a namespace to someone whose wait has failed: its sets, servers, pods and
// warnings, and Berth's latest logs. It works after ctx has ended.
func (r *Rig) Describe(ctx context.Context, namespace string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	all := metav1.ListOptions{}
	sets, setsErr := r.Berth.Sets(namespace).List(ctx, all)
	servers, serversErr := r.Berth.Servers(namespace).List(ctx, all)
	pods, podsErr := r.Kube.CoreV1().Pods(namespace).List(ctx, all)
	events, eventsErr := r.Kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,reason!=MissingClusterDNS"})
	if err := errors.Join(setsErr, serversErr, podsErr, eventsErr); err != nil {
		return fmt.Sprintf("cannot describe %s: %v", namespace, err)
	}
	for _, set := range sets.Items {
		s := set.Status
		line("set %s: generation %d/%d, target %d, replicas %d, ready %d, allocated %d, updated %d, unknown %d, extra %d", set.Name,
			s.ObservedGeneration, set.Generation, s.TargetReplicas, s.Replicas, s.ReadyReplicas, s.AllocatedReplicas, s.UpdatedReplicas, s.UnknownReplicas, s.ExtraReplicas)
		line("  revisions: update %s, working %s, previous %s, failed trial %+v", s.UpdateRevision, s.WorkingRevision, s.PreviousRevision, s.FailedTrial)
		for _, c := range s.Conditions {
			line("  %s=%s %s %s", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	for _, gs := range servers.Items {
		s := gs.Status
		line("server %s: %s class=%s ops=%s node=%s %s %v run=%s revision=%s %s %s", gs.Name,
			s.State, s.Class, s.OpsState, s.NodeName, s.Address, s.Ports, s.Run, s.Revision, s.Reason, s.Message)
		if e := s.LastEnding; e != nil {
			line("  run %s ended: %s %s", e.Run, e.Reason, e.Message)
		}
	}
	for _, pod := range pods.Items {
		line("pod %s: %s node=%s ready=%t deleting=%t %s", pod.Name, pod.Status.Phase, pod.Spec.NodeName, PodReady(&pod), pod.DeletionTimestamp != nil, pod.Status.Message)
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if w := c.State.Waiting; w != nil {
				line("  %s waits: %s %s", c.Name, w.Reason, w.Message)
			}
			for _, t := range []*corev1.ContainerStateTerminated{c.LastTerminationState.Terminated, c.State.Terminated} {
				if t != nil {
					line("  %s exited with %d: %s", c.Name, t.ExitCode, t.Message)
				}
			}
		}
	}
	for _, e := range events.Items[max(0, len(events.Items)-10):] {
		line("warning for %s: %s %s", e.InvolvedObject.Name, e.Reason, e.Message)
	}
	for _, c := range []Component{Coordinator, Agent} {
		system, err := r.Pods(ctx, c)
		if err != nil {
			line("cannot list the %s pods: %v", c, err)
		}
		for _, pod := range system {
			logs, err := r.Kube.CoreV1().Pods(SystemNamespace).GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(500))}).DoRaw(ctx)
			if err != nil {
				logs = []byte(err.Error())
			}
			line("--- %s on %s\n%s", pod.Name, pod.Spec.NodeName, relevant(string(logs), namespace))
		}
	}
	return b.String()
}

// relevant keeps the last log lines that are not about another test's namespace.
func relevant(logs, namespace string) string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(logs), "\n"), func(l string) bool {
		return strings.Contains(l, namespacePrefix) && !strings.Contains(l, namespace)
	})
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}
