package kubecache

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/v1alpha1"
)

// Cluster is every Store, and the clients that feed them.
type Cluster struct {
	Kube  kubernetes.Interface
	Berth *client.Client

	Sets    *Store[*v1alpha1.GameServerSet]
	Servers *Store[*v1alpha1.GameServer]
	// Pods holds game pods only, and of those that are placed only what compactPod keeps.
	Pods *Store[*corev1.Pod]
	// Nominated holds the pods, anybody's, for which kube-scheduler is making room on a node.
	Nominated  *Store[*corev1.Pod]
	Nodes      *Store[*corev1.Node]
	DaemonSets *Store[*appsv1.DaemonSet]
	// Terminating holds the namespaces that are being deleted.
	Terminating *Store[*corev1.Namespace]

	// Condemned, if it is set before any use, reports whether a layer above is about to delete a GameServer.
	// That layer must Touch the GameServer when this becomes so.
	Condemned func(*v1alpha1.GameServer) bool

	synced chan struct{}
}

// New returns a Cluster that is empty until Run.
func New(kube kubernetes.Interface, berth *client.Client) *Cluster {
	return &Cluster{
		Kube: kube, Berth: berth, synced: make(chan struct{}),
		Sets: NewStore[*v1alpha1.GameServerSet](), Servers: NewStore[*v1alpha1.GameServer](),
		Pods: NewStore[*corev1.Pod](), Nominated: NewStore[*corev1.Pod](),
		Nodes: NewStore[*corev1.Node](), DaemonSets: NewStore[*appsv1.DaemonSet](), Terminating: NewStore[*corev1.Namespace](),
	}
}

// Synced is closed once every Store has had its first full list.
func (c *Cluster) Synced() <-chan struct{} { return c.synced }

// Run watches until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	all := metav1.NamespaceAll
	if cache.WaitForCacheSync(ctx.Done(),
		Follow(ctx, &group, c.Sets, &v1alpha1.GameServerSet{}, c.Berth.Sets(all), ""),
		Follow(ctx, &group, c.Servers, &v1alpha1.GameServer{}, c.Berth.Servers(all), ""),
		Follow(ctx, &group, c.Pods, &corev1.Pod{}, c.Kube.CoreV1().Pods(all), v1alpha1.LabelRun),
		follow(ctx, &group, c.Nominated, &corev1.Pod{}, c.Kube.CoreV1().Pods(all), "", "spec.nodeName=,status.nominatedNodeName!="),
		Follow(ctx, &group, c.Nodes, &corev1.Node{}, c.Kube.CoreV1().Nodes(), ""),
		Follow(ctx, &group, c.DaemonSets, &appsv1.DaemonSet{}, c.Kube.AppsV1().DaemonSets(all), ""),
		follow(ctx, &group, c.Terminating, &corev1.Namespace{}, c.Kube.CoreV1().Namespaces(), "", "status.phase=Terminating"),
	) {
		close(c.synced)
	}
}

// Source is a typed client.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Follow fills a Store until ctx ends, with the objects that a label selector matches.
func Follow[T Object, L runtime.Object](ctx context.Context, group *sync.WaitGroup, into *Store[T], kind runtime.Object, from Source[L], selector string) cache.InformerSynced {
	return follow(ctx, group, into, kind, from, selector, "")
}

func follow[T Object, L runtime.Object](ctx context.Context, group *sync.WaitGroup, into *Store[T], kind runtime.Object, from Source[L], labels, fields string) cache.InformerSynced {
	held, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: kind, Handler: into, Transform: compact,
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
				o.LabelSelector, o.FieldSelector = labels, fields
				if o.ResourceVersion == "0" { // which allows a stale list
					o.ResourceVersion = ""
				}
				return from.List(ctx, o)
			},
			WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
				o.LabelSelector, o.FieldSelector = labels, fields
				return from.Watch(ctx, o)
			},
		},
	})
	group.Go(func() { informer.RunWithContext(ctx) })
	group.Go(func() {
		for tick := time.Tick(patience / 4); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-tick:
				into.Expire(now, held.List())
			}
		}
	})
	return informer.HasSynced
}
