// Command berth-agent owns the ports and game servers of one Kubernetes node.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"

	"berth.dev/berth/agent"
	"berth.dev/berth/api/logging"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "berth-agent:", err)
		os.Exit(1)
	}
}

func run() error {
	var cfg agent.Config
	var level slog.Level
	cfg.AddFlags(flag.CommandLine)
	flag.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: write flags as --name=value", flag.Arg(0))
	}
	cfg.Log = logging.New(level)
	var outside error
	cfg.Kubernetes, outside = rest.InClusterConfig()
	a, err := agent.New(cfg)
	if err != nil {
		return err
	}
	if outside != nil {
		return fmt.Errorf("the agent runs in a pod, from the Helm chart: %w", outside)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return a.Run(ctx)
}
