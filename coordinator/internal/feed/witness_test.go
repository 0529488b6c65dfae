package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/coordinator/internal/agents"
)

func (n *node) Remind(_ context.Context, s *agentpb.Server, _ ...grpc.CallOption) (*agentpb.RemindResponse, error) {
	n.reminded.Store(s.GetSpec().GetRun(), s)
	return &agentpb.RemindResponse{}, nil
}

func server(run, state string, created, allocated int64) *agentpb.Server {
	s := &agentpb.Server{
		Spec: agenttest.Spec(run), State: state, CreatedAt: created,
		Labels: map[string]string{"match": run}, Annotations: map[string]string{"join-token": "secret"},
	}
	if s.Spec.Run = run; allocated != 0 {
		s.Allocation = &agentpb.Allocation{Id: run, At: allocated}
	}
	return s
}

func TestWhatANodeMayHaveLostIsPassedOn(t *testing.T) {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	var address atomic.Value
	var away atomic.Bool
	client := NewClient(func() (string, error) {
		if at, _ := address.Load().(string); at != "" && !away.Load() {
			return at, nil
		}
		return "", errors.New("no store runs")
	}, keys.Coordinator.AgentClient())
	agent := &node{}
	f := New(agent, client, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
	startStore(t, keys, &address)
	agenttest.Eventually(t, "the store answers", func() bool { _, err := client.Summary(t.Context()); return err == nil })

	now := time.Now().UnixNano()
	freed := server("freed", "Ready", 1, 0)
	freed.Freed = "Released"
	cases := []struct {
		old, cur          *agentpb.Server
		toStore, reminded bool
	}{
		{server("adopted", "Allocated", 1, now), server("adopted", "Allocated", 2, 2), true, true},
		{server("gone", "Allocated", 1, now), nil, true, true},
		{freed, server("freed", "Allocated", 2, 2), false, true},
		{server("changed", "Allocated", 1, now), server("changed", "Ready", 1, 0), false, false},
		{server("ended", "Shutdown", 1, now), nil, false, false},
		{server("guess", "Allocated", now, now), nil, false, false},
		{server("reserved", "Reserved", 1, now), nil, false, false},
		{server("idle", "Ready", 1, 0), nil, false, false},
	}
	away.Store(true)
	for _, c := range cases {
		f.ServerChanged("n", c.old, c.cur)
	}
	agent.servers = []*agentpb.Server{server("idle", "Ready", 1, 0)}
	for i := range storedAtOnce + 1 {
		agent.servers = append(agent.servers, server(fmt.Sprint("silent-", i), "Allocated", 1, now))
	}
	f.NodeChanged(agents.Node{Name: "n", Live: true}, agents.Node{Name: "n"})
	time.AfterFunc(100*time.Millisecond, func() { away.Store(false) })
	f.Await()

	for _, c := range cases {
		run := c.old.GetSpec().GetRun()
		_, reminded := agent.reminded.Load(run)
		if _, err := client.Get(t.Context(), run); (err == nil) != c.toStore || reminded != c.reminded {
			t.Errorf("%s: the store says %v, and the node was reminded: %t", run, err, reminded)
		}
	}
	if found, err := client.Find(t.Context(), search.Query{Limit: 100}); err != nil || len(found.Records) != storedAtOnce+3 {
		t.Errorf("the store has %d records: %v", len(found.Records), err)
	}
	found, err := client.Find(t.Context(), search.Query{Selector: "match=silent-7"})
	if err != nil || len(found.Records) != 1 || found.Records[0].Node != "n" || found.Records[0].Ending != nil || len(found.Records[0].Annotations) != 0 {
		t.Errorf("a search by label found %+v: %v", found.Records, err)
	}
}
