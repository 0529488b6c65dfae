package simulation

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
)

type allocator = allocation.AllocationServiceClient

// dial makes a matchmaker's connection to a replica.
func (w *world) dial(replica *process) allocator {
	config := w.keys.Client.Clone()
	config.ServerName = "localhost"
	conn, err := grpc.NewClient("passthrough:///"+netip.AddrPortFrom(replica.ip, allocatorPort).String(),
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	check(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	return allocation.NewAllocationServiceClient(conn)
}

// request asks for a Ready server, of each set in turn.
func (w *world) request(i int) *allocation.AllocationRequest {
	return &allocation.AllocationRequest{Namespace: namespace, GameServerSelectors: []*allocation.GameServerSelector{
		{MatchLabels: map[string]string{v1alpha1.LabelSet: setName(i % w.sets)}},
	}}
}

// ledger records what callers were given, where no server ends.
type ledger struct {
	mu    sync.Mutex
	nodes map[string]string // by server
}

func newLedger() *ledger { return &ledger{nodes: map[string]string{}} }

func (l *ledger) add(reply *allocation.AllocationResponse) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, twice := l.nodes[reply.GetGameServerName()]; twice {
		return fmt.Errorf("%s was handed out twice", reply.GetGameServerName())
	}
	l.nodes[reply.GetGameServerName()] = reply.GetNodeName()
	return nil
}

// load is a number of allocations, by callers that each wait for a reply and then for the pause.
type load struct {
	count, callers int
	pause          time.Duration
	scheduling     allocation.AllocationRequest_SchedulingStrategy
}

// allocate fails the test at the first refusal.
func (w *world) allocate(client allocator, given *ledger, l load) timings {
	w.t.Helper()
	took := make(timings, l.count)
	group, ctx := errgroup.WithContext(w.t.Context())
	for caller := range l.callers {
		group.Go(func() error {
			for i := caller; i < l.count; i += l.callers {
				request := w.request(i)
				request.Scheduling = l.scheduling
				reply, spent, err := timed(ctx, client, request)
				if err == nil {
					took[i], err = spent, given.add(reply)
				}
				if err != nil {
					return err
				}
				time.Sleep(l.pause)
			}
			return nil
		})
	}
	check(w.t, group.Wait())
	return took
}

func timed(ctx context.Context, client allocator, request *allocation.AllocationRequest) (*allocation.AllocationResponse, time.Duration, error) {
	start := time.Now()
	reply, err := client.Allocate(ctx, request)
	return reply, time.Since(start), err
}

type timings []time.Duration

// percentile is 0 if there are no timings.
func (d timings) percentile(p int) time.Duration {
	if len(d) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(d))[(len(d)-1)*p/100]
}

func (d timings) String() string {
	ms := func(p int) float64 { return d.percentile(p).Seconds() * 1000 }
	return fmt.Sprintf("p50 %.2f ms, p99 %.2f ms, most %.2f ms, of %d", ms(50), ms(99), ms(100), len(d))
}
