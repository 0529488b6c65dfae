// Command berth-coordinator drives GameServerSets and serves allocations.
// "berth-coordinator check --host=HOST" is the chart's test: the image has no other program to fetch a URL with.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"berth.dev/berth/api/impl/logging"
	"berth.dev/berth/coordinator"
)

func main() {
	command := run
	if len(os.Args) > 1 && os.Args[1] == "check" {
		command = check
	}
	if err := command(); err != nil {
		fmt.Fprintln(os.Stderr, "berth-coordinator:", err)
		os.Exit(1)
	}
}

func run() error {
	var cfg coordinator.Config
	cfg.AddFlags(flag.CommandLine)
	var err error
	if cfg.Log, err = logging.ParseFlags(flag.CommandLine, os.Args[1:]); err != nil {
		return err
	}
	cfg.Kubernetes, _ = rest.InClusterConfig() // New reports its absence, after any bad flag
	c, err := coordinator.New(cfg)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return c.Run(ctx)
}

func check() error {
	flags := flag.NewFlagSet("check", flag.ExitOnError)
	host := flags.String("host", "", "the address at which coordinators must be ready")
	port := flags.String("port", "9372", "their metrics port")
	_ = flags.Parse(os.Args[2:]) // it exits on an error
	url := "http://" + net.JoinHostPort(*host, *port) + "/readyz"
	reply, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 4096))
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, reply.Status, body)
	}
	fmt.Printf("%s: %s", url, body)
	return nil
}
