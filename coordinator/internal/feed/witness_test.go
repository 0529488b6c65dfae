package feed

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/coordinator/internal/agents"
)

func (n *node) Remind(_ context.Context, s *agentpb.Server, _ ...grpc.CallOption) (*agentpb.RemindResponse, error) {
	n.reminded.Store(s.GetSpec().GetRun(), s)
	return &agentpb.RemindResponse{}, nil
}

func server(run, state string, created, allocated int64) *agentpb.Server {
	s := &agentpb.Server{
		Spec: agenttest.Spec(run), Pod: &agentpb.Pod{Uid: run}, State: state, CreatedAt: created,
		Labels: map[string]string{"match": run}, Annotations: map[string]string{"join-token": "secret"},
	}
	if s.Spec.Run = run; allocated != 0 {
		s.Allocation = &agentpb.Allocation{Id: run, At: allocated}
	}
	return s
}

func TestWhatANodeMayHaveLostIsPassedOn(t *testing.T) {
	agent := &node{}
	f, client, away := withStore(t, agent)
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

// recordless is an agent of the first release, or one that cannot open its folder.
type recordless struct{ *node }

func (n recordless) Client(string) (agentpb.AgentClient, error) { return n, nil }

func (recordless) ReadMatches(context.Context, *agentpb.MatchesRequest, ...grpc.CallOption) (*agentpb.MatchPage, error) {
	return nil, status.Error(codes.Unimplemented, "this agent keeps no records of matches")
}

func TestAnOutlineEndsThoughItsAgentKeepsNoRecords(t *testing.T) {
	agent := recordless{&node{}}
	f, client, _ := withStore(t, agent)
	now := time.Now().UnixNano()
	agent.servers = []*agentpb.Server{server("goes-on", "Allocated", 1, now), server("ends", "Allocated", 1, now)}
	f.NodeChanged(agents.Node{Name: "n", Live: true}, agents.Node{Name: "n"})
	f.Await()
	agent.servers[1] = server("ends", "Ready", 1, 0)
	for more := true; more; {
		var err error
		if more, err = f.carry(t.Context(), "n"); err != nil {
			t.Fatal(err)
		}
	}
	for id, over := range map[string]bool{"goes-on": false, "ends": true} {
		if r, err := client.Get(t.Context(), id); err != nil || (r.Ending != nil) != over {
			t.Errorf("%s: %+v, %v", id, r.Ending, err)
		}
	}
}

func TestABacklogTriesEachServerOnceAndForItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var got []string
		b := &backlog{size: 50, send: func(_ string, servers []*agentpb.Server) bool {
			if time.Since(began) < triedFor+time.Minute {
				return false
			}
			for _, s := range servers {
				got = append(got, s.GetSpec().GetRun())
			}
			return true
		}}
		b.add("n", server("early", "Allocated", 1, 2))
		time.Sleep(triedFor - time.Second)
		b.add("n", server("late", "Allocated", 1, 2))
		b.add("n", server("late", "Allocated", 1, 2))
		time.Sleep(triedFor)
		if !b.empty() || fmt.Sprint(got) != "[late]" {
			t.Errorf("it sent %v", got)
		}
	})
}
