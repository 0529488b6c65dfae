package main

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/fence"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/rpc"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
)

// startParked runs what a coordinator can see of each agent: the tables, the journal and the gRPC server with its
// heartbeat. It leaves out the timers and audits, and stands in for gossip, so that a thousand agents fit two cores.
// With no API server, each lease gets a running pod at once.
func startParked(ctx context.Context, group *errgroup.Group, nodes []*node, keysDir string) error {
	material, err := identity.LoadDir(keysDir)
	if err != nil {
		return err
	}
	keys := &identity.Credentials{}
	keys.Set(material)
	for _, n := range nodes {
		leased := make(chan struct{}, 1)
		c, err := n.openCore(ctx, leased)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", netip.AddrPortFrom(n.ip, rpcPort).String())
		if err != nil {
			return err
		}
		leader := fence.New(nil, nil, n.log)
		group.Go(func() error { return rpc.Serve(ctx, slowListener{listener}, keys.AgentServer(), c, leader, c.Inspect) })
		group.Go(func() error {
			for {
				select {
				case <-ctx.Done():
					return nil
				case <-leased:
					n.startLeased(ctx, c)
				}
			}
		})
	}
	return standInForGossip(ctx, group, nodes, keys)
}

// openCore returns tables that can lease. The journal stays open for the life of the process.
func (n *node) openCore(ctx context.Context, leased chan<- struct{}) (*core.Core, error) {
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return nil, err
	}
	book, contents, err := journal.Open(filepath.Join(n.dir, "journal.db"), time.Now())
	if err != nil {
		return nil, err
	}
	cfg := n.coreConfig()
	cfg.Registerer = prometheus.NewRegistry()
	cfg.Changed = func(_ string, s *agentpb.Server, _ *corev1.Pod) {
		if s != nil && s.GetPod() == nil {
			select {
			case leased <- struct{}{}:
			default:
			}
		}
	}
	c := core.New(cfg)
	if _, err := c.Restore(book, contents); err != nil {
		return nil, err
	}
	c.SetNode(n.object())
	c.AskKubelet(ctx)
	c.PodsSynced(func() []*corev1.Pod { return nil }) // read only by the one audit that this call makes
	return c, nil
}

// startLeased gives a pod to each run that has none. The pod's UID is the run's token.
func (n *node) startLeased(ctx context.Context, c *core.Core) {
	var pods []*corev1.Pod
	for _, s := range c.Inspect().GetServers() {
		if s.GetPod() != nil {
			continue
		}
		spec := s.GetSpec()
		game := corev1.Container{Name: spec.GetContainer()}
		for _, p := range spec.GetPorts() {
			game.Ports = append(game.Ports, corev1.ContainerPort{HostPort: p.GetHostPort(), ContainerPort: p.GetContainerPort(), Protocol: corev1.ProtocolUDP})
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: spec.GetNamespace(), Name: spec.GetName(), UID: types.UID(spec.GetRun()), Labels: map[string]string{v1alpha1.LabelRun: spec.GetRun()},
			},
			Spec: corev1.PodSpec{NodeName: n.name, Containers: []corev1.Container{game}},
		}
		n.start(pod)
		n.setRunning(keyOf(pod), true)
		pods = append(pods, pod)
	}
	c.AskKubelet(ctx)
	for _, pod := range pods {
		c.SetPod(pod)
	}
}
