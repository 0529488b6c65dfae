// Package objects is a replica's copy of Agones's resources, and what the bridge sees of Berth's own.
package objects

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/agones/autoscalingv1"
	"berth.dev/berth/api/agones/multiclusterv1"
	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/translate"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/bridge/mirror"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const agentTimeout = 3 * time.Second

// Clients reach the API server.
type Clients struct {
	Kube   kubernetes.Interface
	Berth  *client.Client
	Agones *client.Agones
}

// NewClients sends no request.
func NewClients(config *rest.Config) (c Clients, err error) {
	if c.Kube, err = kubernetes.NewForConfig(config); err != nil {
		return c, err
	}
	if c.Berth, err = client.New(config); err != nil {
		return c, err
	}
	c.Agones, err = client.NewAgones(config)
	return c, err
}

// Agents is what the bridge needs of the view of the agents.
type Agents interface {
	Server(node, run string) (*agentpb.Server, agents.Node, bool)
	Client(node string) (agentpb.AgentClient, error)
	Observe(node string, s *agentpb.Server)
}

// Objects is empty until Run. Its Stores of Agones's resources find objects by the name of their Fleet.
type Objects struct {
	Core   *kubecache.Cluster
	Agents Agents

	Fleets      *kubecache.Store[*agonesv1.Fleet]
	Sets        *kubecache.Store[*agonesv1.GameServerSet]
	Servers     *kubecache.Store[*agonesv1.GameServer]
	Autoscalers *kubecache.Store[*autoscalingv1.FleetAutoscaler]
	Policies    *kubecache.Store[*multiclusterv1.GameServerAllocationPolicy]
	// InheritedPods holds the game pods that Agones started.
	InheritedPods *kubecache.Store[*corev1.Pod]

	synced chan struct{}
}

// New returns empty Stores.
func New(core *kubecache.Cluster, view Agents) *Objects {
	return &Objects{
		Core: core, Agents: view, synced: make(chan struct{}),
		Fleets: kubecache.NewStore[*agonesv1.Fleet](), Autoscalers: kubecache.NewStore[*autoscalingv1.FleetAutoscaler](),
		Sets: kubecache.NewStoreBy[*agonesv1.GameServerSet](agonesv1.LabelFleet), Servers: kubecache.NewStoreBy[*agonesv1.GameServer](agonesv1.LabelFleet),
		InheritedPods: kubecache.NewStore[*corev1.Pod](), Policies: kubecache.NewStore[*multiclusterv1.GameServerAllocationPolicy](),
	}
}

// Synced is closed once every Store has had its first full list.
func (o *Objects) Synced() <-chan struct{} { return o.synced }

// Run watches until ctx ends. The resources must be installed.
func (o *Objects) Run(ctx context.Context, from Clients) {
	var group sync.WaitGroup
	defer group.Wait()
	all := metav1.NamespaceAll
	if cache.WaitForCacheSync(ctx.Done(),
		kubecache.Follow(ctx, &group, o.Fleets, &agonesv1.Fleet{}, from.Agones.Fleets(all), ""),
		kubecache.Follow(ctx, &group, o.Sets, &agonesv1.GameServerSet{}, from.Agones.Sets(all), ""),
		kubecache.Follow(ctx, &group, o.Servers, &agonesv1.GameServer{}, from.Agones.Servers(all), ""),
		kubecache.Follow(ctx, &group, o.Autoscalers, &autoscalingv1.FleetAutoscaler{}, from.Agones.Autoscalers(all), ""),
		kubecache.Follow(ctx, &group, o.Policies, &multiclusterv1.GameServerAllocationPolicy{}, from.Agones.Policies(all), ""),
		kubecache.Follow(ctx, &group, o.InheritedPods, &corev1.Pod{}, from.Kube.CoreV1().Pods(all), agonesv1.LabelRole+"="+agonesv1.RoleServer+",!"+v1alpha1.LabelRun),
	) {
		close(o.synced)
	}
}

// FleetKey names the Fleet that an object's label points to.
func FleetKey(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetLabels()[agonesv1.LabelFleet]}
}

// FleetBehind names the Fleet of a berth.dev server's set. The name is empty if there is none.
func (o *Objects) FleetBehind(gs *v1alpha1.GameServer) types.NamespacedName {
	key := types.NamespacedName{Namespace: gs.Namespace}
	if set := o.Core.Sets.Get(kubecache.SetKey(gs)); set != nil {
		key.Name = set.Labels[translate.LabelFleet]
	}
	return key
}

// Behind returns the berth.dev server that a GameServer shows, or nil.
func (o *Objects) Behind(shown *agonesv1.GameServer) *v1alpha1.GameServer {
	if gs := o.Core.Servers.Get(kubecache.Key(shown)); gs != nil && mirror.Shows(shown, gs) {
		return gs
	}
	return nil
}

// Condemn tells the core, while active reports true, of each server whose GameServer is being deleted. Only the leader
// passes such a deletion on, and no caller may get the server until it has. Call it before any use.
func (o *Objects) Condemn(active func() bool) {
	o.Core.Condemned = func(gs *v1alpha1.GameServer) bool {
		shown := o.Servers.Get(kubecache.Key(gs))
		return shown != nil && shown.DeletionTimestamp != nil && mirror.Shows(shown, gs) && active()
	}
	o.Servers.OnChange(func(shown *agonesv1.GameServer) {
		if gs := o.Behind(shown); gs != nil && shown.DeletionTimestamp != nil {
			o.Core.Servers.Touch(gs)
		}
	})
}

// Source gathers what this replica has last heard of a berth.dev server.
func (o *Objects) Source(gs *v1alpha1.GameServer) mirror.Source {
	source := mirror.Source{GS: gs}
	if pod := o.Core.Pods.Get(kubecache.Key(gs)); pod != nil && metav1.IsControlledBy(pod, gs) && pod.Spec.NodeName != "" {
		// Anybody can label a pod with another server's token.
		if record, node, _ := o.Agents.Server(pod.Spec.NodeName, pod.Labels[v1alpha1.LabelRun]); record.Key() == kubecache.Key(gs).String() {
			source.Record, source.Node, source.NodeState, source.Live = record, node.Name, node.State, node.Live
		}
	}
	return source
}

// Edit sends a change to a source's agent, and takes the record in the reply. An empty change only reads.
func (o *Objects) Edit(ctx context.Context, source *mirror.Source, req *agentpb.EditRequest) (*agentpb.Refusal, error) {
	agent, err := o.Agents.Client(source.Node)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	req.Run = source.Record.GetSpec().GetRun()
	reply, err := agent.Edit(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("asking the agent on %s: %w", source.Node, err)
	}
	source.Record = reply.GetServer()
	o.Agents.Observe(source.Node, source.Record)
	return reply.GetRefusal(), nil
}
