// Package logging makes the one logger that a Berth process uses.
package logging

import (
	"log/slog"
	"os"

	"k8s.io/klog/v2"
)

// New returns a logger that writes JSON lines to standard error, and routes the Kubernetes client's log into it.
func New(level slog.Level) *slog.Logger {
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	klog.SetSlogLogger(log.With("library", "client-go"))
	return log
}
