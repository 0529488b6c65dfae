// Package feed carries match records from the agents to the store, and reads them back.
//
// The store has a cursor for each node, and takes only the page that follows it, so a new leader or a new
// store goes on from the right place.
package feed

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/coordinator/internal/agents"
)

const (
	workers = 4
	// gather makes one page of a burst, and keeps the work away from the allocations that caused it.
	gather = 500 * time.Millisecond
	// sweepEvery finds what no event tells of, such as a match's new labels.
	sweepEvery = 10 * time.Second
	retryAfter = 2 * time.Second
	// triedFor is how long a replica tries to pass on what only it may know.
	triedFor = 5 * time.Minute
	// awaitedFor fits in the pod's grace period, beside the rest of a replica's shutdown.
	awaitedFor = 10 * time.Second
)

// Agents is what a Feed needs of the view.
type Agents interface {
	Nodes() []agents.Node
	Node(name string) (agents.Node, bool)
	Server(node, run string) (*agentpb.Server, agents.Node, bool)
	ServersOn(node string) []*agentpb.Server
	Deletions() map[string]time.Time
	Client(node string) (agentpb.AgentClient, error)
}

// Feed is one replica's. Only the leader runs it.
type Feed struct {
	agents Agents
	store  *Client
	log    *slog.Logger

	// queue has the names of nodes, and is nil unless this replica leads.
	queue   atomic.Pointer[workqueue.TypedDelayingInterface[string]]
	cursors sync.Map
	away    atomic.Bool
	// toStore and toNodes count the exits that are on their way, and told has the latest as its keys.
	toStore, toNodes atomic.Int32
	told             *cache.LRUExpireCache
	// unstored and forgotten hold the servers that the store and the nodes have yet to be told of.
	unstored, forgotten backlog
}

// New makes a Feed.
func New(view Agents, store *Client, registerer prometheus.Registerer, log *slog.Logger) *Feed {
	f := &Feed{agents: view, store: store, log: log, told: cache.NewLRUExpireCache(10 * maxExits)}
	f.unstored.size, f.unstored.send = storedAtOnce, f.putMissing
	f.forgotten.size, f.forgotten.send = 1, f.remind
	promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_records_away", Help: "1 on a leader that cannot write to the store of match records."}, func() float64 {
		if f.away.Load() {
			return 1
		}
		return 0
	})
	return f
}

// ServerChanged takes an event of the view.
func (f *Feed) ServerChanged(node string, old, cur *agentpb.Server) {
	f.witness(node, old, cur)
	queue := f.queue.Load()
	if queue != nil && (cur == nil || cur.Phase().Ended() || cur.InUse() != old.InUse() || cur.AllocationID() != old.AllocationID() || cur.GetRestarts() != old.GetRestarts()) {
		(*queue).AddAfter(node, gather)
	}
}

// Run feeds the store until ctx ends.
func (f *Feed) Run(ctx context.Context) {
	queue := workqueue.NewTypedDelayingQueue[string]()
	f.queue.Store(&queue)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for node, stop := queue.Get(); !stop; node, stop = queue.Get() {
				if more, err := f.carry(ctx, node); err != nil {
					queue.AddAfter(node, retryAfter)
				} else if more {
					queue.Add(node)
				}
				queue.Done(node)
			}
		})
	}
	for ctx.Err() == nil {
		f.sweep(ctx, queue)
		select {
		case <-ctx.Done():
		case <-time.After(sweepEvery):
		}
	}
	f.queue.Store(nil)
	queue.ShutDown()
	group.Wait()
	f.away.Store(false)
}

// Await gives the store and the nodes some time to take the exits and matches that are on their way. A replica calls it as it
// stops, since the next one may never hear of them.
func (f *Feed) Await() {
	for began := time.Now(); time.Since(began) < awaitedFor; time.Sleep(50 * time.Millisecond) {
		if f.toStore.Load()+f.toNodes.Load() == 0 && f.unstored.empty() && f.forgotten.empty() {
			return
		}
	}
}

func (f *Feed) sweep(ctx context.Context, queue workqueue.TypedDelayingInterface[string]) {
	nodes, names := f.agents.Nodes(), []string{}
	for i, n := range nodes {
		names = append(names, n.Name)
		queue.AddAfter(n.Name, sweepEvery*time.Duration(i)/time.Duration(len(nodes)))
	}
	for name, at := range f.agents.Deletions() {
		if time.Since(at) < agents.NodeReturn {
			names = append(names, name)
		} else {
			f.cursors.Delete(name)
		}
	}
	_, err := call[struct{}](ctx, f.store, "nodes", names)
	f.heard(ctx, err)
}

func (f *Feed) heard(ctx context.Context, err error) {
	if ctx.Err() == nil && !f.away.Swap(err != nil) && err != nil {
		f.log.Warn("cannot store match records; the nodes keep them meanwhile", "error", err)
	}
}

// carry moves one page, and reports whether another waits.
func (f *Feed) carry(ctx context.Context, node string) (more bool, _ error) {
	agent, err := f.agents.Client(node)
	if n, _ := f.agents.Node(node); err != nil || !n.Live || ctx.Err() != nil {
		return false, nil //nolint:nilerr // the next sweep looks again
	}
	// Without a cursor, or with a store that is away, the batch is empty and only asks for the store's.
	batch := search.Batch{Node: node}
	after, known := f.cursors.Load(node)
	if known {
		reading, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		page, err := agent.ReadMatches(reading, &agentpb.MatchesRequest{After: after.(string)})
		if status.Code(err) == codes.Unimplemented {
			page = &agentpb.MatchPage{Cursor: after.(string), Complete: true, Playing: f.playing(node)} // which ends its outlines
		} else if err != nil {
			return false, err
		}
		batch = search.Batch{Node: node, After: after.(string), Cursor: page.GetCursor(), Lost: page.GetLost(), Complete: page.GetComplete(), Playing: page.GetPlaying()}
		for _, record := range page.GetRecords() {
			batch.Records = append(batch.Records, record)
		}
		more = page.GetMore()
	}
	cursor, err := call[string](ctx, f.store, "put", batch)
	if f.heard(ctx, err); err != nil {
		f.cursors.Delete(node)
		return false, err
	}
	f.cursors.Store(node, cursor)
	// Reading again after records also tells the agent that they are safe.
	return more || !known || cursor != batch.Cursor || len(batch.Records) > 0, nil
}

// tellNode reports false if it is worth trying again.
func (f *Feed) tellNode(name string, tell func(context.Context, agentpb.AgentClient) (taken bool, _ error)) bool {
	agent, err := f.agents.Client(name)
	if node, known := f.agents.Node(name); err != nil || !node.Live {
		return !known
	}
	ctx, cancel := context.WithTimeout(context.Background(), retryAfter)
	defer cancel()
	taken, err := tell(ctx, agent)
	return err == nil && taken || status.Code(err) == codes.Unimplemented
}
