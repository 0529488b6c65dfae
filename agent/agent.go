// Package agent wires together the process that owns one node's ports and game servers.
package agent

import (
	"context"
	"fmt"
	"os"
	"strings"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/daemon"
	"berth.dev/berth/agent/internal/exits"
	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/kubelet"
	"berth.dev/berth/api/impl/tracing"
)

// Agent is one node's agent.
type Agent struct {
	cfg      Config
	settings settings
	tracer   *tracing.Tracer
}

// New checks cfg, naming the flag at fault.
func New(cfg Config) (*Agent, error) {
	s, err := cfg.parse()
	if err != nil {
		return nil, err
	}
	tracer, err := tracing.New(tracing.Config{Endpoint: cfg.TracingEndpoint, Service: "berth-agent", Instance: cfg.NodeName, Log: cfg.Log})
	if err != nil {
		return nil, err
	}
	return &Agent{cfg: cfg, settings: s, tracer: tracer}, nil
}

// Run restores the journal and serves until ctx ends. Games keep running after it returns. Call it once.
func (a *Agent) Run(ctx context.Context) error {
	cfg, log := a.cfg, a.cfg.Log
	pods, err := kubelet.New(cfg.PodResourcesSocket)
	if err != nil {
		return fmt.Errorf("--pod-resources-socket: %w", err)
	}
	defer func() { _ = pods.Close() }()
	stopTracing, err := a.tracer.Export()
	if err != nil {
		return err
	}
	defer stopTracing()
	bootID, err := os.ReadFile(cfg.BootIDFile)
	if err != nil {
		log.Warn("The boot id is unknown; games that a reboot ends will show as crashed", "error", err)
	}

	host := hostnet.New(log)
	if host.LegacyNAT() {
		log.Warn("This node has a nat table in legacy iptables; a host port's leftover rule there will not be found")
	}
	var processes core.Processes
	if cgroups, err := exits.Open(cfg.CgroupDir); err != nil {
		log.Warn("--cgroup-dir cannot be used; a game's exit will be known only from the kubelet", "error", err)
	} else {
		processes = cgroups
		defer cgroups.Keep(func(string) bool { return false })
	}
	records := a.settings.records
	records.BootID = strings.TrimSpace(string(bootID))
	return daemon.Run(ctx, daemon.Config{
		Records: records,
		Core: core.Config{
			Node: cfg.NodeName, BootID: records.BootID, Ranges: a.settings.ranges, Forbidden: a.settings.forbidden,
			Quarantine: cfg.Quarantine, Addresses: a.settings.addresses, ExecProbes: cfg.RuntimeSocket != "",
			Drain: a.settings.drain,
			Host:  host, Kubelet: pods, Processes: processes, Log: log,
		},
		Tracer: a.tracer,
		IP:     a.settings.ip, GossipPort: cfg.GossipPort, RPCPort: cfg.RPCPort, MetricsPort: cfg.MetricsPort, DebugPort: cfg.DebugPort,
		KeysDir: cfg.KeysDir, StateDir: cfg.StateDir, SpareDir: cfg.SpareDir, RuntimeSocket: cfg.RuntimeSocket, Kubernetes: cfg.Kubernetes,
	})
}
