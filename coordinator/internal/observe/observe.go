// Package observe joins what Kubernetes and the agents say of each server, for package classify to judge.
package observe

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// Records finds an agent's last record of a run.
type Records interface {
	Server(node, run string) (*agentpb.Server, agents.Node, bool)
}

// Servers reads a replica's own copies, and does no I/O.
type Servers struct {
	Cluster *kubecache.Cluster
	Records Records
}

// Of returns what is known of one server.
func (o Servers) Of(gs *v1alpha1.GameServer) classify.Server {
	return o.join(gs, o.Cluster.Sets.Get(kubecache.SetKey(gs)))
}

// OfSet returns every server that has the set's label. Those that are not its own have no Set.
func (o Servers) OfSet(set *v1alpha1.GameServerSet) []classify.Server {
	all := o.Cluster.Servers.OfSet(kubecache.Key(set))
	servers := make([]classify.Server, len(all))
	for i, gs := range all {
		servers[i] = o.join(gs, set)
	}
	return servers
}

func (o Servers) join(gs *v1alpha1.GameServer, set *v1alpha1.GameServerSet) classify.Server {
	s, key := classify.Server{GS: gs}, types.NamespacedName{Namespace: gs.Namespace, Name: gs.Name}
	if set != nil && gs.Spec.Template == nil && (metav1.IsControlledBy(gs, set) || MayOwn(set, gs) && set.DeletionTimestamp == nil) {
		s.Set = set
	}
	pod := o.Cluster.Pods.Get(key)
	if pod == nil || !MayOwn(gs, pod) {
		return s
	}
	s.Pod = pod
	record, node, _ := o.Records.Server(pod.Spec.NodeName, s.Run())
	if spec := record.GetSpec(); record == nil || spec.GetName() == key.Name && spec.GetNamespace() == key.Namespace {
		s.Record = record // anybody can label a pod with another server's token
	} else if pod.Spec.NodeName == "" {
		return s
	}
	s.Node, s.NodeState, s.Live = node.Name, node.State, node.Live
	return s
}

// MayOwn reports whether an object is the owner's, or is an orphan, which the next owner of its name takes over.
func MayOwn(owner, o metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(o)
	return ref == nil || ref.UID == owner.GetUID()
}
