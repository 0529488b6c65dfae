package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	_ "net/http/pprof" // for coordinators, whose garbage the benchmarks collect through it
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/api/impl/logging"
	"berth.dev/berth/coordinator"
	"berth.dev/berth/integration/internal/tools"
)

// The test binary starts itself in other roles.
const (
	roleVariable     = "BERTH_SIMULATION_ROLE"
	programsVariable = "BERTH_SIMULATION_PROGRAMS"

	roleCoordinator = "coordinator"
	roleMember      = "member"
	roleIsolated    = "isolated" // runs the tests, in a new network namespace
	roleShared      = "shared"   // runs them on the machine's own loopback
)

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(roleVariable) {
	case roleCoordinator:
		err = runCoordinator()
	case roleMember:
		err = runMember()
	case roleIsolated:
		if err = raiseLoopback(); err == nil {
			os.Exit(m.Run())
		}
	case roleShared:
		os.Exit(m.Run())
	default:
		err = prepareAndRun()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// prepareAndRun does first whatever may need the network.
func prepareAndRun() error {
	dir, err := os.MkdirTemp("", "berth-simulation-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, side := range []string{"agent", "coordinator"} {
		build := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(dir, side), "berth.dev/berth/"+side+"/internal/simulated")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %s", build, out)
		}
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-scheduler"} {
		_, _ = tools.Path(context.Background(), name) // the test that needs it says why it is missing
	}
	runtime.LockOSThread() // the death signal follows the thread that forked
	tests := func(role string, flags uintptr) *exec.Cmd {
		cmd := exec.Command(os.Args[0], os.Args[1:]...)
		cmd.Env = append(os.Environ(), roleVariable+"="+role, programsVariable+"="+dir)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags, Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	if err := tests(roleIsolated, syscall.CLONE_NEWNET).Run(); !errors.Is(err, syscall.EPERM) {
		return err
	}
	return tests(roleShared, 0).Run()
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// runCoordinator is berth-coordinator with a kubeconfig in place of a service account, and with a profiler.
func runCoordinator() error {
	var cfg coordinator.Config
	flags := flag.NewFlagSet(roleCoordinator, flag.ExitOnError)
	cfg.AddFlags(flags)
	kubeconfig, server := flags.String("kubeconfig", "", ""), flags.String("server", "", "")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	var err error
	if cfg.Kubernetes, err = clientcmd.BuildConfigFromFlags(*server, *kubeconfig); err != nil {
		return err
	}
	cfg.Log = logging.New(slog.LevelInfo)
	c, err := coordinator.New(cfg)
	if err != nil {
		return err
	}
	failed := make(chan error)
	go func() {
		failed <- (&http.Server{Addr: fmt.Sprintf("%s:%d", cfg.PodIP, controlPort), ReadHeaderTimeout: time.Minute}).ListenAndServe()
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { failed <- c.Run(ctx) }()
	return <-failed
}

// Berth's default ports, and one for what a simulation adds to a process.
const (
	gossipPort    = 9370
	rpcPort       = 9371
	metricsPort   = 9372
	allocatorPort = 8443
	controlPort   = 6060
)

// network is the second byte of a block of loopback addresses that one simulation has to itself.
type network byte

var networks atomic.Int32

// newNetwork starts from the process id, so that runs without a namespace seldom meet.
func newNetwork() network { return network(1 + (8*os.Getpid()+int(networks.Add(1)))%250) }

// host is the address of a process other than an agent.
func (n network) host(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(n), 0, byte(1 + i)})
}

func (n network) node(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(n), byte(1 + i/256), byte(i)})
}
