// Package peers knows the other clusters: which of them a namespace's requests may go to, whether each answers, and what
// it has said of its capacity. With no Peer and no policy, it only watches for one.
package peers

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"berth.dev/berth/api/agones/multiclusterv1"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/impl/tracing"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/kubecache"
)

// Config is what a Directory needs. Policies, Registerer and Tracer may be nil.
type Config struct {
	Peers    *kubecache.Store[*v1alpha1.Peer]
	Policies *kubecache.Store[*multiclusterv1.GameServerAllocationPolicy]
	// Secret reads one's data.
	Secret func(ctx context.Context, namespace, name string) (identity.Files, error)
	// Stock is what a namespace of this cluster could hand out.
	Stock      func(namespace string) *peerpb.Stock
	Log        *slog.Logger
	Registerer prometheus.Registerer
	Tracer     *tracing.Tracer
}

// Directory is safe for concurrent use. Its links connect while Run runs.
type Directory struct {
	cfg     Config
	entries atomic.Pointer[[]*entry] // Peers first, and each kind by name

	mu      sync.Mutex
	links   map[address]*link
	running context.Context // nil outside Run
	group   sync.WaitGroup
}

// entry is one Peer or policy.
type entry struct {
	// resource is the Peer's name, or the policy's namespace/name.
	resource string
	policy   bool
	labels   map[string]string
	// namespaces has, for each of this cluster's, the one that is asked.
	namespaces map[string]string
	// Of these, only what is the same for every namespace is set.
	Cluster
}

// New registers with the Stores, so it must come before they are filled.
func New(cfg Config) *Directory {
	d := &Directory{cfg: cfg, links: map[address]*link{}}
	d.entries.Store(new([]*entry))
	cfg.Peers.OnChange(func(*v1alpha1.Peer) { d.update() })
	if cfg.Policies != nil {
		cfg.Policies.OnChange(func(*multiclusterv1.GameServerAllocationPolicy) { d.update() })
	}
	if cfg.Registerer != nil {
		cfg.Registerer.MustRegister(collector{d})
	}
	return d
}

// Run keeps the links until ctx ends. It returns nil.
func (d *Directory) Run(ctx context.Context) error {
	d.mu.Lock()
	d.running = ctx
	d.mu.Unlock()
	d.update()
	<-ctx.Done()
	d.mu.Lock()
	d.running = nil
	d.mu.Unlock()
	d.group.Wait()
	return nil
}

// update reads the Stores under the lock, so that of two calls at once the last has the newest versions.
func (d *Directory) update() {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.links
	d.links = map[address]*link{}
	linkTo := func(a address) *link {
		if a.endpoints == "" {
			return nil
		}
		l := cmp.Or(d.links[a], before[a])
		if l == nil {
			l = newLink(a, &d.cfg)
		}
		d.links[a] = l
		return l
	}
	var peers, policies []*entry
	for _, p := range d.cfg.Peers.List() {
		peers = append(peers, ofPeer(p, linkTo))
	}
	if d.cfg.Policies != nil {
		for _, p := range d.cfg.Policies.List() {
			policies = append(policies, ofPolicy(p, linkTo))
		}
	}
	byName := func(a, b *entry) int { return cmp.Compare(a.resource, b.resource) }
	slices.SortFunc(peers, byName)
	slices.SortFunc(policies, byName)
	d.entries.Store(new(slices.Concat(peers, policies)))

	for a, l := range before {
		if d.links[a] == nil && l.stop != nil {
			l.stop()
		}
	}
	for _, l := range d.links {
		if l.stop == nil && d.running != nil {
			ctx, stop := context.WithCancel(d.running)
			l.stop = stop
			d.group.Go(func() { l.run(ctx) })
		}
	}
}

func ofPeer(p *v1alpha1.Peer, linkTo func(address) *link) *entry {
	spec := &p.Spec
	e := &entry{resource: p.Name, labels: p.Labels, namespaces: map[string]string{}, Cluster: Cluster{
		Name: p.Name, Region: spec.Region, Priority: spec.Priority, Weight: v1alpha1.DefaultPeerWeight,
		link: linkTo(address{
			endpoints: strings.Join(spec.Endpoints, " "), namespaces: strings.Join(slices.Sorted(slices.Values(spec.Namespaces)), " "),
			secretSpace: p.Namespace, secret: spec.SecretName, serverName: spec.ServerName,
		}),
	}}
	if spec.Weight != nil {
		e.Weight = int64(*spec.Weight)
	}
	for _, namespace := range spec.Namespaces {
		e.namespaces[namespace] = namespace
	}
	return e
}

func ofPolicy(p *multiclusterv1.GameServerAllocationPolicy, linkTo func(address) *link) *entry {
	info := &p.Spec.ConnectionInfo
	there := cmp.Or(info.Namespace, "default") // as an allocator reads an empty one
	return &entry{resource: p.Namespace + "/" + p.Name, policy: true, labels: p.Labels, namespaces: map[string]string{p.Namespace: there}, Cluster: Cluster{
		Name: cmp.Or(info.ClusterName, p.Name), Priority: p.Spec.Priority, Weight: p.Spec.Weight,
		link: linkTo(address{
			endpoints: strings.Join(info.AllocationEndpoints, " "), namespaces: there,
			secretSpace: p.Namespace, secret: info.SecretName, additional: string(info.ServerCA),
		}),
	}}
}
