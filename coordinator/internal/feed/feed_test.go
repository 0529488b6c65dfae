package feed

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/records"
)

// A node is a cluster of one, whose agent gives one record a page. Its cursor counts them.
type node struct {
	agentpb.AgentClient
	played, confirmed atomic.Int64
	exits             sync.Map // the code of each that it has taken, by pod
	servers           []*agentpb.Server
	reminded          sync.Map // by run
}

func (n *node) Nodes() []agents.Node                       { return []agents.Node{{Name: "n", Live: true}} }
func (n *node) Node(string) (agents.Node, bool)            { return n.Nodes()[0], true }
func (n *node) Deletions() map[string]time.Time            { return nil }
func (n *node) Client(string) (agentpb.AgentClient, error) { return n, nil }

func (n *node) ServersOn(string) []*agentpb.Server { return slices.Clone(n.servers) }

// Server knows only the run named "silent".
func (n *node) Server(_, run string) (*agentpb.Server, agents.Node, bool) {
	if run == "silent" {
		return &agentpb.Server{State: "Unhealthy", Reason: string(reasons.HealthFailed)}, n.Nodes()[0], true
	}
	return nil, n.Nodes()[0], false
}

// Exited takes an exit the second time that it is told.
func (n *node) Exited(_ context.Context, exit *agentpb.Exit, _ ...grpc.CallOption) (*agentpb.ExitResponse, error) {
	_, again := n.exits.LoadOrStore(exit.GetPod(), nil)
	if again {
		n.exits.Store(exit.GetPod(), exit.GetCode())
	}
	return &agentpb.ExitResponse{Open: !again}, nil
}

func (n *node) ReadMatches(_ context.Context, req *agentpb.MatchesRequest, _ ...grpc.CallOption) (*agentpb.MatchPage, error) {
	after, _ := strconv.ParseInt(req.GetAfter(), 10, 64)
	if n.confirmed.Store(after); after == n.played.Load() {
		return &agentpb.MatchPage{Cursor: req.GetAfter()}, nil
	}
	id := strconv.FormatInt(after+1, 10)
	record, err := json.Marshal(matches.Record{ID: id, Kind: matches.KindMatch, Node: "n", Started: time.Now()})
	return &agentpb.MatchPage{Cursor: id, Records: [][]byte{record}, More: after+1 < n.played.Load()}, err
}

// startStore runs one that is empty. Its address is set while it runs.
func startStore(t *testing.T, keys *identity.Install, address *atomic.Value) (stop func()) {
	cfg := records.Config{
		MetricsAddress: "127.0.0.1:0", KeysDir: t.TempDir(), SQLiteFile: filepath.Join(t.TempDir(), "db"),
		MaxSize: "1Gi", MaxAge: time.Hour, MaxEvents: 1, Log: slog.New(slog.DiscardHandler),
	}
	if err := keys.State.AgentFiles().WriteDir(cfg.KeysDir); err != nil {
		t.Fatal(err)
	}
	return agenttest.Go(t, func(ctx context.Context) error {
		defer address.Store("")
		for {
			free, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			cfg.Address = free.Addr().String()
			free.Close()
			address.Store(cfg.Address)
			if err := records.Run(ctx, cfg); !errors.Is(err, syscall.EADDRINUSE) {
				return err
			}
		}
	})
}

// withStore returns a feed whose store answers, unless away is set.
func withStore(t *testing.T, agent Agents) (_ *Feed, _ *Client, away *atomic.Bool) {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	var address atomic.Value
	away = new(atomic.Bool)
	client := NewClient(func() (string, error) {
		if at, _ := address.Load().(string); at != "" && !away.Load() {
			return at, nil
		}
		return "", errors.New("no store runs")
	}, keys.Coordinator.AgentClient())
	f := New(agent, client, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
	startStore(t, keys, &address)
	agenttest.Eventually(t, "the store answers", func() bool { _, err := client.Summary(t.Context()); return err == nil })
	return f, client, away
}

func TestAStoreThatComesBackEmptyFillsAgain(t *testing.T) {
	keys, err := identity.Generate()
	if err != nil {
		t.Fatal(err)
	}
	var address atomic.Value
	client := NewClient(func() (string, error) {
		if at, _ := address.Load().(string); at != "" {
			return at, nil
		}
		return "", errors.New("no store runs")
	}, keys.Coordinator.AgentClient())
	n := &node{}
	f := New(n, client, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
	holds := func(want int) {
		t.Helper()
		agenttest.Eventually(t, "the store has every record, and the node knows", func() bool {
			found, err := client.Find(t.Context(), search.Query{})
			return err == nil && len(found.Records) == want && n.confirmed.Load() == int64(want) && !f.away.Load()
		})
	}
	play := func() { n.played.Add(1); f.ServerChanged("n", nil, nil) }

	stop := startStore(t, keys, &address)
	holds(0)
	n.played.Store(3)
	agenttest.Go(t, func(ctx context.Context) error { f.Run(ctx); return nil })
	holds(3)
	if _, err := client.Get(t.Context(), "9"); !errors.Is(err, search.ErrNotFound) {
		t.Errorf("a record that is not there: %v", err)
	}
	if _, err := client.Find(t.Context(), search.Query{Selector: "a b"}); !errors.Is(err, search.ErrInvalid) {
		t.Errorf("a bad selector: %v", err)
	}

	stop()
	play()
	agenttest.Eventually(t, "the store is missed", f.away.Load)
	stop = startStore(t, keys, &address)
	holds(4)

	stop() // this time the feed still has the old store's cursor
	startStore(t, keys, &address)
	play()
	holds(5)
}
