// Package logging makes the one logger that a Berth process uses.
package logging

import (
	"flag"
	"fmt"
	"log/slog"
	"os"

	"k8s.io/klog/v2"
)

// ParseFlags adds --log-level to a program's flags, parses args, and returns the logger that they ask for.
func ParseFlags(flags *flag.FlagSet, args []string) (*slog.Logger, error) {
	var level slog.Level
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q: write flags as --name=value", flags.Arg(0))
	}
	return New(level), nil
}

// New returns a logger that writes JSON lines to standard error, and routes the Kubernetes client's log into it.
func New(level slog.Level) *slog.Logger {
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	klog.SetSlogLogger(log.With("library", "client-go"))
	return log
}
