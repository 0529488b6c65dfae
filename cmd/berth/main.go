// Berth is the operator's command. Installed as kubectl-berth, it is also "kubectl berth".
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"berth.dev/berth/cmd/berth/internal/cli"
)

func main() {
	// client-go logs the errors that it also returns, and those get one line each.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is blocked on its input.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args, os.Stdout, os.Stderr))
}
