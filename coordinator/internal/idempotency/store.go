package idempotency

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const (
	// ConfigMapName is the ConfigMap, in Berth's namespace, that holds the table.
	ConfigMapName = "berth-arbiters"
	keepersKey    = "keepers.json"
	arbitersKey   = "arbiters.json"
)

// Store follows the table in its ConfigMap. It keeps the last one that it could read, so keyed allocation goes on
// while the API server is down.
type Store struct {
	client    kubernetes.Interface
	namespace string
	view      View
	log       *slog.Logger

	table  atomic.Pointer[Table]
	intact atomic.Bool // the ConfigMap holds table
}

// NewStore returns a Store with an empty table. log may be nil.
func NewStore(client kubernetes.Interface, namespace string, view View, log *slog.Logger) *Store {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	s := &Store{client: client, namespace: namespace, view: view, log: log}
	s.table.Store(&Table{})
	return s
}

// Table returns the present table.
func (s *Store) Table() *Table { return s.table.Load() }

// Run watches the ConfigMap until ctx ends, on every replica. It returns nil.
func (s *Store) Run(ctx context.Context) error {
	configMaps := s.client.CoreV1().ConfigMaps(s.namespace)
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
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(source, s.client),
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    s.load,
			UpdateFunc: func(_, cur any) { s.load(cur) },
			DeleteFunc: func(any) { s.intact.Store(false) },
		},
	})
	informer.RunWithContext(ctx)
	return nil
}

func (s *Store) load(object any) {
	cm, ok := object.(*corev1.ConfigMap)
	if !ok {
		return
	}
	table, err := s.tableIn(cm)
	if err != nil {
		s.log.Warn("cannot read the keepers of idempotency keys; keeping the last table", "configMap", ConfigMapName, "error", err)
	} else {
		s.table.Store(table)
	}
	s.intact.Store(err == nil)
}

func (s *Store) tableIn(cm *corev1.ConfigMap) (*Table, error) {
	table, err := decode(cm.Data)
	if err == nil && table.Epoch == 0 && s.Table().Epoch > 0 {
		return nil, errors.New("an earlier version of Berth has put its arbiters back")
	}
	return table, err
}

// read returns the stored table, and not our copy, which may lag. One that is lost or damaged comes back from our
// copy. save replaces it, unless anybody else has done so since.
func (s *Store) read(ctx context.Context) (table *Table, save func(*Table) error, err error) {
	configMaps := s.client.CoreV1().ConfigMaps(s.namespace)
	getCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	cm, err := configMaps.Get(getCtx, ConfigMapName, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if absent {
		cm = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: ConfigMapName, Labels: map[string]string{"app.kubernetes.io/part-of": "berth"},
		}}
	} else if err != nil {
		return nil, nil, err
	}
	if table, err = s.tableIn(cm); errors.Is(err, errLaterFormat) {
		return nil, nil, err
	} else if err != nil {
		table = s.Table()
	}
	return table, func(next *Table) error {
		key, encode := keepersKey, next.encode
		if next.Epoch == 0 {
			key, encode = arbitersKey, next.Arbiters.encode
		}
		text, err := encode()
		if err != nil || text == cm.Data[key] {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		cm.Data = map[string]string{key: text}
		if absent {
			cm, err = configMaps.Create(ctx, cm, metav1.CreateOptions{})
		} else {
			cm, err = configMaps.Update(ctx, cm, metav1.UpdateOptions{})
		}
		absent = false
		return err
	}, nil
}
