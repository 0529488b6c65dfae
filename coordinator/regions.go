package coordinator

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/controller/peer"
	"berth.dev/berth/coordinator/internal/forward"
	"berth.dev/berth/coordinator/internal/kubecache"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/waiting"
)

// regions is the layer that joins this cluster to others. It is a frontend.Allocator once connectRegions has run.
type regions struct {
	peers     *kubecache.Store[*v1alpha1.Peer]
	synced    chan struct{}
	directory *peers.Directory
	host      *forward.Host
	router    *forward.Router
	statuses  peer.Controller
}

func (r *regions) Allocate(ctx context.Context, req *allocator.Request, terms waiting.Terms) (*allocator.Result, error) {
	return r.router.Allocate(ctx, req, terms)
}

func (c *Coordinator) connectRegions() {
	r := &c.regions
	r.peers, r.synced = kubecache.NewStore[*v1alpha1.Peer](), make(chan struct{})
	r.host = &forward.Host{
		Servers: c.room, Allocator: c.allocator, Tables: c.keyTable, View: c.view, Sets: c.cluster.Sets.List,
		Install: func() string { return c.credentials.Material().Label },
	}
	known := peers.Config{
		Peers: r.peers, Log: c.cfg.Log, Registerer: c.registry, Tracer: c.tracer, Stock: r.host.Stock,
		Secret: func(ctx context.Context, namespace, name string) (identity.Files, error) {
			secret, err := c.cluster.Kube.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			return secret.Data, nil
		},
	}
	routing := forward.Config{Host: r.host, Synced: r.synced, MaxWaiting: c.cfg.MaxWaiting, TakeBacks: c.takeBacks, Registerer: c.registry, Log: c.cfg.Log}
	if c.bridge != nil {
		r.host.Servers, known.Policies, routing.HasApart = c.bridge.Allocator(), c.bridge.Policies(), c.bridge.HasApart
	}
	r.directory = peers.New(known)
	routing.Directory = r.directory
	r.router = forward.New(routing)
	r.statuses = peer.Controller{Namespace: c.cfg.Namespace, Peers: r.peers, Client: c.cluster.Berth, Overview: r.directory.Overview, Log: c.cfg.Log}
}

// watchPeers is apart from the other watches, so that a missing CRD holds up only the requests that need it.
func (c *Coordinator) watchPeers(ctx context.Context) error {
	var group sync.WaitGroup
	defer group.Wait()
	if cache.WaitForCacheSync(ctx.Done(), kubecache.Follow(ctx, &group, c.regions.peers, &v1alpha1.Peer{}, c.cluster.Berth.Peers(c.cfg.Namespace), "")) {
		close(c.regions.synced)
	}
	return nil
}
