package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"

	"berth.dev/berth/integration/internal/tools"
)

const startTimeout = 3 * time.Minute

type process struct {
	name string
	cmd  *exec.Cmd
	done chan struct{} // closed once it has been reaped
}

func (cp *ControlPlane) launch(ctx context.Context, name string, args ...string) (*process, error) {
	path, err := tools.Path(ctx, name)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(cp.file(name + ".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{name: name, cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = cp.opts.Dir, log, log
	// The caller's proxy and ETCD_ variables must not reach it. Old etcd asks for this one on Arm.
	p.cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}

	started := make(chan error)
	go func() {
		defer close(p.done)
		// The death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var err error
		if cp.opts.Launch != nil {
			err = cp.opts.Launch(name, p.cmd)
		} else {
			p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			err = p.cmd.Start()
		}
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // await reports an early end, with the log
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	cp.processes = append(cp.processes, p)
	return p, nil
}

// await polls check, and gives up at once if a component ends.
func (cp *ControlPlane) await(ctx context.Context, what string, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		for _, p := range cp.processes {
			select {
			case <-p.done:
				return fmt.Errorf("%s ended (%s):\n%s", p.name, p.cmd.ProcessState, Tail(cp.file(p.name+".log")))
			default:
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w: %w", what, ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (cp *ControlPlane) awaitPaths(ctx context.Context, paths ...string) error {
	client, err := rest.HTTPClientFor(cp.Config)
	if err != nil {
		return err
	}
	client.Timeout = 5 * time.Second
	for _, path := range paths {
		err := cp.await(ctx, path, func() error {
			resp, err := client.Get(cp.Config.Host + path)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return fmt.Errorf("status %s", resp.Status)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reservePort binds a free port without listening. The API server can share it, and nobody else
// can take it in the meantime.
func reservePort() (port int, release func(), err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, err
	}
	release = func() { _ = unix.Close(fd) }
	var addr unix.Sockaddr
	if err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}
	if err == nil {
		addr, err = unix.Getsockname(fd)
	}
	if err != nil {
		release()
		return 0, nil, fmt.Errorf("reserve a port: %w", err)
	}
	return addr.(*unix.SockaddrInet4).Port, release, nil
}

// Freeze sends SIGSTOP to a process and returns once all its threads have stopped.
func Freeze(pid int) error {
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return fmt.Errorf("stop process %d: %w", pid, err)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)) // the pattern is well formed
		stopped := true
		for _, thread := range threads {
			status, err := os.ReadFile(thread)
			stopped = stopped && (err != nil || bytes.Contains(status, []byte("State:\tT")))
		}
		if stopped {
			return nil
		}
	}
	return fmt.Errorf("process %d did not stop", pid)
}

// Tail returns the end of a log, for an error message.
func Tail(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data[max(0, len(data)-3000):])
}
