package probes

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// execGrace lets the runtime end a command that ran out of time, and say so, before the call is abandoned.
const execGrace = 2 * time.Second

// runtime is the container runtime. Its replies are limited to gRPC's default of 4 MiB.
type runtime struct {
	path string
	conn func() (*grpc.ClientConn, error)
}

func newRuntime(socket string) *runtime {
	path := strings.TrimPrefix(socket, "unix://")
	return &runtime{path: path, conn: sync.OnceValues(func() (*grpc.ClientConn, error) {
		retry := backoff.DefaultConfig
		retry.MaxDelay = time.Second
		return grpc.NewClient("passthrough:///localhost",
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 5 * time.Second}),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", path)
			}))
	})}
}

func (r *runtime) close() {
	if conn, err := r.conn(); err == nil {
		_ = conn.Close()
	}
}

// exec runs a command in a container. The output is its stdout or, if that is blank, its stderr. A runtime
// that is down or silent says nothing about the game, so that is an error and not a failure.
func (r *runtime) exec(ctx context.Context, container string, command []string, timeout time.Duration) (bool, string, error) {
	conn, err := r.conn()
	if err != nil {
		return false, "", err
	}
	deadline := time.Now().Add(timeout + execGrace)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	reply, err := cri.NewRuntimeServiceClient(conn).ExecSync(ctx, &cri.ExecSyncRequest{
		ContainerId: container, Cmd: command, Timeout: max(int64(timeout/time.Second), 1),
	})
	if status.Code(err) == codes.DeadlineExceeded && time.Now().Before(deadline) {
		return false, timedOut, nil
	}
	if err != nil {
		return false, "", fmt.Errorf("run the command through %s: %w", r.path, err)
	}
	output := bytes.TrimSpace(reply.GetStdout())
	if len(output) == 0 {
		output = reply.GetStderr()
	}
	return reply.GetExitCode() == 0, string(output[:min(len(output), maxOutput)]), nil
}
