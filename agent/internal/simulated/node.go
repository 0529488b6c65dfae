package main

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/portrange"
)

// node is a machine as its agent sees it: a kernel with one address and no sockets, and a kubelet's list of pods.
type node struct {
	name, dir string
	ip        netip.Addr
	log       *slog.Logger

	mu      sync.Mutex
	running map[types.NamespacedName]struct{}
}

func newNode(name string, ip netip.Addr, dir string, log *slog.Logger) *node {
	return &node{name: name, dir: dir, ip: ip, log: log, running: map[types.NamespacedName]struct{}{}}
}

// coreConfig has the agent's defaults.
func (n *node) coreConfig() core.Config {
	return core.Config{
		Node: n.name, BootID: n.name, Ranges: []portrange.Range{{Name: portrange.Default, First: 7000, Last: 8000}}, Quarantine: 30 * time.Second,
		Addresses: migration.Policy{Types: []corev1.NodeAddressType{corev1.NodeInternalIP}, ConfirmAfter: 30 * time.Second},
		Host:      n, Kubelet: n, Log: n.log,
	}
}

// object is the Node that the kubelet registers.
func (n *node) object() *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourcePods: *resource.NewQuantity(int64(*podsEach), resource.DecimalSI),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: map[string]string{corev1.LabelHostname: n.name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.ip.String()}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func (n *node) setRunning(pod types.NamespacedName, running bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if running {
		n.running[pod] = struct{}{}
	} else {
		delete(n.running, pod)
	}
}

func (n *node) Pods(context.Context) (map[types.NamespacedName]struct{}, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.running), nil
}

func (n *node) Addresses() ([]netip.Addr, error)                       { return []netip.Addr{n.ip}, nil }
func (*node) Sockets() ([]ports.Socket, error)                         { return nil, nil }
func (*node) Mappings() ([]hostnet.Mapping, error)                     { return nil, nil }
func (*node) ClearFlows(context.Context, []hostnet.Clear) (int, error) { return 0, nil }

func (*node) EphemeralRange() (portrange.Range, error) {
	return portrange.Range{First: 32768, Last: 60999}, nil
}

func (*node) WatchAddresses(ctx context.Context, changed func()) {
	changed()
	<-ctx.Done()
}

// start gives a pod the status of one whose containers all run and are ready.
func (n *node) start(pod *corev1.Pod) {
	now, status := metav1.Now(), &pod.Status
	// Nothing dials a pod, so it can have its node's address.
	status.Phase, status.StartTime, status.HostIP, status.PodIP = corev1.PodRunning, &now, n.ip.String(), n.ip.String()
	status.HostIPs, status.PodIPs = []corev1.HostIP{{IP: status.HostIP}}, []corev1.PodIP{{IP: status.PodIP}}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ContainerID: "simulated://" + string(pod.UID) + "/" + c.Name, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
}

// finish gives a started pod the status of one whose containers have exited with code 0.
func finish(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodSucceeded
	for i, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.ContainersReady {
			pod.Status.Conditions[i].Status = corev1.ConditionFalse
		}
	}
	for i := range pod.Status.ContainerStatuses {
		c := &pod.Status.ContainerStatuses[i]
		c.Ready, c.Started = false, new(false)
		c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			Reason: "Completed", StartedAt: c.State.Running.StartedAt, FinishedAt: metav1.Now(), ContainerID: c.ContainerID,
		}}
	}
}
