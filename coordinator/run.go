package coordinator

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"berth.dev/berth/api/impl/health"
	"berth.dev/berth/api/impl/heap"
	"berth.dev/berth/coordinator/internal/dashboard"
	"berth.dev/berth/coordinator/internal/drain"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/teams"
)

// finishWithin is how long a replica that has stopped serving may go on with take-backs that it cannot save. It outlasts the
// frontend's wait for its last requests, and with the shutdown delay it fits in the pod's grace period.
const finishWithin = 22 * time.Second

// Run serves until ctx ends. It then gives up the Lease at once, but answers for the shutdown delay and finishes
// the requests in flight, so that no caller notices. Last, it takes back the allocations that reached no caller, or
// leaves that to the leader. Call it once.
func (c *Coordinator) Run(ctx context.Context) error {
	password, err := c.password()
	if err != nil {
		return err
	}
	shown := dashboard.Config{Source: source{c}, Password: password, Peers: c.regions.directory.Overview, Log: c.cfg.Log}
	if c.records != nil {
		shown.Records = c.records
	}
	board := dashboard.New(shown)
	c.view.OnServer(board.ServerChanged)
	c.room.OnResult(board.Allocation)
	c.room.OnWait(board.Wait)
	gate := teams.New(teams.Config{
		Reviews: c.reviews.AuthorizationV1().SubjectAccessReviews(), TokenReviews: c.reviews.AuthenticationV1().TokenReviews(), Namespace: c.cfg.Namespace,
		Tokens: c.credentials.WebhookTokens, Keys: c.credentials.TicketKeys, Namespaces: board.Namespaces, NamespaceReader: c.reviews.CoreV1().Namespaces(),
	})
	webhook := gate.Webhook(drain.NewWebhook(c.cluster, c.view, c.credentials.WebhookTokens, c.registry).Handler())

	stopTracing, err := c.tracer.Export()
	if err != nil {
		return err
	}
	defer stopTracing()

	var listeners [4]net.Listener
	for i, address := range []string{c.listenOn(c.cfg.AllocatorPort), c.listenOn(c.cfg.WebhookPort), c.listenOn(c.cfg.MetricsPort), c.settings.dashboard.String()} {
		if listeners[i], err = net.Listen("tcp", address); err != nil {
			return err
		}
		defer func() { _ = listeners[i].Close() }()
	}
	fronts := map[net.Listener]*frontend.Frontend{listeners[0]: frontend.New(&c.regions, c.credentials.AllocatorServer(), c.cfg.Log)}
	if c.cfg.PlainAllocatorPort != 0 {
		plain, err := net.Listen("tcp", c.listenOn(c.cfg.PlainAllocatorPort))
		if err != nil {
			return err
		}
		defer func() { _ = plain.Close() }()
		fronts[plain] = frontend.NewPlain(&c.regions, c.cfg.Log)
		c.cfg.Log.Warn("serving the allocator without TLS too: whoever reaches the port may allocate in every namespace", "port", c.cfg.PlainAllocatorPort)
	}
	var people net.Listener
	if c.cfg.TeamsPort != 0 {
		if people, err = net.Listen("tcp", c.listenOn(c.cfg.TeamsPort)); err != nil {
			return err
		}
		defer func() { _ = people.Close() }()
	}
	var agones net.Listener
	if c.bridge != nil {
		if agones, err = net.Listen("tcp", c.listenOn(c.cfg.AgonesPort)); err != nil {
			return err
		}
		defer func() { _ = agones.Close() }()
	}
	c.lastBeat.Store(time.Now().UnixNano())

	// Three lifetimes, each outlasting the one before: leading, serving, and knowing the agents.
	group, leading := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	knowing, stopKnowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopKnowing()

	group.Go(func() error { return c.election.Run(leading, c.lead) })
	group.Go(func() error {
		<-leading.Done()
		c.stopping.Store(true)
		if ctx.Err() != nil {
			time.Sleep(c.cfg.ShutdownDelay)
		}
		c.room.Withdraw() // the frontend drains for half a second before it ends their waits
		stopServing()
		return nil
	})
	bridged := make(chan struct{}) // closed once the bridge has answered its last caller
	group.Go(func() error {
		defer close(bridged)
		if c.bridge == nil {
			return nil
		}
		return c.bridge.Run(serving, agones)
	})
	answered := make(chan struct{}) // likewise for the other fronts
	group.Go(func() error {
		defer close(answered)
		select {
		case <-c.informed: // until then, a caller would be told that nothing is free
		case <-serving.Done():
			return nil
		}
		answering, untilOneFails := errgroup.WithContext(serving)
		for listener, front := range fronts {
			front.Tracer, front.Host = c.tracer, c.regions.host
			answering.Go(func() error { return front.Serve(untilOneFails, listener) })
		}
		if people != nil {
			answering.Go(func() error {
				pages := gate.Handler(board.ByRights(), &c.regions, untilOneFails.Done())
				return health.ServeAPIServer(untilOneFails, people, c.credentials.WebhookServer(), pages)
			})
		}
		return answering.Wait()
	})
	group.Go(func() error {
		defer stopKnowing()
		<-serving.Done()
		finishing, cancel := context.WithTimeout(knowing, finishWithin)
		defer cancel()
		<-answered
		<-bridged
		c.finish(finishing)
		return nil
	})
	group.Go(func() error {
		return health.ServeAPIServer(serving, listeners[1], c.credentials.WebhookServer(), webhook)
	})
	group.Go(func() error { return health.Serve(serving, listeners[2], health.Handler(c.registry, c.alive, c.ready)) })
	group.Go(func() error { return health.Serve(serving, listeners[3], gate.Operators(board.Handler())) })
	group.Go(func() error { board.Run(serving); return nil })
	group.Go(func() error { c.cluster.Run(knowing); return nil })
	group.Go(func() error { c.controllers.Forewarner.Run(knowing); return nil })
	group.Go(func() error { heap.Bound(knowing); return nil })
	group.Go(func() error { c.watchOver(knowing); return nil })
	for _, run := range []func(context.Context) error{
		c.keeper.Run, c.mesh.Run, c.view.Run, c.keyTable.Run, c.keyTable.CatchUp, c.room.Run, c.callers.Run, c.watchPeers, c.regions.directory.Run,
		c.allocator.Run, c.regions.router.Run,
	} {
		group.Go(func() error { return run(knowing) })
	}
	return group.Wait()
}

// finish delivers what only this replica knows. It needs the connections to agents and peers.
func (c *Coordinator) finish(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	if c.feed != nil {
		group.Go(c.feed.Await) // which has a limit of its own
	}
	group.Go(func() { c.regions.router.Drain(ctx) })
	c.allocator.Drain(ctx)
}

// listenOn takes every address, for port-forwarding and dual-stack Services. Replicas that share a machine each
// keep to their own loopback address.
func (c *Coordinator) listenOn(port int) string {
	if c.settings.ip.IsLoopback() {
		return netip.AddrPortFrom(c.settings.ip, uint16(port)).String()
	}
	return ":" + strconv.Itoa(port)
}

func (c *Coordinator) password() (string, error) {
	if c.cfg.DashboardPasswordFile == "" {
		return "", nil
	}
	text, err := os.ReadFile(c.cfg.DashboardPasswordFile)
	if err != nil {
		return "", fmt.Errorf("--dashboard-password-file: %w", err)
	}
	password := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if password == "" {
		return "", fmt.Errorf("--dashboard-password-file %s is empty", c.cfg.DashboardPasswordFile)
	}
	return password, nil
}
