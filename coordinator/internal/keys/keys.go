// Package keys keeps an install's keys in Secrets. Every coordinator loads them with Run, and the
// Lease holder creates, renews and rotates them with Maintain.
package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/impl/identity"
)

// The Secrets that Berth writes.
const (
	StateSecret  = "berth-keys"
	AgentSecret  = "berth-agent-keys"
	ClientSecret = "berth-allocator-client"
)

// Annotations on StateSecret.
const (
	// RotateAnnotation asks for a rotation: "mesh" or "allocator". It is removed when that begins.
	RotateAnnotation = "berth.dev/rotate"
	// StageAnnotation shows the identity.Stage.
	StageAnnotation = "berth.dev/rotation-stage"
)

const stateKey = "state.json"

// Keeper connects the Secrets to one process's Credentials.
type Keeper struct {
	cfg     Config
	client  kubernetes.Interface
	creds   *identity.Credentials
	log     *slog.Logger
	problem atomic.Pointer[error] // why the last load failed
}

// New checks cfg, naming the flag at fault.
func New(cfg Config, client kubernetes.Interface, creds *identity.Credentials, log *slog.Logger) (*Keeper, error) {
	cfg.ClusterDomain = cmp.Or(cfg.ClusterDomain, defaultDomain)
	cfg.RotateAfter = cmp.Or(cfg.RotateAfter, defaultRotateAfter)
	cfg.Settle = cmp.Or(cfg.Settle, defaultSettle)
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	return &Keeper{cfg: cfg, client: client, creds: creds, log: log}, nil
}

// Ready says why no keys are loaded yet. Once it has returned nil it always will: the last good
// keys outlast a bad Secret and a lost API server.
func (k *Keeper) Ready() error {
	select {
	case <-k.creds.Loaded():
		return nil
	default:
	}
	if err := k.problem.Load(); err != nil {
		return *err
	}
	return fmt.Errorf("waiting for Secret %s/%s, which the leading coordinator creates", k.cfg.Namespace, StateSecret)
}

// Run loads the Secrets into the Credentials whenever they change, until ctx ends. It returns nil.
func (k *Keeper) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	changed := make(chan struct{}, 1)
	stores := map[string]cache.Store{} // by Secret name
	for _, name := range append(k.cfg.ownSecrets(), StateSecret) {
		if stores[name] == nil {
			stores[name] = follow(ctx, &wg, k.client, k.client.CoreV1().Secrets(k.cfg.Namespace), &corev1.Secret{}, name, changed)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		m, err := k.load(stores)
		if err == nil {
			k.problem.Store(nil)
			k.creds.Set(m)
			k.log.Info("loaded keys", "install", m.Label, "gossipKeys", len(m.GossipKeys))
		} else if last := k.problem.Swap(&err); last == nil || (*last).Error() != err.Error() {
			k.log.Warn("cannot load new keys", "error", err)
		}
	}
}

func (k *Keeper) load(stores map[string]cache.Store) (m identity.Material, err error) {
	read := func(name string, parse func(identity.Files) error) {
		if name == "" || err != nil {
			return
		}
		err = errors.New("not found")
		for _, obj := range stores[name].List() {
			if secret, ok := obj.(*corev1.Secret); ok && secret.Name == name {
				err = parse(secret.Data)
			}
		}
		if err != nil {
			err = fmt.Errorf("read Secret %s/%s: %w", k.cfg.Namespace, name, err)
		}
	}
	read(StateSecret, func(f identity.Files) error {
		state, err := identity.ParseState(f[stateKey])
		if err == nil {
			m, err = state.Coordinator()
		}
		return err
	})
	read(k.cfg.MeshSecret, func(f identity.Files) error {
		own, err := f.Mesh(identity.CoordinatorName)
		m.Label, m.GossipKeys, m.Mesh = own.Label, own.GossipKeys, own.Mesh
		return err
	})
	read(k.cfg.AllocatorTLSSecret, func(f identity.Files) (err error) {
		m.Allocator.Certificate, err = f.Certificate()
		return err
	})
	read(k.cfg.AllocatorClientCASecret, func(f identity.Files) (err error) {
		m.Allocator.Trust, err = f.Trust()
		return err
	})
	m.Revoked = k.cfg.Revoked
	return m, err
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follow watches one object by name, which is all that the coordinator's RBAC allows.
func follow[L runtime.Object](ctx context.Context, wg *sync.WaitGroup, client kubernetes.Interface, api listWatcher[L], kind runtime.Object, name string, changed chan<- struct{}) cache.Store {
	selector := fields.OneTermEqualSelector("metadata.name", name).String()
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: kind,
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, obj any) { notify(obj) }},
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
				o.FieldSelector = selector
				return api.List(ctx, o)
			},
			WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
				o.FieldSelector = selector
				return api.Watch(ctx, o)
			},
		}, client),
	})
	wg.Go(func() { informer.RunWithContext(ctx) })
	return store
}
