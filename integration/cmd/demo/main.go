// Command demo boots a local cluster, installs Berth, allocates a server and plays on it. The cluster
// stays if all of that works, and is removed otherwise. It needs root.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"google.golang.org/protobuf/encoding/protojson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

const (
	example   = "docs/examples/arena.yaml"
	namespace = "default"
	set       = "arena"
	// heldPort starts the chart's default range, so a new node would lease it first.
	heldPort = 7000
)

const farewell = `
The cluster is still running. Try:

  sudo bin/lab kubectl get gameserversets,gameservers
  sudo bin/lab kubectl scale gameserverset arena --replicas 8
  sudo bin/lab hub bash     # a shell where the players are, with kubectl and helm

"make demo-down" removes it.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func step(text string) { fmt.Println("==>", text) }

func run(ctx context.Context) error {
	step("Finding the tools (the first run fetches them)")
	if err := cluster.Prepare(ctx); err != nil {
		return err
	}
	r, err := rig.Start(ctx, rig.Options{Values: rig.Values{}, Progress: step})
	if err != nil {
		return err
	}
	if err := show(ctx, r); err != nil {
		if ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, r.Describe(ctx, namespace))
		}
		return errors.Join(err, r.Close())
	}
	if !rig.Attached() {
		if err := r.Cluster.Keep(); err != nil {
			return err
		}
	}
	fmt.Print(farewell)
	return nil
}

func show(ctx context.Context, r *rig.Rig) error {
	step(fmt.Sprintf("Binding UDP port %d on each node, in a process that Kubernetes knows nothing of", heldPort))
	for _, node := range r.Cluster.Nodes() {
		release, err := r.HoldPorts(node.Name, "udp", heldPort)
		if err != nil {
			return err
		}
		defer release()
	}
	for _, part := range []func(context.Context, *rig.Rig) error{apply, showSkipped, play} {
		if err := part(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func apply(ctx context.Context, r *rig.Rig) error {
	step("kubectl apply -f " + example)
	root, err := images.Root(ctx)
	if err != nil {
		return err
	}
	if _, err := r.Cluster.Kubectl(ctx, "apply", "-f", root+"/"+example); err != nil {
		return err
	}
	return showServers(ctx, r, 0)
}

// showServers waits until so many servers are allocated and the rest are Ready, and prints them.
func showServers(ctx context.Context, r *rig.Rig, allocated int32) error {
	err := rig.Poll(ctx, rig.Patience, func(ctx context.Context) error {
		s, err := r.Berth.Sets(namespace).Get(ctx, set, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if s.Status.AllocatedReplicas != allocated || s.Status.ReadyReplicas != *s.Spec.Replicas-allocated {
			return fmt.Errorf("%d servers are Ready and %d Allocated", s.Status.ReadyReplicas, s.Status.AllocatedReplicas)
		}
		servers, err := r.Berth.Servers(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		states := map[v1alpha1.State]int32{}
		for _, gs := range servers.Items {
			states[gs.Status.State]++
		}
		if states[v1alpha1.Allocated] != allocated || states[v1alpha1.Ready] != s.Status.ReadyReplicas {
			return fmt.Errorf("the servers' states are %v", states)
		}
		return nil
	})
	if err != nil {
		return err
	}
	table, err := r.Cluster.Kubectl(ctx, "get", "gameservers")
	fmt.Println(strings.TrimSpace(table))
	return err
}

func showSkipped(ctx context.Context, r *rig.Rig) error {
	servers, err := r.Berth.Servers(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, gs := range servers.Items {
		if gs.Status.Ports[0].Port == heldPort {
			return fmt.Errorf("%s was given port %d, which is held", gs.Name, heldPort)
		}
	}
	node := servers.Items[0].Status.NodeName
	step(fmt.Sprintf("No server got port %d. The agent on %s says why", heldPort, node))
	ports, err := r.AgentPorts(ctx, node)
	if err != nil {
		return err
	}
	for _, p := range ports {
		fmt.Printf("%d  %-7s %s\n", p.Port, p.State, cmp.Or(p.Server, p.Holder))
	}
	return nil
}

func play(ctx context.Context, r *rig.Rig) error {
	allocator, err := r.NewAllocator(ctx, rig.AnyReplica)
	if err != nil {
		return err
	}
	defer allocator.Close()
	request := rig.Request(namespace, set)
	step("Allocating a server: POST /gameserverallocation " + protojson.MarshalOptions{}.Format(request))
	var reply *allocation.AllocationResponse
	key := rand.Text() // with a key, trying again can never take a second server
	err = rig.Poll(ctx, rig.Patience, func(ctx context.Context) (err error) {
		reply, err = allocator.REST(ctx, request, key)
		return err
	})
	if err != nil {
		return err
	}
	address := rig.ReplyAddress(reply)
	fmt.Printf("%s, on %s, at %s\n", reply.GameServerName, reply.NodeName, address)

	step("Playing through the host port")
	for _, network := range []string{"udp", "tcp"} {
		answer, err := r.Player(network, address).Expect(ctx, "hello", "hello")
		if err != nil {
			return err
		}
		if answer.Name != reply.GameServerName {
			return fmt.Errorf("%s answered in place of %s", answer.Name, reply.GameServerName)
		}
		fmt.Printf("%s %s: %s answers %q\n", network, address, answer.Name, answer.Text)
	}
	step("kubectl get gameservers")
	return showServers(ctx, r, 1)
}
