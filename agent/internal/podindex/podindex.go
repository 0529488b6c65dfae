// Package podindex holds a node's pods, says which run each belongs to, and keeps their host ports in the port table.
// It does no I/O and reads no clock, and its caller serialises every call.
package podindex

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Records yields the agent's record of each run, by token.
type Records = iter.Seq2[string, *agentpb.Server]

// Index is the pods of one node.
type Index struct {
	// Games holds the pod of each run, by token. Only the Index changes it.
	Games map[string]*corev1.Pod
	// Listed is the kubelet's last answer, or nil if it gave none.
	Listed map[types.NamespacedName]struct{}

	table *ports.Table
	all   map[types.UID]*pod
}

type pod struct {
	*corev1.Pod
	// run is empty for a pod that is not a game server.
	run      string
	requests map[string]int64
}

// New returns an empty Index.
func New(table *ports.Table) *Index {
	return &Index{Games: map[string]*corev1.Pod{}, table: table, all: map[types.UID]*pod{}}
}

// Set takes in a pod, and returns the token of its run, if it has one.
func (x *Index) Set(object *corev1.Pod, records Records) string {
	p := &pod{Pod: object, run: x.runOf(object, records)}
	if phase := object.Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
		p.requests = map[string]int64{string(corev1.ResourcePods): 1000}
		for name, quantity := range resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{}) {
			p.requests[string(name)] = quantity.MilliValue()
		}
	}
	if rival := x.Games[p.run]; rival != nil && rival.UID != object.UID {
		x.put(&pod{Pod: rival, requests: x.all[rival.UID].requests})
	}
	x.put(p)
	return p.run
}

func (x *Index) put(p *pod) {
	x.all[p.UID] = p
	x.table.SetPod(string(p.UID), p.Namespace+"/"+p.Name, p.run, ports.HostPorts(p.Pod))
	if p.run != "" {
		x.Games[p.run] = p.Pod
	}
}

// runOf names the run that a pod belongs to, whatever has become of its label.
// A copy of a game pod, as "kubectl debug" makes, belongs to none.
func (x *Index) runOf(object *corev1.Pod, records Records) string {
	if known := x.all[object.UID]; known != nil && known.run != "" {
		return known.run
	}
	spec := Spec(object)
	token := cmp.Or(spec.GetRun(), object.Labels[v1alpha1.LabelRun])
	// Without a record, the token belongs to the pod that had it first.
	taken := x.Games[token] != nil && !object.CreationTimestamp.Before(&x.Games[token].CreationTimestamp)
	for run, s := range records {
		if s.GetPod().GetUid() == string(object.UID) {
			return run
		} else if run == token {
			spec, taken = s.GetSpec(), s.GetPod().GetUid() != ""
		}
	}
	if taken || spec.GetNamespace() != object.Namespace || spec.GetName() != object.Name {
		return ""
	}
	return token
}

// Drop forgets a pod. It returns its run's token, and those of its ports that no lease has: the flows to a leased
// port are a server's players.
func (x *Index) Drop(uid types.UID, now time.Time) (token string, freed []ports.Block) {
	if p := x.all[uid]; p != nil {
		token = p.run
	}
	delete(x.all, uid)
	delete(x.Games, token)
	for _, port := range x.table.DropPod(string(uid), now) {
		if !x.table.Leased(port.Port) {
			freed = append(freed, ports.Block{Port: port.Port, Count: 1, Protocol: port.Protocol})
		}
	}
	return token, freed
}

// Diff compares the Index with a full list.
func (x *Index) Diff(list []*corev1.Pod) (stale []types.UID, missed []*corev1.Pod) {
	unseen := maps.Clone(x.all)
	for _, object := range list {
		if delete(unseen, object.UID); x.all[object.UID] == nil {
			missed = append(missed, object)
		}
	}
	return slices.Collect(maps.Keys(unseen)), missed
}

// Requested sums the requests of the pods, and of the runs that have none yet, in thousandths.
func (x *Index) Requested(records Records) map[string]int64 {
	sum := map[string]int64{}
	add := func(requests map[string]int64) {
		for name, amount := range requests {
			sum[name] += amount
		}
	}
	for _, p := range x.all {
		add(p.requests)
	}
	for token, s := range records {
		if x.Games[token] == nil {
			add(s.GetSpec().GetRequests())
		}
	}
	return sum
}

// IsListed reports whether the kubelet lists a pod of a run's name.
func (x *Index) IsListed(spec *agentpb.RunSpec) bool {
	_, listed := x.Listed[types.NamespacedName{Namespace: spec.GetNamespace(), Name: spec.GetName()}]
	return listed
}

// Named returns the pod with a namespace/name, or nil.
func (x *Index) Named(key string) *corev1.Pod {
	for _, p := range x.all {
		if p.Namespace+"/"+p.Name == key {
			return p.Pod
		}
	}
	return nil
}

// Unmapped returns those of the ports that no pod takes.
func (x *Index) Unmapped(list []int) []int {
	taken := map[int]bool{}
	for _, p := range x.all {
		for _, port := range ports.HostPorts(p.Pod) {
			taken[port.Port] = true
		}
	}
	return slices.DeleteFunc(list, func(port int) bool { return taken[port] })
}

// Harmless is true of what cannot keep players from a run: what may be the game's own socket, and a pod that the
// kubelet keeps out. Of two pods that map one port, it admits only the first.
func (x *Index) Harmless(spec *agentpb.RunSpec, holder ports.Holder) bool {
	if holder.State == ports.StateSocket {
		return spec.GetHostNetwork()
	}
	own, other := x.Games[spec.GetRun()], x.Named(holder.Pod)
	return own != nil && admitted(own) || other != nil && !admitted(other)
}

func admitted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodPending && pod.Status.StartTime != nil
}

// Spec returns the run that a pod describes, or nil.
func Spec(object *corev1.Pod) *agentpb.RunSpec {
	spec := agentpb.RunOf(object.Annotations)
	if ports.CheckRun(spec) != nil {
		return nil
	}
	// Anybody who can make a pod can write the annotation, so it may name only the ports that the pod really takes.
	declared := map[int]bool{}
	for _, port := range ports.HostPorts(object) {
		declared[port.Port] = true
	}
	for _, b := range ports.BlocksOf(spec) {
		for port := b.Port; port < b.Port+b.Count; port++ {
			if !declared[port] {
				return nil
			}
		}
	}
	return spec
}

// Relay returns the status of the relay of a pod, which may be nil.
func Relay(pod *corev1.Pod) corev1.ContainerStatus {
	if pod != nil {
		for _, status := range pod.Status.InitContainerStatuses {
			if status.Name == v1alpha1.RelayContainer {
				return status
			}
		}
	}
	return corev1.ContainerStatus{}
}

// RelayReports says whether a pod's relay is one that reports its game's silence.
func RelayReports(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == v1alpha1.RelayContainer && slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == v1alpha1.EnvRelayPeriod })
	})
}
