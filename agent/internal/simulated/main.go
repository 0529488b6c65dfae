// Command simulated runs the agents of many nodes in one process, each on a loopback address of its own, with a
// simulated kernel and kubelet. The benchmarks in integration/simulation start it.
package main

import (
	"context"
	"errors"
	"expvar"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	_ "net/http/pprof" // the benchmarks collect garbage and count goroutines through it
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/api/impl/logging"
)

// The agent's default ports.
const (
	gossipPort = 9370 + iota
	rpcPort
	metricsPort
	debugPort
)

var (
	count      = flag.Int("nodes", 1, "how many nodes")
	first      = flag.String("first", "", "the first node's loopback address; the others follow it")
	dir        = flag.String("dir", "", "folder with the agents' keys in keys/, and for their journals")
	control    = flag.String("control", "", "loopback address and port for /debug/ and the dials")
	kubeconfig = flag.String("kubeconfig", "", "the API server; without one, the nodes are parked")
	podsEach   = flag.Int("pods", 110, "how many pods fit a node")
	replica    = flag.String("coordinator", "", "the coordinator's gossip address, for parked nodes")
)

// dial is a time that starts at 0 and is turned while the nodes run, as by GET /latency?set=100ms.
type dial struct{ nanoseconds atomic.Int64 }

var (
	// latency delays all that parked agents send to a coordinator.
	latency dial
	// matchTime is how long a game runs once it is told of its allocation. With 0 it runs for ever.
	matchTime dial
)

func (d *dial) get() time.Duration { return time.Duration(d.nanoseconds.Load()) }

func (d *dial) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to, err := time.ParseDuration(r.FormValue("set"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	d.nanoseconds.Store(int64(to))
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "simulated nodes:", err)
		os.Exit(1)
	}
}

func run() error {
	ip, err := netip.ParseAddr(*first)
	if err != nil || !ip.IsLoopback() {
		return fmt.Errorf("--first %q is not a loopback address", *first)
	}
	if at, err := netip.ParseAddrPort(*control); err != nil || !at.Addr().IsLoopback() || *dir == "" {
		return errors.New("--dir is required, and --control must be a loopback address and port")
	}
	log := logging.New(slog.LevelWarn)
	nodes := make([]*fakenode.Node, *count)
	for i := range nodes {
		name := fmt.Sprintf("node-%04d", i)
		nodes[i] = fakenode.New(name, ip, filepath.Join(*dir, name), *podsEach, log.With("node", name))
		ip = ip.Next()
	}
	group, ctx := errgroup.WithContext(context.Background())
	keys := filepath.Join(*dir, "keys")
	if *kubeconfig != "" {
		err = startWhole(ctx, group, nodes, keys)
	} else {
		err = startParked(ctx, group, nodes, keys)
	}
	if err != nil {
		return err
	}
	http.Handle("/latency", &latency)
	http.Handle("/match", &matchTime)
	expvar.Publish("matches", expvar.Func(func() any { return matches.Load() }))
	// Listening comes last, so that an answer means that the nodes have started.
	server := &http.Server{Addr: *control, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	group.Go(server.ListenAndServe)
	return group.Wait()
}
