package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"berth.dev/berth/api/agones/allocation"
)

const (
	// agentLatency keeps requests in flight, which a coordinator that shares its cores with its callers otherwise
	// answers as fast as they can ask. It is under the time after which an allocator gives up on an agent.
	agentLatency = 500 * time.Millisecond
	// backOff is the mean wait of a caller that was refused.
	backOff = 2 * time.Second
	// callersEach share one connection.
	callersEach = 256
)

// surge is what one crowd of callers saw, and what it cost the coordinator in MiB.
type surge struct {
	served, refused timings
	memory          float64
}

// measureOverload sends crowds of callers, each a multiple of the limit, to join matches by counter.
func measureOverload(t testing.TB, s size, limit int, multiples []int, each time.Duration) (surges []surge) {
	p := newParked(t, s, "-max-in-flight", strconv.Itoa(limit))
	client, given := p.dial(p.leader), newLedger()
	p.allocate(client, given, load{count: s.servers, callers: 1})
	p.settle(s.servers)
	calm, _ := p.leader.resident()
	goroutines := p.leader.goroutines()
	report(t, "%s, a limit of %d in flight, agents %s away; %.0f MiB of anonymous memory before", s, limit, agentLatency, calm)
	_, err := p.agents.get(controlPort, "/latency?set="+agentLatency.String())
	check(t, err)

	var clients []allocator
	served := 0
	for _, multiple := range multiples {
		for len(clients)*callersEach < multiple*limit {
			clients = append(clients, p.dial(p.leader))
		}
		s := p.surge(clients, multiple*limit, each)
		report(t, "%d callers for %s: at most %.0f MiB; served: %s; refused: %s", multiple*limit, each, s.memory, s.served, s.refused)
		served, surges = served+len(s.served), append(surges, s)
	}
	if last := surges[len(surges)-1]; len(last.refused) == 0 || len(last.served) == 0 {
		t.Errorf("the largest crowd had %d served and %d refused, want some of each", len(last.served), len(last.refused))
	}

	_, err = p.agents.get(controlPort, "/latency?set=0s")
	check(t, err)
	// An attempt that an agent answered too late may have counted a player, whose caller was then sent elsewhere.
	count, late := int(p.checkAgents(given)), p.leader.metrics().sum("berth_allocation_misses_total", `cause="unanswered"`)
	report(t, "%d callers were served, the servers count %d players, and %d attempts were answered too late", served, count, late)
	if count < served || count > served+late {
		t.Error("the count of players is wrong")
	}
	_, err = client.Allocate(t.Context(), p.joinRequest(0))
	check(t, err)
	// Each connection that is still open has a few goroutines, the controllers' to the API server among them.
	eventually(t, 100*time.Millisecond, func() error {
		if now := p.leader.goroutines(); now > goroutines+float64(4*len(clients)+50) {
			return fmt.Errorf("%.0f goroutines remain, from %.0f", now, goroutines)
		}
		return nil
	})
	return surges
}

func (p *parked) joinRequest(i int) *allocation.AllocationRequest {
	request := p.request(i)
	request.Scheduling = allocation.AllocationRequest_Distributed
	request.GameServerSelectors[0].GameServerState = allocation.GameServerSelector_ALLOCATED
	request.Counters = map[string]*allocation.CounterAction{counter: {Action: wrapperspb.String("Increment"), Amount: wrapperspb.Int64(1)}}
	return request
}

// surge fails the test on any answer but a server, or a refusal that says what to do.
func (p *parked) surge(clients []allocator, callers int, length time.Duration) (s surge) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(p.t.Context())
	lasting, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	rest := func(most time.Duration) {
		select {
		case <-lasting.Done():
		case <-time.After(rand.N(most)):
		}
	}
	for i := range callers {
		group.Go(func() error {
			request := p.joinRequest(i)
			for rest(min(2*backOff, length/4)); lasting.Err() == nil; {
				_, took, err := timed(ctx, clients[i/callersEach], request)
				refusal := status.Convert(err)
				overloaded := refusal.Code() == codes.Unavailable && strings.HasPrefix(refusal.Message(), "this allocator") && strings.HasSuffix(refusal.Message(), "retry shortly")
				if err != nil && !overloaded {
					return err
				}
				mu.Lock()
				if overloaded {
					s.refused = append(s.refused, took)
				} else {
					s.served = append(s.served, took)
				}
				mu.Unlock()
				if overloaded {
					rest(2 * backOff)
				}
			}
			return nil
		})
	}
	for ; lasting.Err() == nil; time.Sleep(50 * time.Millisecond) {
		anonymous, _ := p.leader.resident()
		s.memory = max(s.memory, anonymous)
	}
	check(p.t, group.Wait())
	return s
}
