// Command simulated stands in for the API server of a cluster that is too large to run one for. It leases servers
// from parked agents, makes the GameServers and pods that the controllers would have made for them, and serves those
// to a real coordinator. The benchmarks in integration/simulation start it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
)

// plan is what the cluster starts with.
type plan struct {
	// Keys is the coordinators' Secret.
	Keys *corev1.Secret
	Sets []*v1alpha1.GameServerSet
	// Agents are gRPC addresses. The servers of each set are dealt out to them in turn.
	Agents []netip.AddrPort
}

func main() {
	file := flag.String("plan", "", "JSON file with the keys, the sets and the agents' addresses")
	listen := flag.String("listen", "", "loopback address and port, for plain HTTP")
	flag.Parse()
	if err := run(*file, *listen); err != nil {
		fmt.Fprintln(os.Stderr, "simulated API server:", err)
		os.Exit(1)
	}
}

func run(file, listen string) error {
	if at, err := netip.ParseAddrPort(listen); err != nil || !at.Addr().IsLoopback() {
		return fmt.Errorf("--listen %q is not a loopback address and port", listen)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var p plan
	if err := json.Unmarshal(text, &p); err != nil {
		return fmt.Errorf("--plan: %w", err)
	}
	if p.Keys == nil || len(p.Agents) == 0 {
		return errors.New("--plan needs keys and agents")
	}
	state, err := identity.ParseState(p.Keys.Data["state.json"])
	if err != nil {
		return err
	}
	material, err := state.Coordinator()
	if err != nil {
		return err
	}
	keys := &identity.Credentials{}
	keys.Set(material)
	api := newAPI()
	if err := errors.Join(api.add("secrets", p.Keys), seed(context.Background(), api, p, keys.AgentClient())); err != nil {
		return err
	}
	return (&http.Server{Addr: listen, Handler: api, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
