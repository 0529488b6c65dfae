package relay_test

import (
	"fmt"
	"net/netip"
	"regexp"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/sdk"
	"berth.dev/berth/api/impl/agentpb"
)

// games lets the SDK server be made before the agent's tables are.
type games struct{ core.Games }

func TestAWatchHasEveryAllocationInOrder(t *testing.T) {
	p := newPod(t)
	node := fakenode.New("node", netip.MustParseAddr("192.0.2.1"), t.TempDir(), 10, quiet)
	var (
		backend = &games{}
		book    *journal.Journal
		pods    []*corev1.Pod
		order   []string // written under the agent's lock
	)
	restart := func() {
		if p.agent.Close(); book != nil {
			must(t, book.Close())
		}
		agent := sdk.New(p.dir, backend, quiet)
		var err error
		backend.Core, book, err = node.OpenCore(p.ctx, pods, func(_ string, s *agentpb.Server, _ *corev1.Pod) {
			if seat := s.GetAnnotations()["seat"]; seat != "" && (order == nil || order[len(order)-1] != seat) {
				order = append(order, seat)
			}
			agent.Record(s)
			agent.Notify(run)
		})
		must(t, err)
		p.agent = agent
	}
	restart()
	t.Cleanup(func() { p.agent.Close(); must(t, book.Close()) })
	spec := &agentpb.RunSpec{Run: run, Namespace: "games", Name: "arena-0", Container: "game", Sdk: true}
	leased := backend.Core.Lease([]*agentpb.LeaseRequest_Item{{Spec: spec, Directives: &agentpb.Directives{}}}).GetResults()[0]
	pods = append(pods, node.RunPod(leased.GetServer().GetSpec()))
	backend.Core.AskKubelet(p.ctx)
	backend.Core.SetPod(pods[0])
	must(t, backend.Ready(run))
	must(t, p.agent.Open(run))
	watches := p.watches()
	for _, next := range watches {
		_, err := next()
		must(t, err)
	}

	allocate := func(n int) {
		seat := fmt.Sprint("seat-", n)
		reply, err := backend.Core.Allocate(p.ctx, &agentpb.AllocateRequest{
			Attempt: fmt.Sprint("try-", n), Namespace: "games", Selector: &agentpb.Selector{Allocated: n > 0}, Annotations: map[string]string{"seat": seat},
		})
		if err != nil || reply.GetRefusal() != nil {
			t.Errorf("%s: %v, %v", seat, reply, err)
		}
	}
	seatIn := regexp.MustCompile(`seat-\d+`)
	expect := func(watches map[string]func() (string, error), seats []string) {
		t.Helper()
		for name, next := range watches {
			for i, want := range seats {
				if got, err := next(); err != nil || seatIn.FindString(got) != want {
					t.Fatalf("%s, message %d: got %q, %v; want %s", name, i, seatIn.FindString(got), err, want)
				}
			}
		}
	}
	allocate(0)
	var clients sync.WaitGroup
	for client := range 32 {
		clients.Go(func() {
			for n := 1 + client; n < 200; n += 32 {
				allocate(n)
			}
		})
	}
	if clients.Wait(); len(order) != 200 {
		t.Fatalf("the agent made %d allocations", len(order))
	}
	expect(watches, order)

	// A new agent allocates before the relay has found it.
	restart()
	for n := 200; n < 210; n++ {
		allocate(n)
	}
	must(t, p.agent.Open(run))
	expect(watches, order[200:])
	expect(p.watches(), order[209:])
}
