// Package arbiters says which agents decide each idempotency key. All replicas must agree on that while nodes come
// and go, so the answer comes from a small table in a ConfigMap and not from gossip. A replica keeps the last
// table that it read, so keyed allocation goes on while the API server is down.
package arbiters

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/coordinator/internal/fleet"
)

const (
	// ConfigMapName is the ConfigMap, in Berth's namespace, that holds the table.
	ConfigMapName = "berth-arbiters"
	dataKey       = "arbiters.json"
)

// Fleet is the part of fleet.Fleet that Maintain reads.
type Fleet interface {
	Nodes() []fleet.Node
	Deleted(node string) bool
}

// Arbiters follows the table.
type Arbiters struct {
	client    kubernetes.Interface
	namespace string
	fleet     Fleet
	log       *slog.Logger

	table  atomic.Pointer[Table] // the last that could be read
	stored atomic.Pointer[string]
}

// New returns Arbiters with an empty table. log may be nil.
func New(client kubernetes.Interface, namespace string, fleet Fleet, log *slog.Logger) *Arbiters {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	a := &Arbiters{client: client, namespace: namespace, fleet: fleet, log: log}
	a.table.Store(&Table{})
	a.stored.Store(new(string))
	return a
}

// Table returns the present table, which the caller must not change.
func (a *Arbiters) Table() Table { return *a.table.Load() }

// Chain is Table.Chain at this moment. It is empty until a table has been read.
func (a *Arbiters) Chain(key string) []string { return a.Table().Chain(key, time.Now()) }

// Run watches the ConfigMap until ctx ends, on every replica. It returns nil.
func (a *Arbiters) Run(ctx context.Context) error {
	configMaps := a.client.CoreV1().ConfigMaps(a.namespace)
	// RBAC allows the list and the watch only with this selector.
	const selector = "metadata.name=" + ConfigMapName
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.FieldSelector = selector
			return configMaps.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.FieldSelector = selector
			return configMaps.Watch(ctx, o)
		},
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(source, a.client),
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    a.load,
			UpdateFunc: func(_, cur any) { a.load(cur) },
			DeleteFunc: func(any) { a.stored.Store(new(string)) },
		},
	})
	informer.RunWithContext(ctx)
	return nil
}

func (a *Arbiters) load(object any) {
	cm, ok := object.(*corev1.ConfigMap)
	if !ok {
		return
	}
	text := cm.Data[dataKey]
	if table, err := decode(text); err != nil {
		a.log.Warn("cannot read the arbiters; keeping the last table", "configMap", ConfigMapName, "error", err)
	} else {
		a.table.Store(&table)
	}
	a.stored.Store(&text)
}
