//go:build e2e && long

package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/probe/task"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

// doctorObjects lists the probes and test servers of every namespace.
func (o operator) doctorObjects() string {
	var ours []string
	for _, name := range strings.Fields(o.Kubectl("get", "pods,gameservers.berth.dev", "--all-namespaces", "-o", "name")) {
		if strings.Contains(name, "/berth-doctor-") {
			ours = append(ours, name)
		}
	}
	return strings.Join(ours, " ")
}

// doctorSays takes phrases with single spaces, and requires that nothing is left.
func (o operator) doctorSays(code int, flags string, phrases ...string) {
	o.T.Helper()
	if err := operatorFinds(strings.Join(strings.Fields(o.says(code, "doctor "+flags)), " "), phrases...); err != nil {
		o.T.Error(err)
	}
	if left := o.doctorObjects(); left != "" {
		o.Fatalf("left behind: %s", left)
	}
}

func TestDoctor(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	// stop signals a run once its test server has a pod.
	stop := func(o operator, signal os.Signal) int {
		var out bytes.Buffer
		cmd := o.command(o.Ctx, "doctor", "--nodes", "node-1")
		cmd.Stdout, cmd.Stderr = &out, &out
		o.Must(cmd.Start())
		o.Eventually("the test server's pod", func(context.Context) error {
			if strings.Count(o.doctorObjects(), "-server") < 2 {
				return errors.New("it has none")
			}
			return nil
		})
		o.Must(cmd.Process.Signal(signal))
		_ = cmd.Wait() // The caller judges the code.
		o.T.Log(out.String())
		return cmd.ProcessState.ExitCode()
	}

	o.step("Ctrl-C leaves nothing", func(o operator) {
		if code, left := stop(o, os.Interrupt), o.doctorObjects(); code != 130 || left != "" {
			o.Fatalf("exit code %d, and left behind: %s", code, left)
		}
	})

	o.step("a healthy cluster passes, after a killed run", func(o operator) {
		if stop(o, os.Kill); o.doctorObjects() == "" {
			o.Fatalf("the killed run left nothing to remove")
		}
		o.Eventually("the test server to run", func(context.Context) error {
			return operatorFinds(o.Kubectl("get", "gameservers.berth.dev", "-n", o.Namespace, "--show-labels"), task.SDKLabel)
		})
		anything := &allocation.AllocationRequest{Namespace: o.Namespace, GameServerSelectors: []*allocation.GameServerSelector{
			{GameServerState: allocation.GameServerSelector_READY}, {GameServerState: allocation.GameServerSelector_ALLOCATED},
		}}
		if reply, err := o.Allocator(rig.AnyReplica).GRPC(o.Ctx, anything, ""); status.Code(err) != codes.ResourceExhausted {
			o.Fatalf("a request for any server got %v, %v", reply, err)
		}
		o.doctorSays(0, "", "PASSED versions", "PASSED image", "PASSED kubelet-dir", "PASSED cgroup-dir", "PASSED gossip-nodes", "PASSED gossip-from-pods",
			"PASSED gossip-to-pods", "PASSED rpc", "PASSED test-server", "PASSED game-port", "PASSED eviction-webhook", "PASSED volume-driver")
	})

	o.step("firewalls and a wrong kubelet dir", func(o operator) {
		defer func() { o.Must(o.Cluster.HealAll(o.Ctx)) }()
		var nodes []string
		for _, n := range o.Cluster.Nodes() {
			nodes = append(nodes, n.IP())
		}
		for _, link := range []cluster.Link{
			{From: nodes[0], To: nodes[1], Protocol: "udp", Ports: []int{9370}},
			{From: "hub", Protocol: "udp"},
			{From: "hub", Protocol: "tcp", Ports: []int{9443}},
		} {
			_, err := o.Cluster.Cut(o.Ctx, link)
			o.Must(err)
		}
		o.doctorSays(3, "--kubelet-dir /var/lib/elsewhere",
			"FAILED gossip-nodes TCP passes, UDP is blocked on port 9370", "node-1 to node-2", "node-2 to node-1", "Allow UDP port 9370 from the nodes to each other",
			"PASSED rpc", "TCP passes, UDP is blocked from this machine", "Allow UDP ports 7000-8000", "FAILED eviction-webhook", "Allow TCP port 9443",
			"FAILED kubelet-dir node-1", "/var/lib/elsewhere is not the kubelet's folder", "SKIPPED cgroup-dir")
	})

	// A namespace without Berth stands for a cluster without it. The installed agents hold the usual ports.
	before := "--berth-namespace " + o.Namespace + " --gossip-port 9380 --rpc-port 9381 --image "
	o.step("before the install", func(o operator) {
		o.doctorSays(0, before+images.Agent.Ref(), "PASSED agent-ports", "PASSED kubelet-dir", "PASSED gossip-nodes", "PASSED gossip-to-pods", "PASSED rpc",
			"PASSED game-port", "SKIPPED eviction-webhook")
	})

	o.step("a bad image", func(o operator) {
		o.doctorSays(3, before+"localhost/no-such-image:1 --nodes node-1", "FAILED image node-1: Cannot pull localhost/no-such-image:1", "SKIPPED kubelet-dir", "SKIPPED rpc", "SKIPPED game-port")
	})
}
